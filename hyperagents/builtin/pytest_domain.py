"""The `pytest` domain: each of the user's tests is a task, run in a checkout that holds the variant."""

from __future__ import annotations

import json
import os
import re
import tempfile
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, ClassVar

from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.application import calls_between, checkout_warnings, reply_of, run_with_variant, trace_of
from hyperagents.evaluation.box import Driver
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.kind import BuiltInKind, TaskFiles
from hyperagents.evaluation.workspace import Workspace
from hyperagents.formats.evals import ANSWERS
from hyperagents.formats.fields import OUTPUTS
from hyperagents.formats.tasks import checked_tasks
from hyperagents.models.application_gateway import OPENAI_URLS, Call
from hyperagents.models.messages import ending_of
from hyperagents.spec.config import DomainConfig, listed
from hyperagents.spec.scores import Outcome
from hyperagents.spec.targets import file_of, is_code
from hyperagents.spec.tasks import Task, listing
from hyperagents.spec.traits import DomainTraits
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.functions import STANDALONE, lines_in, project_python
from hyperagents.system.process import ask

_NO_PROVIDER = "no-calls-while-collecting://"  # no client can send to it
_WHILE_COLLECTING = {
    **dict.fromkeys(("OPENAI_API_KEY", "ANTHROPIC_API_KEY"), "no-key"),
    **dict.fromkeys((*OPENAI_URLS, "ANTHROPIC_BASE_URL"), _NO_PROVIDER),
}
_CANNOT_BE_ISOLATED = 'with "isolate", '  # how `hyperagents_remote` begins to say so
_STAND_IN = "import hyperagents_remote\n\nhyperagents_remote.stand_in(__name__)\n"


class _Pytest:
    """One run of pytest with our plug-in. Run `argv` with `variables`, and then read the `results`."""

    def __init__(self, config: DomainConfig, root: Path, folder: Path, chosen: list[str] | None = None) -> None:
        self._results = folder / "tests.jsonl"
        self._results.write_text("")
        job: dict[str, object] = {"results": str(self._results)}
        options = ["-q", "--rootdir=.", "-p", "hyperagents_pytest", "-o", f"cache_dir={folder / 'cache'}", "-m", ""]
        if chosen is None:
            options.append("--collect-only")
        else:
            job["chosen"] = chosen
        self._job = folder / "job.json"
        self._job.write_text(json.dumps(job))
        self.argv = [project_python(root), "-m", "pytest", *options, *listed(config.tests)]

    def variables(self, import_path: str | None) -> dict[str, str]:
        import_path = os.pathsep.join(filter(None, [import_path, str(STANDALONE)]))
        return {"HYPERAGENTS_PYTEST_JOB": str(self._job), "PYTHONPATH": import_path, "PYTHONDONTWRITEBYTECODE": "1"}

    def results(self) -> list[dict[str, Any]]:
        return lines_in(self._results)


class PytestDomain(Domain[list[Outcome]]):
    """A test that passes scores 1. Its failure message is the feedback, and the model's last reply is its output."""

    new_mix_runs = 5.0  # a start of pytest, and a lost prompt cache

    def __init__(self, name: str, config: DomainConfig, root: Path) -> None:
        self.batch_size = config.batch_size
        self._name = name
        self._config = config
        self._root = root
        self._test_files: list[str] = []

    def warnings(self) -> list[str]:
        return checkout_warnings(self._name, self._config, self._root, self._test_files)

    def secret_files(self, tasks: Sequence[Task]) -> list[Path]:
        return [self._root / name for name in _files_of(tasks)]

    def validate(self, tasks: Sequence[Task]) -> None:
        self._test_files = _files_of(tasks)

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> list[Outcome]:
        run = _Pytest(self._config, self._root, context.workspace.scratch, [task.data["question_id"] for task in tasks])
        variables = run.variables(context.workspace.variables["PYTHONPATH"])
        seconds = self._config.eval_timeout * len(tasks)
        if context.box:
            _put_stand_ins(context.workspace)
            driver = Driver(run.argv, context.workspace.cwd, context.workspace.variables | variables)
            argv = [project_python(self._root), str(STANDALONE / "hyperagents_remote.py")]
            done, calls = run_with_variant(self._name, context, argv, seconds, driver=driver)
            context.opened_target = context.opened_target or None  # the tests may have read a prompt for themselves
        else:
            done, calls = run_with_variant(self._name, context, run.argv, seconds, variables)
        results = {result["test"]: result for result in run.results()}
        if absent := [task.id for task in tasks if task.data["question_id"] not in results]:
            raise Unscored("crash", f"pytest did not run {absent[0]} in a checkout of the last commit{done.tail()}")
        if not calls and all(result["outcome"] == "error" for result in results.values()):
            raise Unscored("crash", f"the tests raised an error before any called a model{done.tail()}")
        return [_outcome(results[task.data["question_id"]], calls) for task in tasks]

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: list[Outcome]) -> dict[str, Outcome]:
        return {task.key: outcome for task, outcome in zip(tasks, outputs, strict=True)}


