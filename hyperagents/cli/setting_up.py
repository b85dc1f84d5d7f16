"""`init` and `domain`."""

from __future__ import annotations

import os
import shlex
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from hyperagents.cli import options
from hyperagents.cli.options import COUNT, print_json
from hyperagents.util.text import escape_controls

if TYPE_CHECKING:
    from hyperagents.authoring.scaffold import Written

_tasks = click.option("--tasks", metavar="FILE", help="Tasks as JSON, YAML, CSV or xlsx.")


@click.command()
@options.targets
@_tasks
@click.option("--model", metavar="NAME", help='The model for every role, such as "sonnet" or "openai/gpt-5.4".')
@options.as_json
def init(targets: tuple[str, ...], tasks: str | None, model: str | None, as_json: bool) -> None:
    """Find likely targets, and write .hyperagents/config.json."""
    from hyperagents.agents.claude_code import login
    from hyperagents.authoring import scaffold
    from hyperagents.models.catalog import has_api_key
    from hyperagents.models.local import SMOLLM3
    from hyperagents.models.routing import OPENAI_KEY

    written = scaffold.init(options.project(), Path.cwd(), targets, tasks, model)
    if as_json:
        return print_json(asdict(written))
    _report(written)
    if not (written.target or written.domains):
        click.echo('No prompt file was found. Set "target" in the config, or give --target to each command.')
    if written.other_targets:
        click.echo("Other likely targets:")
        click.echo(escape_controls("\n".join(f"  {name}  ({kind})" for name, kind in written.other_targets.items())))
    for name in written.unused_tasks:
        click.echo(
            escape_controls(
                f"{name} does not say whom it is for. To use it: hyperagents tasks import {shlex.quote(name)} NAME"
            )
        )
    if not (model or has_api_key() or os.environ.get(OPENAI_KEY) or login.exists()):
        click.echo(f"Set ANTHROPIC_API_KEY or {OPENAI_KEY}, or log in to Claude Code.")
        click.echo(f'To try it with no key, add "model": "{SMOLLM3}" to the config.')
    click.echo("To use scripts of your own instead: hyperagents domain add NAME --harness PATH --reporter PATH")
    if not written.sample_tasks:
        return click.echo("Next: hyperagents doctor")
    can_grow = not any(what.startswith("claude-hook") for what in written.domains.values())
    return click.echo(f"Next: {'hyperagents tasks grow, or ' * can_grow}write your own tasks")


@click.group()
def domain() -> None:
    """Add, list and check domains: the tests that a prompt is scored by."""


@domain.command()
@click.argument("name")
@click.option("--harness", metavar="PATH", help="The script that runs the prompt. By default one is written for you.")
@click.option("--reporter", metavar="PATH", help="The script that scores it. By default one is written for you.")
@click.option("--builtin", type=click.Choice(options.BUILTINS), help="Use no scripts.")
@click.option(
    "--scoring", type=click.Choice(["exact", "contains", "regex", "number", "json", "judge"]), help="For --builtin."
)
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
    from hyperagents.authoring import scaffold

    given = options.given(**fields, splits=splits and [split.strip() for split in splits.split(",")])
    written = scaffold.add_domain(project := options.project(), Path.cwd(), name, targets, given)
    if as_json:
        return print_json(asdict(written))
    _report(written)
    return click.echo(
        f"Next: hyperagents domain check {name}{' --target PATH' * (not (targets or project.config().target))}"
    )


@domain.command("list")
@options.as_json
def list_(as_json: bool) -> None:
    """Show each domain, and how its tasks are split."""
    from hyperagents.cli import render_setup
    from hyperagents.commands.domains import domain_listing

    listing = domain_listing(options.project())
    return print_json({"domains": listing}) if as_json else render_setup.domains(listing)


@domain.command()
@click.argument("names", nargs=-1)
@options.targets
@options.no_sandbox
@options.yes
@options.as_json
def check(names: tuple[str, ...], targets: tuple[str, ...], no_sandbox: bool, yes: bool, as_json: bool) -> None:
    """Run three tasks of each domain, and explain any break of the contract."""
    from hyperagents.cli import render_setup
    from hyperagents.commands.check import TASKS, check_domains
    from hyperagents.engine.choices import resolve_config
    from hyperagents.engine.context import RunContext

    project = options.project()
    groups: dict[str, list[str]] = {}  # domains with one target are checked together, as a run would use them
    for name, own in project.config().domains.items():
        groups.setdefault(str(own.target), []).append(name)
    chosen = [[name] for name in names] or ([[]] if targets or not groups else groups.values())
    contexts = [
        RunContext.prepare(project, resolve_config(project, targets, group, Path.cwd(), goal=None)) for group in chosen
    ]
    options.confirm(f"Run {TASKS} tasks in each of: {', '.join(name for s in contexts for name in s.domains)}?", yes)
    findings = [finding for context in contexts for finding in check_domains(context, no_sandbox)]
    ok = not any(finding.problems for finding in findings)
    if as_json:
        print_json({"ok": ok, "domains": [finding.as_json() for finding in findings]})
    else:
        render_setup.findings(findings)
    click.get_current_context().exit(0 if ok else 2)


@click.command()
@click.argument("file", type=click.Path(path_type=Path))
@options.as_json
def inspect(file: Path, as_json: bool) -> None:
    """Show how a FILE is read: an agent, a skill, a command, hook settings or tasks."""
    from hyperagents.cli import render_setup
    from hyperagents.formats import inspection

    found = inspection.inspect(file, str(file))
    print_json(found) if as_json else render_setup.inspection(found)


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
    from hyperagents.authoring.new_agent import NewAgent

    drafting = NewAgent(options.project(), name, purpose, tools, model, max_cost_usd)
    options.confirm_terms(f"It will be drafted by {drafting.drafting_model.terms}.", yes)
    written, branch, edits = drafting.write()
    if as_json:
        return print_json(asdict(written) | {"branch": branch, "edits": edits})
    _report(written)
    if branch:
        click.echo(escape_controls("\n".join([f"The branch {branch} would:", *(f"  {edit}" for edit in edits)])))
        click.echo(f"To take it: git merge {branch}")
    return click.echo(f"The tasks are model-labelled: read them. Next: hyperagents domain check {name}")


def _report(written: Written) -> None:
    lines = [f"Wrote {name}" for name in written.files]
    lines += [f"Removed the domain {name}, which had only samples." for name in written.removed]
    if written.target:
        lines.append(f"Target: {written.target if isinstance(written.target, str) else ', '.join(written.target)}")
    lines += [f"Domain {name}: {what}" for name, what in written.domains.items()]
    if written.tasks:
        lines.append(
            f"Tasks: {written.tasks}{'. These are samples: replace them with your own.' * written.sample_tasks}"
        )
    click.echo(escape_controls("\n".join(lines)))


COMMANDS = init, domain, inspect, agent
