"""The routes that show what happened in a run: its variants, its jobs, its outputs and its mutator."""

from __future__ import annotations

from fastapi import APIRouter

from hyperagents.api import Project
from hyperagents.api.results import (
    AcceptedMutator,
    ArchiveListing,
    Grid,
    JobDetail,
    JobList,
    MutatorDiff,
    TaskOutputs,
    VariantDetail,
)
from hyperagents.service.bodies import MutatorChoice, OutputNote, RunId
from hyperagents.service.setup_routes import Page


def history_routes(project: Project) -> APIRouter:
    routes = APIRouter(prefix="/runs/{run}", tags=["runs"])

    @routes.get("/variants")
    def list_variants(run: str) -> ArchiveListing:
        return project.get_run(run).archive()

    @routes.get("/variants/{generation}")
    def show_variant(run: str, generation: int) -> VariantDetail:
        return project.history(run).variant(generation)

    @routes.get("/jobs")
    def list_jobs(run: str, page: Page = 0, failed: bool = False) -> JobList:
        return project.history(run).jobs(page, failed=failed)

    @routes.get("/jobs/{number}")
    def show_job(run: str, number: int) -> JobDetail:
        return project.history(run).job(number)

    @routes.post("/sealed")
    def open_sealed_jobs(run: str) -> RunId:
        """Let the jobs on sealed tasks be shown. That is recorded."""
        project.get_run(run).open_sealed()
        return RunId(run_id=run)

    @routes.get("/grid")
    def show_grid(run: str, page: Page = 0) -> Grid:
        return project.history(run).grid(page)

    @routes.get("/tasks/{domain}/{task}")
    def show_outputs(run: str, domain: str, task: str) -> TaskOutputs:
        return project.history(run).outputs(domain, task)

    @routes.post("/tasks/{domain}/{task}/notes", status_code=201)
    def note_output(run: str, domain: str, task: str, asked: OutputNote) -> RunId:
        """The next proposer on this target reads it, in this run or a later one."""
        project.history(run).leave_note(domain, task, asked.generation, asked.note)
        return RunId(run_id=run)

    @routes.get("/mutators/{version}")
    def show_mutator(run: str, version: int) -> MutatorDiff:
        return project.get_run(run).mutator_diff(version)

    @routes.post("/mutators/{version}/accept")
    def accept_mutator(run: str, version: int, asked: MutatorChoice) -> AcceptedMutator:
        return project.get_run(run).accept_mutator(version, even_if_stale=asked.even_if_stale)

    return routes
