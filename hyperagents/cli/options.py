"""Options and small helpers that several commands share."""

from __future__ import annotations

import json
import math
import sys
from collections.abc import Callable, Sequence
from dataclasses import asdict, is_dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents import api
from hyperagents.util.text import escape_controls

if TYPE_CHECKING:
    from hyperagents.api import Project


class _Dollars(click.FloatRange):
    name = "usd"

    def convert(self, value: Any, param: click.Parameter | None, ctx: click.Context | None) -> Any:
        usd = super().convert(value, param, ctx)
        return usd if math.isfinite(usd) else self.fail(f"{value} is not an amount of dollars", param, ctx)


class NameChoice(click.Choice[str]):
    """Its names are asked for only when they are needed, since looking for plug-ins takes time."""

    def __init__(self, names: Callable[[], Sequence[str]]) -> None:
        self._names = names
        self.case_sensitive = True

    @property
    def choices(self) -> Sequence[str]:  # type: ignore[override]
        return self._names()


COUNT = click.IntRange(min=1)
as_json = click.option("--json", "as_json", is_flag=True, help="Print only JSON on stdout.")
yes = click.option("--yes", "-y", is_flag=True, help="Do not ask first.")
run_name = click.argument("run", required=False)
targets = click.option(
    "--target", "targets", multiple=True, metavar="PATH", help="A file, a folder or FILE::NAME. Repeatable."
)
domains = click.option("--domain", "domains", multiple=True, metavar="NAME", help="Use only this domain. Repeatable.")
every_target = click.option("--all", "takes_all", is_flag=True, help="One run for each target, under one cap.")
max_cost = click.option(
    "--max-cost", "max_cost_usd", type=_Dollars(min=0), help="The cap in dollars. [default: 10 for a paid model]"
)
max_task_runs = click.option("--max-task-runs", type=COUNT, metavar="N", help="The cap in task runs, all counted.")
resume = click.option(
    "--resume", is_flag=False, flag_value="", metavar="[RUN]", help="Go on with a run, by default the latest."
)
workers = click.option(
    "--workers", type=COUNT, metavar="N", help="Jobs at a time. [default: 4, or 2 on a Claude Code login]"
)
cluster = click.option("--cluster", metavar="ADDRESS", help="Run scripts on this Dask scheduler's workers.")
no_sandbox = click.option("--no-sandbox", is_flag=True, help="Run code that a model wrote with all your own rights.")
patience = click.option(
    "--patience",
    type=click.FloatRange(0, 1e9),
    metavar="SECONDS",
    help="How long to wait out an outage before pausing. [default: 60]",
)


def project() -> Project:
    return api.Project.open(Path.cwd())


def given(**options: Any) -> dict[str, Any]:
    """The options that the user set."""
    return {name: value for name, value in options.items() if value is not None and value is not False}


def print_json(value: object) -> None:
    """Results may be anywhere inside it."""
    click.echo(json.dumps(value, indent=2, default=_as_dict))


def _as_dict(result: Any) -> object:
    return asdict(result) if is_dataclass(result) and not isinstance(result, type) else result.model_dump()


def say(text: str, *, err: bool = False) -> None:
    """For any line that may hold a user's text."""
    click.echo(escape_controls(text), err=err)


def confirm(question: str, yes: bool) -> None:
    """Before spending. It asks only a person at a terminal."""
    if not yes and _is_watched() and not click.confirm(question, default=True, err=True):
        raise click.Abort


def confirm_terms(terms: str, yes: bool) -> None:
    say(terms, err=True)
    confirm("Start?", yes)


def agrees(question: str) -> bool:
    """With nobody to ask, the answer is no."""
    return _is_watched() and click.confirm(question, err=True)


def _is_watched() -> bool:
    return sys.stdin.isatty() and sys.stderr.isatty()
