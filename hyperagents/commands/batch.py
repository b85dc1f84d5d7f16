"""`evolve` or `compare` on many targets: one run for each, in turn, under one cap."""

from __future__ import annotations

from collections.abc import Callable, Collection, Mapping
from dataclasses import replace
from statistics import fmean
from typing import Any

from hyperagents.commands.compare import PreparedComparison
from hyperagents.commands.evolve import PreparedSearch
from hyperagents.commands.execution import Execution
from hyperagents.commands.requests import CompareRequest, EvolveRequest, RunRequest
from hyperagents.commands.results.previews import BatchPreview, ComparisonPreview, SearchPreview, Skipped
from hyperagents.commands.results.runs import BatchSummary, ComparisonSummary, SearchSummary
from hyperagents.commands.versions import NotAtRevision
from hyperagents.engine.budget import DEFAULT_CAP_USD
from hyperagents.engine.choices import target_groups
from hyperagents.errors import InputError, Paused
from hyperagents.spec.cost import Cost, Spent
from hyperagents.spec.variant import digest_of
from hyperagents.store.project import ProjectStore

Request = EvolveRequest | CompareRequest
Prepared = PreparedSearch | PreparedComparison
Summary = SearchSummary | ComparisonSummary
Preview = SearchPreview | ComparisonPreview
Targets = tuple[str, ...]
Watch = Callable[[Execution[Any]], Summary]
_CAPS = {"max_cost_usd": "usd", "max_task_runs": "task_runs"}


def is_batch(store: ProjectStore, request: RunRequest) -> bool:
    """Whether the domains that it names have different targets."""
    return not request.targets and len(request.domains) > 1 and len(target_groups(store, request.domains)) > 1


def left_of(options: Mapping[str, Any], spent: Cost, shares: Mapping[str, float] | None = None) -> dict[str, Any]:
    """The options with each cap lowered to what is left of it, or to its share of that."""
    lowered = dict(options)
    for cap, field in _CAPS.items():
        if options.get(cap) is not None:
            left = max(0, options[cap] - getattr(spent, field)) * (shares[cap] if shares else 1.0)
            steps = 100 if left >= 1 else 10_000  # of a dollar
            lowered[cap] = int(left * steps + 1e-6) / steps if field == "usd" else max(1, int(left + 1e-6))
    return lowered


def cost_of(spent: Spent) -> Cost:
    return Cost.model_validate(spent.model_dump() | {"usd": spent.usd or 0.0})


class PreparedBatch:
    """Making one checks every target, and spends nothing. What one run leaves of its share goes to the later ones."""

    def __init__(self, store: ProjectStore, request: Request) -> None:
        if request.targets:
            raise InputError("--all takes every domain's targets, so it does not go with --target")
        self._store = store
        self._skipped: list[Skipped] = []
        self._requests: dict[Targets, Request] = {
            targets: replace(request, targets=targets, domains=names)
            for targets, names in target_groups(store, request.domains).items()
        }
        self._options = dict(request.options)
        previews = self._previews(dict.fromkeys(self._requests, self._options))
        if self._options.get("max_cost_usd") is None and any(each.options.max_cost_usd for each in previews.values()):
            self._options["max_cost_usd"] = DEFAULT_CAP_USD
        self._weights = _weights(previews)
        previews = self._previews({targets: self._share(targets, previews, Cost()) for targets in previews})
        self.estimate = BatchPreview(
            runs=list(previews.values()),
            skipped=list(self._skipped),
            max_cost_usd=self._options.get("max_cost_usd"),
            max_task_runs=self._options.get("max_task_runs"),
            terms=digest_of([each.terms for each in previews.values() if isinstance(each, SearchPreview)]),
        )

    def queue(self) -> list[str]:
        """Leaves each search to a process of its own, with its share of the caps for good. Returns their ids."""
        among = list(self._requests)
        prepared = [self._prepared(targets, self._share(targets, among, Cost())) for targets in among]
        return [each.queue() for each in prepared if isinstance(each, PreparedSearch)]

    def run(self, watch: Watch) -> BatchSummary:
        """`watch` runs one execution. A target that fails is passed over. A pause would meet all, so it ends them."""
        runs: list[Summary] = []
        waiting = list(self._requests)
        is_paused = False
        for place, targets in enumerate(waiting):
            options = self._share(targets, waiting[place:], _total(runs))
            if is_paused:
                self._skipped.append(Skipped(targets=list(targets), reason="an earlier run paused", is_fault=True))
            elif prepared := self._prepared(targets, options):
                execution = prepared.begin()
                try:
                    runs.append(watch(execution))
                except (Paused, InputError) as error:
                    runs.append(execution.summary())
                    is_paused = isinstance(error, Paused)
        return BatchSummary(runs=runs, skipped=self._skipped, spent=Spent.of(_total(runs)))

    def _share(self, targets: Targets, among: Collection[Targets], spent: Cost) -> dict[str, Any]:
        """The options of one target's run."""
        weights = self._weights
        shares = {cap: weights[targets][cap] / sum(weights[other][cap] for other in among) for cap in _CAPS}
        return left_of(self._options, spent, shares)

    def _previews(self, options: Mapping[Targets, Mapping[str, Any]]) -> dict[Targets, Preview]:
        prepared = {targets: self._prepared(targets, options[targets]) for targets in list(self._requests)}
        return {targets: each.estimate for targets, each in prepared.items() if each}

    def _prepared(self, targets: Targets, options: Mapping[str, Any]) -> Prepared | None:
        """None for a target that cannot be run, or has nothing to compare. It is then skipped for good."""
        request = replace(self._requests[targets], options=options)
        try:
            if isinstance(request, EvolveRequest):
                return PreparedSearch.of(self._store, request)
            comparison = PreparedComparison(self._store, request)
            if comparison.has_difference:
                return comparison
            skipped = Skipped(targets=list(targets), reason="the versions are the same", is_fault=False)
        except InputError as error:
            skipped = Skipped(targets=list(targets), reason=str(error), is_fault=not isinstance(error, NotAtRevision))
        self._skipped.append(skipped)
        del self._requests[targets]
        return None


def _weights(previews: Mapping[Targets, Preview]) -> dict[Targets, dict[str, float]]:
    """For each cap. Searches share it equally. A comparison takes its part by its size, or a mean one if unpriced."""
    prices = [each.usd for each in previews.values() if isinstance(each, ComparisonPreview) and each.usd]
    usual_usd = fmean(prices or [1.0])
    return {
        targets: {"max_cost_usd": each.usd or usual_usd, "max_task_runs": each.task_runs}
        if isinstance(each, ComparisonPreview)
        else dict.fromkeys(_CAPS, 1.0)
        for targets, each in previews.items()
    }


def _total(runs: list[Summary]) -> Cost:
    return sum((cost_of(run.spent) for run in runs), Cost())
