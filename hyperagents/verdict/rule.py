"""From paired runs to a verdict. Pure: this is the whole of the policy."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from statistics import fmean

from hyperagents.spec.config import Bar
from hyperagents.spec.scores import HARMS, Gain, Outcome, Pair, Scores, Verdict
from hyperagents.spec.tasks import MODEL_LABELLED, Splits
from hyperagents.util.text import count
from hyperagents.verdict.sequential import is_hopeless, sequential_estimate, spent_share
from hyperagents.verdict.stats import Sample, estimate, is_exact, more_tasks, more_tasks_for_no_worse, no_worse

_TIE = 1e-9


@dataclass(frozen=True)
class Veto:
    """A reason not to promote a finalist, whatever its gain. One that is not `proven` may be noise."""

    proven: bool
    reason: str
    more_tasks: int | None = None


@dataclass(frozen=True)
class Rule:
    """Decides whether a finalist clears the bar.

    It must gain at least `min_gain` and pass a one-sided paired test or, where the goal is a cheaper prompt, pass a
    non-inferiority test. A fall in one domain, a rise in a harm, or a growth in cost is a veto.
    """

    bar: Bar
    splits: Mapping[str, Splits]
    rank: int = 1  # this is the k-th test on these tasks
    finalists: int = 1
    saved: float | None = None  # where the goal is a cheaper prompt, the share of its text that it saves, if any
    planned: int | None = None  # for a sequential test, the tasks that there were when it began
    risk: float | None = None  # the sum of those tests' levels, where they are known

    @property
    def level(self) -> float:
        """The significance level of the test. It is stricter for each later test on the same tasks."""
        return self.bar.alpha / self.rank

    def doubted(self, pairs: Sequence[Pair]) -> list[str]:
        """The domains that are worth more runs: they fell, and the finalist would otherwise be promoted."""
        samples = self._samples(pairs)
        if not self._clears(self._estimate(samples)):
            return []
        vetoes = {name: self._vetoes(name, pairs) for name in self._domains(pairs)}
        if any(veto.proven for in_domain in vetoes.values() for veto in in_domain):
            return []
        return [name for name, in_domain in vetoes.items() if in_domain]

    def is_out_of_reach(self, pairs: Sequence[Pair]) -> bool:
        """Whether a sequential test should give up."""
        return self._is_hopeless(self._samples(pairs))

    def is_safe_to_stop(self, pairs: Sequence[Pair]) -> bool:
        """Whether more tasks would be unlikely to bring a veto. A gain in the mean can hide a fall in one domain."""
        if any(harm in run.measures for pair in pairs for run in pair.finalist for harm in HARMS):
            return False
        domains = self._domains(pairs)
        samples = self._samples(pairs)
        by_domain = ([sample for sample in samples if sample.domain == name] for name in domains)
        return len(domains) == 1 or all(
            estimate(in_domain, confidence=0.9).low >= -self.bar.max_domain_drop for in_domain in by_domain
        )

    def gain(self, pairs: Sequence[Pair]) -> Gain:
        return self._estimate(self._samples(pairs))

    def vetoes(self, pairs: Sequence[Pair], with_extra: Sequence[Pair] | None = None) -> list[Veto]:
        """Every objection to the finalist, proven or not."""
        vetoes = [veto for name in self._domains(pairs) for veto in self._vetoes(name, with_extra or pairs)]
        if growth := self._cost_growth(pairs):
            vetoes.append(growth)
        elif self.saved is not None and self.saved <= 0 and not self._proven_saving(pairs):
            vetoes.append(Veto(proven=False, reason="It is not shorter, and a saving in dollars is not proven."))
        return vetoes

    def judge(self, pairs: Sequence[Pair], with_extra: Sequence[Pair] | None = None) -> Verdict:
        """The verdict on these runs, with its reasons. `with_extra` is the same runs, and any extra ones.

        Extra runs were bought because of how the first ones came out, so only the vetoes may use them.
        """
        samples = self._samples(pairs)
        gain = self._estimate(samples)
        vetoes = self.vetoes(pairs, with_extra)
        known = sorted({sample.domain for sample in samples if sample.known})
        if not known:
            split = "sealed"
        elif len(known) == len(self._domains(pairs)):
            split = "known"
        else:
            split = "sealed and known"
        verdict = Verdict(
            outcome="rejected",
            reasons=[],
            baseline=_scores(samples, split, lambda sample: sample.baseline).with_details(
                (pair.domain, run) for pair in pairs for run in pair.baseline
            ),
            best=_scores(samples, split, lambda sample: sample.finalist).with_details(
                (pair.domain, run) for pair in pairs for run in pair.finalist
            ),
            gain=gain,
            level=self.level,
            cumulative_risk=min(1.0, self.risk or sum(self.bar.alpha / k for k in range(1, self.finalists + 1))),
        )
        measured = f"Fitness changed by {gain.mean:+.3f} on {count(gain.tasks, f'{split} task')}"
        digits = 4 if f"{gain.p:.2g}" == f"{self.level:.2g}" else 2
        test = f"p = {gain.p:.{digits}g}, against a level of {self.level:.{digits}g}"
        outcome = "rejected"
        more = None
        if proven := [veto.reason for veto in vetoes if veto.proven]:
            reasons = [*proven, f"{measured}."]
        elif not self._clears(gain):
            why, difference = self._shortfall(samples, gain, test)
            reasons = [f"{measured}{why}.", *(veto.reason for veto in vetoes)]
            if difference is not None:
                outcome = "inconclusive"
                more = self._more_tasks(samples, difference)
        elif vetoes:
            outcome = "inconclusive"
            more = max((veto.more_tasks or 0 for veto in vetoes), default=0) or None
            reasons = [*(veto.reason for veto in vetoes), f"{measured} ({test})."]
        else:
            on_new_tasks = not known or (
                self.saved is None and self._clears(self._estimate(_without_known_gains(samples)))
            )
            outcome = "promoted" if on_new_tasks else "provisional"
            reasons = [f"{measured} ({test}), and no veto fired."]
            if self.saved is not None:
                saving = self._proven_saving(pairs) or f"It is {self.saved:.0%} shorter"
                reasons += [f"{saving}, and proven no worse by more than {self.bar.min_gain:g}."]
            reasons += [
                f"{name} fell at first, but by no more than max_domain_drop over more runs."
                for name in self._domains(pairs)
                if self._fall(name, samples)
            ]
            if outcome == "provisional":
                reasons += [f"New tasks were not tested in {', '.join(known)}: there are too few to seal."]
        if more:
            reasons.append(f"About {count(more, 'more task' if known else 'more sealed task')} would tell.")
        if drafted := self._model_labelled(pairs):
            reasons.append(f"Model-labelled tasks: {drafted} of the {len(pairs)}.")
        if self.finalists > 1:
            reasons += [
                f"These tasks have now been used for {self.finalists} tests. The risk that at least one finalist "
                f"passed by chance is up to {verdict.cumulative_risk:.1%}."
            ]
        return verdict.model_copy(update={"outcome": outcome, "reasons": reasons, "more_tasks": more})

    def _model_labelled(self, pairs: Sequence[Pair]) -> int:
        """How many of these tasks have a label that a model wrote."""
        tasks = {name: splits.by_key for name, splits in self.splits.items()}
        return sum(MODEL_LABELLED.items() <= tasks[pair.domain][pair.task].data.items() for pair in pairs)

    def _estimate(self, samples: Sequence[Sample]) -> Gain:
        if self.saved is not None:
            return no_worse(samples, self.bar.min_gain)
        return sequential_estimate(samples, self.planned, self.level) if self.planned else estimate(samples)

    def _is_hopeless(self, samples: Sequence[Sample]) -> bool:
        tasks = sum(len(splits.sealed) for splits in self.splits.values())
        return is_hopeless(samples, tasks, self.level, self.bar.min_gain)

    def _more_tasks(self, samples: Sequence[Sample], difference: float) -> int:
        """About how many more tasks would show a true difference of this size."""
        if self.saved is not None:
            return more_tasks_for_no_worse(samples, self.bar.min_gain, self.level)
        level = self.level
        if self.planned:  # what earlier looks have spent is gone
            level *= 1 - spent_share(len(samples) / self.planned)
        return more_tasks(estimate(samples), difference, level)

    def _clears(self, gain: Gain) -> bool:
        return (self.saved is not None or gain.mean >= self.bar.min_gain - _TIE) and gain.p <= self.level

    def _shortfall(self, samples: Sequence[Sample], gain: Gain, test: str) -> tuple[str, float | None]:
        """Why a gain does not clear the bar and, if more tasks could change that, the difference they must show."""
        least = self.bar.min_gain
        if self.saved is not None:
            if gain.mean <= -least + _TIE:
                return f": a loss of min_gain, {least:g}, or more", None
            return f", which does not rule out a loss of min_gain, {least:g} ({test})", gain.mean + least
        if gain.mean <= _TIE:
            if self.planned and not self._is_hopeless(samples):
                return ", which is too few to tell", max(least, gain.high / 2)
            return ": the search's gain did not hold", None
        if is_exact(samples) and gain.mean < least - _TIE:
            return f", and by just that on every run: less than min_gain, {least:g}", None
        if gain.high < least:
            return f", and by at most {gain.high:+.3f}: less than min_gain, {least:g}", None
        if gain.mean < least - _TIE:
            return f", which is under min_gain, {least:g}, but may truly be above it", max(least - gain.mean, least / 2)
        return f", which is not proven ({test})", gain.mean

    def _domains(self, pairs: Sequence[Pair]) -> list[str]:
        return list(dict.fromkeys(pair.domain for pair in pairs))

    def _vetoes(self, domain: str, pairs: Sequence[Pair]) -> list[Veto]:
        """The objections in one domain: that its score fell, or that a harm rose."""
        vetoes = [self._fall(domain, self._samples(pairs))]
        for harm, words in HARMS.items():
            exposed = [
                pair for pair in pairs if pair.domain == domain and any(harm in run.measures for run in pair.finalist)
            ]
            rises = self._samples(exposed, partial(_measure, harm))
            if rises:
                vetoes.append(self._rise(rises, f"In {domain}, how often it {words} rose", self.bar.alpha))
        return [veto for veto in vetoes if veto]

    def _fall(self, domain: str, samples: Sequence[Sample]) -> Veto | None:
        """A veto if the domain's score fell too far. Its level has a Bonferroni correction for the domains."""
        swapped = [
            replace(sample, baseline=sample.finalist, finalist=sample.baseline)
            for sample in samples
            if sample.domain == domain
        ]
        return self._rise(
            swapped, f"The domain {domain} fell", self.bar.alpha / len({sample.domain for sample in samples})
        )

    def _rise(self, samples: Sequence[Sample], what: str, level: float) -> Veto | None:
        """A veto if the samples rose by more than `max_domain_drop`. It is proven if the test passes at `level`."""
        if fmean(sample.gain for sample in samples) <= self.bar.max_domain_drop + _TIE:
            return None
        rise = estimate(samples)
        reason = f"{what} by {rise.mean:.3f}, more than max_domain_drop, {self.bar.max_domain_drop:g}"
        if rise.p <= level:
            return Veto(proven=True, reason=f"{reason} (p = {rise.p:.2g}).")
        return Veto(
            proven=False,
            reason=f"{reason}, though that may be noise (p = {rise.p:.2g}).",
            more_tasks=more_tasks(rise, rise.mean, level),
        )

    def _cost_growth(self, pairs: Sequence[Pair]) -> Veto | None:
        """A veto if a task's cost grew by more than the bar allows."""
        unpriced = [
            pair.domain for pair in pairs if any(run.cost_usd is None for run in (*pair.baseline, *pair.finalist))
        ]
        allowed = self.bar.max_cost_growth
        if allowed is None:
            if self.saved is None or unpriced:
                return None
            allowed = 0.0  # a shorter prompt that makes the model say more is not cheaper
        if unpriced:
            return Veto(
                proven=False, reason=f"max_cost_growth cannot be checked: {unpriced[0]} does not report its cost."
            )
        costs = self._costs(pairs)
        before = sum(fmean(sample.baseline) for sample in costs)
        after = sum(fmean(sample.finalist) for sample in costs)
        if after <= before * (1 + allowed) * (1 + _TIE):
            return None
        excess = estimate(
            [replace(sample, baseline=[usd * (1 + allowed) for usd in sample.baseline]) for sample in costs]
        )
        reason = f"A task's cost grew from ${before / len(costs):.4g} to ${after / len(costs):.4g}"
        if excess.p <= self.bar.alpha:
            return Veto(proven=True, reason=f"{reason}, more than max_cost_growth allows.")
        return Veto(proven=False, reason=f"{reason}, more than max_cost_growth allows, though that may be noise.")

    def _proven_saving(self, pairs: Sequence[Pair]) -> str | None:
        """In words, what the finalist saves in measured dollars, if that passes the test."""
        if any(run.cost_usd is None for pair in pairs for run in (*pair.baseline, *pair.finalist)):
            return None
        costs = self._costs(pairs)
        before = fmean(fmean(sample.baseline) for sample in costs)
        after = fmean(fmean(sample.finalist) for sample in costs)
        if after >= before * (1 - _TIE):
            return None
        saving = estimate([replace(sample, baseline=sample.finalist, finalist=sample.baseline) for sample in costs])
        if saving.p > self.level:
            return None
        return f"It is {1 - after / before:.0%} cheaper, at ${after:.4g} a task in place of ${before:.4g}"

    def _costs(self, pairs: Sequence[Pair]) -> list[Sample]:
        """As one domain, since dollars add up whichever domain spends them."""
        return [replace(sample, domain="") for sample in self._samples(pairs, lambda run: run.cost_usd or 0.0)]

    def _samples(
        self, pairs: Sequence[Pair], value: Callable[[Outcome], float] = lambda run: run.score
    ) -> list[Sample]:
        """The pairs as samples of `value`, each in its unit of independence.

        Near-duplicates are one unit, in any domain, and so are tasks that were scored as one block.
        """
        tasks = {name: splits.by_key for name, splits in self.splits.items()}
        leaders: dict[str, str] = {}  # a union-find forest of clusters and blocks

        def leader(name: str) -> str:
            while leaders.setdefault(name, name) != name:
                name = leaders[name]
            return name

        for pair in pairs:
            for block in {run.block for run in (*pair.baseline, *pair.finalist) if run.block}:
                leaders[leader(tasks[pair.domain][pair.task].cluster)] = leader(f"{pair.domain} {block}")
        return [
            Sample(
                pair.domain,
                leader(tasks[pair.domain][pair.task].cluster),
                [value(run) for run in pair.baseline],
                [value(run) for run in pair.finalist],
                known=not self.splits[pair.domain].sealed,
                look=pair.look,
            )
            for pair in pairs
        ]


def _measure(name: str, run: Outcome) -> float:
    return run.measures.get(name, 0.0)


def _without_known_gains(samples: Sequence[Sample]) -> list[Sample]:
    """The samples, with each domain that gained on known tasks counted as a tie.

    A gain on known tasks proves nothing of new ones. A loss on them still counts.
    """
    known = {sample.domain for sample in samples if sample.known}
    rose = {name for name in known if sum(sample.gain for sample in samples if sample.domain == name) > 0}
    return [replace(sample, baseline=[0.0], finalist=[0.0]) if sample.domain in rose else sample for sample in samples]


def _scores(samples: Sequence[Sample], split: str, side: Callable[[Sample], Sequence[float]]) -> Scores:
    """One side's mean score in each domain, and its fitness."""
    names = dict.fromkeys(sample.domain for sample in samples)
    domains = {name: fmean(fmean(side(sample)) for sample in samples if sample.domain == name) for name in names}
    return Scores(fitness=fmean(domains.values()), domains=domains, split=split, tasks=len(samples))
