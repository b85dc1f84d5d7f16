"""`ensemble`: would a vote among a run's best variants beat the best one alone, and at what cost?"""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from hyperagents.comparing.voting import METHODS, VotePlan
from hyperagents.engine.budget import BudgetLimits
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.executor import RunExecutor, Watcher
from hyperagents.engine.starting import begin
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.measure import MeasurePlan
from hyperagents.evaluation.tracker import TrialRequest
from hyperagents.spec.jobs import Purpose
from hyperagents.spec.ledger_events import SealedUsed
from hyperagents.spec.options import Options
from hyperagents.spec.scores import Pair
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import find_run
from hyperagents.verdict.left_out import scored
from hyperagents.verdict.rule import Rule


class Ensemble:
    def __init__(self, store: ProjectStore, name: str | None, top: int) -> None:
        self._source, state = find_run(store, name)
        config = resolve_config(store, state.started.targets, (), None, goal=None)
        if not any(own.can_ensemble for own in config.domains.values()):
            raise InputError(f'no domain of the run {state.id} has "can_ensemble": true')
        whole = RunContext.prepare(store, config)  # all the domains are split together, or sealed tasks could move
        domains = {key: own for key, own in config.domains.items() if own.can_ensemble and whole.splits[key].select}
        self.context = replace(
            whole,
            config=config.model_copy(update={"domains": domains}),
            splits={key: whole.splits[key] for key in domains},
        )
        partial = [own for own in state.archive.entries.values() if own.stage in ("pooled", "staged") and own.standing]
        ranked = [*state.archive.ranked, *sorted(partial, key=lambda own: -own.fitness)]
        self._generations = dict(list({own.variant: own.generation for own in ranked if own.variant}.items())[:top])
        if len(self._generations) < 3:
            raise InputError(f"a vote takes three variants, and the run {state.id} scored {len(self._generations)}")

    @property
    def task_runs(self) -> int:
        return len(self._generations) * sum(len(own.select) + len(own.sealed) for own in self.context.splits.values())

    def run(self, options: Options, watcher: Watcher) -> dict[str, Any]:
        """Members, weights and method are all chosen on `select`, before any sealed task is run."""
        context, splits = self.context, self.context.splits
        run = begin(context, options, "ensemble", variants=map(self._source.blobs.variant, self._generations))
        select = {name: [task.key for task in own.select] for name, own in splits.items()}
        sealed = {name: [task.key for task in own.sealed] for name, own in splits.items() if own.sealed}
        session, ballots = RunExecutor(context, run, watcher), dict[str, VotePlan]()
        with session.running(BudgetLimits(context.bounds)) as runner:
            wants = {
                own: [TrialRequest(own, name, keys, "full") for name, keys in select.items()]
                for own in self._generations
            }
            runner.run(
                first := MeasurePlan(context.batch_limits, [want for own in wants.values() for want in own], "select")
            )
            if not session.state.archive.entries[0].standing:
                raise HyperagentsError(first.failure or "the budget ran out before every task had a score")
            standings = {member: first.evidence.standing(own, "select") for member, own in wants.items()}
            members = sorted(standings, key=lambda member: -standings[member].fitness)
            weights = {name: [standings[member].domains[name] for member in members] for name in select}
            rounds: list[tuple[str, dict[str, list[str]], Purpose]] = [
                ("select", select, "full"),
                ("sealed", sealed, "verdict"),
            ]
            for split, tasks, purpose in rounds[: 1 + bool(sealed)]:
                if split == "sealed":
                    clusters = sorted({task.cluster for own in splits.values() for task in own.sealed})
                    use = SealedUsed(
                        run_id=run.id,
                        baseline=context.snapshot.baseline.digest,
                        finalist=run.id,
                        clusters=clusters,
                        conditions={},
                    )
                    context.store.ledger.claim(use, 0)
                runner.run(ballot := VotePlan(context.batch_limits, tasks, members, weights, purpose))
                if ballot.exhausted or ballot.evidence.failures:
                    raise HyperagentsError(next(iter(ballot.evidence.failures.values()), "the budget ran out"))
                ballots[split] = ballot
        methods = [self._method(method, ballots, sealed, len(members)) for method in METHODS]
        return {key: session.state.summary()[key] for key in ("run_id", "spent", "warnings")} | {
            "members": [self._generations[member] for member in members],
            "weights": weights,
            "methods": methods,
            "chosen": max(methods, key=lambda own: round(own["select"], 9))["method"],
        }

    def _method(
        self, method: str, ballots: dict[str, VotePlan], sealed: dict[str, list[str]], members: int
    ) -> dict[str, Any]:
        pairs = [
            Pair(
                domain=name,
                task=key,
                baseline=[ballots["sealed"].scores(METHODS[0], name)[key]],
                finalist=[ballots["sealed"].scores(method, name)[key]],
            )
            for name, keys in sealed.items()
            for key in keys
            if method != METHODS[0]
        ]
        pairs = scored(pairs)
        return (
            {"method": method, "sealed": None}
            | {split: own.standing(method, split).fitness for split, own in ballots.items()}
            | {
                "gain": Rule(self.context.config.bar, self.context.splits).gain(pairs).model_dump() if pairs else None,
                "runs_a_task": 1 if method == METHODS[0] else members,
                "usd": ballots["select"].usd(method),
            }
        )
