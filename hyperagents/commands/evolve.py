"""`evolve`: search for a better variant, and test the best against the baseline."""

from __future__ import annotations

from collections.abc import Mapping
from functools import cached_property
from typing import Any

from hyperagents.commands.caps import login_runs, options_from, with_search_caps
from hyperagents.commands.execution import Execution
from hyperagents.commands.forecast import cap_warnings, forecast, require_enough
from hyperagents.commands.lint import lint
from hyperagents.commands.queue import enqueue
from hyperagents.commands.requests import EvolveRequest
from hyperagents.commands.results.previews import PlannedDomain, PlannedProposer, SearchPreview
from hyperagents.commands.results.runs import SearchSummary
from hyperagents.commands.summaries import search_summary
from hyperagents.commands.terms import terms_of
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.commits import require_free_names
from hyperagents.engine.context import RunContext
from hyperagents.engine.estimate import estimate_runs
from hyperagents.engine.evolution import evolve
from hyperagents.engine.executor import RunExecutor
from hyperagents.engine.mutators import mutator_named, with_mutator
from hyperagents.engine.preparing import context_warnings, prepare_context
from hyperagents.engine.roles import payers
from hyperagents.engine.starting import begin
from hyperagents.evaluation.registry import with_model
from hyperagents.evaluation.splits import MIN_SEALED
from hyperagents.formats.definitions import ALIASES
from hyperagents.search.registry import STRATEGIES
from hyperagents.spec.config import plugin_settings
from hyperagents.spec.options import Options
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.verdict.size import KNOWN_RUNS, verdict_runs
from hyperagents.verdict.stats import Sample, more_tasks_for_no_worse


class PreparedSearch:
    """Making one checks all that can be checked for free."""

    def __init__(self, context: RunContext, options: Options) -> None:
        self._context = context
        self.options = with_search_caps(context, options)
        plugin_settings(STRATEGIES.get(options.strategy).settings, options.strategy, context.config)
        require_enough(context, self.options)
        require_free_names(context.store.repo)
        self._warnings = [
            *context_warnings(context),
            *cap_warnings(context, self.options),
            *_beyond_the_verdict(context, self.options),
            *(finding.message for finding in lint(context)),
        ]

    @classmethod
    def of(cls, store: ProjectStore, request: EvolveRequest) -> PreparedSearch:
        options = options_from(request.options)
        config = resolve_config(store, request.targets, request.domains, request.folder, options.goal)
        config = config.model_copy(update={key: text or None for key, text in request.purpose.items()})
        if options.model:
            model = ALIASES.get(options.model, options.model)
            domains = {name: with_model(domain, model, None) for name, domain in config.domains.items()}
            config = config.model_copy(update={"domains": domains})
        if request.self_improve:
            config = config.model_copy(update={"proposer": config.proposer.model_copy(update={"self_improve": True})})
        mutator = mutator_named(store, request.mutator, request.folder or store.root) if request.mutator else None
        return cls(with_mutator(prepare_context(store, config), options, mutator), options)

    @cached_property
    def estimate(self) -> SearchPreview:
        """What a person is asked to agree to."""
        context = self._context
        config = context.config
        return SearchPreview(
            targets=list(context.snapshot.targets),
            domains={
                name: PlannedDomain.of(splits, model=config.domains[name].model)
                for name, splits in context.splits.items()
            },
            proposer=PlannedProposer(
                model=config.proposer.model,
                command=config.proposer.command,
                operators=config.proposer.operators or [],
                has_mutator=bool(context.mutator),
                self_improve=config.proposer.self_improve,
                other_models=config.proposer.other_models,
            ),
            options=self.options,
            task_runs=estimate_runs(context, self.options),
            estimate=forecast(context, self.options),
            judge=config.judge.model,
            billed=payers(context),
            cli_runs=login_runs(context, self.options),
            warnings=self._warnings,
            terms=terms_of(context, self.options),
        )

    def begin(self) -> Execution[SearchSummary]:
        """Records the run. Nothing is spent until the execution is run."""
        return search_execution(self._context, begin(self._context, self.options, "evolve", self._warnings))

    def queue(self) -> str:
        """Leaves the run to a process of its own, and returns its id."""
        run = begin(self._context, self.options, "evolve", self._warnings)
        enqueue(self._context.store, run)
        return run.id


def search_execution(
    context: RunContext, run: RunFolder, resumed: Mapping[str, Any] | None = None
) -> Execution[SearchSummary]:
    executor = RunExecutor(context, run, resumed=resumed)
    started = executor.state.started
    size = sum(verdict_runs(context.splits).values()) if started.candidate else estimate_runs(context, started.options)
    return Execution(executor, evolve, search_summary, size)


def _beyond_the_verdict(context: RunContext, options: Options) -> list[str]:
    """What the verdict will be unable to show, whatever the search finds."""
    warnings = []
    if unsealed := [name for name, splits in context.splits.items() if splits.select and not splits.sealed]:
        warnings.append(
            f"{', '.join(unsealed)}: fewer than {MIN_SEALED} tasks could be sealed, so none are. "
            "A gain there can be no more than provisional."
        )
    if options.goal == "cheaper":
        ties = []
        for name, splits in context.splits.items():
            scores = [1.0 for _ in range(1 if splits.sealed else KNOWN_RUNS)]
            ties += [Sample(name, task.cluster, scores, scores, known=not splits.sealed) for task in splits.deciding]
        bar = context.config.bar
        if more := more_tasks_for_no_worse(ties, bar.min_gain, bar.alpha):
            warnings.append(
                f"Even equal scores on all {len(ties)} of the verdict's tasks could not prove a prompt no worse. "
                f"That takes about {more} more of them, or a larger min_gain."
            )
    return warnings
