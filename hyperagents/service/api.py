"""The routes under `/api`. None takes a command, or a path outside the repository.

A route's function names its operation in `/openapi.json`, so it must not be renamed.
"""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse

from hyperagents.api.project import Project
from hyperagents.api.requests import EvolveRequest, RunRequest
from hyperagents.api.results import (
    Accepted,
    CheckResult,
    ConfirmationPreview,
    Evidence,
    RecordedDecision,
    Retest,
    RunStatus,
    SearchPreview,
    SearchStatus,
    Written,
)
from hyperagents.api.run import Run
from hyperagents.errors import Conflict
from hyperagents.service.bodies import (
    Acceptance,
    Confirmation,
    DomainList,
    Launch,
    NewDomain,
    Note,
    PromotionList,
    RunId,
    RunList,
)
from hyperagents.service.feed import StatusFeed


def router(project: Project) -> APIRouter:
    routes = APIRouter(
        prefix="/api",
        responses={code: {"description": "Refused, with a `detail`"} for code in (400, 401, 403, 404, 409, 413)},
    )
    for group in (_runs, _domains, _promotions):
        routes.include_router(group(project))
    return routes


def _search_request(launch: Launch) -> EvolveRequest:
    options = launch.model_dump(exclude={"targets", "domains"}, exclude_none=True)
    return EvolveRequest(targets=launch.targets, domains=launch.domains, options=options)


def _runs(project: Project) -> APIRouter:
    routes = APIRouter(prefix="/runs", tags=["runs"])
    feed = StatusFeed(project)

    def require_run(run: str) -> None:
        project.get_run(run)

    @routes.get("")
    def list_runs() -> RunList:
        return RunList(runs=project.list_runs()[::-1])

    @routes.post("/estimate")
    def estimate(request: Launch) -> SearchPreview:
        """What a run would take. Nothing is spent."""
        return project.prepare_search(_search_request(request)).estimate

    @routes.post("", status_code=202)
    def launch(request: Launch) -> RunId:
        """Queue a run. It is a process of its own, and outlives the server."""
        return RunId(run_id=project.prepare_search(_search_request(request)).queue())

    @routes.get("/{run}")
    def show(run: str) -> RunStatus:
        return project.get_run(run).status()

    @routes.post("/{run}/stop", status_code=202)
    def stop(run: str) -> RunId:
        project.get_run(run).stop()
        return RunId(run_id=run)

    @routes.post("/{run}/resume", status_code=202)
    def resume(run: str) -> RunId:
        project.get_run(run).resume_in_queue()
        return RunId(run_id=run)

    @routes.get("/{run}/events", response_class=EventSourceResponse, dependencies=[Depends(require_run)])
    async def events(run: str) -> AsyncIterator[RunStatus]:
        """Server-sent events: the run's status, each time that it changes, until the run stops."""
        async for status in feed.changes(run):
            yield status

    return routes


def _domains(project: Project) -> APIRouter:
    routes = APIRouter(prefix="/domains", tags=["domains"])

    @routes.get("")
    def list_domains() -> DomainList:
        return DomainList(domains=project.list_domains() if project.has_config else [])

    @routes.post("", status_code=201)
    def register(request: NewDomain) -> Written:
        """Register scripts that are already in the repository, or a built-in domain."""
        keys = request.model_dump(exclude={"name", "targets"}, exclude_none=True)
        return project.register_domain(request.name, request.targets, keys)

    @routes.post("/{name}/check")
    def check(name: str) -> CheckResult:
        """Run three of its tasks."""
        return project.prepare_check(RunRequest(domains=[name])).run()

    return routes


def _promotions(project: Project) -> APIRouter:
    routes = APIRouter(prefix="/promotions", tags=["promotions"])

    def finished_search(run_id: str) -> Run:
        run = project.get_run(run_id)
        if not run.is_finished_search:
            raise Conflict(f"the run {run_id} is not a finished run of `evolve`")
        return run

    @routes.get("")
    def list_promotions() -> PromotionList:
        searches = [run for run in reversed(project.list_runs()) if isinstance(run, SearchStatus)]
        return PromotionList(promotions=[run for run in searches if run.promoted_branch and run.status == "finished"])

    @routes.get("/{run}")
    def show_evidence(run: str) -> Evidence:
        """Sealed tasks are counted, and not shown."""
        return finished_search(run).evidence(opens=False)

    @routes.post("/{run}/sealed")
    def open_sealed(run: str) -> Evidence:
        """The evidence with its sealed tasks. That they were opened is recorded."""
        return finished_search(run).evidence(opens=True)

    @routes.get("/{run}/diff", response_class=PlainTextResponse)
    def diff(run: str) -> bytes:
        return finished_search(run).patch()

    @routes.post("/{run}/accept")
    def accept(run: str, asked: Acceptance | None = None) -> Accepted | Retest:
        """With only some hunks, nothing is written: that mix is retested, in the run `retest`."""
        search = finished_search(run)
        asked = asked or Acceptance()
        if asked.hunks is not None and (retest := search.retest(asked.hunks)):
            return retest
        return search.accept(even_if_stale=asked.even_if_stale, unproven=asked.unproven)

    @routes.post("/{run}/confirm/estimate")
    def estimate_confirmation(run: str, asked: Confirmation) -> ConfirmationPreview:
        """What testing its finalist further would take. Nothing is spent."""
        return finished_search(run).prepare_confirmation(asked.model_dump(exclude_none=True)).estimate

    @routes.post("/{run}/confirm", status_code=202)
    def confirm(run: str, asked: Confirmation) -> RunId:
        """Queue a run that goes on testing an inconclusive or provisional finalist."""
        return RunId(run_id=finished_search(run).prepare_confirmation(asked.model_dump(exclude_none=True)).queue())

    @routes.post("/{run}/reject")
    def reject(run: str, asked: Note | None = None) -> RecordedDecision:
        return finished_search(run).reject(asked.note if asked else "")

    @routes.post("/{run}/notes", status_code=201)
    def note(run: str, asked: Note) -> RecordedDecision:
        """The proposer of the next run on this target reads it."""
        return finished_search(run).leave_note(asked.note)

    @routes.post("/{run}/revert")
    def revert(run: str) -> RecordedDecision:
        return finished_search(run).revert()

    return routes
