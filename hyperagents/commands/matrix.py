"""From what `compare` was asked, to its cells and its tasks."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hyperagents.commands.evaluate import require_same_files, tasks_of, variant_at
from hyperagents.engine.context import RunContext
from hyperagents.errors import InputError
from hyperagents.formats.definitions import ALIASES
from hyperagents.formats.files import read_bytes
from hyperagents.spec.cells import Cell, Dispatch, Entrant, Matrix
from hyperagents.spec.config import Effort
from hyperagents.spec.targets import file_of
from hyperagents.spec.variant import Variant
from hyperagents.store.run_state import find_run

ON_DISK = "current"
_BASELINES: dict[str, tuple[str, Dispatch]] = {
    "inline": ("without_subagent", "inline"),
    "explore": ("explore", "explore"),
}


@dataclass(frozen=True)
class Asked:
    versions: Sequence[str] = ()
    models: Sequence[str] = ()
    efforts: Sequence[Effort] = ()
    baselines: Sequence[str] = ()
    repeats: int = 3
    split: str | None = None
    start: Path = Path()  # where files are looked for


def matrix_for(context: RunContext, asked: Asked) -> tuple[Matrix, list[Variant]]:
    """The incumbent is the first version, on the model and effort that it has now."""
    names = [*[ON_DISK] * (len(asked.versions) < 2), *asked.versions]
    variants = [_version(context, name, asked.start) for name in names]
    modelled = [own for own in context.config.domains.values() if own.model and own.surface != "routing"]
    is_agent = any(own.builtin == "claude-agent" for own in modelled)
    _require_fit(context, asked, bool(modelled), is_agent)
    present = {(own.model, own.effort) for own in modelled}
    if asked.models and not asked.efforts and len(present) > 1 and any(effort for _, effort in present):
        raise InputError("the domains differ in model or effort. Give --effort too, or choose one with --domain")
    usual = present.pop() if len(present) == 1 else (None, None)
    models = [ALIASES.get(model, model) for model in asked.models]
    dispatch: Dispatch | None = "delegated" if asked.baselines and is_agent else None
    entrants: list[Entrant] = []
    for place, (name, variant) in enumerate(zip(names, variants, strict=True)):
        own = context.as_written(variant, *usual)
        swept = [(model, effort) for model in tuple(models) or own[:1] for effort in tuple(asked.efforts) or own[1:]]
        for model, effort in dict.fromkeys([*[own] * (place == 0), *swept]):
            words = [
                name * (len(names) > 1),
                (model or "own model") * bool(models),
                f"{effort or 'default'}" * bool(asked.efforts),
            ]
            label = " ".join(filter(None, words)) or ("with_subagent" if dispatch else name)
            _enter(entrants, label, name, Cell(variant=variant.digest, model=model, effort=effort, dispatch=dispatch))
    for baseline in dict.fromkeys(asked.baselines):
        label, way = _BASELINES[baseline]
        model = ALIASES["haiku"] if way == "explore" else modelled[0].parent_model or modelled[0].model
        _enter(
            entrants,
            label if is_agent else "without_skill",
            label,
            Cell(variant=variants[0].digest, model=model, dispatch=way),
        )
    if len(entrants) < 2:
        raise InputError("there is nothing to compare. Give another version, or --model, --effort or --baseline")
    tasks, evidence = _tasks(context, asked.split)
    return Matrix(entrants=entrants, tasks=tasks, repeats=asked.repeats, evidence=evidence), variants


def _require_fit(context: RunContext, asked: Asked, has_model: bool, is_agent: bool) -> None:
    if (asked.models or asked.efforts) and not has_model:
        raise InputError('--model and --effort need a built-in domain that runs tasks on a model, or "gateway": true')
    if asked.baselines and any(own.surface != "execution" for own in context.config.domains.values()):
        raise InputError("--baseline is for an agent's or a skill's execution tasks. Choose a --domain that has them")
    if "explore" in asked.baselines and not is_agent:
        raise InputError("--baseline explore stands in for an agent, not for a skill")


def _enter(entrants: list[Entrant], name: str, version: str, cell: Cell) -> None:
    """The same cell may be entered twice, to see the noise. Each then has runs of its own."""
    if any(own.name == name for own in entrants):
        name = f"{name} ({len(entrants) + 1})"
    if any(own.cell == cell for own in entrants):
        cell = cell.model_copy(update={"copy_number": len(entrants)})
    entrants.append(Entrant(name=name, version=version, model=cell.model, effort=cell.effort, cell=cell))


def _version(context: RunContext, name: str, start: Path) -> Variant:
    """A file or a folder, a generation of a run, or a git revision."""
    snapshot, path = context.snapshot, start / name
    if name == ON_DISK:
        return snapshot.baseline
    if path.is_file():
        if len({file_of(part) for part in snapshot.baseline}) > 1:
            raise InputError(f"{name} is one file, and the target has several. Give a folder, or a git revision")
        return snapshot.read(lambda _: read_bytes(path, name), "")
    if path.is_dir() and len(snapshot.targets) == 1 and (context.store.root / (top := snapshot.targets[0])).is_dir():
        require_same_files(
            context, [f"{top}/{own.relative_to(path)}" for own in path.rglob("*") if own.is_file()], name
        )
        return snapshot.read(lambda file: read_bytes(own := path / Path(file).relative_to(top), str(own)), "")
    if not context.store.repo.resolve(name) and (found := re.fullmatch(r"(?:(.+)/)?gen-(\d+)", name)):
        run, state = find_run(context.store, found[1])
        entry = state.archive.entries.get(int(found[2]))
        if not (entry and entry.variant) or state.started.targets != list(snapshot.targets):
            raise InputError(f"the run {run.id} has no generation {found[2]} of {', '.join(snapshot.targets)}")
        return run.blobs.variant(entry.variant)
    if not context.store.repo.resolve(name):
        raise InputError(f'"{name}" is not a file, a git revision, or a generation such as gen-3')
    return variant_at(context, name)


def _tasks(context: RunContext, split: str | None) -> tuple[dict[str, list[str]], str]:
    chosen = tasks_of(context, split) if split else {name: own.deciding for name, own in context.splits.items()}
    tasks, sealed = {}, set()
    for name, own in chosen.items():
        splits, config = context.splits[name], context.config.domains[name]
        if scored := [task for task in own if task not in splits.gates]:
            if not any(config.decides(task.data.get("kind")) for task in scored):
                raise InputError(f'no task to be compared in the domain {name} has one of its "deciding_kinds"')
            tasks[name] = [task.key for task in scored]
            unseen = {task.key for task in splits.sealed}
            sealed |= {key in unseen for key in tasks[name]}
    if not tasks:
        raise InputError("every task is a must_pass gate, so there is no fitness to compare. Add other tasks.")
    return tasks, "sealed" if sealed == {True} else "known" if sealed == {False} else "sealed and known"
