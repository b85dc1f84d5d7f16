"""From a run's state to its result."""

from __future__ import annotations

from hyperagents.commands.results.runs import (
    BaselineScores,
    BestScores,
    ComparisonSummary,
    OutsideChanges,
    RunReport,
    SearchStop,
    SearchSummary,
)
from hyperagents.search.registry import block_warnings
from hyperagents.spec.cost import Spent
from hyperagents.spec.figures import CellFigures, Figures
from hyperagents.spec.wording import unfinished_replies
from hyperagents.store.run_state import RunState


def run_report(state: RunState) -> RunReport:
    return RunReport(
        run_id=state.id,
        spent=Spent.of(state.spent),
        review=state.remarks,
        seam=OutsideChanges(**state.seam.model_dump(exclude={"event", "at"})) if state.seam else None,
        warnings=_warnings(state),
    )


def search_summary(state: RunState) -> SearchSummary:
    verdict = state.verdict
    best = state.best
    end = state.search_end
    before = state.archive.entries[0].standing
    after = best.standing
    if verdict and verdict.gain:
        before = verdict.baseline
        after = verdict.best
    return SearchSummary(
        **dict(run_report(state)),
        status=state.status,
        targets=state.started.targets,
        verdict=verdict.outcome if verdict else None,
        reasons=verdict.reasons if verdict else _stop_reasons(state),
        promoted_branch=state.promotion.branch if state.promotion else None,
        billed=state.started.payers,
        baseline=BaselineScores(**dict(before or {}), commit=state.started.baseline_commit),
        best=BestScores(
            **dict(after or {}),
            commit=state.result.commit if state.result else best.commit,
            generation=best.generation,
        ),
        gain=verdict.gain if verdict else None,
        level=verdict.level if verdict else None,
        cumulative_risk=verdict.cumulative_risk if verdict else None,
        more_tasks=verdict.more_tasks if verdict else None,
        unproven_branch=state.result.branch if state.result and state.result.unproven else None,
        proof=verdict.proof if verdict else None,
        search=SearchStop(stopped=end.cause, reason=end.reason) if end else None,
    )


def comparison_summary(state: RunState) -> ComparisonSummary:
    """Its cells are run in turn, so none has a score before it ends."""
    matrix = state.started.matrix
    assert matrix
    choice = state.compared.choice if state.compared else None
    figures = state.compared.figures if state.compared else Figures(cells=list(map(CellFigures.of, matrix.entrants)))
    return ComparisonSummary(
        **dict(run_report(state)),
        **dict(figures),
        status=state.status,
        targets=state.started.targets,
        verdict=choice.outcome if choice else None,
        reasons=choice.reasons if choice else _stop_reasons(state),
        promoted_branch=state.promotion.branch if state.promotion else None,
        billed=state.started.payers,
        date=state.started.date,
        decision=choice,
        is_capped=state.is_capped,
        evidence=matrix.evidence,
        repeats=matrix.repeats,
        task_runs=matrix.task_runs,
        judge=state.started.config["judge"].get("model"),
    )


def _stop_reasons(state: RunState) -> list[str]:
    return [state.reason] if state.reason else []


def _warnings(state: RunState) -> list[str]:
    spent = state.spent
    cap = state.options.max_cost_usd
    warnings = [*state.warnings, *unfinished_replies(spent)]
    if cap is not None and spent.usd > cap + 1e-9:
        warnings.append(f"The run passed its cap by ${spent.usd - cap:.4f}: a job was dearer than expected.")
    if state.in_blocks and state.started.command == "evolve":
        warnings += block_warnings(state.options.strategy)
    if cap is not None and spent.unpriced:
        warnings.append(
            f"{spent.unpriced} task runs and proposals reported no cost, so the dollar cap did not count them. "
            'With "max_task_cost_usd" and "max_proposal_cost_usd", it can.'
        )
    return warnings
