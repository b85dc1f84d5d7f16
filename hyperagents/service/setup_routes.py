"""The routes that set a project up: its domains, their tasks, and its models."""

from __future__ import annotations

from typing import Annotated, Any

from fastapi import APIRouter, Query

from hyperagents.api import Project
from hyperagents.api.requests import RunRequest
from hyperagents.api.results import CheckResult, ConfigChange, TaskPage, Written
from hyperagents.errors import InputError
from hyperagents.service.bodies import DomainKeys, DomainList, NewDomain, Settings, Setup, TaskDecision

Page = Annotated[int, Query(ge=0, le=1_000_000)]


def _changes(body: DomainKeys | Settings) -> dict[str, Any]:
    """The keys that were sent, by their names in the config. An empty value takes its key away."""
    sent = body.model_dump(exclude_unset=True)
    return {
        "target" if key == "targets" else key: None if value in ("", []) or value is False else value
        for key, value in sent.items()
    }


def domain_routes(project: Project) -> APIRouter:
    routes = APIRouter(prefix="/domains", tags=["domains"])

    @routes.get("")
    def list_domains() -> DomainList:
        return DomainList(domains=project.list_domains() if project.has_config else [])

    @routes.post("", status_code=201)
    def register(request: NewDomain) -> Written:
        """Register scripts that are already in the repository, or a built-in domain."""
        keys = {
            key: value
            for key, value in _changes(request).items()
            if value is not None and key not in ("name", "target")
        }
        return project.register_domain(request.name, request.targets, keys)

    @routes.patch("/{name}")
    def edit_domain(name: str, request: DomainKeys) -> ConfigChange:
        """A key that is left out stays as it is. One that is null is taken away."""
        changes = _changes(request)
        if "isolate" in changes and not changes["isolate"]:
            raise InputError('"isolate" can be taken away only in the config, or at the command line')
        return project.edit_domain(project.root, name, project.inside_only(changes))

    @routes.delete("/{name}")
    def remove_domain(name: str) -> ConfigChange:
        return project.remove_domain(name)

    @routes.post("/{name}/check")
    def check(name: str) -> CheckResult:
        """Run three of its tasks."""
        return project.prepare_check(RunRequest(domains=[name])).run()

    @routes.get("/{name}/tasks")
    def list_tasks(name: str, page: Page = 0, text: str = "", to_review: bool = False) -> TaskPage:
        """Sealed tasks are counted, and not shown, until they are opened."""
        return project.review_tasks(name).page(page, text=text, to_review=to_review)

    @routes.post("/{name}/sealed")
    def open_sealed_tasks(name: str) -> TaskPage:
        """That they were opened is recorded."""
        review = project.review_tasks(name)
        review.open_sealed()
        return review.page()

    @routes.post("/{name}/tasks/{key}")
    def decide_on_task(name: str, key: str, request: TaskDecision) -> ConfigChange:
        return project.review_tasks(name).decide(key, request.decision, request.expected)

    return routes


def settings_routes(project: Project) -> APIRouter:
    routes = APIRouter(tags=["settings"])

    @routes.post("/init", status_code=201)
    def init(request: Setup) -> Written:
        """As `hyperagents init`."""
        tasks = project.inside_only({"tasks": request.tasks})["tasks"]
        return project.init(project.root, request.targets, tasks, request.model)

    @routes.patch("/settings")
    def edit_settings(request: Settings) -> ConfigChange:
        changes = {}
        for key, value in _changes(request).items():
            section, _, inner = key.partition("_")
            changes["model.model" if key == "model" else f"{section}.{inner}" if inner else key] = value
        return project.edit_settings(project.inside_only(changes))

    return routes
