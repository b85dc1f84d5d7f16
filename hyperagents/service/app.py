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
from hyperagents.api import names
from hyperagents.api.plot import progress_plot
from hyperagents.api.project import Project
from hyperagents.api.results import ComparisonStatus, RunState
from hyperagents.errors import HyperagentsError, InputError, NotFound
from hyperagents.service import api, views
from hyperagents.service.auth import AuthMiddleware
from hyperagents.spec.config import listed


def create_app(project: Project, token: str, hosts: Collection[str] = ()) -> FastAPI:
    app = FastAPI(title="hyperagents", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(AuthMiddleware, token=token, hosts=hosts)
    app.include_router(api.router(project), dependencies=[Depends(HTTPBearer(auto_error=False))])  # for the description
    app.include_router(_pages(project), include_in_schema=False, default_response_class=HTMLResponse)
    app.mount("/static", StaticFiles(directory=Path(__file__).parent / "static"))
    for kind in (HyperagentsError, OSError, HTTPException, RequestValidationError):
        app.add_exception_handler(kind, _refuse)

    @app.get("/healthz")
    def healthz() -> dict[str, str]:
        return {"status": "ok"}

    return app


def _refuse(request: Request, error: Exception) -> Response:
    refusal = _as_http(request, error)
    detail = refusal.detail.encode("utf-8", "replace").decode()
    if request.url.path.startswith("/api/"):
        return JSONResponse({"detail": detail}, refusal.status_code, refusal.headers)
    return HTMLResponse(views.page("error", detail=detail), refusal.status_code, refusal.headers)


def _as_http(request: Request, error: Exception) -> HTTPException:
    match error:
        case HTTPException():
            return error
        case RequestValidationError() if "json" not in request.headers.get("content-type", ""):
            return HTTPException(400, "send a JSON object, as Content-Type: application/json")
        case RequestValidationError():
            problems = [
                f"{'.'.join(map(str, problem['loc'][1:])) or 'the body'}: {problem['msg']}"
                for problem in error.errors()
            ]
            return HTTPException(400, "; ".join(problems))
        case NotFound():
            return HTTPException(404, str(error))
        case InputError():
            return HTTPException(400, str(error))
    return HTTPException(409, str(error))


def _pages(project: Project) -> APIRouter:
    routes = APIRouter()
    drawn: dict[str, tuple[RunState, str]] = {}  # each run's page, with the state that it shows

    def page(name: str, **values: Any) -> str:
        return views.page(name, project=project.root.name, **values)

    @routes.get("/")
    def runs() -> str:
        return page("runs", runs=project.list_runs()[::-1], has_config=project.has_config)

    @routes.get("/launch")
    def launch() -> str:
        config = project.config()
        usual = listed(config.target)
        known = {*usual, *(target for domain in config.domains.values() for target in listed(domain.target))}
        return page("launch", domains=list(config.domains), usual=usual, known=sorted(known))

    @routes.get("/domains")
    def domains() -> str:
        listing = project.list_domains() if project.has_config else []
        return page("domains", domains=listing, kinds=names.domain_kinds())

    @routes.get("/runs/{name}")
    def run(name: str) -> str:
        found = project.get_run(name)
        if name in drawn and drawn[name][0] is found.state:
            return drawn[name][1]
        status = found.status()
        if isinstance(status, ComparisonStatus):
            text = page("comparison", run=status, plot=views.cost_plot(status))
        else:
            text = page("run", run=status, plot=progress_plot(found.state), lineage=views.lineage(found.state))
        drawn[name] = (found.state, text)
        return text

    @routes.get("/runs/{name}/review")
    def review(name: str) -> str:
        found = project.get_run(name)
        if not found.is_finished_search:
            raise NotFound(f"the run {name} has nothing to review yet")
        return page("review", run=found.evidence(opens=found.was_opened))

    return routes
