"""What every domain does, whether it is scripts or a built-in: produce outputs, then score them."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol, TypeVar, runtime_checkable

from hyperagents.evaluation.box import Box
from hyperagents.evaluation.workspace import Workspace
from hyperagents.judging.judge import Judge
from hyperagents.judging.memo import Memo
from hyperagents.models.meter import Meter
from hyperagents.spec.cells import Dispatch
from hyperagents.spec.config import ModelChoice
from hyperagents.spec.cost import Cost
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.system.process import ProcessManager

Outputs = TypeVar("Outputs")


@dataclass
class TrialContext:
    """What a domain may use during one trial: the variant's private files, its model and its judges.

    A trial runs one variant on one batch of tasks. Calls through `meter`, `hire` and `judges` are counted for the
    domain. If it spends money in any other way, it says so in `reported_usd`.
    """

    workspace: Workspace
    meter: Meter | None  # calls the domain's model, if it has one
    processes: ProcessManager  # runs child processes
    folder: Path  # for the trial's own files, which are kept. It is not made until a domain needs it.
    as_block: bool = False  # whether the tasks share one score, because the metric is not a mean over tasks
    reported_usd: float | None = None  # what the domain says that it spent, apart from the meter
    unreported: int = 0  # the attempted tasks that `reported_usd` leaves out
    runs: int | None = None  # the tasks that were attempted, if not all were
    opened_target: bool | None = None  # whether the harness read the target. None if it cannot be told.
    choice: ModelChoice = field(default_factory=ModelChoice)  # the meter's model
    dispatch: Dispatch | None = None  # how an agent is given its task, where a comparison says
    judges: Sequence[Judge] = ()
    is_timed: bool = False  # only a comparison is: elsewhere, a run with the same seed gives the same outcomes
    memo: Memo = field(default_factory=Memo)  # keeps paid steps, so that another attempt does not buy them again
    recordings: Memo = field(default_factory=Memo)  # what outside tools answered, for every trial of the run
    withheld: Sequence[str] = ()  # names that would tell a judge whose work it is
    make_meter: Callable[[ModelChoice, float], Meter] | None = None  # for `hire`
    warnings: list[str] = field(default_factory=list)  # for the user, which the domain may add to
    hired: list[Meter] = field(default_factory=list)  # the meters that `hire` has made
    box: Box | None = None  # with "isolate", where the variant's code runs. `workspace` then runs none of it.

    def hire(self, choice: ModelChoice, timeout: float) -> Meter:
        """Make a meter for another model. What it spends counts as the trial's cost too."""
        assert self.make_meter
        self.hired.append(self.make_meter(choice, timeout))
        return self.hired[-1]

    @property
    def meters(self) -> list[Meter]:
        """Every meter of the trial, with those of its judges."""
        judge_meters = [judge.meter for judge in self.judges]
        return [meter for meter in (self.meter, *self.hired, *judge_meters) if meter]

    @property
    def metered(self) -> Cost:
        """What all the trial's meters have spent so far."""
        return sum((meter.cost for meter in self.meters), Cost())


class Domain(Protocol[Outputs]):
    """Runs a variant on tasks, and scores what comes out.

    A trial has two steps: `produce`, then `score`. `Outputs` is whatever the first hands to the second. Several trials
    may use one domain at the same time, each on its own thread.

    Both steps raise `Unscored` where there is no measurement. A wrong answer is a measurement.
    """

    batch_size: int  # the most tasks that one trial is given
    new_mix_runs: float  # what starting on another prompt costs, in task runs

    def needs_sandbox(self) -> bool:
        """Whether it runs code that a model wrote."""
        return False

    def warnings(self) -> list[str]:
        """What the user should be told about how this domain is tested."""
        return []

    def telling_names(self) -> list[str]:
        """What an output might say that would tell a judge whose it is."""
        return []

    def agent_files(self) -> list[str]:
        """The files of the agents or skills that it runs, whose front matter sets a model and an effort."""
        return []

    def secret_files(self, tasks: Sequence[Task]) -> list[Path]:
        """The files, apart from its task files, that what it runs must never see."""
        return []

    def validate(self, tasks: Sequence[Task]) -> None:
        """Raise `InputError` for anything that can be seen to be wrong without running a task."""

    def produce(self, context: TrialContext, tasks: Sequence[Task]) -> Outputs:
        """Run the variant in `context.workspace` on the tasks, and return whatever `score` needs."""

    def score(self, context: TrialContext, tasks: Sequence[Task], outputs: Outputs) -> dict[str, Outcome]:
        """An outcome for every task, by its key. Tasks that are left out are asked for again."""


@runtime_checkable
class Probed(Protocol):
    """A domain that can show, before its tasks are paid for, that a candidate really takes part."""

    def probe(self, context: TrialContext) -> None:
        """Raise `Unscored` if a candidate would not take part. `context` holds the baseline."""


@runtime_checkable
class Votable(Protocol):
    """A domain that can score answers which it did not produce."""

    def given(self, context: TrialContext, tasks: Sequence[Task], texts: Sequence[str]) -> object:
        """Wrap these answers, one for each task, as the outputs that `score` takes."""
