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
    """By domain, how many times each side runs each task."""
    repeats = repeats or {}
    return {name: repeats.get(name, 1) if splits[name].sealed else KNOWN_RUNS for name in splits}


def verdict_runs(splits: Mapping[str, Splits], repeats: Mapping[str, int] | None = None) -> dict[str, int]:
    """The task runs to keep back for the verdict. With several domains, that includes a second look at any one."""
    sides = _runs_a_side(splits, repeats)
    runs = {name: 2 * sides[name] * len(splits[name].deciding) + GATE_RUNS * len(splits[name].gates) for name in splits}
    sizes = {name: len(splits[name].deciding) for name in splits if splits[name].deciding}
    if len(sizes) > 1:
        largest = max(sizes, key=sizes.__getitem__)
        runs[largest] += 2 * sizes[largest]
    return runs


class VerdictPlan:
    """Runs both sides on the deciding tasks, buys extra runs where a domain seems to fall, and applies the rule."""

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
        self._tracker = TrialTracker(batch_limits, ["verdict"])
        self._tasks = {
            name: [task.key for task in domain_splits.deciding]
            for name, domain_splits in rule.splits.items()
            if domain_splits.deciding
        }
        self._planned = {name: runs for name, runs in _runs_a_side(rule.splits, repeats).items() if name in self._tasks}
        self._doubted: list[str] | None = None
        self._exhausted = False
        self._over = False

    def ask(self, rng: Random) -> Step:
        if self._over:
            return Signal.DONE
        failure = self._tracker.failures.get(self._sides[1])
        doubted = self._doubted or []
        runs = {name: count + EXTRA_RUNS if name in doubted else count for name, count in self._planned.items()}
        rounds = self._rounds(runs)
        if not failure and not self._exhausted and (trial := self._tracker.in_turn(rounds)):
            return trial
        if not self._tracker.idle:
            return Signal.WAIT
        if failure:
            verdict = Verdict(outcome="rejected", reasons=[f"The finalist could not be scored in {failure}"])
        else:
            verdict = self._judge()
        return Judged(verdict=verdict.model_copy(update={"generation": self._claim.generation}))

    def tell(self, event: BaseEvent) -> None:
        self._tracker.tell(event)
        if isinstance(event, Exhausted) and event.final:
            self._exhausted = True
        if isinstance(event, Judged):
            self._over = True
        settled = isinstance(event, Finished) and self._doubted is None and self._tracker.idle
        if settled and all(map(self._tracker.has, self._rounds(self._planned))):
            _, are_too_many = left_out_of(self._runs())
            self._doubted = [] if are_too_many else self._rule.doubted(self._pooled(self.pairs()))

    def pairs(self, extra: int = 0) -> list[Pair]:
        """This run's results, where both sides have a score."""
        return scored(self._runs(extra))

    def _runs(self, extra: int = 0) -> list[Pair]:
        """The results so far, scored or not, with up to `extra` runs beyond those planned."""
        pairs = []
        for name, keys in self._tasks.items():
            repeats = [
                [self._tracker.results(side, name, repeat) for side in self._sides]
                for repeat in range(self._planned[name] + extra)
            ]
            for key in keys:
                if both := [(old[key], new[key]) for old, new in repeats if key in old and key in new]:
                    baseline = [old for old, _ in both]
                    finalist = [new for _, new in both]
                    pairs.append(Pair(domain=name, task=key, baseline=baseline, finalist=finalist))
        return pairs

    def _judge(self) -> Verdict:
        """The verdict on the runs that were made, even if the budget cut them short.

        The tasks' order has nothing to do with their scores, so a test on the first ones alone is still fair.
        """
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
        """These pairs, with the earlier results of the same finalist added."""
        pooled = {(pair.domain, pair.task): pair for pair in pairs}
        for old in self._claim.earlier:
            if new := pooled.get((old.domain, old.task)):
                both = {"baseline": old.baseline + new.baseline, "finalist": old.finalist + new.finalist}
                pooled[old.domain, old.task] = new.model_copy(update=both)
        return list(pooled.values())

    def _rounds(self, runs: Mapping[str, int]) -> list[list[TrialRequest]]:
        """The requests in the order of running. A round is one repeat of one domain, for both sides."""
        rounds = []
        for repeat in range(max(runs.values())):
            for name, keys in self._tasks.items():
                if repeat < runs[name]:
                    rounds.append(
                        [TrialRequest(side, name, keys, "verdict", repeat, final=True) for side in self._sides]
                    )
        return rounds
