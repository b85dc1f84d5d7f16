"""`init` and `domain add`: writing a config, and the files that a new domain needs. Nothing is overwritten."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hyperagents.authoring.suggestions import SuggestedDomain, likely_task_files, suggested_domains
from hyperagents.builtin.scoring import problem
from hyperagents.engine.configuration import parse_user_config, read_config
from hyperagents.errors import InputError
from hyperagents.evaluation.registry import kind_named
from hyperagents.formats.files import dump_json
from hyperagents.formats.tasks import read_tasks
from hyperagents.spec.config import CONFIG_PATH, DOMAIN_NAME
from hyperagents.spec.written import Written
from hyperagents.store.files import write_whole
from hyperagents.store.likely_targets import likely_targets
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import Snapshot, normalize
from hyperagents.system.process import argv_of

DOMAINS = ".hyperagents/domains"
STARTER = "starter"
_TEMPLATES = Path(__file__).parent / "templates"
_STARTER_DOMAIN = {"builtin": "prompt", "tasks": f"{DOMAINS}/{STARTER}/tasks.json", "scoring": "contains"}


def init(store: ProjectStore, start: Path, targets: Sequence[str], tasks: str | None, model: str | None) -> Written:
    if store.has_config:
        raise InputError(f"{CONFIG_PATH} already exists. Edit it, or add to it with `hyperagents domain add`.")
    if offered := suggested_domains(store.repo, [normalize(store.root, target, start) for target in targets]):
        return _init_for_claude(
            store, offered, _from_root(store, start, tasks) if tasks else None, model, bool(targets)
        )
    likely = {} if targets else likely_targets(store.repo)
    target = _target(store, start, targets or list(likely)[:1])
    written = Written(target=target, other_targets={name: kind for name, kind in likely.items() if name != target})
    found = _from_root(store, start, tasks) if tasks else _likely_tasks(store)
    domain = _STARTER_DOMAIN
    if found:
        has_prose = any(
            isinstance(own, str)
            for task in read_tasks(store.root / found, found)
            for own in task.get("assertions") or ()
        )
        domain = {"builtin": "prompt", "tasks": found, "scoring": "judge" if has_prose else "exact"}
    config = {"version": 1, "target": target, "model": model, "domains": {"tasks" if found else STARTER: domain}}
    written.tasks = domain["tasks"]
    written.sample_tasks = not found
    files = {} if found else {domain["tasks"]: (_TEMPLATES / "tasks.json").read_bytes()}
    return write_config(store, {key: value for key, value in config.items() if value}, files, written)


def _init_for_claude(
    store: ProjectStore, offered: list[SuggestedDomain], tasks: str | None, model: str | None, is_chosen: bool
) -> Written:
    """Whatever has tasks of its own gets a domain. If nothing has, the first does, with samples."""
    taken = ([] if tasks else [own for own in offered if own.tasks]) or offered[:1]
    written = Written(other_targets={own.target: own.kind for own in offered if own not in taken})
    domains = {}
    files = {}
    for own in taken:
        domain = {"builtin": own.kind, "target": own.target, **({"tasks": tasks} if tasks else own.tasks)}
        if not (tasks or own.tasks):
            domain["tasks"] = written.tasks = f"{DOMAINS}/{own.name if is_chosen else STARTER}/tasks.json"
            files[written.tasks] = samples(own.kind)
            written.sample_tasks = True
        domains[own.name] = domain
        written.domains[own.name] = f"{own.kind}, for {own.target}"
    used = {tasks, *(file for own in offered for file in own.tasks.values())}
    written.unused_tasks = [
        name for name in likely_task_files(store.repo.files()) if name not in used and _read(store, name)
    ]
    config = {"version": 1, "model": model, "domains": domains}
    return write_config(store, {key: value for key, value in config.items() if value}, files, written)


def samples(kind: str | None) -> bytes:
    """Sample tasks for a domain of this kind. Empty if it takes none."""
    name = kind_named(kind).sample_tasks
    return (_TEMPLATES / name).read_bytes() if name else b""


def config_with_room_for(store: ProjectStore, name: str) -> dict[str, Any]:
    if not DOMAIN_NAME.fullmatch(name):
        raise InputError(f'"{name}" cannot name a domain: use letters, digits, "_", "-" and "."')
    config: dict[str, Any] = store.raw_config() if store.has_config else {"version": 1, "domains": {}}
    parse_user_config(config)
    if name in config["domains"]:
        raise InputError(f'{CONFIG_PATH} already has a domain "{name}"')
    drop_placeholder(store, config["domains"])
    return config


def add_domain(store: ProjectStore, start: Path, name: str, targets: Sequence[str], given: dict[str, Any]) -> Written:
    """Register the scripts that are given, and scaffold any that are not."""
    config = config_with_room_for(store, name)
    domain = {
        key: _from_root(store, start, v) if key in ("harness", "reporter", "tasks") else v for key, v in given.items()
    }
    folder = f"{DOMAINS}/{name}"
    files = {}
    for key, template in () if "builtin" in domain else (("harness", "harness.py"), ("reporter", "report.py")):
        if key in domain:
            argv_of(domain[key], store.root)
        else:
            domain[key] = f"{folder}/{template}"
            key_line = f"SCORE_KEY = {json.dumps(domain.get('score_key', 'score'))}"
            files[domain[key]] = (
                (_TEMPLATES / template).read_text("utf-8").replace('SCORE_KEY = "score"', key_line).encode()
            )
    if "model" in domain and "builtin" not in domain:
        domain["gateway"] = True
    beside = f"{Path(domain['harness']).parent}/tasks.json" if "harness" in given else None
    tasks = domain.get("tasks") or (beside if beside and (store.root / beside).exists() else f"{folder}/tasks.json")
    if "tasks" in domain or (store.root / tasks).exists():
        read_tasks(store.root / tasks, tasks)
    elif not samples(domain.get("builtin")):
        tasks = None
    else:
        files[tasks] = samples(domain.get("builtin"))
    domain |= {"tasks": tasks} if tasks else {}
    if target := _target(store, start, targets):
        domain["target"] = target
    config["domains"][name] = domain
    return write_config(store, config, files, Written(target=target, tasks=tasks, sample_tasks=tasks in files))


def _target(store: ProjectStore, start: Path, targets: Sequence[str]) -> str | list[str] | None:
    names = [normalize(store.root, target, start) for target in targets]
    Snapshot.take(store.repo, names)
    return names[0] if len(names) == 1 else names or None


def _from_root(store: ProjectStore, start: Path, name: str) -> str:
    path = next((folder / name for folder in (start, store.root) if (folder / name).is_file()), None)
    if not path:
        raise InputError(f"{name}: no such file")
    path = path.parent.resolve() / path.name
    return os.path.relpath(path, store.root) if path.is_relative_to(store.root) else str(path)


def _likely_tasks(store: ProjectStore) -> str | None:
    """A task list that the `prompt` domain could score as it is."""
    for name in sorted(likely_task_files(store.repo.files()), key=lambda name: (name.count("/"), name)):
        tasks = _read(store, name)
        if tasks and all(task.get("input") and not problem("exact", task.get("expected"), 0) for task in tasks):
            return name
    return None


def _read(store: ProjectStore, name: str) -> list[dict[str, Any]]:
    try:
        return read_tasks(store.root / name, name)
    except InputError:
        return []


def has_samples(store: ProjectStore, domain: dict[str, Any]) -> bool:
    """Whether its tasks are still the ones that we wrote."""
    path = store.root / domain["tasks"] if isinstance(domain.get("tasks"), str) and "builtin" in domain else None
    return bool(path and path.is_file() and path.read_bytes() == samples(domain["builtin"]))


def drop_placeholder(store: ProjectStore, domains: dict[str, Any]) -> None:
    """The domain of samples that `init` guessed at would otherwise stand in the way of a real one."""
    for name, own in list(domains.items()):
        if (
            own.get("tasks") == _STARTER_DOMAIN["tasks"]
            and own.keys() <= {*_STARTER_DOMAIN, "target"}
            and has_samples(store, own)
        ):
            del domains[name]


def write_config(store: ProjectStore, config: dict[str, Any], files: dict[str, bytes], written: Written) -> Written:
    parse_user_config(config)
    written.removed += (
        [name for name in read_config(store).domains if name not in config["domains"]] if store.has_config else []
    )
    for name, data in files.items():
        if not os.path.lexists(store.root / name):
            write_whole(store.root / name, data)
            written.files.append(name)
            if data.startswith(b"#!"):
                (store.root / name).chmod(0o755)
    write_whole((store.root / CONFIG_PATH).resolve(), dump_json(config))
    written.files.append(CONFIG_PATH)
    return written
