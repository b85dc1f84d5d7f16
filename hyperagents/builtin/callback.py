"""The library's domain and proposer: the caller's own Python functions."""

from __future__ import annotations

import copy
import numbers
import traceback
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.builtin.task_scorer import TaskScorer
from hyperagents.errors import FailureKind, InputError, Unscored
from hyperagents.evaluation.domain import Domain, TrialContext
from hyperagents.evaluation.kind import BuiltInKind
from hyperagents.formats.results import read_cost, read_score
from hyperagents.models.faults import fault_of
from hyperagents.proposing.operator import Operator, OperatorContext
from hyperagents.proposing.request import Mutation, ProposalRequest, describe
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.store.snapshot import Snapshot
from hyperagents.util.awaiting import blocking

Files = dict[str, str]


@dataclass(frozen=True)
class Score:
    """What `evaluate` returns. The proposer is shown `feedback` and `output`."""

    score: float | None  # from 0 to 1, or in the `score_range`. With `scoring` it is none, and `output` is scored.
    feedback: str = ""
    cost_usd: float | None = None
    output: str = ""


@dataclass(frozen=True)
class Proposal:
    """What `mutate` returns. A file that is left out stays as it was."""

    files: Mapping[str, str]
    cost_usd: float | None = None


@dataclass(frozen=True)
class Example:
    """What `mutate` is given: a result on one `learn` task."""

    task: dict[str, Any]
    score: float
    output: str
    feedback: str


Evaluate = Callable[[Files, dict[str, Any]], Score | float | str | Awaitable[Score | float | str]]
Mutate = Callable[[Files, list[Example]], Proposal | Mapping[str, str] | Awaitable[Proposal | Mapping[str, str]]]


ONLY_FOR_OPTIMIZE = '"callback" and "mutate" stand for Python functions, which only `optimize` can run'


@dataclass(frozen=True)
class Functions:
    """The functions that were given to `optimize`."""

    evaluate: Evaluate
    mutate: Mutate | None


class CallbackDomain(Domain[list[Outcome]]):
    """Scores each task by calling the caller's `evaluate`."""

    new_mix_runs = 0.0

    def __init__(self, evaluate: Evaluate, config: DomainConfig, root: Path) -> None:
        self.batch_size = config.batch_size
        self._evaluate = blocking(evaluate)
        self._config = config
        self._scorer = TaskScorer("tasks", config, root) if config.scoring else None

    def validate(self, tasks: Sequence[Task]) -> None:
        if self._scorer:
            self._scorer.validate(tasks)

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> list[Outcome]:
        """Call `evaluate` on each task in turn.

        If a call raises, the results before it are kept, and the plan asks again for the rest.
        """
        outcomes: list[Outcome] = []
        for attempted, task in enumerate(tasks, 1):
            context.runs = attempted
            try:
                answer = self._evaluate(dict(context.workspace.variant.texts), copy.deepcopy(task.data))
            except Exception as error:
                context.unreported += 1
                if outcomes:
                    break
                raise _raised("evaluate", error) from error
            outcome = _unscored(answer) if self._scorer else _outcome(answer, task, self._config.score_range)
            outcomes.append(outcome)
            if outcome.cost_usd is None:
                context.unreported += 1
            else:
                context.reported_usd = (context.reported_usd or 0.0) + outcome.cost_usd
        return outcomes

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: list[Outcome]) -> dict[str, Outcome]:
        outcomes = {}
        for task, outcome in zip(tasks, outputs, strict=False):
            scored = self._scorer.score(context, task, outcome.output) if self._scorer else outcome
            feedback = "\n".join(dict.fromkeys(filter(None, [scored.feedback, outcome.feedback])))
            outcomes[task.key] = scored.model_copy(update={"cost_usd": outcome.cost_usd, "feedback": feedback})
        return outcomes


