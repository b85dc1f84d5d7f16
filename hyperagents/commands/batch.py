"""`evolve` or `compare` on many targets: one run for each, in turn, under one cap."""

from __future__ import annotations

from collections.abc import Callable, Mapping
from dataclasses import replace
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
from hyperagents.store.project import ProjectStore

Request = EvolveRequest | CompareRequest
Prepared = PreparedSearch | PreparedComparison
Summary = SearchSummary | ComparisonSummary
Watch = Callable[[Execution[Any]], Summary]
_CAPS = {"max_cost_usd": "usd", "max_task_runs": "task_runs"}


def is_batch(store: ProjectStore, request: RunRequest) -> bool:
    """Whether the domains that it names have different targets."""
    return not request.targets and len(request.domains) > 1 and len(target_groups(store, request.domains)) > 1


def left_of(options: Mapping[str, Any], spent: Cost, share: float = 1.0) -> dict[str, Any]:
    """The options with each cap lowered to this share of what is left of it."""
    lowered = dict(options)
    for cap, field in _CAPS.items():
        if options.get(cap) is not None:
            left = max(0, options[cap] - getattr(spent, field)) * share
            lowered[cap] = int(left * 10_000 + 1e-6) / 10_000 if field == "usd" else max(1, int(left))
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
        self._requests: dict[tuple[str, ...], Request] = {
            targets: replace(request, targets=targets, domains=names)
            for targets, names in target_groups(store, request.domains).items()
        }
        self._options = dict(request.options)
        previews = self._previews(dict.fromkeys(self._requests, self._options))
        if self._options.get("max_cost_usd") is None and any(each.options.max_cost_usd for each in previews.values()):
            self._options["max_cost_usd"] = DEFAULT_CAP_USD
        self._weights = {targets: _weight(preview) for targets, preview in previews.items()}
        total = sum(self._weights.values())
        shares = {targets: left_of(self._options, Cost(), weight / total) for targets, weight in self._weights.items()}
        previews = self._previews(shares)
        self.estimate = BatchPreview(
            runs=list(previews.values()),
            skipped=list(self._skipped),
            max_cost_usd=self._options.get("max_cost_usd"),
            max_task_runs=self._options.get("max_task_runs"),
        )

    def run(self, watch: Watch) -> BatchSummary:
        """`watch` runs one execution. A target that fails is passed over. A pause would meet all, so it ends them."""
        runs: list[Summary] = []
        waiting = list(self._requests)
        is_paused = False
        for place, targets in enumerate(waiting):
            share = self._weights[targets] / sum(self._weights[later] for later in waiting[place:])
            options = left_of(self._options, _total(runs), share)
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

    def _previews(
        self, options: Mapping[tuple[str, ...], Mapping[str, Any]]
    ) -> dict[tuple[str, ...], SearchPreview | ComparisonPreview]:
        prepared = {targets: self._prepared(targets, options[targets]) for targets in list(self._requests)}
        return {targets: each.estimate for targets, each in prepared.items() if each}

    def _prepared(self, targets: tuple[str, ...], options: Mapping[str, Any]) -> Prepared | None:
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


def _weight(preview: SearchPreview | ComparisonPreview) -> float:
    """Searches share a cap equally. A comparison has a fixed size, and takes its part by that."""
    if isinstance(preview, SearchPreview):
        return 1.0
    return preview.usd or 1e-6 * preview.task_runs


def _total(runs: list[Summary]) -> Cost:
    return sum((cost_of(run.spent) for run in runs), Cost())
