"""The verdict's plan: the finalist and the baseline run fresh on the deciding tasks, turn and turn about."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from random import Random

from hyperagents.evaluation.tracker import BatchLimits, TrialRequest, TrialTracker
from hyperagents.spec.events import BaseEvent, Claimed, Exhausted, Finished, Judged
from hyperagents.spec.plan import Signal, Step
from hyperagents.spec.scores import PASSING, Outcome, Pair, Verdict
from hyperagents.util.text import count
from hyperagents.verdict.left_out import AT_WORST, left_out_of, scored
from hyperagents.verdict.proof import proof_of
from hyperagents.verdict.rule import Rule
from hyperagents.verdict.size import FIRST_LOOK, next_look, runs_a_side
from hyperagents.verdict.suspect_calls import SuspectCalls

EXTRA_RUNS = 2  # a side, in a domain that seems to have fallen
_EMPTY = Outcome(score=0, left_out=True, feedback="every answer of its call was empty")
_Tasks = Mapping[str, Sequence[str]]  # keys, by domain


class VerdictPlan:
    """Runs both sides on the deciding tasks, buys extra runs where a domain seems to fall, and applies the rule.

    A sequential test takes the tasks one look at a time, and stops once the answer is clear or out of reach. A test of
    fixed size has one look.
    """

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
        self._calls = SuspectCalls(_never_scored(claim.test.pairs if claim.test else [], baseline))
        self._tasks = {
            name: [task.key for task in domain_splits.deciding]
            for name, domain_splits in rule.splits.items()
            if domain_splits.deciding
        }
        self._planned = {name: runs for name, runs in runs_a_side(rule.splits, repeats).items() if name in self._tasks}
        self._looked_at = list(claim.test.pairs) if claim.test else []  # the results of the finished looks
        self._doubted: list[str] | None = None  # none until the last look is in
        self._exhausted = False
        self._over = False
        self._is_used_up = bool(self._looked_at) and not self._look()  # by the earlier runs of this test
        if self._is_used_up or (self._looked_at and self._has_passed()):
            self._doubted = []

    def ask(self, rng: Random) -> Step:
        if self._over:
            return Signal.DONE
        failure = self._tracker.failures.get(self._sides[1])
        if not failure and not self._exhausted and (trial := self._tracker.in_turn(self._rounds())):
            return trial
        if not self._tracker.idle:
            return Signal.WAIT
        if failure:
            verdict = Verdict(outcome="rejected", reasons=[f"The finalist could not be scored in {failure}"])
        else:
            verdict = self._verdict()
        return Judged(verdict=verdict.model_copy(update={"generation": self._claim.generation}))

    def tell(self, event: BaseEvent) -> None:
        self._tracker.tell(event)
        self._calls.tell(event)
        if isinstance(event, Exhausted) and event.final:
            self._exhausted = True
        if isinstance(event, Judged):
            self._over = True
        if isinstance(event, Finished) and self._tracker.idle and all(map(self._tracker.has, self._rounds())):
            suspects = self._calls.take_for_retry()
            for trial in suspects:
                self._tracker.forget(trial)
            if not suspects and self._doubted is None:
                self._finish_look()

    def results(self) -> list[Pair]:
        """The results so far, scored or not, even of a look that the budget cut short.

        The tasks' order has nothing to do with their scores, so a test on the first ones alone is still fair.
        """
        if self._doubted is not None:
            return self._looked_at
        look = self._look()
        pairs = self._pairs(look)
        if self._rule.planned:  # a later run may go on from here, so no unit is left half done
            tasks = {name: splits.by_key for name, splits in self._rule.splits.items()}
            undone = {(name, key) for name in look for key in look[name]} - {(pair.domain, pair.task) for pair in pairs}
            halved = {tasks[name][key].cluster for name, key in undone}
            pairs = [pair for pair in pairs if tasks[pair.domain][pair.task].cluster not in halved]
        return self._looked_at + pairs

    def lasting_results(self) -> list[Pair]:
        """Those that a later run need not make again. It must, where a call gave only empty answers."""
        return [pair for pair in self.results() if not _is_lost(pair)]

    def _look(self) -> _Tasks:
        """The tasks of the look that is under way. A metric that is not a mean over tasks needs them all at once."""
        done = {(pair.domain, pair.task) for pair in self._looked_at}
        if self._rule.planned and not self._tracker.in_blocks:
            return next_look(self._rule.splits, done)
        left = {name: [key for key in keys if (name, key) not in done] for name, keys in self._tasks.items()}
        return {name: keys for name, keys in left.items() if keys}

    def _finish_look(self) -> None:
        new = self._pairs(self._look())
        self._looked_at += new
        _, are_too_many = left_out_of(self._looked_at)
        pairs = scored(self._looked_at)
        if are_too_many:
            is_harness_down = all(map(_is_lost, new))
            if is_harness_down or not self._look():
                self._doubted = []
        elif not self._look():
            self._doubted = self._rule.doubted(self._pooled(pairs))
        elif self._has_passed() or self._rule.is_out_of_reach(pairs):
            self._doubted = []

    def _has_passed(self) -> bool:
        is_promoted = self._judge(self._looked_at).outcome == "promoted"
        return is_promoted and self._rule.is_safe_to_stop(scored(self._looked_at))

    def _rounds(self) -> list[list[TrialRequest]]:
        """The requests in the order of running. A round is one repeat of one domain, for both sides."""
        if self._doubted is None:
            tasks = self._look()
            repeats = {name: range(self._planned[name]) for name in tasks}
        else:
            tasks = {name: self._tasks[name] for name in self._doubted}
            repeats = {name: self._extra_repeats(name) for name in tasks}
        sides = self._sides[::-1] if self._look_number() % 2 and self._doubted is None else self._sides
        order = sorted(((repeat, name) for name in tasks for repeat in repeats[name]), key=lambda item: item[0])
        return [
            [TrialRequest(side, name, tasks[name], "verdict", repeat, final=True) for side in sides]
            for repeat, name in order
        ]

    def _look_number(self) -> int:
        return self._looked_at[-1].look + 1 if self._looked_at else 0

    def _extra_repeats(self, domain: str) -> range:
        return range(self._planned[domain], self._planned[domain] + EXTRA_RUNS)

    def _pairs(self, tasks: _Tasks) -> list[Pair]:
        """The planned runs of these tasks that both sides have made."""
        empty = (
            Pair(domain=name, task=key, baseline=[], finalist=[], look=self._look_number())
            for name, keys in tasks.items()
            for key in keys
        )
        pairs = self._with_runs(list(empty), {name: range(self._planned[name]) for name in tasks})
        return [pair for pair in pairs if pair.baseline]

    def _with_runs(self, pairs: Sequence[Pair], repeats: Mapping[str, range]) -> list[Pair]:
        """The pairs with these repeats added, where both sides have made them."""
        lost = self._calls.lost()
        longer = []
        for pair in pairs:
            baseline = list(pair.baseline)
            finalist = list(pair.finalist)
            for repeat in repeats.get(pair.domain, ()):
                old, new = (
                    _EMPTY
                    if (side, pair.domain, repeat, pair.task) in lost
                    else self._tracker.results(side, pair.domain, repeat).get(pair.task)
                    for side in self._sides
                )
                if old and new:
                    baseline.append(old)
                    finalist.append(new)
            longer.append(pair.model_copy(update={"baseline": baseline, "finalist": finalist}))
        return longer

    def _verdict(self) -> Verdict:
        """The verdict on the runs that were made, with what the user should know of how they were."""
        results = self.results()
        made = Counter[str]()
        for pair in results:
            made[pair.domain] += len(pair.finalist)
        planned = {name: runs * len(self._tasks[name]) for name, runs in self._planned.items()}
        least = {name: min(runs, FIRST_LOOK) for name, runs in planned.items()} if self._rule.planned else planned
        if any(2 * made[name] < least[name] for name in planned):
            verdict = Verdict(outcome="inconclusive", reasons=["The budget ran out during the verdict."])
        else:
            verdict = self._judge(results)
        notes = []
        tasks = sum(map(len, self._tasks.values()))
        if verdict.gain and self._doubted is None:
            notes.append(f"The budget ran out after {made.total()} of {sum(planned.values())} pairs of runs.")
        elif verdict.gain and len(results) < tasks:
            why = (
                "so the true gain may be somewhat less" if verdict.outcome in PASSING else "as a pass was out of reach"
            )
            notes.append(f"The test stopped early, after {len(results)} of {tasks} tasks, {why}.")
        if verdict.outcome == "inconclusive" and self._rule.planned and len(results) > self._rule.planned:
            notes.append("Earlier looks have spent most of the level, so added tasks must show a clearer gain.")
        if self._calls.repeated:
            calls = count(self._calls.repeated, "call")
            notes.append(f"{calls} gave one wrong or empty answer to every task, and had to be made again.")
        if self._claim.test and self._is_used_up and verdict.outcome not in PASSING:
            first = self._claim.test.runs[0]
            refusal = f"This finalist was not tested again, since the test of the run {first} has used its tasks."
            update = {"gain": None, "baseline": None, "best": None, "reasons": [refusal, *verdict.reasons]}
            verdict = verdict.model_copy(update=update)
        elif self._claim.test:
            notes.append(f"This goes on with the test of the run {self._claim.test.runs[0]}, and has its results.")
        elif self._claim.earlier and not self._rule.planned:
            notes.append("The same text was tested before, and those results are pooled with these.")
        proof = proof_of(verdict, self._rule, self.lasting_results())
        return verdict.model_copy(update={"reasons": [*verdict.reasons, *notes], "proof": proof})

    def _judge(self, results: Sequence[Pair]) -> Verdict:
        notes, are_too_many = left_out_of(results)
        if are_too_many:
            return Verdict(outcome="inconclusive", reasons=notes)
        with_extra = self._with_runs(results, {name: self._extra_repeats(name) for name in self._planned})
        pairs = scored(results)
        verdict = self._rule.judge(self._pooled(pairs), self._pooled(scored(with_extra)))
        worst = scored(results, at_worst=True)
        if verdict.outcome in PASSING and worst != pairs:
            at_worst = self._rule.judge(self._pooled(worst), self._pooled(scored(with_extra, at_worst=True)))
            if at_worst.outcome not in PASSING:
                verdict = verdict.model_copy(update={"outcome": "inconclusive"})
                notes.append(AT_WORST)
        return verdict.model_copy(update={"reasons": [*verdict.reasons, *notes]})

    def _pooled(self, pairs: Sequence[Pair]) -> list[Pair]:
        """These pairs and, for a test of fixed size, the earlier results of the same finalist."""
        pooled = {(pair.domain, pair.task): pair for pair in pairs}
        for old in [] if self._rule.planned else self._claim.earlier:
            if new := pooled.get((old.domain, old.task)):
                both = {"baseline": old.baseline + new.baseline, "finalist": old.finalist + new.finalist}
                pooled[old.domain, old.task] = new.model_copy(update=both)
        return list(pooled.values())


def _is_lost(pair: Pair) -> bool:
    return _EMPTY in (*pair.baseline, *pair.finalist)


def _never_scored(pairs: Sequence[Pair], baseline: str) -> set[tuple[str, str]]:
    """The baseline with each domain in which it has failed every one of these tasks."""
    scoring = {pair.domain for pair in pairs if any(run.score > 0 for run in pair.baseline)}
    return {(baseline, pair.domain) for pair in pairs if pair.domain not in scoring}
