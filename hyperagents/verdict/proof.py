"""What it would take to settle an inconclusive verdict."""

from __future__ import annotations

from collections.abc import Sequence

from hyperagents.spec.scores import Pair, Proof, Verdict
from hyperagents.verdict.rule import Rule
from hyperagents.verdict.size import verdict_runs


def proof_of(verdict: Verdict, rule: Rule, results: Sequence[Pair]) -> Proof | None:
    """It has no price yet. Where the verdict cannot say how many tasks would tell, it is all that are left."""
    if verdict.outcome != "inconclusive":
        return None
    tasks = sum(len(splits.deciding) for splits in rule.splits.values())
    if not rule.planned:  # a test of fixed size starts again
        more = verdict.more_tasks or 0
        runs = sum(verdict_runs(rule.splits).values())
        return Proof(tasks=tasks + more, new_tasks=more, task_runs=round(runs * (1 + more / tasks)), usd=None)
    left = tasks - len(results)
    wanted = verdict.more_tasks or left
    return Proof(tasks=wanted, new_tasks=max(0, wanted - left), task_runs=2 * wanted, usd=None) if wanted else None


def priced(verdict: Verdict, usd_a_run: float | None) -> Verdict:
    if not verdict.proof or usd_a_run is None:
        return verdict
    proof = verdict.proof.model_copy(update={"usd": round(verdict.proof.task_runs * usd_a_run, 6)})
    return verdict.model_copy(update={"proof": proof})
