"""`init` and `domain`."""

from __future__ import annotations

import json
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any, get_args

import click

from hyperagents.api.names import domain_kinds
from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json, say
from hyperagents.errors import InputError
from hyperagents.spec.scorers import Scoring

if TYPE_CHECKING:
    from hyperagents.api.results import Written

_tasks = click.option("--tasks", metavar="FILE", help="Tasks as JSON, YAML, CSV or xlsx.")


@click.command()
@options.targets
@_tasks
@click.option("--model", metavar="NAME", help='The model for every role, such as "sonnet" or "openai/gpt-5.4".')
@options.as_json
def init(targets: tuple[str, ...], tasks: str | None, model: str | None, as_json: bool) -> None:
    """Find likely targets, and write .hyperagents/config.json. Run again, it adds the domains that are new."""
    from hyperagents.api.standalone import advice_on_models

    project = options.project()
    is_new = not project.has_config
    written = project.init(Path.cwd(), targets, tasks, model)
    if as_json:
        print_json(written)
        return
    if written.files:
        _report(written)
    else:
        say("The config is there already, and nothing new has tasks. `init --target PATH` adds any target.")
    if is_new and not (written.target or written.domains):
        say('No prompt file was found. Set "target" in the config, or give --target to each command.')
    if written.other_targets:
        say("Other likely targets:")
    for name, kind in written.other_targets.items():
        say(f"  {name}  ({kind})")
    for name in written.unused_tasks:
        say(f"{name} does not say whom it is for. To use it: hyperagents tasks import {shlex.quote(name)} NAME")
    for line in [] if model or not is_new else advice_on_models():
        say(line)
    say("To use scripts of your own instead: hyperagents domain add NAME --harness PATH --reporter PATH")
    if not written.sample_tasks:
        say("Next: hyperagents doctor")
    elif any(what.startswith("claude-hook") for what in written.domains.values()):
        say("Next: hyperagents tasks mine, or write your own tasks")
    elif any(what.startswith("claude-session") for what in written.domains.values()):
        say("Next: hyperagents tasks mine --from-git, or write your own tasks")
    else:
        say("Next: hyperagents tasks grow, or write your own tasks")


@click.group()
def domain() -> None:
    """Add, edit, remove, list and check domains: the tests that a prompt is scored by."""


@domain.command()
@click.argument("name")
@click.option("--harness", metavar="PATH", help="The script that runs the prompt. By default one is written for you.")
@click.option("--reporter", metavar="PATH", help="The script that scores it. By default one is written for you.")
@click.option("--builtin", type=options.NameChoice(domain_kinds), help="Use no scripts.")
@click.option("--scoring", type=click.Choice(get_args(Scoring)), help="For --builtin.")
@_tasks
@options.targets
@click.option("--model", metavar="NAME", help="The domain's model. Scripts reach it through the gateway.")
@click.option("--score-key", metavar="KEY", help="The score's key in report.json. [default: score]")
@click.option("--splits", metavar="A,B", help="The splits' names, in order. [default: train,val,test]")
@click.option("--can-ensemble", is_flag=True, help="Predictions from several variants may be combined.")
@click.option("--staged-eval-fraction", type=float, metavar="F", help="The share of tasks in the staged sample.")
@click.option("--staged-eval-samples", type=COUNT, metavar="N", help="Tasks in the staged sample. [default: 10]")
@click.option("--eval-timeout", type=float, metavar="SECONDS", help="For each task. [default: 120]")
@click.option("--max-workers", type=COUNT, metavar="N", help="The most jobs of this domain at a time.")
@options.as_json
def add(name: str, targets: tuple[str, ...], splits: str | None, as_json: bool, **fields: Any) -> None:
    """Register a domain, and write any script that it lacks."""
    project = options.project()
    keys = options.given(**fields, splits=splits and [split.strip() for split in splits.split(",")])
    written = project.add_domain(Path.cwd(), name, targets, keys)
    if as_json:
        return print_json(written)
    _report(written)
    target = "" if targets or project.config().target else " --target PATH"
    return say(f"Next: hyperagents domain check {name}{target}")


