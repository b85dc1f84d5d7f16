"""The mutator is a folder of instructions, notes and small tools. Its versions have a lineage, as a target's do."""

from __future__ import annotations

from dataclasses import dataclass

from hyperagents.spec.events import ArmsRanked, ArmStanding, BaseEvent, MutatorCommitted, MutatorProposed
from hyperagents.spec.variant import Variant

DEFAULT_FOLDER = ".hyperagents/mutator"
FOLDER = "mutator"  # what a stored version calls its folder, wherever the repository has that
INSTRUCTIONS = f"{FOLDER}/instructions.md"
TOOLS = f"{FOLDER}/tools"


def instructions_of(mutator: Variant) -> str:
    """Its instructions, and then its notes, which are its other Markdown files."""
    notes = [path for path in mutator.texts if path.endswith(".md") and path != INSTRUCTIONS]
    return "\n\n".join(mutator.texts[path].removeprefix("\ufeff").strip() for path in (INSTRUCTIONS, *notes))


def files_in(mutator: Variant, folder: str) -> dict[str, bytes]:
    """Its files, at the paths that they have in this folder. With no folder, from its own."""
    return {f"{folder}{path.removeprefix(FOLDER)}".lstrip("/"): data for path, data in mutator.items()}


@dataclass
class MutatorVersion:
    version: int
    variant: str | None  # none if it was refused
    parent: int | None = None
    summary: str = "the mutator that the run began with"
    refusal: str | None = None
    transcript: str | None = None  # of the rewrite, as a blob
    branch: str | None = None
    commit: str | None = None


class MutatorLineage:
    """A run's versions of the mutator, by number, folded from its events. It is empty if the run has no mutator."""

    def __init__(self, first: str | None) -> None:
        self.versions = {0: MutatorVersion(0, first)} if first else {}
        self.standings: list[ArmStanding] = []
        self.best = 0

    def tell(self, event: BaseEvent) -> None:
        match event:
            case MutatorProposed():
                self.versions[event.version] = MutatorVersion(
                    event.version, event.variant, event.parent, event.summary, event.refusal, event.transcript
                )
            case MutatorCommitted():
                self.versions[event.version].branch = event.branch
                self.versions[event.version].commit = event.commit
            case ArmsRanked():
                self.standings = event.standings
                self.best = event.best

    def line_of(self, version: int) -> list[int]:
        """The version, its parent, and so on back to the first."""
        parent = self.versions[version].parent
        return [version] if parent is None else [version, *self.line_of(parent)]

    def number_of(self, variant: str | None) -> int | None:
        return next((number for number, each in self.versions.items() if variant and each.variant == variant), None)
