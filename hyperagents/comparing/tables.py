"""From a comparison's results to each cell's figures, and to what the decision needs to know of it."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from statistics import fmean, variance
from typing import Literal

from hyperagents.builtin.grading import checks_of
from hyperagents.comparing.benchmark import tokens_of
from hyperagents.comparing.decision import Rival, decide, too_little
from hyperagents.comparing.plan import ComparisonPlan
from hyperagents.evaluation.registry import decides
from hyperagents.spec.cells import Choice, Entrant
from hyperagents.spec.config import Config
from hyperagents.spec.figures import Agreement, CellFigures, Figures, IdleAssertion
from hyperagents.spec.scores import OVER_TEMPLATING, Gain, Outcome, Pair, Scores
from hyperagents.spec.tasks import Splits, Task
from hyperagents.verdict.left_out import AT_WORST, MOST_SHARE, left_out_of, scored
from hyperagents.verdict.rule import Rule
from hyperagents.verdict.stats import Sample, estimate

_Run = tuple[str, Task, Outcome]


class Tables:
    """Works out the figures and the choice from the results that a `ComparisonPlan` has collected."""

    def __init__(self, plan: ComparisonPlan, config: Config, splits: Mapping[str, Splits], rank: int) -> None:
        """This is the `rank`-th look at these sealed tasks."""
        self._plan = plan
        self._config = config
        self._matrix = plan.matrix
        self._incumbent = self._matrix.entrants[0]
        self._rule = Rule(config.bar, splits, rank)
        self._deciding = {
            name: [key for key in keys if decides(config.domains[name], plan.tasks[name][key].data.get("kind"))]
            for name, keys in self._matrix.tasks.items()
        }

    def choice(self, vetoed: Mapping[str, Sequence[str]]) -> Choice:
        """Which cell to use, and why. `vetoed` has further objections, by cell."""
        plan = self._plan
        incumbent = self._incumbent
        failed = plan.evidence.failures
        broken = [
            f"{entrant.name} could not be scored in {failed[entrant.cell.key]}"
            for entrant in self._matrix.entrants
            if entrant.cell.key in failed
        ]
        lacking = too_little(self._matrix.repeats, plan.judges if plan.judged else None)
        if plan.exhausted:
            lacking = "The budget ran out before every cell was measured."
        for rival in plan.scorable[1:]:
            notes, are_too_many = left_out_of(self._all_pairs(rival))
            broken += [f"{rival.name}: {note}" for note in notes]
            if are_too_many:
                lacking = lacking or "Too few runs could be scored."
        if not lacking and incumbent in plan.scorable and not self._scores(incumbent):
            lacking = "No task could be scored in every cell."
        if lacking or incumbent.cell.key in failed or len(plan.scorable) < 2:
            reasons = [lacking, *broken] if lacking else broken
            return Choice(outcome="inconclusive", cell=incumbent.name, reasons=reasons)
        first, *rivals = (self._rival(entrant, vetoed.get(entrant.name, ())) for entrant in plan.scorable)
        choice = decide(first, rivals, self._config.bar.min_gain, self._rule.level)
        return choice.model_copy(update={"reasons": [*choice.reasons, *broken]})

    def figures(self) -> Figures:
        return Figures(
            cells=[self._cell(entrant) for entrant in self._matrix.entrants],
            judges=self._plan.judges if self._plan.judged else 0,
            level=self._rule.level,
            agreement=self._agreement(),
            idle_assertions=self._idle_assertions(),
            regressions=self._regressions(),
        )

    def _regressions(self) -> list[str]:
        """The cells that are proven worse than the incumbent, or that it would veto for certain."""
        names = [entrant.name for entrant in self._matrix.entrants[1:] if entrant not in self._plan.scorable]
        for entrant in self._plan.scorable[1:]:
            if pairs := self._pairs(entrant):
                swapped = [
                    pair.model_copy(update={"baseline": pair.finalist, "finalist": pair.baseline}) for pair in pairs
                ]
                is_worse = self._rule.gain(swapped).p <= self._config.bar.alpha / (len(self._matrix.entrants) - 1)
                failing = set(self._failed_gates(entrant)) - set(self._failed_gates(self._incumbent))
                if is_worse or failing or any(veto.proven for veto in self._rule.vetoes(pairs)):
                    names.append(entrant.name)
        return names

    def _idle_assertions(self) -> list[IdleAssertion]:
        """The assertions that pass, or fail, in every run of every cell."""
        idle = []
        for name, keys in self._matrix.tasks.items():
            for task in (self._plan.tasks[name][key] for key in keys):
                runs = (run for entrant in self._plan.scorable for run in self._plan.runs(entrant, name, task.key))
                rows = [run.passed for run in runs if not run.left_out]
                checks = checks_of(task, self._config.domains[name]) if any(rows) else []
                for place, check in enumerate(checks):
                    seen = {row[place] if row else 0.0 for row in rows}
                    if seen in ({0.0}, {1.0}):
                        always: Literal["passes", "fails"] = "passes" if 1.0 in seen else "fails"
                        idle.append(IdleAssertion(domain=name, question_id=task.id, text=check.text, always=always))
        return idle

    def _agreement(self) -> Agreement:
        runs = [run for entrant in self._plan.scorable for _, _, run in self._runs(entrant)]
        labels = [
            opinion == self._plan.tasks[name][key].data["labels"][int(number)]["passed"]
            for (cell, name, key, _, number), opinion in self._plan.opinions.items()
            if not cell
        ]
        return Agreement(
            judges=_mean(runs, lambda run: run.measures.get("judge agreement")),
            labels=fmean(labels) if labels else None,
        )

    def _cell(self, entrant: Entrant) -> CellFigures:
        every = list(self._runs(entrant))
        scores = self._scores(entrant)
        runs = [run for _, _, run in every]
        kinds = defaultdict(list)
        for _, task, run in every:
            if kind := task.data.get("kind"):
                kinds[str(kind)].append(run.score)
        pairs = self._pairs(entrant) if entrant != self._incumbent else []
        preferred = self._preference(entrant)
        is_priced = all(run.cost_usd is not None or run.timed_out for run in runs)
        return CellFigures.of(
            entrant,
            **(scores.model_dump() if scores else {}),
            gain=self._rule.gain(pairs) if pairs else None,
            kinds={kind: fmean(scores) for kind, scores in kinds.items()},
            preferred=preferred and {key: (getattr(preferred, key) + 1) / 2 for key in ("mean", "low", "high")},
            usd=_mean(runs, lambda run: run.cost_usd) if is_priced else None,
            tokens=_mean(runs, tokens_of),
            seconds=_mean(runs, lambda run: run.seconds),
        )

    def _rival(self, entrant: Entrant, vetoed: Sequence[str]) -> Rival:
        """A cell as the decision sees it, with every objection to it."""
        cell = self._cell(entrant)
        is_rival = entrant != self._incumbent
        pairs = self._pairs(entrant)
        objections = self._rule.vetoes(pairs) if is_rival else []
        vetoes = [*vetoed, *(veto.reason for veto in objections if veto.proven)]
        vetoes += [f"It fails must_pass in {gate}." for gate in self._failed_gates(entrant)]
        before = _over_templating([run for pair in pairs for run in pair.baseline])
        after = _over_templating([run for pair in pairs for run in pair.finalist])
        if after > before + 1e-9:
            vetoes.append(f"Over-templating rose from {before:.2f} to {after:.2f}.")
        if cell.preferred and cell.preferred.high < 0.5:
            vetoes.append(f"Judges who saw both preferred it in only {cell.preferred.mean:.0%} of pairs.")
        doubts = [veto.reason for veto in objections if not veto.proven]
        if is_rival:
            doubts += self._gaps(entrant)
        runs_by_task = [pair.finalist for pair in pairs]
        return Rival(
            name=entrant.name,
            fitness=cell.fitness or 0.0,
            gain=cell.gain if is_rival else None,
            is_new_version=entrant.cell.variant != self._incumbent.cell.variant,
            vetoes=vetoes,
            doubts=doubts,
            usd=cell.usd,
            model=entrant.model,
            effort=entrant.effort,
            seconds=cell.seconds or 0.0,
            usd_error=_error(runs_by_task, lambda run: run.cost_usd),
            seconds_error=_error(runs_by_task, lambda run: run.seconds),
        )

    def _gaps(self, entrant: Entrant) -> list[str]:
        """Doubts that come from what could not be scored or judged."""
        doubts = []
        margin = self._config.bar.min_gain
        pairs = self._pairs(entrant)
        worst = scored(self._all_pairs(entrant), at_worst=True)
        if worst != pairs:
            gain = self._rule.gain(worst)
            is_ahead = self._rule.gain(pairs).mean >= margin
            is_proven = gain.mean >= margin and gain.p <= self._rule.level
            holds_at_worst = is_proven if is_ahead else gain.low > -margin
            if not holds_at_worst:
                doubts.append(AT_WORST)
        if self._plan.share_declined(entrant) > MOST_SHARE:
            doubts.append("The judges gave no opinion of too many of its pairs.")
        return doubts

    def _runs(self, entrant: Entrant) -> Iterator[_Run]:
        """Each of a cell's runs that has a score, with its domain and its task."""
        for name, keys in self._matrix.tasks.items():
            for key in keys:
                runs = self._plan.runs(entrant, name, key)
                yield from ((name, self._plan.tasks[name][key], run) for run in runs if not run.left_out)

    def _scores(self, entrant: Entrant) -> Scores | None:
        """A cell's scores on the deciding kinds of task.

        There are none unless every run is in: a missing one never leaves the denominator.
        """
        runs = {
            (name, key): self._plan.runs(entrant, name, key) for name, keys in self._deciding.items() for key in keys
        }
        if any(len(repeats) < self._matrix.repeats for repeats in runs.values()):
            return None
        counted = []
        for (name, key), repeats in runs.items():
            lost = self._repeats_left_out(name, key)
            counted += [(name, run) for repeat, run in enumerate(repeats) if repeat not in lost]
        if not counted:
            return None
        domains = {name: fmean(run.score for domain, run in counted if domain == name) for name in dict(counted)}
        return Scores(
            fitness=fmean(domains.values()), domains=domains, split=self._matrix.evidence, tasks=len(runs)
        ).with_details(counted)

    def _repeats_left_out(self, domain: str, key: str) -> set[int]:
        """The repeats of a task that any cell left out. No cell counts them, so all are ranked on the same runs."""
        lost = set()
        for entrant in self._plan.scorable:
            lost |= {repeat for repeat, run in enumerate(self._plan.runs(entrant, domain, key)) if run.left_out}
        return lost

    def _pairs(self, entrant: Entrant) -> list[Pair]:
        """The incumbent's scored runs beside this cell's, or none unless both have finished."""
        if not (self._scores(entrant) and self._scores(self._incumbent)):
            return []
        return scored(self._all_pairs(entrant))

    def _all_pairs(self, entrant: Entrant) -> list[Pair]:
        """The runs, scored or not, of the tasks that both sides have finished."""
        pairs = []
        for name, keys in self._deciding.items():
            for key in keys:
                baseline = self._plan.runs(self._incumbent, name, key)
                finalist = self._plan.runs(entrant, name, key)
                if len(baseline) == len(finalist) == self._matrix.repeats:
                    pairs.append(Pair(domain=name, task=key, baseline=baseline, finalist=finalist))
        return pairs

    def _preference(self, entrant: Entrant) -> Gain | None:
        """How far judges preferred this cell: from -1, where they always preferred the incumbent, to 1.

        Favouring a position comes to 0.
        """
        plan = self._plan
        if entrant == self._incumbent or not self._pairs(entrant) or plan.exhausted:
            return None
        samples = []
        for name in plan.judged:
            for key in self._deciding.get(name, ()):
                first = self._opinions(entrant, name, key, "first")
                second = self._opinions(entrant, name, key, "second")
                samples.append(Sample(name, plan.tasks[name][key].cluster, second, first))
        return estimate(samples) if samples else None

    def _opinions(self, entrant: Entrant, domain: str, key: str, place: str) -> list[float]:
        """Each judge's opinion of a pair that showed the entrant in this place. No opinion counts as a tie."""
        opinions = self._plan.opinions
        return [opinions.get((entrant.name, domain, key, str(judge), place), 0.5) for judge in range(self._plan.judges)]

    def _failed_gates(self, entrant: Entrant) -> list[str]:
        """The gates that the cell fails in most of its runs."""
        failed = []
        for name, keys in self._plan.gates.items():
            for key in keys:
                failures = sum(run.score < 1 - 1e-9 for run in self._plan.runs(entrant, name, key))
                if 2 * failures > self._matrix.repeats:
                    failed.append(f"{name}: {self._plan.tasks[name][key].id}")
        return failed


def _values(runs: Sequence[Outcome], value: Callable[[Outcome], float | None]) -> list[float]:
    """The value of each run that has one."""
    return [number for number in map(value, runs) if number is not None]


def _mean(runs: Sequence[Outcome], value: Callable[[Outcome], float | None]) -> float | None:
    values = _values(runs, value)
    return fmean(values) if values else None


def _over_templating(runs: Sequence[Outcome]) -> float:
    return _mean(runs, lambda run: run.measures.get(OVER_TEMPLATING)) or 0.0


def _error(tasks: Sequence[Sequence[Outcome]], value: Callable[[Outcome], float | None]) -> float:
    """The standard error of the mean over tasks. All cells have the same tasks, so only the spread in each counts."""
    by_task = [_values(runs, value) for runs in tasks]
    return math.sqrt(sum(variance(values) / len(values) for values in by_task if len(values) > 1)) / len(tasks)
