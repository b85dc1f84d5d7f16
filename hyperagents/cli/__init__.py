"""The command line: a thin client of `api`. A command imports what it needs when it runs, so `--help` is quick."""

from __future__ import annotations

import signal
import sys
from typing import Any

import click

from hyperagents import __version__
from hyperagents.cli import benchmarking, comparing, reviewing, running, serving, setting_up
from hyperagents.errors import HyperagentsError
from hyperagents.util.text import escape_controls


class _Group(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HyperagentsError as error:
            click.echo(escape_controls(f"{'Paused' if error.exit_code == 3 else 'Error'}: {error}"), err=True)
            ctx.exit(error.exit_code)
        except BrokenPipeError:
            raise
        except OSError as error:
            click.echo(
                escape_controls(f"Error: {f'{error.filename}: ' if error.filename else ''}{error.strerror or error}"),
                err=True,
            )
            ctx.exit(1)
        except KeyboardInterrupt:
            click.echo("Interrupted.", err=True)
            ctx.exit(130)


@click.group(cls=_Group, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.version_option(__version__, prog_name="hyperagents")
def cli() -> None:
    """Improves the prompts in a git repository, and tells you to ship only what it can prove.

    Start with `hyperagents demo`, or with `hyperagents init` in your own repository.
    """


for _command in (
    *setting_up.COMMANDS,
    *benchmarking.COMMANDS,
    *running.COMMANDS,
    *comparing.COMMANDS,
    *reviewing.COMMANDS,
    *serving.COMMANDS,
):
    cli.add_command(_command)


def main() -> None:
    for number in (signal.SIGTERM, signal.SIGHUP):  # so that scripts are ended, and the journal is closed
        if signal.getsignal(number) is not signal.SIG_IGN:
            signal.signal(number, signal.default_int_handler)
    for stream in (sys.stdout, sys.stderr):
        stream.reconfigure(errors="backslashreplace")  # type: ignore[union-attr]
    cli(prog_name="hyperagents")
