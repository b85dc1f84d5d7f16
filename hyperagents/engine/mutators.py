"""The mutator that a run begins with, and the guard on its later versions."""

from __future__ import annotations

import re
from collections.abc import Collection, Mapping
from dataclasses import replace
from pathlib import Path

from hyperagents.engine.context import RunContext
from hyperagents.errors import InputError, Refused
from hyperagents.formats.files import read_bytes
from hyperagents.proposing.guard import Guard
from hyperagents.proposing.rewriting import first_mutator
from hyperagents.spec.config import Config
from hyperagents.spec.mutator import DEFAULT_FOLDER, FOLDER, INSTRUCTIONS
from hyperagents.spec.options import Options
from hyperagents.spec.targets import overlap
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import RunState, find_run
from hyperagents.store.snapshot import Snapshot, is_litter, is_plain_file, normalize
from hyperagents.util import limits


def mutator_folder(config: Config, root: Path) -> str:
    """Where the repository keeps its mutator, or would."""
    return normalize(root, config.proposer.mutator or DEFAULT_FOLDER, what="mutator")


def with_mutator(context: RunContext, options: Options, given: Variant | None) -> RunContext:
    """The context with its first mutator: the given one, the repository's, or else ours if it is to be rewritten."""
    proposer = context.config.proposer
    root = context.store.root
    asks_a_model = any(operator.needs_model for operator in context.operators.values())
    if (given or proposer.self_improve or proposer.mutator or proposer.other_models) and not asks_a_model:
        raise InputError(
            f"a mutator is for an operator that asks a model, and this run has {', '.join(context.operators)}"
        )
    if proposer.is_adaptive and options.goal != "better":
        raise InputError('proposers are credited by their gain, so "self_improve" and "by_gain" need the goal "better"')
    folder = mutator_folder(context.config, root)
    warnings = list(context.task_warnings)
    mutator = given
    if not given and asks_a_model and (proposer.mutator or (root / folder).exists()):
        mutator = read_mutator(root / folder, folder)
    if mutator and proposer.instructions:
        warnings.append(f"{proposer.instructions} is not used, since the mutator has instructions of its own.")
    if not mutator and proposer.self_improve:
        mutator = first_mutator(proposer, context.instructions, context.snapshot.baseline)
    if mutator and overlap([folder], context.snapshot.targets):
        raise InputError(f"the mutator's folder, {folder}, cannot be part of a target. `--self-improve` evolves it")
    return replace(context, mutator=mutator, task_warnings=warnings) if mutator else context


def mutator_named(store: ProjectStore, name: str, start: Path) -> Variant:
    """A folder, or `RUN` for that run's best version, or `RUN/mutator-N`."""
    for folder in (start / name, store.root / name):
        if folder.is_dir():
            return read_mutator(folder, name)
    found = re.fullmatch(r"(?:hyperagents/)?([\d-]+)(?:/mutator-(\d+))?", name)
    if not found:
        raise InputError(f'"{name}" is not a mutator: give its folder, or the id of a run that improved one')
    run, state = find_run(store, found[1])
    return run.blobs.variant(version_of(state, int(found[2]) if found[2] else None)[1])


def version_of(state: RunState, number: int | None) -> tuple[int, str]:
    """The number and the digest of a version of a run's mutator, by default the best."""
    versions = state.mutators.versions
    if not versions:
        raise InputError(f"the run {state.id} had no mutator of its own. Give `evolve` --self-improve")
    number = state.mutators.best if number is None else number
    if number not in versions:
        raise InputError(f"the run {state.id} has no version {number} of its mutator")
    if not (variant := versions[number].variant):
        raise InputError(f"version {number} of the mutator was refused, so it has no text: {versions[number].refusal}")
    return number, variant


def read_mutator(folder: Path, name: str) -> Variant:
    paths = {path.relative_to(folder).as_posix(): path for path in folder.rglob("*") if is_plain_file(path)}
    kept = {file: path for file, path in paths.items() if not is_litter(file) and not re.search(r"(^|/)\.", file)}
    if sum(path.stat().st_size for path in kept.values()) > limits.MUTATOR_BYTES:
        raise InputError(f"the mutator {name} is over the limit of {limits.MUTATOR_BYTES // limits.MB} MB")
    return mutator_of({file: read_bytes(path, f"{name}/{file}") for file, path in kept.items()}, name)


def mutator_of(files: Mapping[str, bytes], name: str) -> Variant:
    mutator = Variant({f"{FOLDER}/{file}": data for file, data in files.items()})
    if not mutator.texts.get(INSTRUCTIONS, "").strip():
        raise InputError(f"the mutator {name} needs an instructions.md, in UTF-8")
    return mutator


class MutatorGuard:
    """The guard of any folder: it keeps to its place and its size, it parses, and it copies no held-out task."""

    def __init__(self, context: RunContext) -> None:
        assert context.mutator
        snapshot = Snapshot([FOLDER], context.mutator, Variant({}))
        self._guard = Guard(snapshot, context.splits, Config(domains={}), is_filled=False)
        self.rules = self._guard.rules

    def check(self, parent: Variant, seen: Collection[str], variant: Variant) -> None:
        if INSTRUCTIONS not in variant:
            raise Refused(f"it deletes {INSTRUCTIONS}")
        self._guard.check(variant, parent, seen)
