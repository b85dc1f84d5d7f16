"""`domain edit` and `domain remove`, and choosing models. Whatever is not named stays as the user wrote it."""

from __future__ import annotations

import difflib
from collections.abc import Collection, Mapping
from pathlib import Path
from typing import Any

from hyperagents.authoring.scaffold import checked_target, from_root, isolate_code, placeholders, require_fitting_target
from hyperagents.commands.domains import read_alone
from hyperagents.commands.listing import Listing
from hyperagents.commands.results.checks import ConfigChange
from hyperagents.engine.configuration import parse_user_config
from hyperagents.errors import Conflict, InputError, NotFound
from hyperagents.evaluation.registry import DOMAIN_KINDS
from hyperagents.formats.files import dump_json
from hyperagents.spec.config import CONFIG_PATH, FUNCTION, listed
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import RunState
from hyperagents.store.snapshot import normalize
from hyperagents.system.process import argv_of

_PATHS = ("harness", "reporter", "tasks", "triggers", "tests", "command")
Changes = Mapping[str, Any]  # by key, its new value. None takes the key away.


def written_domain(store: ProjectStore, name: str) -> tuple[dict[str, Any], dict[str, Any]]:
    """The config as the user wrote it, and one domain in that. Neither need be valid."""
    config = store.raw_config()
    domains = config.get("domains") if isinstance(config, dict) else None
    if not isinstance(domains, dict) or not isinstance(domains.get(name), dict):
        nearest = difflib.get_close_matches(name, domains if isinstance(domains, dict) else [], n=1, cutoff=0)
        raise NotFound(
            f'{CONFIG_PATH} has no domain "{name}".' + "".join(f' Did you mean "{each}"?' for each in nearest)
        )
    return config, domains[name]


def edit_domain(store: ProjectStore, start: Path, name: str, changes: Changes) -> ConfigChange:
    """It is written only if the domain can then be read."""
    config, domain = written_domain(store, name)
    changes = {key: _located(store, start, key, value) for key, value in changes.items()}
    if changes.get("model") and not changes.get("builtin", domain.get("builtin")):
        changes.setdefault("gateway", True)
    changed = _apply(domain, changes)
    alone = config | {"domains": {name: domain}}
    parsed = parse_user_config(alone)
    edited = parsed.domains[name]
    for script in filter(None, (edited.harness, edited.reporter)):
        argv_of(script, store.root)
    require_fitting_target(store, parsed, name)
    read_alone(store, config, name)
    notes = isolate_code(store, alone, name) if "target" in changed and "isolate" not in changes else []
    return save(store, config, changed, [name], notes)


def remove_domain(store: ProjectStore, name: str) -> ConfigChange:
    config, _ = written_domain(store, name)
    del config["domains"][name]
    return save(store, config, [name], [name], ["Its scripts and its tasks are still there."])


def edit_settings(store: ProjectStore, changes: Changes) -> ConfigChange:
    """A key inside a section is written with a dot, as `proposer.model` is."""
    config = store.raw_config()
    parse_user_config(config | {"domains": {}} if isinstance(config, dict) else config)
    if isinstance(config.get("model"), str):
        config["model"] = {"model": config["model"]}
    changed = []
    for key, value in changes.items():
        section, _, inner = key.rpartition(".")
        holder = config
        if section:
            config[section] = config.get(section) or {}
            holder = config[section]
        if _apply(holder, {inner: _located(store, store.root, inner, value)}):
            changed.append(key)
        if section and not holder:
            del config[section]
    if list(config.get("model") or ()) == ["model"]:
        config["model"] = config["model"]["model"]
    parse_user_config(config | {"domains": {}})
    return save(store, config, changed, None, [])


def save(
    store: ProjectStore, config: object, changed: list[str], domains: Collection[str] | None, notes: list[str]
) -> ConfigChange:
    """`domains` are those that the change bears on. None stands for all."""
    if changed:
        notes = [*notes, *stranded_by(store, domains)]
        write_whole((store.root / CONFIG_PATH).resolve(), dump_json(config))
    return ConfigChange(changed=changed, notes=notes)


def stranded_by(store: ProjectStore, domains: Collection[str] | None) -> list[str]:
    """A note for each stopped run that a change to these domains would strand. Raises `Conflict` if one is going."""
    notes = []
    for state in Listing(store, RunState.read).unfinished():
        if domains is None or not set(domains).isdisjoint(state.started.splits):
            if state.is_going:
                raise Conflict(f"that would pause the run {state.id}. Stop it first, or wait for it")
            notes.append(f"The stopped run {state.id} can be resumed only if this change is undone.")
    return notes


def stranded_by_new_domain(store: ProjectStore) -> list[str]:
    """As `stranded_by`. A new domain takes the place of the samples that `init` wrote, and a run may be using those."""
    if not store.has_config:
        return []
    config = store.raw_config()
    parse_user_config(config)
    replaced = placeholders(store, config["domains"])
    return stranded_by(store, replaced) if replaced else []


def inside_only(store: ProjectStore, keys: Changes) -> dict[str, Any]:
    """The keys, for a caller who may name only what is in the repository. Raises `InputError` for anything else."""
    checked = dict(keys)
    for key, value in keys.items():
        name = key.rpartition(".")[2]
        if name in _PATHS and value:
            checked[key] = normalize(store.root, value, what=name)
            if not (store.root / checked[key]).exists() or checked[key].startswith("-"):
                raise InputError(f"{value}: no such file")
        if name in ("run", "scoring") and FUNCTION.fullmatch(value or ""):
            _require_own_module(store, value.rpartition(":")[0])
    return checked


def require_no_scaffolding(keys: Changes) -> None:
    kind = keys.get("builtin")
    if not (kind or (keys.get("harness") and keys.get("reporter"))):
        raise InputError("give a harness and a reporter, or a built-in domain")
    if kind and DOMAIN_KINDS.get(kind).sample_tasks and not keys.get("tasks"):
        raise InputError("a built-in domain needs a file of tasks")


def _require_own_module(store: ProjectStore, module: str) -> None:
    stem = module.replace(".", "/")
    files = (
        [module]
        if module.endswith(".py")
        else [f"{top}{stem}{end}" for top in ("", "src/") for end in (".py", "/__init__.py")]
    )
    if not any((store.root / normalize(store.root, file, what="module")).is_file() for file in files):
        raise InputError(f"{module} is not a module of the repository")


def _located(store: ProjectStore, start: Path, key: str, value: Any) -> Any:
    if key == "target" and value:
        return checked_target(store, start, listed(value))
    return from_root(store, start, value) if key in _PATHS and key != "tests" and isinstance(value, str) else value


def _apply(section: dict[str, Any], changes: Changes) -> list[str]:
    """Returns the keys that were not so already."""
    changed = [key for key, value in changes.items() if section.get(key) != value]
    for key in changed:
        if changes[key] is None:
            del section[key]
        else:
            section[key] = changes[key]
    return changed
