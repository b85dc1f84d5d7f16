"""Writes docs/commands.md from the command line's own help. Run it as `python docs/make_commands.py`."""

from __future__ import annotations

import inspect
import re
from collections.abc import Iterator
from pathlib import Path

import click

from hyperagents.cli import cli

PAGE = Path(__file__).with_name("commands.md")
PREAMBLE = """\
<!-- Generated from the commands' own help. To change it, edit them and run `python docs/make_commands.py`. -->

# Commands

This page lists every command and its options. `hyperagents COMMAND --help` prints the same in a terminal, and
[the glossary](glossary.md) explains the terms.

```sh
hyperagents evolve --max-cost 5 --dry-run    # see the plan
hyperagents evolve --max-cost 5              # search, and get a verdict
hyperagents diff                             # then `accept` or `reject`
```

- `RUN` is a run's id, or the start or end of one. It defaults to the latest run.
- With `--json`, a command prints [only JSON](getting-started.md#for-programs) on stdout.
- A command asks before it spends only at a terminal. `--yes` skips the question.

## Exit codes

| Code | Meaning |
|---|---|
| 0 | It finished, whatever the verdict |
| 1 | It failed or refused, or you answered no |
| 2 | Bad usage or input, or a domain that fails its check |
| 3 | It paused, and [can be resumed](long-runs.md#resuming) |
| 130 | It was interrupted |
"""


def commands(parent: click.Context) -> Iterator[click.Context]:
    """Those that are not hidden, in alphabetical order. A group stands for its members."""
    assert isinstance(parent.command, click.Group)
    for name, command in sorted(parent.command.commands.items()):
        if not command.hidden:
            context = click.Context(command, parent, name)
            yield from commands(context) if isinstance(command, click.Group) else [context]


def name_of(context: click.Context) -> str:
    return context.command_path.removeprefix("hyperagents ")


def paragraphs(context: click.Context) -> list[str]:
    return [" ".join(paragraph.split()) for paragraph in inspect.cleandoc(context.command.help or "").split("\n\n")]


def row(*cells: str) -> str:
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def option_row(option: click.Option, context: click.Context) -> str:
    names = ", ".join(sorted(option.opts, key=len))
    value = "" if option.is_flag else f" {option.make_metavar(context)}"
    meaning, _, default = (option.help or "").partition("[default: ")
    default = default.removesuffix("]") or option.get_help_extra(context).get("default", "")
    return row(f"`{names}{value}`", meaning.strip(), default)


def section(context: click.Context) -> str:
    usage = " ".join([context.command_path, *context.command.collect_usage_pieces(context)])
    options = [own for own in context.command.params if isinstance(own, click.Option) and not own.hidden]
    parts = [f"## `{name_of(context)}`", f"```text\n{usage}\n```", *paragraphs(context)]
    if options:
        rows = [option_row(option, context) for option in options]
        parts.append("\n".join([row("Option", "Meaning", "Default"), "|---|---|---|", *rows]))
    return "\n\n".join(parts)


def index_row(context: click.Context) -> str:
    name = name_of(context)
    first_sentence = re.split(r"(?<=\.) ", paragraphs(context)[0])[0]
    return row(f"[`{name}`](#{name.replace(' ', '-')})", first_sentence)


def render() -> str:
    found = list(commands(click.Context(cli, info_name="hyperagents")))
    index = "\n".join([row("Command", "What it does"), "|---|---|", *map(index_row, found)])
    return "\n\n".join([PREAMBLE.rstrip(), "## All commands", index, *map(section, found)]) + "\n"


if __name__ == "__main__":
    PAGE.write_text(render(), encoding="utf-8")
