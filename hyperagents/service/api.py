"""The routes under `/api`. None takes a command, or a path outside the repository."""

import asyncio
import json
import time
from collections.abc import AsyncIterator
from dataclasses import asdict
from typing import Annotated, Literal

from fastapi import APIRouter
from fastapi.concurrency import run_in_threadpool
from fastapi.responses import PlainTextResponse, StreamingResponse
from pydantic import BaseModel, ConfigDict, Field

from hyperagents.authoring import scaffold
from hyperagents.commands import decide, queue
from hyperagents.commands.check import check_domains
from hyperagents.commands.domains import domain_listing
from hyperagents.commands.forecast import prepared, preview
from hyperagents.commands.review import Review
from hyperagents.commands.status import LISTED
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.starting import begin
from hyperagents.errors import Conflict, InputError
from hyperagents.service.board import Json, RunStateCache
from hyperagents.spec.ledger_events import Reviewed
from hyperagents.spec.options import Options
from hyperagents.store.run_state import GOING
from hyperagents.store.snapshot import normalize

EVENT_SECONDS = 1.0
Name = Annotated[str, Field(pattern=r"^[^\x00-\x1f]+$", max_length=250)]
Count = Annotated[int, Field(ge=1, le=10_000_000)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)


class Launch(Body):
    targets: list[Name] = []
    domains: list[Name] = []
    generations: Count | None = None
    max_cost_usd: Annotated[float, Field(ge=0, le=1e6)] | None = None
    max_task_runs: Count | None = None
    workers: Annotated[int, Field(ge=1, le=256)] | None = None
    seed: Annotated[int, Field(ge=0, le=2**31)] | None = None
    strategy: Literal["pooled", "generational"] | None = None
    goal: Literal["better", "cheaper"] | None = None


class NewDomain(Body):
    name: Name
    harness: Name | None = None
    reporter: Name | None = None
    builtin: Literal["prompt", "claude-agent", "claude-skill", "claude-hook", "code-quality"] | None = None
    tasks: Name | None = None
    targets: list[Name] = []
    score_key: Name | None = None


class Acceptance(Body):
    hunks: list[int] | None = Field(default=None, description="Their places in the evidence. By default, all.")
    even_if_stale: bool = False


class Note(Body):
    note: str = Field(default="", max_length=4000)


def router(board: RunStateCache) -> APIRouter:
    routes = APIRouter(
        prefix="/api",
        responses={code: {"description": "Refused, with a `detail`"} for code in (400, 401, 403, 404, 409, 413)},
    )
    for tag, add in (("runs", _runs), ("domains", _domains), ("promotions", _promotions)):
        add(own := APIRouter(prefix=f"/{tag}", tags=[tag]), board)
        routes.include_router(own)
    return routes


def _runs(routes: APIRouter, board: RunStateCache) -> None:
    project, latest = board.project, dict[str, tuple[float, str, bool]]()

    def set_up(asked: Launch) -> tuple[RunContext, Options]:
        if (asked.goal, asked.strategy) == ("cheaper", "generational"):
            raise InputError('the goal "cheaper" needs the pooled strategy')
        options = Options(**asked.model_dump(exclude={"targets", "domains"}, exclude_none=True))
        context = RunContext.prepare(project, resolve_config(project, asked.targets, asked.domains, None, options.goal))
        return context, prepared(context, options)

    @routes.get("")
    def list_runs() -> Json:
        return {"runs": board.statuses()}

    @routes.post("/estimate")
    def estimate(asked: Launch) -> Json:
        """What a run would take. Nothing is spent."""
        return preview(*set_up(asked))

    @routes.post("", status_code=202)
    def launch(asked: Launch) -> Json:
        """Queue a run. It is a process of its own, and outlives the server."""
        context, options = set_up(asked)
        preview(context, options)
        queue.launch(project, run := begin(context, options))
        return {"run_id": run.id}

    @routes.get("/{run}")
    def show(run: str) -> Json:
        return board.status(run)

    @routes.post("/{run}/stop", status_code=202)
    def stop(run: str) -> Json:
        queue.stop(board.find(run)[0])
        return {"run_id": run}

    @routes.post("/{run}/resume", status_code=202)
    def resume(run: str) -> Json:
        folder, state = board.find(run)
        if state.is_capped and state.status == "finished":
            raise Conflict(f"the comparison met its cap. Use `hyperagents compare --resume {run} --max-cost USD`")
        if state.status == "finished" or state.started.command not in LISTED:
            raise Conflict(f"the run {run} has finished, or is of a kind that cannot be resumed")
        queue.launch(project, folder)
        return {"run_id": run}

    @routes.get(
        "/{run}/events", response_class=StreamingResponse, responses={200: {"content": {"text/event-stream": {}}}}
    )
    async def events(run: str) -> StreamingResponse:
        """Server-sent events: the run's status, each time that it changes, until the run stops."""
        await run_in_threadpool(board.find, run)

        async def stream() -> AsyncIterator[str]:
            sent, is_going = "", True
            while is_going:
                if time.monotonic() > latest.get(run, (0.0,))[0]:  # one viewer reads for all
                    latest[run] = time.monotonic() + EVENT_SECONDS, *latest.get(run, (0, "", True))[1:]
                    summary = await run_in_threadpool(board.status, run)
                    latest[run] = latest[run][0], json.dumps(summary), summary["status"] in GOING
                _, text, is_going = latest[run]
                if text != sent:
                    yield f"data: {(sent := text)}\n\n"
                await asyncio.sleep(EVENT_SECONDS * is_going)

        if not latest.get(run, (0, "", True))[2]:  # it may have been resumed since
            del latest[run]
        return StreamingResponse(stream(), media_type="text/event-stream")


