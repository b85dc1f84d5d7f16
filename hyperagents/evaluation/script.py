"""A domain made of a harness and a reporter, and how per-task scores are got from whatever they report."""

from __future__ import annotations

import shutil
import tempfile
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any

from hyperagents.errors import InputError, Unscored
from hyperagents.evaluation.application import checkout_warnings
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.harness import TASKS, run_harness, run_reporter
from hyperagents.evaluation.kind import BuiltInKind
from hyperagents.formats.files import dump_json
from hyperagents.formats.results import PREDICTIONS, REPORT, Predictions, Report, Row, cell_value, read_cost, read_score
from hyperagents.spec.config import DomainConfig, listed
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task, as_text
from hyperagents.spec.traits import DomainTraits
from hyperagents.spec.variant import digest_of
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.process import argv_of

_ROUNDING = 0.0101  # reporters often print two decimals, and `bc` cuts the rest off
WRONG_DIVISOR = (
    "the reporter divides by a fixed number of tasks, such as the whole task file: the scores of single rows add up "
    "to the score of all. It must average over the tasks in DIR/tasks.json, which are the ones that were run"
)


class ScriptDomain(Domain[Predictions]):
    """Runs the user's harness to produce predictions, and their reporter to score those."""

    new_mix_runs = 5.0  # a start of the harness, and a lost prompt cache

    def __init__(self, name: str, config: DomainConfig, root: Path) -> None:
        self.batch_size = config.batch_size
        self._name = name
        self._config = config
        self._root = root

    def warnings(self) -> list[str]:
        return checkout_warnings(self._name, self._config, self._root, self._scripts) if self._config.isolate else []

    @property
    def _scripts(self) -> list[str]:
        return [*listed(self._config.harness), *listed(self._config.reporter)]

    def validate(self, tasks: Sequence[Task]) -> None:
        for script in (self._config.harness, self._config.reporter):
            argv_of(script or "", self._root)

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> Predictions:
        return run_harness(self._config, self._name, context, tasks)

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: Predictions) -> dict[str, Outcome]:
        try:
            self._note_costs(context, tasks, outputs, Report(None, {}, None))  # the harness has spent, whatever follows
            report = run_reporter(self._config, self._name, context, context.folder, len(tasks))
            entries = [self._entry(task, outputs, report) for task in tasks]
            costs = self._note_costs(context, tasks, outputs, report)
            if report.score is None:
                message = f'the reporter gave null for "{self._config.score_key}"'
                if context.as_block:
                    message += f' on a block of {len(tasks)} tasks. If it needs more, raise "block_size"'
                raise Unscored("null", message)
            script_scores = self._given_scores(tasks, entries)
        except InputError as error:
            raise Unscored("crash", str(error)) from None
        scores = None if context.as_block else self._task_scores(context, tasks, outputs, report.score, script_scores)
        block = None
        if not scores:  # the tasks share the score of their block
            block = digest_of(sorted(task.key for task in tasks))[:12]
            scores = [report.score] * len(tasks)
        return {
            task.key: Outcome(
                score=score,
                output=outputs.rows[task.id].cells["prediction"],
                feedback=as_text(entry.get("feedback") or ""),
                trace=as_text(entry.get("trace") or ""),
                cost_usd=cost,
                block=block,
            )
            for task, entry, cost, score in zip(tasks, entries, costs, scores, strict=True)
        }

    def given(self, context: TrialContext, tasks: Sequence[Task], texts: Sequence[str]) -> Predictions:
        """Write these answers as predictions, as if the harness had."""
        rows = {
            task.id: Row.of({"question_id": task.id, "prediction": text})
            for task, text in zip(tasks, texts, strict=True)
        }
        predictions = Predictions(b"question_id,prediction\n", rows)
        context.folder.mkdir(parents=True, exist_ok=True)
        _lay_out(context.folder, tasks, predictions)
        return predictions

    def score_rows(self, context: TrialContext, tasks: Sequence[Task], outputs: Predictions) -> float | None:
        """The reporter's score for these rows alone, or none if it has none for them."""
        with tempfile.TemporaryDirectory(dir=context.workspace.scratch) as scratch:
            folder = Path(scratch) / "output"
            shutil.copytree(context.folder, folder, symlinks=True, ignore=shutil.ignore_patterns(REPORT, PREDICTIONS))
            _lay_out(folder, tasks, outputs)
            try:
                report = run_reporter(self._config, self._name, context, folder, len(tasks))
            except Unscored as error:
                if error.kind != "crash":
                    raise
                return None
        if report.cost_usd:
            context.reported_usd = (context.reported_usd or 0.0) + report.cost_usd
        return report.score

    def has_fixed_divisor(self, singles: Sequence[float], whole: float) -> bool:
        """Whether these scores, of each row alone and of all together, are counts over the size of a task file."""
        adds_up = whole > fmean(singles) + _ROUNDING / 10 and whole >= sum(singles) - _ROUNDING * len(singles) / 2
        return adds_up and any(
            max(singles) <= 1 / size + _ROUNDING / 2 and whole <= len(singles) / size + _ROUNDING / 2
            for size in (*self._file_sizes, sum(self._file_sizes))
        )

    @cached_property
    def _file_sizes(self) -> list[int]:
        return [len(tasks) for _, tasks in ScriptKind().read_tasks(self._config, self._root).values()]

    def _note_costs(
        self, context: TrialContext, tasks: Sequence[Task], outputs: Predictions, report: Report
    ) -> list[float | None]:
        """Tell the context what the scripts say that they spent. Returns each task's cost, where they gave it."""
        costs = [read_cost(self._entry(task, outputs, report).get("cost_usd"), "a task's cost_usd") for task in tasks]
        if report.cost_usd is not None or any(cost is not None for cost in costs):
            context.reported_usd = max(report.cost_usd or 0.0, sum(cost or 0.0 for cost in costs))
            context.unreported = costs.count(None) if report.cost_usd is None else 0
        return costs

    def _entry(self, task: Task, outputs: Predictions, report: Report) -> dict[str, Any]:
        """All that the scripts say of one task. The report overrides the harness's row."""
        cells = outputs.rows[task.id].cells
        is_metered = self._config.isolate and self._config.gateway  # so the code's own word on its cost is not taken
        numbers = {name: cell_value(cells[name]) for name in ("score", "cost_usd") if name in cells and not is_metered}
        texts = {"feedback": cells.get("feedback"), "trace": cells.get("trace")}
        return texts | numbers | report.tasks.get(task.id, {})

    def _given_scores(self, tasks: Sequence[Task], entries: list[dict[str, Any]]) -> list[float] | None:
        """The per-task scores that the scripts gave, if they gave any. Then every task must have one."""
        if not any("score" in entry for entry in entries):
            return None
        scores = []
        for task, entry in zip(tasks, entries, strict=True):
            score = read_score(entry.get("score"), f"the score of task {task.id}", self._config.score_range)
            if score is None:
                raise Unscored("null", f"the scripts gave no score for task {task.id}, though they score other tasks")
            scores.append(score)
        return scores

    def _task_scores(
        self,
        context: TrialContext,
        tasks: Sequence[Task],
        outputs: Predictions,
        whole: float,
        script_scores: list[float] | None,
    ) -> list[float] | None:
        """Scores whose mean is the reported one, or none if the metric is not a mean over tasks."""
        if len(tasks) == 1:
            return [whole]
        scores = script_scores or []
        for task in tasks[len(scores) :]:
            if (score := self.score_rows(context, [task], outputs)) is None:
                return None
            scores.append(score)
        if max(scores) < whole + _ROUNDING and self.has_fixed_divisor(scores, whole):
            raise Unscored("contract", WRONG_DIVISOR)
        if abs(fmean(scores) - whole) > _ROUNDING:
            return None
        ignores_rows = not script_scores and 0 < whole < 1 and set(scores) == {whole}
        return None if ignores_rows and self.score_rows(context, [], outputs) == whole else scores


def _lay_out(folder: Path, tasks: Sequence[Task], outputs: Predictions) -> None:
    """Write these tasks and their predictions, as the reporter expects to find them."""
    (folder / TASKS).write_bytes(dump_json([task.data for task in tasks]))
    text = (outputs.header + b"".join(outputs.rows[task.id].raw for task in tasks)).decode("utf-8", "surrogateescape")
    (folder / PREDICTIONS).write_bytes(text.encode(outputs.encoding, "surrogateescape"))


class ScriptKind(BuiltInKind):
    """The kind of a domain that names no "builtin"."""

    keys = frozenset({"isolate"})

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits(uses_model=config.gateway, runs_scripts=True)

    def check(self, config: DomainConfig) -> None:
        if not (config.tasks or config.harness_folder()):
            raise ValueError('needs "tasks"')

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> ScriptDomain:
        return ScriptDomain(name, config, root)
