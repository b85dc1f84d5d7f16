"""Doing one proposal job, or one rewrite of the mutator, and holding what comes of it to the guard."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import partial
from random import Random
from typing import TYPE_CHECKING

from hyperagents.engine.context import RunContext
from hyperagents.engine.mutators import MutatorGuard
from hyperagents.errors import Refused, Unscored
from hyperagents.evaluation.trial import failure_of
from hyperagents.models.meter import Meter
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.registry import OPERATORS
from hyperagents.proposing.request import Mutation, ProposalRequest
from hyperagents.proposing.rewriting import rewrite
from hyperagents.spec.config import ProposerConfig, plugin_settings
from hyperagents.spec.cost import Cost
from hyperagents.spec.jobs import JobResult, RewriteJob
from hyperagents.spec.mutator import FOLDER, TOOLS, instructions_of
from hyperagents.spec.transcript import Transcript
from hyperagents.spec.variant import Variant

if TYPE_CHECKING:
    from hyperagents.engine.lab import RunLab
    from hyperagents.engine.worker import WorkerResources


class Proposer:
    def __init__(
        self, context: RunContext, resources: WorkerResources, config: ProposerConfig, meter: Meter | None
    ) -> None:
        self._context = context
        self._resources = resources
        self._config = config
        self._meter = meter
        self._reported_usd: list[float] = []
        self._transcript = Transcript()
        if meter:
            meter.transcript = self._transcript

    def propose(
        self, operators: Sequence[str], request: ProposalRequest, mutator: Variant | None, lab: RunLab
    ) -> JobResult:
        """The first operator that has anything to offer is used."""
        for name in operators:
            context = self._operator_context(name, mutator, lab)
            if result := self._guarded(request, partial(OPERATORS.get(name).propose, request, context)):
                break
        result = result or JobResult(refusal="no operator had anything left to try")
        cost = self._cost(OPERATORS.get(name)) + lab.cost + Cost(proposals=0 if result.failure else 1)
        return self._completed(result, cost).model_copy(
            update={
                "operator": name,
                "memory": request.new_memory[-1] if request.new_memory else None,
                "trial_cost": lab.cost if lab.cost.task_runs else None,
            }
        )

    def rewrite(self, job: RewriteJob) -> JobResult:
        assert self._meter
        load = self._resources.blobs.variant
        guard = MutatorGuard(self._context)
        parent = load(job.variant)
        check = partial(guard.check, parent, job.seen)
        request = ProposalRequest(parent, [], [], [], guard.rules, check, Random(job.seed), folders=[FOLDER])
        result = self._guarded(request, partial(rewrite, request, job.credits, load, self._meter, self._config))
        assert result
        return self._completed(result, self._meter.cost + Cost(unpriced=0 if self._meter.priced else 1))

    def _guarded(self, request: ProposalRequest, make: Callable[[], Mutation | None]) -> JobResult | None:
        try:
            mutation = make()
            if not mutation:
                return None
            request.check(mutation.variant)
            if self._secrets_in(mutation.variant) - self._secrets_in(request.parent):
                raise Refused("it copies a key or another secret into the prompt")
        except Refused as refusal:
            return JobResult(refusal=str(refusal))
        except Unscored as error:
            return JobResult(refusal=str(error)) if error.kind == "declined" else JobResult(failure=failure_of(error))
        return JobResult(variant=self._resources.blobs.put(mutation.variant.dump()), summary=mutation.summary)

    def _completed(self, result: JobResult, cost: Cost) -> JobResult:
        mask = self._resources.processes.secrets.mask
        turns = [turn.model_copy(update={"text": mask(turn.text)}) for turn in self._transcript.turns]
        kept = self._resources.blobs.put(Transcript(turns=turns).model_dump_json().encode()) if turns else None
        warnings = self._meter.warnings if self._meter else []
        return result.model_copy(update={"cost": cost, "warnings": warnings, "transcript": kept})

    def _operator_context(self, name: str, mutator: Variant | None, lab: RunLab) -> OperatorContext:
        context = self._context
        files = (mutator or {}).items()
        return OperatorContext(
            config=self._config,
            meter=self._meter,
            processes=self._resources.processes,
            source=self._resources.source,
            report_cost=self._reported_usd.append,
            instructions=instructions_of(mutator) if mutator else context.instructions,
            settings=plugin_settings(OPERATORS.get(name).settings, name, context.config),
            mutate=context.functions.mutate if context.functions else None,
            transcript=self._transcript,
            lab=lab,
            tools={path.removeprefix(f"{TOOLS}/"): data for path, data in files if path.startswith(f"{TOOLS}/")},
        )

    def _cost(self, operator: Operator) -> Cost:
        if operator.needs_model and self._meter:
            is_priced = self._meter.priced
        else:
            is_priced = operator.is_free or bool(self._reported_usd)
        cost = Cost(usd=sum(self._reported_usd), unpriced=0 if is_priced else 1)
        return cost + self._meter.cost if self._meter else cost

    def _secrets_in(self, variant: Variant) -> set[str]:
        return self._resources.processes.secrets.found_in("\n".join(variant.texts.values()))
