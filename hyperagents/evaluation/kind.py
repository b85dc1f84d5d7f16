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
    """A kind must have `build`. The other methods have defaults that suit a domain with a file of tasks."""

    settings: ClassVar[type[BaseModel] | None] = None  # the model of the object under a domain's "settings"
    keys: ClassVar[frozenset[str]] = frozenset()  # of the config keys that only some kinds take, those that it does
    defaults: ClassVar[Mapping[str, object]] = {}  # for keys that the user leaves out
    sample_tasks: ClassVar[str | None] = "tasks.json"  # the template that `domain add` writes. None if it takes none.

    @abstractmethod
    def build(self, name: str, config: DomainConfig, root: Path, view: Snapshot) -> Domain[Any]:
        """`root` is the user's repository, and `view` has the domain's targets."""

    def traits(self, config: DomainConfig) -> DomainTraits:
        return DomainTraits()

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
        return {split: (file, read_tasks(root / file, file)) for split, file in config.task_files.items()}

    def input_files(self, config: DomainConfig, root: Path, tasks: Iterable[Task]) -> list[str]:
        """Other files that its scores depend on, from `root`. A run pauses if one of them changes."""
        return []

    def score_inputs(self, config: DomainConfig, root: Path) -> object:
        """As JSON, whatever else its scores depend on. Results are reused and pooled only while this is the same.

        By default it is the file that defines the kind, so an edit there makes earlier results stale.
        """
        return file_digest(Path(inspect.getfile(type(self))))


class BuiltInKind(DomainKind):
    def score_inputs(self, config: DomainConfig, root: Path) -> object:
        """Not our own code, or every upgrade would change the ledger's digests."""
        return None