class CallbackKind(BuiltInKind):
    """The kind of `optimize`'s domain. A config cannot build one, since it does not hold the function."""

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits(has_judges=config.scoring == "judge")

    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> CallbackDomain:
        raise InputError(ONLY_FOR_OPTIMIZE)


class CallMutate(Operator):
    """The `mutate` operator, which calls the caller's function of that name."""

    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation:
        assert context.mutate
        examples = [
            Example(
                copy.deepcopy(scored.task.data), scored.outcome.score, scored.outcome.output, scored.outcome.feedback
            )
            for scored in request.examples
        ]
        try:
            answer: Any = blocking(context.mutate)(dict(request.parent.texts), examples)
        except Exception as error:
            raise _raised("mutate", error) from error
        proposal = answer if isinstance(answer, Proposal) else Proposal(answer)
        try:
            usd = read_cost(_plain(proposal.cost_usd), "the cost_usd that mutate returned")
        except InputError as error:
            raise Unscored("contract", str(error)) from None
        if usd is not None:
            context.report_cost(usd)
        files: object = proposal.files
        if not isinstance(files, Mapping) or not all(isinstance(item, str) for item in (*files, *files.values())):
            raise Unscored("contract", f"mutate must return a Proposal or a dict of path to text, not {answer!r:.60}")
        variant = request.parent.with_texts(files)
        return Mutation(variant, describe(request.parent, variant))


def _unscored(answer: object) -> Outcome:
    """What `evaluate` returned for one of our scorers: its output, as an outcome that has no score yet."""
    returned = Score(None, output=answer) if isinstance(answer, str) else answer
    if not isinstance(returned, Score) or returned.score is not None:
        raise Unscored(
            "contract", f"with scoring, evaluate must return text or Score(None, output=...), not {answer!r:.60}"
        )
    try:
        cost = read_cost(_plain(returned.cost_usd), "the cost_usd that evaluate returned")
    except InputError as error:
        raise Unscored("contract", str(error)) from None
    return Outcome(score=0.0, feedback=str(returned.feedback or ""), output=str(returned.output), cost_usd=cost)


def _outcome(answer: object, task: Task, score_range: list[float]) -> Outcome:
    """Check what `evaluate` returned, and make an outcome of it."""
    if isinstance(answer, tuple):
        raise Unscored("contract", "evaluate returned a tuple. To give feedback too, return Score(score, feedback)")
    returned = answer if isinstance(answer, Score) else Score(answer)  # type: ignore[arg-type]
    name = f'that evaluate returned for task "{task.id}"'
    try:
        score = read_score(_plain(returned.score), f"the score {name}", score_range)
        cost = read_cost(_plain(returned.cost_usd), f"the cost_usd {name}")
    except InputError as error:
        raise Unscored("contract", str(error).replace('set "score_range"', "give score_range")) from None
    if score is None:
        raise Unscored("null", f"the score {name} is None")
    return Outcome(score=score, feedback=str(returned.feedback or ""), output=str(returned.output or ""), cost_usd=cost)


def _plain(value: object) -> object:
    """True, and NumPy's numbers, as a float. Anything else but none becomes text, for the error that follows."""
    if type(value).__module__ == "numpy" and getattr(value, "size", 0) == 1:
        value = value.item()  # type: ignore[attr-defined]
    if isinstance(value, numbers.Real):
        return float(value)
    return None if value is None else repr(value)


def _raised(name: str, error: Exception) -> Unscored:
    """The failure to report for an error that one of the caller's functions raised.

    The SDKs' errors have a `status_code`, which tells an outage from a fault in the function or the prompt.
    """
    place = traceback.extract_tb(error.__traceback__)[-1]
    status = getattr(error, "status_code", None)
    kind: FailureKind = fault_of(name, status, str(error), {}).kind if isinstance(status, int) else "crash"
    if any("Connect" in base.__name__ for base in type(error).__mro__):
        kind = "outage"
    return Unscored(kind, f"{name} raised {error!r} at {place.filename}:{place.lineno}")
