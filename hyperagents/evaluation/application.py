"""Running a user's own program in a trial, with its calls to models going through the gateway."""

from __future__ import annotations

import contextlib
import os
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from hyperagents.errors import Unscored
from hyperagents.evaluation.box import Box, Driver
from hyperagents.evaluation.domain import TrialContext
from hyperagents.models import gateway
from hyperagents.models.application_gateway import ApplicationGateway, Call
from hyperagents.models.messages import answer_of, text_of, tool_calls_of
from hyperagents.spec.config import DomainConfig, listed
from hyperagents.spec.targets import file_of, overlap
from hyperagents.spec.tasks import as_text
from hyperagents.system.git import Repo
from hyperagents.system.process import Exit
from hyperagents.util.text import shortened

_LONG_AGO = 1_000_000_000
_TURN_CHARS = 1500
NO_CALL = (
    "no call to a model reached the gateway in some trials. If the program has its own base URL, or another provider, "
    "its calls are neither counted nor capped"
)
_WRONG_KEY = (
    "the program sent the gateway a key of its own. It must take its key from OPENAI_API_KEY or ANTHROPIC_API_KEY, and "
    "not write over them, as `load_dotenv(override=True)` does"
)


def run_application(
    name: str,
    context: TrialContext,
    argv: Sequence[str],
    seconds: float,
    variables: Mapping[str, str | None] | None = None,
    *,
    as_asked: bool = False,
    is_script: bool = False,
    box: Box | None = None,
    driver: Driver | None = None,
) -> tuple[Exit, list[Call]]:
    """Run a program in the workspace or the box. Returns how it ended, and its calls to models, the first first.

    With `as_asked`, a call goes to the model that it names even if the domain has one. A wrong key stops the
    trial, unless it is a script's, which may have gone on with the right one.
    """
    processes = context.processes
    served = ApplicationGateway(
        None if as_asked else context.meter, lambda choice: context.hire(choice, seconds), processes.secrets
    )
    variables = {"HYPERAGENTS_DOMAIN": name, **(variables or {})}
    with gateway.serve(served):
        if box:
            done = box.run(argv, seconds, variables, served, driver)
        else:
            variables = context.workspace.variables | served.variables | variables
            done = processes.run(argv, context.workspace.cwd, seconds, variables, served.is_waiting)
    if served.had_wrong_key and not (is_script and served.calls):
        raise Unscored("blocked", _WRONG_KEY)
    context.warnings += [f"{name}: {warning}" for warning in dict.fromkeys(served.warnings)]
    return done, sorted(served.calls, key=lambda call: call.began)


def run_with_variant(
    name: str,
    context: TrialContext,
    argv: Sequence[str],
    seconds: float,
    variables: Mapping[str, str | None] | None = None,
    driver: Driver | None = None,
) -> tuple[Exit, list[Call]]:
    """As `run_application`, for a program that should read the variant and call a model. Raises if it times out."""
    with watching_target(context):
        done, calls = run_application(name, context, argv, seconds, variables, box=context.box, driver=driver)
    if done.timed_out:
        raise Unscored("timeout", f"its tasks did not finish within {seconds:g} s")
    if not calls and not context.box:  # from a box, there is no other way to a model
        context.warnings.append(f"{name}: {NO_CALL}")
    return done, calls


def checkout_warnings(name: str, config: DomainConfig, root: Path, task_files: Sequence[str] = ()) -> list[str]:
    """That a checkout will lack some of the user's code."""
    brought = [*map(file_of, listed(config.target)), *config.depends_on, *task_files]
    changed = [file for file in Repo(root).uncommitted() if file.endswith(".py") and not overlap([file], brought)]
    if not changed:
        return []
    return [f"{name}: it runs in a checkout of the last commit, which lacks your changes to {', '.join(changed[:5])}."]


def calls_between(calls: Sequence[Call], began: float, ended: float) -> list[Call]:
    return [call for call in calls if began <= call.began <= ended]


def reply_of(call: Call) -> str:
    """What the model said, and the tools that it called."""
    tools = [f"{tool['name']}({as_text(tool['input'])})" for tool in tool_calls_of(call.reply)]
    return "\n".join(filter(None, [answer_of(call.reply), *tools]))


def trace_of(calls: Sequence[Call]) -> str:
    """For a task of several calls, each one's last turn and its reply. One call's are the task's input and output."""
    exchanges = [call for call in calls if call.request["messages"]]
    lines = [
        f"asked: {shortened(text_of(call.request['messages'][-1]['content']), _TURN_CHARS)}\n"
        f"replied: {shortened(reply_of(call), _TURN_CHARS)}"
        for call in exchanges
    ]
    return "\n".join(lines) if len(lines) > 1 else ""


@contextlib.contextmanager
def watching_target(context: TrialContext) -> Iterator[None]:
    """Tell the context whether anything reads the variant during a `with` block."""
    workspace = context.box.workspace if context.box else context.workspace
    files = [path for path in workspace.target_files if path.stat().st_size]
    is_watched = bool(files) and _forget_reads(files, workspace.scratch)
    yield
    context.opened_target = any(map(_was_read, files)) if is_watched else None


def _forget_reads(paths: Sequence[Path], scratch: Path) -> bool:
    """Set access times far back, so that a read shows. False on a file system that does not record reads."""
    control = scratch / "control"
    control.write_bytes(b".")
    for path in (*paths, control):
        os.utime(path, (_LONG_AGO, path.stat().st_mtime))
    control.read_bytes()
    return _was_read(control)


def _was_read(path: Path) -> bool:
    return not path.exists() or path.stat().st_atime > _LONG_AGO + 1
