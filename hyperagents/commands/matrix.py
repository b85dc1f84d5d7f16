"""From what `compare` was asked, to its cells and its tasks."""

from __future__ import annotations

import itertools
from collections.abc import Sequence

from hyperagents.commands.evaluate import tasks_of
from hyperagents.commands.requests import CompareRequest
from hyperagents.commands.sections import tokens_saved, without_each_section
from hyperagents.commands.versions import ON_DISK, variant_named
from hyperagents.engine.context import RunContext
from hyperagents.errors import InputError
from hyperagents.evaluation.registry import decides
from hyperagents.formats.definitions import ALIASES, Definition
from hyperagents.spec.cells import Cell, Dispatch, Entrant, Matrix
from hyperagents.spec.config import DomainConfig, Effort
from hyperagents.spec.variant import Variant

_BASELINES: dict[str, tuple[str, Dispatch]] = {
    "inline": ("without_subagent", "inline"),
    "explore": ("explore", "explore"),
}


DEFAULT_REPEATS = 3
_Setting = tuple[str | None, Effort | None]  # a model and an effort


def matrix_for(context: RunContext, request: CompareRequest) -> tuple[Matrix, list[Variant]]:
    """The incumbent is the first version, on the model and effort that it has now."""
    names = list(request.versions) if len(request.versions) > 1 else [ON_DISK, *request.versions]
    variants = [variant_named(context, name, request.folder or context.store.root) for name in names]
    cuts = without_each_section(variants[0], context.guard) if request.sections else {}
    names += cuts
    variants += cuts.values()
    modelled = modelled_domains(context)
    is_agent = any(domain.parent_model for domain in modelled.values())
    _require_fit(context, request, is_agent=is_agent)
    dispatch: Dispatch | None = "delegated" if request.baselines and is_agent else None
    models: Sequence[str | None] = [ALIASES.get(model, model) for model in request.models]
    usual = _usual_setting(context, request)
    entrants: list[Entrant] = []
    for name, variant in zip(names, variants, strict=True):
        written_model, written_effort = _as_written(context, variant, usual)
        efforts: Sequence[Effort | None] = request.efforts or [written_effort]
        settings = list(itertools.product(models or [written_model], efforts))
        if not entrants:
            settings.insert(0, (written_model, written_effort))
        for model, effort in dict.fromkeys(settings):
            words = [name] if len(names) > 1 else []
            if models:
                words.append(model or "own model")
            if request.efforts:
                words.append(effort or "default")
            label = " ".join(words) or ("with_subagent" if dispatch else name)
            _enter(entrants, label, name, Cell(variant=variant.digest, model=model, effort=effort, dispatch=dispatch))
    for baseline in dict.fromkeys(request.baselines):
        label, way = _BASELINES[baseline]
        domain = next(iter(modelled.values()))
        model = ALIASES["haiku"] if way == "explore" else domain.parent_model or domain.model
        cell = Cell(variant=variants[0].digest, model=model, dispatch=way)
        _enter(entrants, label if is_agent else "without_skill", label, cell)
    if len(entrants) < 2:
        raise InputError("there is nothing to compare. Give another version, or --model, --effort or --baseline")
    saved = {name: tokens_saved(variants[0], variant) for name, variant in cuts.items()}
    entrants = [entrant.model_copy(update={"section_tokens": saved.get(entrant.name)}) for entrant in entrants]
    tasks, evidence = _tasks(context, request.split)
    return Matrix(
        entrants=entrants, tasks=tasks, repeats=request.repeats or DEFAULT_REPEATS, evidence=evidence
    ), variants


def modelled_domains(context: RunContext) -> dict[str, DomainConfig]:
    """Those whose model a cell can change."""
    domains = context.config.domains.items()
    return {name: domain for name, domain in domains if domain.model and not context.traits[name].is_routing}


def agent_file(context: RunContext, domain: str) -> str | None:
    """The one agent or skill that the domain runs, if its file is a target."""
    files = context.domains[domain].agent_files()
    return files[0] if len(files) == 1 and files[0] in context.target_files else None


def _usual_setting(context: RunContext, request: CompareRequest) -> _Setting:
    present = {(domain.model, domain.effort) for domain in modelled_domains(context).values()}
    if len(present) == 1:
        return present.pop()
    if request.models and not request.efforts and any(effort for _, effort in present):
        raise InputError("the domains differ in model or effort. Give --effort too, or choose one with --domain")
    return None, None


def _as_written(context: RunContext, variant: Variant, usual: _Setting) -> _Setting:
    """The usual one, unless the version's agent file differs from the baseline's in it."""
    path = next((file for name in context.domains if (file := agent_file(context, name))), None)
    if not path:
        return usual
    old, new = (
        Definition(path, context.snapshot.files(version).get(path, b"").decode("utf-8", "replace"))
        for version in (context.snapshot.baseline, variant)
    )
    model, effort = usual
    if new.model_id != old.model_id:
        model = new.model_id or model
    if new.effort != old.effort:
        effort = new.effort
    return model, effort


def _require_fit(context: RunContext, request: CompareRequest, *, is_agent: bool) -> None:
    if (request.models or request.efforts) and not modelled_domains(context):
        raise InputError('--model and --effort need a built-in domain that runs tasks on a model, or "gateway": true')
    is_unfit = any(each.is_routing or each.is_always_loaded or not each.runs_agent for each in context.traits.values())
    if request.baselines and is_unfit:
        raise InputError("--baseline is for an agent's or a skill's execution tasks. Choose a --domain that has them")
    if "explore" in request.baselines and not is_agent:
        raise InputError("--baseline explore stands in for an agent, not for a skill")


def _enter(entrants: list[Entrant], name: str, version: str, cell: Cell) -> None:
    """The same cell may be entered twice, to see the noise. Each then has runs of its own."""
    if any(entrant.name == name for entrant in entrants):
        name = f"{name} ({len(entrants) + 1})"
    if any(entrant.cell == cell for entrant in entrants):
        cell = cell.model_copy(update={"copy_number": len(entrants)})
    entrants.append(Entrant(name=name, version=version, model=cell.model, effort=cell.effort, cell=cell))


def _tasks(context: RunContext, split: str | None) -> tuple[dict[str, list[str]], str]:
    chosen = tasks_of(context, split) if split else {name: splits.deciding for name, splits in context.splits.items()}
    tasks = {}
    sealed = set()
    for name, candidates in chosen.items():
        splits = context.splits[name]
        config = context.config.domains[name]
        if scored := [task for task in candidates if task not in splits.gates]:
            if not any(decides(config, task.data.get("kind")) for task in scored):
                raise InputError(f'no task to be compared in the domain {name} has one of its "deciding_kinds"')
            tasks[name] = [task.key for task in scored]
            unseen = {task.key for task in splits.sealed}
            sealed |= {key in unseen for key in tasks[name]}
    if not tasks:
        raise InputError("every task is a must_pass gate, so there is no fitness to compare. Add other tasks.")
    if len(sealed) > 1:
        return tasks, "sealed and known"
    return tasks, "sealed" if True in sealed else "known"
