"""The routes under `/api`. None takes a command, or a path outside the repository.

A route's function names its operation in `/openapi.json`, so it must not be renamed.
"""

from collections.abc import AsyncIterator

from fastapi import APIRouter, Depends
from fastapi.responses import PlainTextResponse
from fastapi.sse import EventSourceResponse

from hyperagents.api.project import Project
from hyperagents.api.requests import EvolveRequest
from hyperagents.api.results import (
    Accepted,
    BatchPreview,
    ConfirmationPreview,
    Evidence,
    PullRequest,
    RecordedDecision,
    Retest,
    RunStatus,
    SearchPreview,
    SearchStatus,
    require_terms,
)
from hyperagents.api.run import Run
from hyperagents.errors import Conflict
from hyperagents.service.bodies import (
    Acceptance,
    Confirmation,
    Launch,
    Mix,
    Note,
    PromotionList,
    PullRequestWanted,
    RunId,
    RunIds,
    RunList,
)
from hyperagents.service.feed import StatusFeed
from hyperagents.service.history_routes import history_routes
from hyperagents.service.setup_routes import domain_routes, settings_routes
from hyperagents.spec.options import Options


def router(project: Project) -> APIRouter:
    routes = APIRouter(
        prefix="/api",
        responses={code: {"description": "Refused, with a `detail`"} for code in (400, 401, 403, 404, 409, 413)},
    )
    for group in (_runs, history_routes, domain_routes, settings_routes, _promotions):
        routes.include_router(group(project))
    return routes


def _search_request(launch: Launch) -> EvolveRequest:
    options = launch.model_dump(include=set(Options.model_fields), exclude_none=True)
    others = launch.model_dump(include={"targets", "domains", "objective", "self_improve", "mutator"})
    return EvolveRequest(options=options, **others)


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
        prepared = project.prepare_search(_search_request(request))
        if request.terms is not None:
            require_terms(request.terms, prepared.estimate.terms)
        return RunId(run_id=prepared.queue())

    @routes.post("/all/estimate")
    def estimate_all(request: Launch) -> BatchPreview:
        """What a run for each target would take, with the caps shared among them. Nothing is spent."""
        return project.prepare_batch(_search_request(request)).estimate

    @routes.post("/all", status_code=202)
    def launch_all(request: Launch) -> RunIds:
        prepared = project.prepare_batch(_search_request(request))
        require_terms(request.terms, prepared.estimate.terms)
        return RunIds(run_ids=prepared.queue())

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
        if asked.stale is not None and not set(search.stale()) <= set(asked.stale):
            raise Conflict(f"it has gone stale since that was shown. {' '.join(search.stale())} Nothing was written")
        if asked.only_record:
            if not search.is_taken():
                raise Conflict("your files no longer have this change. Nothing was written")
            return search.accept(commit=False, unproven=asked.unproven)
        if asked.hunks is not None and (retest := search.retest(asked.hunks)):
            return retest
        return search.accept(even_if_stale=asked.even_if_stale, unproven=asked.unproven)

    @routes.post("/{run}/retest/estimate")
    def estimate_retest(run: str, asked: Mix) -> ConfirmationPreview:
        """What a verdict on some hunks alone would take. Nothing is spent."""
        return finished_search(run).prepare_retest(asked.hunks).estimate

    @routes.post("/{run}/retest", status_code=202)
    def retest_hunks(run: str, asked: Mix) -> Retest:
        prepared = finished_search(run).prepare_retest(asked.hunks)
        require_terms(asked.terms, prepared.estimate.terms)
        return prepared.queue()

    @routes.post("/{run}/pull-request")
    def open_pull_request(run: str, asked: PullRequestWanted) -> PullRequest:
        """Push the result's branch, and open a pull request with the server's own `gh`."""
        return finished_search(run).open_pull_request(**asked.model_dump())

    @routes.post("/{run}/confirm/estimate")
    def estimate_confirmation(run: str, asked: Confirmation) -> ConfirmationPreview:
        """What testing its finalist further would take. Nothing is spent."""
        return (
            finished_search(run).prepare_confirmation(asked.model_dump(exclude={"terms"}, exclude_none=True)).estimate
        )

    @routes.post("/{run}/confirm", status_code=202)
    def confirm(run: str, asked: Confirmation) -> RunId:
        """Queue a run that goes on testing an inconclusive or provisional finalist."""
        prepared = finished_search(run).prepare_confirmation(asked.model_dump(exclude={"terms"}, exclude_none=True))
        require_terms(asked.terms, prepared.estimate.terms)
        return RunId(run_id=prepared.queue())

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
