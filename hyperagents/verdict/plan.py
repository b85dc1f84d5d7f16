"""The verdict's plan: the finalist and the baseline run fresh on the deciding tasks, turn and turn about."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from random import Random

from hyperagents.evaluation.tracker import BatchLimits, TrialRequest, TrialTracker
from hyperagents.spec.events import BaseEvent, Claimed, Exhausted, Finished, Judged
from hyperagents.spec.plan import Signal, Step
from hyperagents.spec.scores import Pair, Verdict
from hyperagents.spec.tasks import Splits
from hyperagents.verdict.gates import GATE_RUNS
from hyperagents.verdict.left_out import AT_WORST, left_out_of, scored
from hyperagents.verdict.rule import Rule

KNOWN_RUNS = 5  # a side, on each known task. With fewer, one task alone could hardly pass the test.
_PASSING = ("promoted", "provisional")
EXTRA_RUNS = 2  # a side, in a domain that seems to have fallen


def _runs_a_side(splits: Mapping[str, Splits], repeats: Mapping[str, int] | None) -> dict[str, int]:
    return {name: (repeats or {}).get(name, 1) if own.sealed else KNOWN_RUNS for name, own in splits.items()}


def verdict_runs(splits: Mapping[str, Splits], repeats: Mapping[str, int] | None = None) -> dict[str, int]:
    """The task runs to keep back for the verdict. With several domains, that includes a second look at any one."""
    sides = _runs_a_side(splits, repeats)
    runs = {name: 2 * sides[name] * len(s.deciding) + GATE_RUNS * len(s.gates) for name, s in splits.items()}
    scored = {name: len(own.deciding) for name, own in splits.items() if own.deciding}
    if len(scored) > 1:
        largest = max(scored, key=scored.__getitem__)
        runs[largest] += 2 * scored[largest]
    return runs


class VerdictPlan:
    def __init__(
        self,
        rule: Rule,
        batch_limits: Mapping[str, BatchLimits],
        baseline: str,
        finalist: str,
        claim: Claimed,
        repeats: Mapping[str, int] | None = None,
    ) -> None:
        self._rule = rule
        self._sides = (baseline, finalist)
        self._claim = claim
        self._evidence = TrialTracker(batch_limits, ["verdict"])
        self._tasks = {name: [t.key for t in s.deciding] for name, s in rule.splits.items() if s.deciding}
        self._planned = {name: runs for name, runs in _runs_a_side(rule.splits, repeats).items() if name in self._tasks}
        self._doubted: list[str] | None = None
        self._exhausted = self._over = False

    def ask(self, rng: Random) -> Step:
        if self._over:
            return Signal.DONE
        failure = self._evidence.failures.get(self._sides[1])
        rounds = self._rounds(
            {name: runs + EXTRA_RUNS * (name in (self._doubted or ())) for name, runs in self._planned.items()}
        )
        if not failure and not self._exhausted and (trial := self._evidence.in_turn(rounds)):
            return trial
        if not self._evidence.idle:
            return Signal.WAIT
        if failure:
            verdict = Verdict(outcome="rejected", reasons=[f"The finalist could not be scored in {failure}"])
        else:
            verdict = self._judge()
        return Judged(verdict=verdict.model_copy(update={"generation": self._claim.generation}))

    def tell(self, event: BaseEvent) -> None:
        self._evidence.tell(event)
        self._exhausted |= isinstance(event, Exhausted) and event.final
        self._over |= isinstance(event, Judged)
        settled = isinstance(event, Finished) and self._doubted is None and self._evidence.idle
        if settled and all(map(self._evidence.has, self._rounds(self._planned))):
            _, are_too_many = left_out_of(self._runs())
            self._doubted = [] if are_too_many else self._rule.doubted(self._pooled(self.pairs()))

    def pairs(self, extra: int = 0) -> list[Pair]:
        """This run's results, where both sides have a score."""
        return scored(self._runs(extra))

    def _runs(self, extra: int = 0) -> list[Pair]:
        pairs = []
        for name, keys in self._tasks.items():
            repeats = [
                [self._evidence.results(side, name, repeat) for side in self._sides]
                for repeat in range(self._planned[name] + extra)
            ]
            for key in keys:
                if both := [(old[key], new[key]) for old, new in repeats if key in old and key in new]:
                    pairs.append(
                        Pair(domain=name, task=key, baseline=[b for b, _ in both], finalist=[f for _, f in both])
                    )
        return pairs

    def _judge(self) -> Verdict:
        """The tasks' order has nothing to do with their scores, so a test on the first ones alone is still fair."""
        runs = self._runs()
        pairs = self.pairs()
        planned = {name: count * len(self._tasks[name]) for name, count in self._planned.items()}
        made = {name: sum(len(pair.finalist) for pair in runs if pair.domain == name) for name in planned}
        if any(2 * made[name] < planned[name] for name in planned):
            return Verdict(outcome="inconclusive", reasons=["The budget ran out during the verdict."])
        notes, are_too_many = left_out_of(runs)
        if are_too_many:
            return Verdict(outcome="inconclusive", reasons=notes)
        verdict = self._rule.judge(self._pooled(pairs), self._pooled(self.pairs(EXTRA_RUNS)))
        worst = scored(runs, at_worst=True)
        if verdict.outcome in _PASSING and worst != pairs:
            with_extra = scored(self._runs(EXTRA_RUNS), at_worst=True)
            if self._rule.judge(self._pooled(worst), self._pooled(with_extra)).outcome not in _PASSING:
                verdict = verdict.model_copy(update={"outcome": "inconclusive"})
                notes.append(AT_WORST)
        if made != planned:
            notes.append(f"The budget ran out after {sum(made.values())} of {sum(planned.values())} pairs of runs.")
        if self._claim.earlier:
            notes.append("The same text was tested before, and those results are pooled with these.")
        return verdict.model_copy(update={"reasons": [*verdict.reasons, *notes]})

    def _pooled(self, pairs: Sequence[Pair]) -> list[Pair]:
        pooled = {(pair.domain, pair.task): pair for pair in pairs}
        for old in self._claim.earlier:
            if new := pooled.get((old.domain, old.task)):
                both = {"baseline": old.baseline + new.baseline, "finalist": old.finalist + new.finalist}
                pooled[old.domain, old.task] = new.model_copy(update=both)
        return list(pooled.values())

    def _rounds(self, runs: Mapping[str, int]) -> list[list[TrialRequest]]:
        return [
            [TrialRequest(side, name, keys, "verdict", repeat, final=True) for side in self._sides]
            for repeat in range(max(runs.values()))
            for name, keys in self._tasks.items()
            if repeat < runs[name]
        ]