def _put_stand_ins(workspace: Workspace) -> None:
    """Replace the target's code, which must not run beside the tests, with modules that pass each use to the box."""
    for name in filter(is_code, workspace.variant):
        (workspace.folder / name).unlink()
        if name.endswith(".py"):
            (workspace.folder / name).write_text(_STAND_IN)


def _files_of(tasks: Iterable[Task]) -> list[str]:
    return sorted({file_of(task.id) for task in tasks})


def _outcome(result: dict[str, Any], calls: Sequence[Call]) -> Outcome:
    made = calls_between(calls, result["began"], result["ended"])
    return Outcome(
        score=float(result["outcome"] == "passed"),
        output=reply_of(made[-1]) if made else "",
        feedback=result["message"],
        trace=trace_of(made),
        ending=ending_of(made[-1].reply) if made else None,
        left_out=result["outcome"] == "skipped" or _CANNOT_BE_ISOLATED in result["message"],
    )


def _task(test: dict[str, Any]) -> dict[str, Any]:
    """A test's parameters are its input, but for one that is named as an answer. With none, its source is."""
    parameters = test["parameters"]
    if len(parameters) == 1 and isinstance(case := next(iter(parameters.values())), dict):
        parameters = case
    answers = [name for name in parameters if name in (*ANSWERS, *OUTPUTS) or re.match(r"expect|want", name)]
    asked = {name: value for name, value in parameters.items() if name not in (*answers, "id")}
    task = {"question_id": test["test"], "input": listing(asked) or test["source"] or test["test"]}
    return task | {"expected": parameters[answers[0]]} if len(answers) == 1 else task


class PytestKind(BuiltInKind):
    """The `pytest` kind."""

    keys = frozenset({"tests", "isolate"})
    defaults: ClassVar[dict[str, object]] = {"workspace": "checkout"}
    sample_tasks = None

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits(uses_model=bool(config.model), picks_models=not config.model, runs_scripts=True)

    def check(self, config: DomainConfig) -> None:
        if not config.tests or config.tasks:
            raise ValueError('needs "tests", the path of your tests, and takes no "tasks"')
        if "workspace" in config.model_fields_set and config.workspace != "checkout":
            raise ValueError("tests run only in a checkout, since they could not otherwise see the variant")
        if config.can_ensemble or config.scoring:
            raise ValueError('a test scores its own answer, so there is no "scoring" and no "can_ensemble"')

    def read_tasks(self, config: DomainConfig, root: Path) -> TaskFiles:
        name = " ".join(listed(config.tests))
        with tempfile.TemporaryDirectory(prefix="hyperagents-") as scratch:
            run = _Pytest(config, root, Path(scratch))
            import_path = os.pathsep.join(filter(None, [str(root / "src"), os.environ.get("PYTHONPATH")]))
            done = ask(run.argv, _WHILE_COLLECTING | run.variables(import_path), root, config.eval_timeout)
            tests = [test for test in run.results() if not test["skipped"]]
        if done.code or not tests:
            raise InputError(f"{name}: pytest found no tests to run, with {run.argv[0]}{done.tail()}")
        return {None: (name, checked_tasks(list(map(_task, tests)), name))}

    def input_files(self, config: DomainConfig, root: Path, tasks: Iterable[Task]) -> list[str]:
        return _files_of(tasks)

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> PytestDomain:
        return PytestDomain(name, config, root)
