"""Running a user's harness and reporter, with the arguments and files of the contract."""

from __future__ import annotations

import contextlib
import os
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path

from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.application import NO_CALL, run_application, watching_target
from hyperagents.evaluation.box import Box
from hyperagents.evaluation.domain import TrialContext
from hyperagents.evaluation.workspace import Workspace
from hyperagents.formats.files import dump_json
from hyperagents.formats.results import PREDICTIONS, REPORT, Predictions, Report, read_predictions, read_report
from hyperagents.models.application_gateway import OPENAI_URLS
from hyperagents.models.catalog import speaks_messages
from hyperagents.models.routing import OPENAI_KEY
from hyperagents.spec.config import Command, DomainConfig
from hyperagents.spec.tasks import Task
from hyperagents.store.snapshot import clear_path, is_own_file
from hyperagents.system.process import Exit, argv_of

TASKS = "tasks.json"
_OURS = (TASKS, REPORT, "harness.log", "reporter.log")


def run_harness(config: DomainConfig, name: str, context: TrialContext, tasks: Sequence[Task]) -> Predictions:
    """Run the harness on the tasks, and read its predictions. There must be one for each task, and no others."""
    assert config.harness
    context.folder.mkdir(parents=True, exist_ok=True)
    (context.folder / TASKS).write_bytes(dump_json([task.data for task in tasks]))
    seconds = config.eval_timeout * len(tasks)
    with watching_target(context):
        if context.box:
            done = _run_isolated(name, config.harness, context, context.box, tasks, seconds)
        else:
            task_list = context.workspace.scratch / TASKS
            arguments = _arguments(tasks, task_list, context.workspace, context.folder)
            done = _run(name, config.harness, arguments, context, seconds)
    (context.folder / "harness.log").write_bytes(done.output.encode())
    if done.timed_out:
        raise Unscored("timeout", f"the harness did not finish {len(tasks)} tasks within {seconds:g} s")
    with _as_crash(config, "harness", done, context.folder / PREDICTIONS):
        predictions = read_predictions(context.folder / PREDICTIONS)
    if context.box and any("score" in row.cells for row in predictions.rows.values()):
        raise Unscored("crash", f'with "isolate", only the reporter may score, but {PREDICTIONS} has a "score" column')
    if context.meter and not (context.box or context.meter.first_request or context.hired):
        context.warnings.append(f"{name}: {NO_CALL}")
    if unasked := sorted(predictions.rows.keys() - {task.id for task in tasks}):
        raise Unscored(
            "crash" if context.box else "contract",  # in a box, it may be the variant's doing
            f"the harness wrote predictions for tasks that it was not given, such as {unasked[0][:60]!r}. It must run "
            "exactly the tasks in the --task-list file ($2), and quote any prediction that has a line break",
        )
    if missing := [task.id for task in tasks if task.id not in predictions.rows]:
        raise Unscored(
            "crash", f"the harness wrote no prediction for {len(missing)} of {len(tasks)} tasks, such as {missing[0]!r}"
        )
    return predictions


def _arguments(tasks: Sequence[Task], task_list: Path, workspace: Workspace, output: Path) -> list[str]:
    """Write the task list, and return the harness's arguments."""
    task_list.write_bytes(dump_json([task.data for task in tasks]))
    paths = ["--task-list", task_list, "--agent-path", workspace.agent_path, "--output-dir", output]
    return [*map(str, paths), "--num-samples", str(len(tasks))]


def _run_isolated(
    name: str, harness: Command, context: TrialContext, box: Box, tasks: Sequence[Task], seconds: float
) -> Exit:
    """Run the harness in the box. Of its output, the reporter gets the plain files, but none that stands for ours."""
    output = box.exchange / "output"
    output.mkdir()
    asked = list(map(box.tasks.shown, tasks))
    (output / TASKS).write_bytes(dump_json([task.data for task in asked]))
    argv = [*argv_of(harness, box.workspace.cwd), *_arguments(asked, box.exchange / TASKS, box.workspace, output)]
    if context.meter:
        done, _ = run_application(name, context, argv, seconds, is_script=True, box=box)
    else:
        done = box.run(argv, seconds, {"HYPERAGENTS_DOMAIN": name})
    for path in output.rglob("*") if output.resolve() == output else ():
        relative = path.relative_to(output)
        if relative.parts[0] not in _OURS and is_own_file(output, relative.as_posix()) and os.access(path, os.R_OK):
            shutil.copyfile(path, clear_path(context.folder, relative.as_posix()))
    return done


def run_reporter(config: DomainConfig, name: str, context: TrialContext, folder: Path, tasks: int) -> Report:
    """Run the reporter on the predictions in `folder`, and read its report. `tasks` is how many there are."""
    assert config.reporter
    done = _run(name, config.reporter, ["--output-dir", folder], context, max(60, config.eval_timeout * tasks))
    (folder / "reporter.log").write_bytes(done.output.encode())
    if done.timed_out:
        raise Unscored("crash", "the reporter timed out")
    with _as_crash(config, "reporter", done, folder / REPORT):
        return read_report(folder / REPORT, config.score_key, config.score_range)


def _run(name: str, script: Command, arguments: Sequence[object], context: TrialContext, seconds: float) -> Exit:
    """Run a script in the workspace. If the domain has a model, the script reaches it through the gateway."""
    argv = [*argv_of(script, context.workspace.cwd), *map(str, arguments)]
    if context.meter:
        # With no sign of OpenAI's usual key, a script that has its SDK is calling a server of its own.
        is_for_openai = OPENAI_KEY in os.environ or not speaks_messages(context.choice)
        kept = {} if is_for_openai else {name: os.environ.get(name) for name in (*OPENAI_URLS, OPENAI_KEY)}
        done, _ = run_application(name, context, argv, seconds, kept, is_script=True)
        return done
    variables = context.workspace.variables | {"HYPERAGENTS_DOMAIN": name, "HYPERAGENTS_MODEL": None}
    return context.processes.run(argv, context.workspace.cwd, seconds, variables)


@contextlib.contextmanager
def _as_crash(config: DomainConfig, script: str, done: Exit, output: Path) -> Iterator[None]:
    """Raise `Unscored` if the script failed, if it wrote no `output`, or if the block cannot read that."""
    if done.code not in config.ok_exit_codes:
        message = f"the {script} exited with status {done.code}{done.tail()}"
        raise Unscored("outage" if done.code == os.EX_TEMPFAIL else "crash", message)
    if not output.is_file():
        raise Unscored("crash", f"the {script} did not write {output.name} in its --output-dir{done.tail()}")
    try:
        yield
    except InputError as error:
        raise Unscored("crash", str(error)) from None
