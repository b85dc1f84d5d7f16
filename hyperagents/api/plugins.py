"""All that a plug-in imports. These interfaces are provisional: docs/plugins.md says what that means."""

from __future__ import annotations

from hyperagents.agents.interface import AgentCLI, AgentRequest, AgentResult, GatewayAccess
from hyperagents.errors import InputError, Refused, Unscored
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.kind import DomainKind
from hyperagents.evaluation.tracker import SEARCH, TrialRequest, TrialTracker
from hyperagents.models.messages import answer_of
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.request import Mutation, ProposalRequest
from hyperagents.search.kind import SearchEstimate, SplitSizes, StrategyKind
from hyperagents.search.strategy import SearchContext, Strategy
from hyperagents.spec.archive import Entry
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.events import BaseEvent, Dropped, Evaluated, StrategyNote
from hyperagents.spec.jobs import ExampleRef
from hyperagents.spec.plan import Plan, Signal, Step
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot
from hyperagents.system.process import ProcessManager

__all__ = [
    "SEARCH",
    "AgentCLI",
    "AgentRequest",
    "AgentResult",
    "BaseEvent",
    "Domain",
    "DomainConfig",
    "DomainKind",
    "DomainTraits",
    "Dropped",
    "Entry",
    "Evaluated",
    "ExampleRef",
    "GatewayAccess",
    "InputError",
    "Mutation",
    "Operator",
    "OperatorContext",
    "Outcome",
    "Plan",
    "ProcessManager",
    "ProposalRequest",
    "Refused",
    "SearchContext",
    "SearchEstimate",
    "Signal",
    "Snapshot",
    "SplitSizes",
    "Step",
    "Strategy",
    "StrategyKind",
    "StrategyNote",
    "Task",
    "TrialContext",
    "TrialRequest",
    "TrialTracker",
    "Unscored",
    "Variant",
    "answer_of",
]
