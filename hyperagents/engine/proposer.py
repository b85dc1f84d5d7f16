"""Doing one proposal job: trying operators in turn, and holding what they give to the guard."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

from hyperagents.engine.context import RunContext
from hyperagents.errors import Refused, Unscored
from hyperagents.evaluation.trial import failure_of
from hyperagents.models.meter import Meter
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.registry import OPERATORS
from hyperagents.proposing.request import ProposalRequest
from hyperagents.spec.config import plugin_settings
from hyperagents.spec.cost import Cost
from hyperagents.spec.jobs import JobResult
from hyperagents.spec.variant import Variant

if TYPE_CHECKING:
    from hyperagents.engine.worker import WorkerResources


class Proposer:
    def __init__(self, context: RunContext, resources: WorkerResources, meter: Meter | None) -> None:
        self._context = context
        self._resources = resources
        self._meter = meter
        self._reported_usd: list[float] = []

    def propose(self, operators: Sequence[str], request: ProposalRequest) -> JobResult:
        """The first operator that has anything to offer is used."""
        for name in operators:
            if result := self._try(name, request):
                break
        result = result or JobResult(refusal="no operator had anything left to try")
        return result.model_copy(
            update={
                "operator": name,
                "cost": self._cost(OPERATORS.get(name), result),
                "memory": request.new_memory[-1] if request.new_memory else None,
                "warnings": self._meter.warnings if self._meter else [],
            }
        )

    def _try(self, name: str, request: ProposalRequest) -> JobResult | None:
        try:
            mutation = OPERATORS.get(name).propose(request, self._operator_context(name))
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

    def _operator_context(self, name: str) -> OperatorContext:
        context = self._context
        return OperatorContext(
            config=context.config.proposer,
            meter=self._meter,
            processes=self._resources.processes,
            source=self._resources.source,
            report_cost=self._reported_usd.append,
            instructions=context.instructions,
            settings=plugin_settings(OPERATORS.get(name).settings, name, context.config),
            mutate=context.functions.mutate if context.functions else None,
        )

    def _cost(self, operator: Operator, result: JobResult) -> Cost:
        if operator.needs_model and self._meter:
            is_priced = self._meter.priced
        else:
            is_priced = operator.is_free or bool(self._reported_usd)
        cost = Cost(usd=sum(self._reported_usd), proposals=0 if result.failure else 1, unpriced=0 if is_priced else 1)
        return cost + self._meter.cost if self._meter else cost

    def _secrets_in(self, variant: Variant) -> set[str]:
        return self._resources.processes.secrets.found_in("\n".join(variant.texts.values()))
