"""The application: its routes, and how errors become replies."""

from collections.abc import Collection
from pathlib import Path

from fastapi import Depends, FastAPI, Request
from fastapi.exceptions import RequestValidationError
from fastapi.responses import HTMLResponse, JSONResponse, Response
from fastapi.security import HTTPBearer
from fastapi.staticfiles import StaticFiles
from starlette.exceptions import HTTPException

from hyperagents import __version__
from hyperagents.api.project import Project
from hyperagents.errors import HyperagentsError, InputError, NotFound
from hyperagents.service import api, views
from hyperagents.service.auth import AuthMiddleware
from hyperagents.service.pages import page_routes


def create_app(project: Project, token: str, hosts: Collection[str] = ()) -> FastAPI:
    app = FastAPI(title="hyperagents", version=__version__, docs_url=None, redoc_url=None)
    app.add_middleware(AuthMiddleware, token=token, hosts=hosts)
    app.include_router(api.router(project), dependencies=[Depends(HTTPBearer(auto_error=False))])  # for the description
    app.include_router(page_routes(project), include_in_schema=False, default_response_class=HTMLResponse)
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
        case RequestValidationError() if request.method != "GET" and "json" not in request.headers.get(
            "content-type", ""
        ):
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
