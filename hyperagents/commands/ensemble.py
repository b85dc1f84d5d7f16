"""`ensemble`: would a vote among a run's best variants beat the best one alone, and at what cost?"""

from __future__ import annotations

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from hyperagents.commands.caps import options_from, with_cap
from hyperagents.commands.results.runs import EnsembleResult, VoteMethod
from hyperagents.commands.summaries import run_report
from hyperagents.comparing.voting import METHODS, VotePlan
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.executor import RunExecutor, Watcher
from hyperagents.engine.preparing import context_warnings, prepare_context
from hyperagents.engine.runner import Runner
from hyperagents.engine.sealed_use import use_of
from hyperagents.engine.starting import begin
from hyperagents.errors import HyperagentsError, InputError
from hyperagents.evaluation.measure import MeasurePlan
from hyperagents.evaluation.tracker import TrialRequest
from hyperagents.spec.archive import Archive
from hyperagents.spec.scores import Gain, Pair, Scores
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.verdict.left_out import scored
from hyperagents.verdict.rule import Rule

_SINGLE_BEST = METHODS[0]


class PreparedEnsemble:
    def __init__(
        self, store: ProjectStore, source: RunFolder, state: RunState, top: int, options: Mapping[str, Any]
    ) -> None:
        """The `top` variants of the run `source` vote."""
        config = resolve_config(store, state.started.targets, (), None, None)
        if not any(domain.can_ensemble for domain in config.domains.values()):
            raise InputError(f'no domain of the run {state.id} has "can_ensemble": true')
        whole = prepare_context(store, config)  # all the domains are split together, or sealed tasks could move
        domains = {
            name: domain for name, domain in config.domains.items() if domain.can_ensemble and whole.splits[name].select
        }
        self._context = replace(
            whole,
            config=config.model_copy(update={"domains": domains}),
            splits={name: whole.splits[name] for name in domains},
        )
        self._source = source
        self._generations = dict(list(_ranked_variants(state.archive).items())[:top])
        if len(self._generations) < 3:
            raise InputError(f"a vote takes three variants, and the run {state.id} scored {len(self._generations)}")
        self.options = with_cap(self._context, options_from(options))
        splits = self._context.splits
        self._select = {name: [task.key for task in splits[name].select] for name in splits}
        self._sealed = {name: [task.key for task in splits[name].sealed] for name in splits if splits[name].sealed}
        self.task_runs = len(self._generations) * sum(map(len, [*self._select.values(), *self._sealed.values()]))

    def run(self, on_event: Watcher | None = None) -> EnsembleResult:
        """Members, weights and method are all chosen on `select`, before any sealed task is run."""
        context = self._context
        variants = map(self._source.blobs.variant, self._generations)
        run = begin(context, self.options, "ensemble", context_warnings(context), variants=variants)
        executor = RunExecutor(context, run, on_event)
        with executor.running() as runner:
            scores = self._score_members(executor, runner)
            members = sorted(scores, key=lambda member: -scores[member].fitness)
            weights = {name: [scores[member].domains[name] for member in members] for name in self._select}
            on_select = _voted(runner, VotePlan(context.batch_limits, self._select, members, weights, "full"))
            on_sealed = None
            if self._sealed:
                self._claim_sealed(run.id)
                on_sealed = _voted(runner, VotePlan(context.batch_limits, self._sealed, members, weights, "verdict"))
        methods = [
            VoteMethod(
                method=method,
                select=on_select.standing(method, "select").fitness,
                sealed=on_sealed.standing(method, "sealed").fitness if on_sealed else None,
                gain=self._gain(method, on_sealed) if on_sealed and method != _SINGLE_BEST else None,
                runs_a_task=1 if method == _SINGLE_BEST else len(members),
                usd=on_select.usd(method),
            )
            for method in METHODS
        ]
        report = run_report(executor.state)
        return EnsembleResult(
            run_id=run.id,
            spent=report.spent,
            warnings=report.warnings,
            members=[self._generations[member] for member in members],
            weights=weights,
            methods=methods,
            chosen=max(methods, key=lambda method: round(method.select, 9)).method,
        )

    def _score_members(self, executor: RunExecutor, runner: Runner) -> dict[str, Scores]:
        trials = {
            member: [TrialRequest(member, name, keys, "full") for name, keys in self._select.items()]
            for member in self._generations
        }
        plan = MeasurePlan(self._context.batch_limits, list(itertools.chain(*trials.values())), "select")
        runner.run(plan)
        if not executor.state.archive.entries[0].standing:
            raise HyperagentsError(plan.failure or "the budget ran out before every task had a score")
        return {member: plan.evidence.standing(trials[member], "select") for member in trials}

    def _claim_sealed(self, run_id: str) -> None:
        context = self._context
        sealed = [task for splits in context.splits.values() for task in splits.sealed]
        context.store.ledger.claim(use_of(context, run_id, sealed), 0)

    def _gain(self, method: str, plan: VotePlan) -> Gain | None:
        pairs = scored(
            [
                Pair(
                    domain=name,
                    task=key,
                    baseline=[plan.scores(_SINGLE_BEST, name)[key]],
                    finalist=[plan.scores(method, name)[key]],
                )
                for name, keys in self._sealed.items()
                for key in keys
            ]
        )
        return Rule(self._context.config.bar, self._context.splits).gain(pairs) if pairs else None


def _ranked_variants(archive: Archive) -> dict[str, int]:
    """Each with its generation. Those that were scored on only a sample come last."""
    sampled = [entry for entry in archive.entries.values() if entry.stage != "evaluated" and entry.standing]
    ranked = [*archive.ranked, *sorted(sampled, key=lambda entry: -entry.fitness)]
    return {entry.variant: entry.generation for entry in ranked if entry.variant}


def _voted(runner: Runner, plan: VotePlan) -> VotePlan:
    runner.run(plan)
    if plan.exhausted or plan.evidence.failures:
        raise HyperagentsError(next(iter(plan.evidence.failures.values()), "the budget ran out"))
    return plan
