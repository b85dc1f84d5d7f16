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
    def __init__(self, contest: ComparisonPlan, config: Config, splits: Mapping[str, Splits], rank: int) -> None:
        """This is the `rank`-th look at these sealed tasks."""
        self._contest = contest
        self._config = config
        self._matrix = contest.matrix
        self._incumbent = self._matrix.entrants[0]
        self._rule = Rule(config.bar, splits, rank)
        self._deciding = {
            name: [key for key in keys if decides(config.domains[name], contest.tasks[name][key].data.get("kind"))]
            for name, keys in self._matrix.tasks.items()
        }

    def choice(self, vetoed: Mapping[str, Sequence[str]]) -> Choice:
        """`vetoed` has further objections, by cell."""
        contest = self._contest
        incumbent = self._incumbent
        failed = contest.evidence.failures
        broken = [
            f"{own.name} could not be scored in {failed[own.cell.key]}"
            for own in self._matrix.entrants
            if own.cell.key in failed
        ]
        lacking = too_little(self._matrix.repeats, contest.judges if contest.judged else None)
        lacking = "The budget ran out before every cell was measured." if contest.exhausted else lacking
        for rival in contest.standing[1:]:
            notes, are_too_many = left_out_of(self._all_pairs(rival))
            broken += [f"{rival.name}: {note}" for note in notes]
            if are_too_many:
                lacking = lacking or "Too few runs could be scored."
        if not lacking and incumbent in contest.standing and not self._standing(incumbent):
            lacking = "No task could be scored in every cell."
        if lacking or incumbent.cell.key in failed or len(contest.standing) < 2:
            return Choice(outcome="inconclusive", cell=incumbent.name, reasons=[*filter(None, [lacking]), *broken])
        first, *rivals = (self._rival(own, vetoed.get(own.name, ())) for own in contest.standing)
        made = decide(first, rivals, self._config.bar.min_gain, self._rule.level)
        return made.model_copy(update={"reasons": [*made.reasons, *broken]})

    def figures(self) -> Figures:
        return Figures(
            cells=[self._cell(entrant) for entrant in self._matrix.entrants],
            judges=self._contest.judges if self._contest.judged else 0,
            level=self._rule.level,
            agreement=self._agreement(),
            idle_assertions=self._idle_assertions(),
            regressions=self._regressions(),
        )

    def _regressions(self) -> list[str]:
        """The cells that are proven worse than the incumbent, or that it would veto for certain."""
        found = [own.name for own in self._matrix.entrants[1:] if own not in self._contest.standing]
        for own in self._contest.standing[1:]:
            if pairs := self._pairs(own):
                swapped = [p.model_copy(update={"baseline": p.finalist, "finalist": p.baseline}) for p in pairs]
                is_worse = self._rule.gain(swapped).p <= self._config.bar.alpha / (len(self._matrix.entrants) - 1)
                failing = set(self._failed_gates(own)) - set(self._failed_gates(self._incumbent))
                found += [own.name] * bool(is_worse or failing or any(v.proven for v in self._rule.vetoes(pairs)))
        return found

    def _idle_assertions(self) -> list[IdleAssertion]:
        found = []
        for name, keys in self._matrix.tasks.items():
            for task in (self._contest.tasks[name][key] for key in keys):
                runs = (run for own in self._contest.standing for run in self._contest.runs(own, name, task.key))
                rows = [run.passed for run in runs if not run.left_out]
                checks = checks_of(task, self._config.domains[name]) if any(rows) else []
                for place, check in enumerate(checks):
                    if (seen := {row[place] if row else 0.0 for row in rows}) in ({0.0}, {1.0}):
                        always: Literal["passes", "fails"] = "passes" if 1.0 in seen else "fails"
                        found.append(IdleAssertion(domain=name, question_id=task.id, text=check.text, always=always))
        return found

    def _agreement(self) -> Agreement:
        runs = [run for own in self._contest.standing for _, _, run in self._runs(own)]
        labels = [
            opinion == self._contest.tasks[name][key].data["labels"][int(number)]["passed"]
            for (cell, name, key, _, number), opinion in self._contest.opinions.items()
            if not cell
        ]
        return Agreement(
            judges=_mean(runs, lambda run: run.measures.get("judge agreement")),
            labels=fmean(labels) if labels else None,
        )

    def _cell(self, entrant: Entrant) -> CellFigures:
        every = list(self._runs(entrant))
        standing = self._standing(entrant)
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
            **(standing.model_dump() if standing else {}),
            gain=self._rule.gain(pairs) if pairs else None,
            kinds={kind: fmean(scores) for kind, scores in kinds.items()},
            preferred=preferred and {key: (getattr(preferred, key) + 1) / 2 for key in ("mean", "low", "high")},
            usd=_mean(runs, lambda run: run.cost_usd) if is_priced else None,
            tokens=_mean(runs, tokens_of),
            seconds=_mean(runs, lambda run: run.seconds),
        )

    def _rival(self, entrant: Entrant, vetoed: Sequence[str]) -> Rival:
        cell = self._cell(entrant)
        is_rival = entrant != self._incumbent
        pairs = self._pairs(entrant)
        found = self._rule.vetoes(pairs) if is_rival else []
        vetoes = [*vetoed, *(veto.reason for veto in found if veto.proven)]
        vetoes += [f"It fails must_pass in {gate}." for gate in self._failed_gates(entrant)]
        sides = [run for pair in pairs for run in pair.baseline], [run for pair in pairs for run in pair.finalist]
        before, after = (_mean(runs, lambda run: run.measures.get(OVER_TEMPLATING)) or 0.0 for runs in sides)
        vetoes += [f"Over-templating rose from {before:.2f} to {after:.2f}."] * (after > before + 1e-9)
        if cell.preferred and cell.preferred.high < 0.5:
            vetoes.append(f"Judges who saw both preferred it in only {cell.preferred.mean:.0%} of pairs.")
        return Rival(
            entrant.name,
            cell.fitness or 0.0,
            cell.gain if is_rival else None,
            entrant.cell.variant != self._incumbent.cell.variant,
            vetoes,
            [veto.reason for veto in found if not veto.proven] + (self._gaps(entrant) if is_rival else []),
            cell.usd,
            entrant.model,
            entrant.effort,
            cell.seconds or 0.0,
            _error([pair.finalist for pair in pairs], lambda run: run.cost_usd),
            _error([pair.finalist for pair in pairs], lambda run: run.seconds),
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
            if not (gain.mean >= margin and gain.p <= self._rule.level if is_ahead else gain.low > -margin):
                doubts.append(AT_WORST)
        if self._contest.share_declined(entrant) > MOST_SHARE:
            doubts.append("The judges gave no opinion of too many of its pairs.")
        return doubts

    def _runs(self, entrant: Entrant) -> Iterator[_Run]:
        for name, keys in self._matrix.tasks.items():
            for key in keys:
                runs = self._contest.runs(entrant, name, key)
                yield from ((name, self._contest.tasks[name][key], run) for run in runs if not run.left_out)

    def _standing(self, entrant: Entrant) -> Scores | None:
        """Only of the deciding kinds, and only if every run is in: a missing one never leaves the denominator."""
        runs = {
            (name, key): self._contest.runs(entrant, name, key) for name, keys in self._deciding.items() for key in keys
        }
        if any(len(own) < self._matrix.repeats for own in runs.values()):
            return None
        lost = {  # by any cell, so that all are ranked on the same runs
            (name, key, repeat)
            for cell in self._contest.standing
            for name, key in runs
            for repeat, run in enumerate(self._contest.runs(cell, name, key))
            if run.left_out
        }
        flat = [
            (name, run)
            for (name, key), repeats in runs.items()
            for repeat, run in enumerate(repeats)
            if (name, key, repeat) not in lost
        ]
        if not flat:
            return None
        domains = {name: fmean(run.score for own, run in flat if own == name) for name in dict(flat)}
        return Scores(
            fitness=fmean(domains.values()), domains=domains, split=self._matrix.evidence, tasks=len(runs)
        ).with_details(flat)

    def _pairs(self, entrant: Entrant) -> list[Pair]:
        if not (self._standing(entrant) and self._standing(self._incumbent)):
            return []
        return scored(self._all_pairs(entrant))

    def _all_pairs(self, entrant: Entrant) -> list[Pair]:
        """Of the tasks that both sides have finished."""
        runs = self._contest.runs
        return [
            Pair(domain=name, task=key, baseline=runs(self._incumbent, name, key), finalist=runs(entrant, name, key))
            for name, keys in self._deciding.items()
            for key in keys
            if len(runs(self._incumbent, name, key)) == len(runs(entrant, name, key)) == self._matrix.repeats
        ]

    def _preference(self, entrant: Entrant) -> Gain | None:
        """From -1, where judges always preferred the incumbent, to 1. Favouring a position comes to 0."""
        contest = self._contest
        samples = []
        for name in (
            contest.judged if entrant != self._incumbent and self._pairs(entrant) and not contest.exhausted else ()
        ):
            for key in self._deciding.get(name, ()):
                first, second = (
                    [
                        contest.opinions.get((entrant.name, name, key, str(judge), place), 0.5)
                        for judge in range(contest.judges)
                    ]
                    for place in ("first", "second")
                )
                samples.append(Sample(name, contest.tasks[name][key].cluster, second, first))
        return estimate(samples) if samples else None

    def _failed_gates(self, entrant: Entrant) -> list[str]:
        return [
            f"{name}: {self._contest.tasks[name][key].id}"
            for name, keys in self._contest.gates.items()
            for key in keys
            if 2 * sum(run.score < 1 - 1e-9 for run in self._contest.runs(entrant, name, key)) > self._matrix.repeats
        ]


def _mean(runs: Sequence[Outcome], value: Callable[[Outcome], float | None]) -> float | None:
    values = [own for run in runs if (own := value(run)) is not None]
    return fmean(values) if values else None


def _error(tasks: Sequence[Sequence[Outcome]], value: Callable[[Outcome], float | None]) -> float:
    """Of the mean over tasks. All cells have the same tasks, so only the spread within each counts."""
    values = [[own for run in runs if (own := value(run)) is not None] for runs in tasks]
    return math.sqrt(sum(variance(own) / len(own) for own in values if own[1:])) / len(tasks)