def _domains(routes: APIRouter, board: RunStateCache) -> None:
    project = board.project

    @routes.get("")
    def list_domains() -> Json:
        return {"domains": domain_listing(project) if project.has_config else []}

    @routes.post("", status_code=201)
    def register(asked: NewDomain) -> Json:
        """Register scripts that are already in the repository, or a built-in domain."""
        given = asked.model_dump(exclude={"name", "targets"}, exclude_none=True)
        if not (asked.builtin or (asked.harness and asked.reporter)):
            raise InputError("give a harness and a reporter, or a built-in domain")
        if asked.builtin not in (None, "code-quality") and not asked.tasks:
            raise InputError("a built-in domain needs a file of tasks")
        if going := [own["run_id"] for own in board.statuses() if own["status"] in GOING]:
            raise Conflict(f"a change to the config would pause the run {going[0]}. Stop it first, or wait for it")
        given |= {
            key: normalize(project.root, given[key], what=key)
            for key in ("harness", "reporter", "tasks")
            if key in given
        }
        return asdict(scaffold.add_domain(project, project.root, asked.name, asked.targets, given))

    @routes.post("/{name}/check")
    def check(name: str) -> Json:
        """Run three of its tasks."""
        findings = check_domains(
            RunContext.prepare(project, resolve_config(project, (), [name], None, goal=None)), no_sandbox=False
        )
        return {"ok": not any(own.problems for own in findings), "domains": [own.as_json() for own in findings]}


def _promotions(routes: APIRouter, board: RunStateCache) -> None:
    def review(run: str) -> Review:
        folder, state = board.find(run)
        if state.started.command != "evolve" or state.status != "finished":
            raise Conflict(f"the run {run} is not a finished run of `evolve`")
        return Review(board.project, folder, state)

    def decided(event: Reviewed) -> Json:
        return dict(event.model_dump(include={"run_id", "decision", "commit", "note"}))

    @routes.get("")
    def list_promotions() -> Json:
        found = [
            own
            for own in board.statuses()
            if own.get("promoted_branch") and own["command"] == "evolve" and own["status"] == "finished"
        ]
        return {"promotions": found}

    @routes.get("/{run}")
    def show_evidence(run: str) -> Json:
        """Sealed tasks are counted, and not shown."""
        return review(run).evidence(opens=False)

    @routes.post("/{run}/sealed")
    def open_sealed(run: str) -> Json:
        """The evidence with its sealed tasks. That they were opened is recorded."""
        return review(run).evidence(opens=True)

    @routes.get("/{run}/diff", response_class=PlainTextResponse)
    def diff(run: str) -> bytes:
        return (own := review(run)).patch(own.entry())

    @routes.post("/{run}/accept")
    def accept(run: str, asked: Acceptance | None = None) -> Json:
        """With only some hunks, nothing is written: that mix is retested, in the run `retest`."""
        if asked and asked.hunks is not None and (retest := decide.retest(review(run), asked.hunks)):
            queue.launch(board.project, retest)
            return {"run_id": run, "decision": None, "retest": retest.id}
        stale = (own := review(run)).stale()
        return decided(decide.accept(own, True, bool(asked and asked.even_if_stale))) | {"stale": stale}

    @routes.post("/{run}/reject")
    def reject(run: str, asked: Note | None = None) -> Json:
        return decided(decide.reject(review(run), asked.note if asked else ""))

    @routes.post("/{run}/notes", status_code=201)
    def note(run: str, asked: Note) -> Json:
        """The proposer of the next run on this target reads it."""
        return decided(decide.leave_note(review(run), asked.note))

    @routes.post("/{run}/revert")
    def revert(run: str) -> Json:
        return decided(decide.revert(review(run)))
