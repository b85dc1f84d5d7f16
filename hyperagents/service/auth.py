"""What every request must pass before a route sees it, and the headers that keep users' text from being run."""

from __future__ import annotations

import base64
import hashlib
import secrets
from collections.abc import Collection
from urllib.parse import urlsplit

from starlette.datastructures import MutableHeaders
from starlette.requests import Request
from starlette.responses import HTMLResponse, JSONResponse, RedirectResponse, Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from hyperagents.service import views
from hyperagents.util import limits

LOOPBACK = ("127.0.0.1", "localhost", "::1")
_STYLE = base64.b64encode(hashlib.sha256(views.style().encode()).digest()).decode()  # a refusal's page has it inline
_HEADERS = {
    "content-security-policy": f"default-src 'none'; script-src 'self'; style-src 'self' 'sha256-{_STYLE}'; "
    "connect-src 'self'; img-src data:; form-action 'none'; base-uri 'none'; frame-ancestors 'none'",
    "x-content-type-options": "nosniff",
    "referrer-policy": "same-origin",
    "cache-control": "no-store",
}


class AuthMiddleware:
    def __init__(self, app: ASGIApp, token: str, hosts: Collection[str]) -> None:
        self._app = app
        self._token = token
        self._hosts = {*LOOPBACK, *(host.lower() for host in hosts)}
        # A cookie goes to every port of a host, so it is not the token. It holds for a new server with the same token.
        self._session = hashlib.scrypt(token.encode("utf-8", "replace"), salt=b"hyperagents", n=2**14, r=8, p=1).hex()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        async def with_headers(message: Message) -> None:
            if message["type"] == "http.response.start":
                MutableHeaders(scope=message).update(_HEADERS)
            await send(message)

        if scope["type"] == "http":
            await (self._answer(Request(scope)) or self._app)(scope, receive, with_headers)

    def _answer(self, request: Request) -> Response | None:
        headers = request.headers
        path = request.scope["path"]
        host = headers.get("host", "")
        origin = headers.get("origin")
        try:
            address = urlsplit(f"//{host}")
            is_own = origin is None or urlsplit(origin).netloc == host
            cookie = f"hyperagents-{address.port}"
        except ValueError:
            return _refusal(request, 403, "the Host or the Origin cannot be read")
        if address.hostname not in self._hosts or not is_own:
            return _refusal(request, 403, "this Host or Origin is not ours. `serve --allow-host NAME` adds a name")
        if path == "/healthz":
            return None
        if path == "/login" and _same(request.query_params.get("token"), self._token):
            response = RedirectResponse("/", 303)
            response.set_cookie(cookie, self._session, httponly=True, samesite="lax")  # no GET changes anything
            return response
        by_cookie = _same(request.cookies.get(cookie), self._session) and (origin or request.method in ("GET", "HEAD"))
        if not (by_cookie or _same(headers.get("authorization"), f"Bearer {self._token}")):
            return _refusal(
                request, 401, "open the link that `hyperagents serve` printed, or send Authorization: Bearer TOKEN"
            )
        if "transfer-encoding" in headers or int(headers.get("content-length") or 0) > limits.REQUEST_BYTES:
            return _refusal(request, 413, f"a request needs a Content-Length of at most {limits.REQUEST_BYTES}")
        return None


def _same(given: str | None, secret: str) -> bool:
    return secrets.compare_digest((given or "").encode("utf-8", "replace"), secret.encode())


def _refusal(request: Request, status: int, detail: str) -> Response:
    headers = {"www-authenticate": "Bearer"} if status == 401 else None
    if "text/html" in request.headers.get("accept", ""):
        return HTMLResponse(views.page("error", detail=detail, style=views.style()), status, headers)
    return JSONResponse({"detail": detail}, status, headers)
