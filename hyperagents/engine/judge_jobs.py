"""The jobs in which a model gives an opinion of finished work: a judgement of outputs, or a review of a diff."""

from __future__ import annotations

from collections.abc import Sequence

from hyperagents.builtin.grading import blinder, checks_of
from hyperagents.evaluation.registry import traits_of
from hyperagents.evaluation.workspace import Workspace, WorkspaceSource
from hyperagents.judging.grader import Answer, grade
from hyperagents.judging.judge import Judge
from hyperagents.judging.pairs import prefers_first
from hyperagents.judging.team import review
from hyperagents.spec.config import DomainConfig, Reviewer
from hyperagents.spec.jobs import Remark
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant, unified_diff


def opinion(
    judge: Judge,
    source: WorkspaceSource,
    config: DomainConfig,
    task: Task,
    outputs: Sequence[str],
    names: Sequence[str],
) -> float:
    """Of two outputs, whether the first is better. Of one, whether it meets all the task's assertions."""
    checks = [check for check in checks_of(task, config) if not check.on_work]  # only texts are left by now
    blind = blinder(task.input, checks, names)
    with Workspace.of(source, source.snapshot.baseline, config) as workspace:
        folder = workspace.folder if traits_of(config).runs_agent else None
        if folder:
            workspace.hide_candidate()
        if len(outputs) == 2:
            return prefers_first(judge, task.input, [check.text for check in checks], list(map(blind, outputs)), folder)
        answer = Answer(task.input, outputs[0], folder=folder)
        return float(not checks or all(grade(answer, checks, [], [judge], blind)[0].passed))


def remarks(judge: Judge, source: WorkspaceSource, reviewer: Reviewer, before: Variant, after: Variant) -> list[Remark]:
    assert source.stage
    with Workspace(source, after, source.snapshot.targets, source.stage.tree) as workspace:
        return review(judge, reviewer.name, reviewer.perspective, unified_diff(before, after, 20), workspace.folder)