@domain.command()
@click.argument("name")
@click.option("--harness", metavar="PATH", help="The script that runs the prompt.")
@click.option("--reporter", metavar="PATH", help="The script that scores it.")
@_tasks
@options.targets
@click.option("--model", metavar="NAME", help="The domain's model.")
@click.option(
    "--set", "pairs", multiple=True, metavar="KEY=VALUE", help="Any key. The value is JSON, or else text. Repeatable."
)
@click.option("--unset", multiple=True, metavar="KEY", help="Take a key away. Repeatable.")
@options.as_json
def edit(
    name: str, targets: tuple[str, ...], pairs: tuple[str, ...], unset: tuple[str, ...], as_json: bool, **fields: Any
) -> None:
    """Change some of a domain's keys. Nothing is written unless the domain can then be read."""
    changes = (
        options.given(**fields, target=list(targets) or None) | dict(map(_key_and_value, pairs)) | dict.fromkeys(unset)
    )
    if not changes:
        raise InputError("name something to change, as with --tasks FILE or --set eval_timeout=300")
    change = options.project().edit_domain(Path.cwd(), name, changes)
    if as_json:
        return print_json(change)
    done = f"Changed {', '.join(change.changed)}." if change.changed else "It was so already."
    return say("\n".join([done, *change.notes, f"Next: hyperagents domain check {name}"]))


def _key_and_value(pair: str) -> tuple[str, object]:
    key, equals, text = pair.partition("=")
    if not equals:
        raise InputError(f"--set takes KEY=VALUE, not {pair}")
    try:
        return key, json.loads(text)
    except ValueError:
        return key, text


@domain.command()
@click.argument("name")
@options.as_json
def remove(name: str, as_json: bool) -> None:
    """Take a domain out of the config. Its files, and its finished runs, stay."""
    change = options.project().remove_domain(name)
    return print_json(change) if as_json else say("\n".join([f"Removed the domain {name}.", *change.notes]))


@domain.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """Show each domain, and how its tasks are split."""
    from hyperagents.cli import render_setup

    listing = options.project().list_domains()
    if as_json:
        print_json({"domains": listing})
    else:
        render_setup.domains([each for each in listing if not each.problem])
    if problems := [each.problem for each in listing if each.problem]:
        raise InputError("\n".join(problems))


@domain.command()
@click.argument("names", nargs=-1)
@options.targets
@options.no_sandbox
@options.yes
@options.as_json
def check(names: tuple[str, ...], targets: tuple[str, ...], no_sandbox: bool, yes: bool, as_json: bool) -> None:
    """Run three tasks of each domain, and explain any break of the contract."""
    from hyperagents.api.requests import RunRequest
    from hyperagents.cli import render_setup

    request = RunRequest(targets=targets, domains=names, folder=Path.cwd(), options={"no_sandbox": no_sandbox})
    prepared = options.project().prepare_check(request)
    options.confirm(f"Run {prepared.tasks_each} tasks in each of: {', '.join(prepared.domains)}?", yes)
    result = prepared.run()
    if as_json:
        print_json(result)
    else:
        render_setup.checks(result)
    click.get_current_context().exit(0 if result.ok else 2)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.as_json
def inspect(file: Path, as_json: bool) -> None:
    """Show how a FILE is read: an agent, a skill, a command, hook settings or tasks."""
    from hyperagents.api.standalone import inspect_file
    from hyperagents.cli import render_setup

    found = inspect_file(file)
    return print_json(found) if as_json else render_setup.inspection(found)


@click.group()
def agent() -> None:
    """Work with Claude Code agents."""


@agent.command()
@click.argument("name")
@click.argument("purpose")
@click.option("--tools", default="Read, Grep, Glob", show_default=True, help="What the agent may use.")
@click.option("--model", metavar="NAME", help="The model that drafts it.")
@options.max_cost
@options.yes
@options.as_json
def new(
    name: str, purpose: str, tools: str, model: str | None, max_cost_usd: float | None, yes: bool, as_json: bool
) -> None:
    """Draft an agent for a PURPOSE, with starter tasks, and propose a branch that fits it in among its siblings."""
    prepared = options.project().prepare_agent(name, purpose, tools, model, max_cost_usd)
    options.confirm_terms(f"It will be drafted by {prepared.drafting_model.terms}.", yes)
    written, branch, edits = prepared.write()
    if as_json:
        return print_json(asdict(written) | {"branch": branch, "edits": edits})
    _report(written)
    if branch:
        say("\n".join([f"The branch {branch} would:", *(f"  {edit}" for edit in edits)]))
        say(f"To take it: git merge {branch}")
    return say(f"The tasks are model-labelled: read them. Next: hyperagents domain check {name}")


def _report(written: Written) -> None:
    lines = [f"Wrote {name}" for name in written.files]
    lines += [f"Removed the domain {name}, which had only samples." for name in written.removed]
    if written.target:
        lines.append(f"Target: {written.target if isinstance(written.target, str) else ', '.join(written.target)}")
    lines += [f"Domain {name}: {what}" for name, what in written.domains.items()]
    if written.tasks:
        advice = ". These are samples: replace them with your own." if written.sample_tasks else ""
        lines.append(f"Tasks: {written.tasks}{advice}")
    say("\n".join([*lines, *written.notes]))


COMMANDS = init, domain, inspect, agent
