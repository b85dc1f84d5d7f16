"""An operator is one way of changing a variant."""

from __future__ import annotations

import contextlib
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, ClassVar

from pydantic import BaseModel

from hyperagents.agents.interface import AgentRequest, AgentResult
from hyperagents.evaluation.box import Box
from hyperagents.evaluation.workspace import Workspace, WorkspaceSource
from hyperagents.models.agent_runs import run_agent
from hyperagents.models.meter import Meter
from hyperagents.proposing.lab import Lab
from hyperagents.proposing.request import Mutation, ProposalRequest
from hyperagents.spec.config import Isolation, ProposerConfig
from hyperagents.spec.transcript import Transcript
from hyperagents.spec.variant import Variant
from hyperagents.system.process import ProcessManager


@dataclass(frozen=True)
class OperatorContext:
    """What an operator may use, for one proposal."""

    config: ProposerConfig
    meter: Meter | None  # the proposer's model, if any of the run's operators needs one
    processes: ProcessManager  # runs child processes
    source: WorkspaceSource  # what workspaces are made from
    report_cost: Callable[[float], None]  # in dollars, for anything that did not pass through the meter
    instructions: str | None = None  # the user's own, for the proposer
    settings: Any = None  # an instance of the operator's `settings`
    mutate: Callable[..., object] | None = None  # the function given to `optimize`
    transcript: Transcript = field(default_factory=Transcript)  # it has the meter's calls already
    lab: Lab | None = None  # the archive's results, and a way to try a variant
    tools: Mapping[str, bytes] = field(default_factory=dict)  # the mutator's own programs, by file name

    def workspace(self, variant: Variant) -> Workspace:
        """A private copy of the variant, at its real paths. Use it in a `with` block."""
        return Workspace(self.source, variant, self.source.snapshot.targets)

    @contextlib.contextmanager
    def box(self, variant: Variant) -> Iterator[Box]:
        """A private copy of the whole project, with the variant and with no answers, in which commands can be run."""
        with Workspace(self.source, variant, self.source.snapshot.targets, self.source.blind) as workspace:
            yield Box(workspace, self.processes, self.config.isolation or Isolation())

    def read_back(self, workspace: Workspace) -> Variant:
        """The variant that the workspace holds now. Raises `Refused` if anything but the targets' text has changed."""
        return self.source.snapshot.read_edited(workspace.folder)

    def run_agent(self, name: str, request: AgentRequest) -> AgentResult:
        """Run the agent CLI of this name, on the proposer's model and at its cost.

        The operator must have `needs_model`.
        """
        assert self.meter
        return run_agent(name, request, self.processes, self.meter)


class Operator(ABC):
    """The base class of a way to change a variant.

    To add one, extend this class and list it in the entry point group `hyperagents.operators`. Only `propose` is
    required. One instance serves every proposal, perhaps several at once, so it should keep no state.
    """

    needs_model: ClassVar[bool] = False  # whether it uses `context.meter` or `context.run_agent`
    is_free: ClassVar[bool] = False  # whether it never costs money
    reads_project: ClassVar[bool] = False  # whether it uses `context.box`
    weight: ClassVar[float] = 1.0  # how often it is tried first, beside the run's other operators
    settings: ClassVar[type[BaseModel] | None] = None  # the model of its object in the config's "settings"

    def task_runs(self, config: ProposerConfig, baseline: Variant, settings: Any) -> int:
        """The most task runs that one proposal makes through `context.lab`. The cap keeps room for them."""
        return 0

    def check(self, config: ProposerConfig) -> None:  # noqa: B027
        """Raise `InputError` if it could not work. Nothing has been spent yet."""

    @abstractmethod
    def propose(self, request: ProposalRequest, context: OperatorContext) -> Mutation | None:
        """Make one changed variant from `request.parent`.

        Return `None` if there is nothing to offer, which passes the turn to the next operator. Raise `Refused` to end
        the proposal: the next proposer reads why. Take any chance from `request.rng`, so that a seed gives the same
        run.
        """
