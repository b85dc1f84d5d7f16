"""`serve`, and the process of a run that it launches."""

from __future__ import annotations

import json
import os
import secrets
import socket
from typing import Any
from urllib.parse import quote

import click

from hyperagents.cli import options
from hyperagents.errors import InputError

TOKEN = "HYPERAGENTS_TOKEN"


@click.command()
@click.option("--port", type=click.IntRange(0, 65535), default=8765, show_default=True, help="0 takes a free one.")
@click.option("--host", default="127.0.0.1", show_default=True, help="The address to listen on.")
@click.option("--allow-host", "names", multiple=True, metavar="NAME", help="Another name that it is reached by.")
@options.as_json
def serve(port: int, host: str, names: tuple[str, ...], as_json: bool) -> None:
    """Launch, watch and review runs in a browser, or over HTTP."""
    import uvicorn

    from hyperagents.service.app import create_app
    from hyperagents.service.auth import LOOPBACK

    given = os.environ.pop(TOKEN, "").strip()  # the runs' scripts must not inherit it
    app = create_app(options.project(), token := given or secrets.token_urlsafe(24), [host, *names])
    try:
        listener = socket.create_server((host, port), family=socket.AF_INET6 if ":" in host else socket.AF_INET)
    except OSError as error:
        raise InputError(f"cannot listen on {host}, port {port}: {error.strerror}. Try another --port") from None
    name = names[0] if names else {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(host, host)
    address = f"http://{f'[{name}]' if ':' in name else name}:{listener.getsockname()[1]}"
    if as_json:
        click.echo(json.dumps({"url": address, "token": None if given else token}))
    else:
        click.echo(f"Open {address}/login?token={f'<{TOKEN}>' if given else quote(token)}")
    if host not in LOOPBACK:
        click.echo("Warning: others can reach this port, and HTTP is not encrypted. Put it behind TLS.", err=True)
    uvicorn.Server(
        uvicorn.Config(app, log_level="warning", lifespan="off", ws="none", timeout_graceful_shutdown=1)
    ).run([listener])


@click.command(hidden=True)
@click.argument("name")
def launched(name: str) -> None:
    """What the service starts for each run."""
    from hyperagents.cli.progress import watch

    execution: Any = options.project().find_run(name).take_turn()
    if execution:
        watch(execution, as_json=False)


COMMANDS = serve, launched
