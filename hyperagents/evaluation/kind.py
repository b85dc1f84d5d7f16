"""A kind of domain: the rules of its config, and how to build one from that."""

from __future__ import annotations

import inspect
from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any, ClassVar

from pydantic import BaseModel

from hyperagents.evaluation.domain import Domain
from hyperagents.formats.tasks import read_tasks
from hyperagents.models.catalog import resolved
from hyperagents.spec.config import DomainConfig, ModelChoice
from hyperagents.spec.tasks import Task
from hyperagents.spec.traits import DomainTraits
from hyperagents.spec.variant import file_digest
from hyperagents.store.snapshot import Snapshot

TaskFiles = dict[str | None, tuple[str, list[dict[str, Any]]]]  # by split, the name of a file and its tasks


class DomainKind(ABC):
    """The base class of a kind of domain, which a config names under "builtin".

    To add one, extend this class and list it in the entry point group `hyperagents.domains`. Only `build` is required.
    The other methods have defaults that suit a domain with a file of tasks.

    A run calls `check`, `divide` and `resolve` to settle the config, then `read_tasks` and `build`. One instance serves
    every domain of its kind, so it should keep no state. In each method, `name` is the domain's name in the config, and
    `root` is the user's repository.
    """

    settings: ClassVar[type[BaseModel] | None] = None  # the model of the object under a domain's "settings"
    keys: ClassVar[frozenset[str]] = frozenset()  # of the config keys that only some kinds take, those that it does
    defaults: ClassVar[Mapping[str, object]] = {}  # for keys that the user leaves out
    sample_tasks: ClassVar[str | None] = "tasks.json"  # the template that `domain add` writes. None if it takes none.

    @abstractmethod
    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> Domain[Any]:
        """Make the `Domain` that runs and scores tasks. `view` has the baseline's text of the domain's targets."""

    def traits(self, config: DomainConfig) -> DomainTraits:
        """What the rest of the product may know about the domain, such as whether it calls a model."""
        return DomainTraits()

    def runs_target(self, config: DomainConfig) -> bool:
        """Whether it runs a program that may import the target, with no sandbox unless "isolate" is set."""
        return "isolate" in self.keys

    def check(self, config: DomainConfig) -> None:
        """Raise `ValueError` for keys that do not go together."""
        if not config.task_files:
            raise ValueError('needs "tasks"')

    def divide(self, name: str, config: DomainConfig, root: Path, targets: Sequence[str]) -> dict[str, DomainConfig]:
        """The domains that one entry of the config stands for, by name. The entry's own name goes first."""
        return {name: config}

    def resolve(self, name: str, config: DomainConfig, root: Path, shared: ModelChoice) -> DomainConfig:
        """Fill in what the user left unsaid. The result is stored, so a resumed run chooses the same."""
        if not self.traits(config).uses_model:
            return config
        return resolved(config, shared, f"the domain {name}")

    def read_tasks(self, config: DomainConfig, root: Path) -> TaskFiles:
        """Read the domain's tasks: for each split that the config names, the name of its file and the tasks in it.

        A key that names no split, such as `None`, stands for a file whose tasks are split for the user.
        """
        files = config.task_files.items()
        return {split: (file, read_tasks(root / file, file, fields=config.field_map or None)) for split, file in files}

    def input_files(self, config: DomainConfig, root: Path, tasks: Iterable[Task]) -> list[str]:
        """Other files that its scores depend on, from `root`. A run pauses if one of them changes."""
        return []

    def score_inputs(self, config: DomainConfig, root: Path) -> object:
        """As JSON, whatever else its scores depend on. Results are reused and pooled only while this is the same.

        By default it is the file that defines the kind, so after an edit there, every task is run again.
        """
        return file_digest(Path(inspect.getfile(type(self))))


class BuiltInKind(DomainKind):
    """The base class of the kinds that come with this package."""

    def score_inputs(self, config: DomainConfig, root: Path) -> object:
        """Nothing. If our own code counted, every upgrade would change the ledger's digests."""
        return None
