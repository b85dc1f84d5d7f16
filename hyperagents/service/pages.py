"""The pages. Each only reads: whatever a button does, it does through the API."""

from __future__ import annotations

from typing import Any

from fastapi import APIRouter

from hyperagents.api import Project, names
from hyperagents.api.plot import progress_plot
from hyperagents.api.results import ComparisonStatus, RunState, next_steps
from hyperagents.api.standalone import advice_on_models
from hyperagents.errors import InputError, NotFound
from hyperagents.service import views
from hyperagents.service.setup_routes import Page
from hyperagents.spec.config import listed

RUNS_A_PAGE = 50


def page_routes(project: Project) -> APIRouter:
    routes = APIRouter()
    for add in (_setup_pages, _run_pages, _history_pages):
        add(routes, project)
    return routes


def _page(project: Project, template: str, **values: Any) -> str:
    return views.page(template, project=project.root.name, **values)


def _setup_pages(routes: APIRouter, project: Project) -> None:
    def choices() -> dict[str, Any]:
        return {"kinds": names.domain_kinds(), "likely": project.likely_targets()}

    @routes.get("/domains")
    def domains() -> str:
        listing = project.list_domains() if project.has_config else []
        written = project.written_config()["domains"] if project.has_config else {}
        return _page(project, "domains", domains=listing, written=written, has_config=project.has_config, **choices())

    @routes.get("/domains/{name}")
    def domain(name: str, page: Page = 0, text: str = "", to_review: bool = False) -> str:
        info = next((each for each in project.list_domains() if each.name == name), None)
        keys = project.written_config()["domains"].get(name)
        if not info or not isinstance(keys, dict):
            raise NotFound(f'there is no domain "{name}"')
        tasks = None
        problem = info.problem
        try:
            tasks = project.review_tasks(name).page(page, text=text, to_review=to_review)
        except InputError as error:
            problem = problem or str(error)
        query = {"text": text, "to_review": to_review}
        return _page(
            project,
            "domain",
            domain=info,
            keys=keys,
            tasks=tasks,
            problem=problem,
            number=page,
            query=query,
            **choices(),
        )

    @routes.get("/settings")
    def settings() -> str:
        config = project.config() if project.has_config else None
        return _page(
            project, "settings", config=config, operators=names.operators(), advice=advice_on_models(), **choices()
        )


def _run_pages(routes: APIRouter, project: Project) -> None:
    drawn: dict[str, tuple[RunState, str]] = {}  # the page of each run that is going, with the state that it shows

    @routes.get("/")
    def runs(page: Page = 0) -> str:
        newest = project.list_runs(RUNS_A_PAGE + 1, page * RUNS_A_PAGE)[::-1]
        has_more = len(newest) > RUNS_A_PAGE
        return _page(
            project, "runs", runs=newest[:RUNS_A_PAGE], number=page, has_more=has_more, has_config=project.has_config
        )

    @routes.get("/launch")
    def launch() -> str:
        config = project.config()
        usual = listed(config.target)
        known = {*usual, *(target for domain in config.domains.values() for target in listed(domain.target))}
        groups = {tuple(listed(domain.target)) or tuple(usual) for domain in config.domains.values()}
        suggested = sorted(known) or list(project.likely_targets())
        return _page(project, "launch", config=config, usual=usual, known=suggested, has_many=len(groups) > 1)

    @routes.get("/runs/{name}")
    def run(name: str) -> str:
        found = project.get_run(name)
        state = found.state
        if name in drawn and drawn[name][0] is state:
            return drawn[name][1]
        status = found.status()
        if isinstance(status, ComparisonStatus):
            text = _page(project, "comparison", run=status, plot=views.cost_plot(status), steps=next_steps(status))
        else:
            text = _page(
                project,
                "run",
                run=status,
                plot=progress_plot(state),
                lineage=views.lineage(state),
                mutators=state.mutators,
                steps=next_steps(status, status.decision),
                followers=[] if state.is_going else project.followers(name),
            )
        drawn.pop(name, None)
        if state.is_going:
            drawn[name] = (state, text)
        return text

    @routes.get("/runs/{name}/review")
    def review(name: str) -> str:
        found = project.get_run(name)
        if not found.is_finished_search:
            raise NotFound(f"the run {name} has nothing to review yet")
        started = found.state.started
        follows = started.confirms or started.retests
        evidence = found.evidence(opens=found.was_opened)
        steps = [] if evidence.promoted_branch or evidence.unproven_branch else next_steps(evidence, evidence.decision)
        return _page(project, "review", run=evidence, follows=follows, followers=project.followers(name), steps=steps)


def _history_pages(routes: APIRouter, project: Project) -> None:
    @routes.get("/runs/{name}/variants/{generation}")
    def variant(name: str, generation: int) -> str:
        return _page(project, "variant", run_id=name, variant=project.history(name).variant(generation))

    @routes.get("/runs/{name}/jobs")
    def jobs(name: str, page: Page = 0, failed: bool = False) -> str:
        listing = project.history(name).jobs(page, failed=failed)
        return _page(project, "jobs", run_id=name, listing=listing, number=page, failed=failed)

    @routes.get("/runs/{name}/jobs/{number}")
    def job(name: str, number: int) -> str:
        return _page(project, "job", run_id=name, job=project.history(name).job(number))

    @routes.get("/runs/{name}/grid")
    def grid(name: str, page: Page = 0) -> str:
        return _page(project, "grid", run_id=name, grid=project.history(name).grid(page), number=page)

    @routes.get("/runs/{name}/tasks/{domain}/{task}")
    def outputs(name: str, domain: str, task: str, left: int | None = None, right: int | None = None) -> str:
        found = project.history(name).outputs(domain, task)
        by_generation = {output.generation: output for output in found.outputs}
        second = by_generation.get(right, found.outputs[-1])
        another = next((output for output in found.outputs if output is not second), second)
        sides = [by_generation.get(left, another), second]
        return _page(project, "outputs", run_id=name, task=found, sides=sides)

    @routes.get("/runs/{name}/mutators/{version}")
    def mutator(name: str, version: int) -> str:
        found = project.get_run(name)
        transcript = found.rewrite_transcript(version)
        chosen = found.state.mutators.versions[version]
        diff = found.mutator_diff(version) if chosen.variant else None
        return _page(project, "mutator", run_id=name, version=chosen, diff=diff, transcript=transcript)
