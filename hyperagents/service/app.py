"""The application: its pages, and how errors become replies."""

from collections.abc import Collection
from pathlib import Path
from typing import Any

from fastapi import APIRouter, Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from hyperagents import __version__
from hyperagents.commands.domains import domain_listing
from hyperagents.commands.review import Review
from hyperagents.commands.status import status_of
from hyperagents.errors import HyperagentsError, InputError, NotFound
from hyperagents.service import api, views
from hyperagents.service.auth import AuthMiddleware
from hyperagents.service.board import RunStateCache
from hyperagents.spec.config import listed
from hyperagents.store.project import ProjectStore


def create_app(project: ProjectStore, token: str, hosts: Collection[str] = ()) -> FastAPI:
    app, board = (
        FastAPI(title="hyperagents", version=__version__, docs_url=None, redoc_url=None),
        RunStateCache(project),
    )
    app.add_middleware(AuthMiddleware, token=token, hosts=hosts)
    app.include_router(api.router(board), dependencies=[Depends(HTTPBearer(auto_error=False))])  # for the description
    app.include_router(_pages(board), include_in_schema=False, default_response_class=HTMLResponse)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (HyperagentsError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)

    @app.get("/healthz")
    def healthz() -> dict[str, str]:
        return {"status": "ok"}

    return app


def _refuse(request: Request, error: Exception) -> Response:
    status, detail, headers = (
        404 if isinstance(error, NotFound) else 400 if isinstance(error, InputError) else 409,
        str(error),
        None,
    )
    if isinstance(error, HTTPException):
        status, detail, headers = error.status_code, error.detail, error.headers
    elif isinstance(error, RequestValidationError):
        problems = [f"{'.'.join(map(str, own['loc'][1:])) or 'the body'}: {own['msg']}" for own in error.errors()]
        is_json = "json" in request.headers.get("content-type", "")
        status, detail = (
            400,
            "; ".join(problems) if is_json else "send a JSON object, as Content-Type: application/json",
        )
    detail = detail.encode("utf-8", "replace").decode()
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": detail}, status, headers)
    return HTMLResponse(views.page("error", detail=detail), status, headers)


def _pages(board: RunStateCache) -> APIRouter:
    routes, project = APIRouter(), board.project
    drawn: dict[str, tuple[object, str]] = {}

    def page(name: str, **values: Any) -> str:
        return views.page(name, project=project.root.name, **values)

    @routes.get("/")
    def runs() -> str:
        return page("runs", runs=board.statuses(), has_config=project.has_config)

    @routes.get("/launch")
    def launch() -> str:
        config = project.config()
        named = [*listed(config.target), *(name for own in config.domains.values() for name in listed(own.target))]
        return page("launch", domains=list(config.domains), usual=listed(config.target), known=sorted(set(named)))

    @routes.get("/domains")
    def domains() -> str:
        return page("domains", domains=domain_listing(project) if project.has_config else [])

    @routes.get("/runs/{name}")
    def run(name: str) -> str:
        folder, state = board.find(name)
        if drawn.get(name, [None])[0] is state:
            return drawn[name][1]
        status = status_of(project, folder, state)
        if state.started.matrix:
            plot = views.cost_plot(status["cells"], status["decision"] and status["decision"]["cell"])
            text = page("comparison", run=status, plot=plot)
        else:
            text = page("run", run=status, plot=views.progress_plot(state), lineage=views.lineage(state))
        drawn[name] = state, text
        return text

    @routes.get("/runs/{name}/review")
    def review(name: str) -> str:
        folder, state = board.find(name)
        if state.started.command != "evolve" or state.status != "finished":
            raise NotFound(f"the run {name} has nothing to review yet")
        return page("review", run=Review(project, folder, state).evidence(opens=project.ledger.was_opened(name)))

    return routes
