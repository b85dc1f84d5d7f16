"""`evolve --model`: a search on a cheaper model, and then a comparison with what runs today."""

from __future__ import annotations

from dataclasses import replace

from hyperagents.commands.batch import Watch, cost_of, left_of
from hyperagents.commands.compare import PreparedComparison
from hyperagents.commands.evolve import PreparedSearch
from hyperagents.commands.requests import CompareRequest, EvolveRequest
from hyperagents.commands.results.previews import BatchPreview
from hyperagents.commands.results.runs import BatchSummary, SearchSummary
from hyperagents.commands.versions import ON_DISK
from hyperagents.errors import InputError
from hyperagents.spec.cost import Cost, Spent
from hyperagents.spec.options import ADJUSTABLE
from hyperagents.store.project import ProjectStore


class PreparedModelChange:
    """The comparison's price is kept back from the cap, so that the search cannot spend what would judge it."""

    def __init__(self, store: ProjectStore, request: EvolveRequest) -> None:
        self._store = store
        self._request = request
        self._options = dict(request.options)
        # The finalist is not known yet, so the text on disk stands in for it.
        comparison = self._comparison([ON_DISK, ON_DISK], Cost()).estimate
        *present, finalist = comparison.cells
        if present[0].model == finalist.model:
            raise InputError(f"the target runs on {request.options['model']} already")
        finalist = finalist.model_copy(update={"name": f"the finalist {finalist.model}", "version": "the finalist"})
        comparison = comparison.model_copy(update={"cells": [*present, finalist], "warnings": []})
        if cap := comparison.options.max_cost_usd:
            self._options["max_cost_usd"] = cap
        kept_back = Cost(usd=comparison.usd or (cap or 0.0) / 2, task_runs=comparison.task_runs)
        if cap and kept_back.usd >= cap:
            raise InputError(
                f"a cap of ${cap:g} leaves nothing for the search: the comparison takes about ${kept_back.usd:.2f}"
            )
        self._search = PreparedSearch.of(store, replace(request, options=left_of(self._options, kept_back)))
        self.estimate = BatchPreview(
            runs=[self._search.estimate, comparison],
            skipped=[],
            max_cost_usd=cap,
            max_task_runs=comparison.options.max_task_runs,
        )

    def run(self, watch: Watch) -> BatchSummary:
        search = watch(self._search.begin())
        assert isinstance(search, SearchSummary)
        finalist = [f"{search.run_id}/gen-{search.best.generation}"] if search.unproven_branch else []
        comparison = watch(self._comparison(finalist, cost_of(search.spent)).begin())
        spent = cost_of(search.spent) + cost_of(comparison.spent)
        return BatchSummary(runs=[search, comparison], skipped=[], spent=Spent.of(spent))

    def _comparison(self, versions: list[str], spent: Cost) -> PreparedComparison:
        request = self._request
        options = {key: value for key, value in self._options.items() if key in ADJUSTABLE or key.startswith("max_")}
        return PreparedComparison(
            self._store,
            CompareRequest(
                targets=request.targets,
                domains=request.domains,
                folder=request.folder,
                options=left_of(options, spent),
                versions=versions,
                models=[request.options["model"]],
            ),
        )
