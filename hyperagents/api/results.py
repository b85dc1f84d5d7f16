"""What a front end is given. The dump of each is what `--json` prints, and what the HTTP API sends."""

from __future__ import annotations

from hyperagents.commands.advice import next_steps
from hyperagents.commands.execution import Execution, Summary
from hyperagents.commands.results.checks import (
    AddedTasks,
    CheckResult,
    ConfigChange,
    Diagnosis,
    DomainInfo,
    Finding,
    MinedTasks,
    TaskPage,
)
from hyperagents.commands.results.history import Grid, JobDetail, JobList, TaskOutputs, VariantDetail
from hyperagents.commands.results.previews import (
    BatchPreview,
    ComparisonPreview,
    ConfirmationPreview,
    Forecast,
    SearchPreview,
)
from hyperagents.commands.results.reviews import (
    Accepted,
    AcceptedMutator,
    ArchiveListing,
    Diff,
    Effect,
    Evidence,
    MutatorDiff,
    PullRequest,
    RecordedDecision,
    Retest,
)
from hyperagents.commands.results.runs import (
    BaselineScores,
    BatchSummary,
    BestScores,
    ComparisonStatus,
    ComparisonSummary,
    DamagedRun,
    EnsembleResult,
    Evaluation,
    RunReport,
    RunStatus,
    SearchStatus,
    SearchSummary,
)
from hyperagents.commands.terms import require_terms
from hyperagents.spec.written import Written
from hyperagents.store.run_state import RunState

__all__ = [
    "Accepted",
    "AcceptedMutator",
    "AddedTasks",
    "ArchiveListing",
    "BaselineScores",
    "BatchPreview",
    "BatchSummary",
    "BestScores",
    "CheckResult",
    "ComparisonPreview",
    "ComparisonStatus",
    "ComparisonSummary",
    "ConfigChange",
    "ConfirmationPreview",
    "DamagedRun",
    "Diagnosis",
    "Diff",
    "DomainInfo",
    "Effect",
    "EnsembleResult",
    "Evaluation",
    "Evidence",
    "Execution",
    "Finding",
    "Forecast",
    "Grid",
    "JobDetail",
    "JobList",
    "MinedTasks",
    "MutatorDiff",
    "PullRequest",
    "RecordedDecision",
    "Retest",
    "RunReport",
    "RunState",
    "RunStatus",
    "SearchPreview",
    "SearchStatus",
    "SearchSummary",
    "Summary",
    "TaskOutputs",
    "TaskPage",
    "VariantDetail",
    "Written",
    "next_steps",
    "require_terms",
]
