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
    """Write a first config, with a guess at any target or tasks that are not named."""
    if store.has_config:
        raise InputError(f"{CONFIG_PATH} already exists. Edit it, or add to it with `hyperagents domain add`.")
    if suggestions := suggested_domains(store.repo, [normalize(store.root, target, start) for target in targets]):
        task_file = _from_root(store, start, tasks) if tasks else None
        return _init_for_claude(store, suggestions, task_file, model, is_chosen=bool(targets))
    likely = {} if targets else likely_targets(store.repo)
    target = _target(store, start, targets or list(likely)[:1])
    written = Written(target=target, other_targets={name: kind for name, kind in likely.items() if name != target})
    task_file = _from_root(store, start, tasks) if tasks else _likely_tasks(store)
    files = {}
    if task_file:
        name = "tasks"
        scoring = "judge" if _has_prose_assertions(store, task_file) else "exact"
        domain = {"builtin": "prompt", "tasks": task_file, "scoring": scoring}
    else:
        name = STARTER
        domain = _STARTER_DOMAIN
        files[domain["tasks"]] = (_TEMPLATES / "tasks.json").read_bytes()
    config = {"version": 1, "target": target, "model": model, "domains": {name: domain}}
    written.tasks = domain["tasks"]
    written.sample_tasks = not task_file
    return write_config(store, {key: value for key, value in config.items() if value}, files, written)


def _has_prose_assertions(store: ProjectStore, task_file: str) -> bool:
    for task in read_tasks(store.root / task_file, task_file):
        if any(isinstance(assertion, str) for assertion in task.get("assertions") or ()):
            return True
    return False


def _init_for_claude(
    store: ProjectStore, suggestions: list[SuggestedDomain], tasks: str | None, model: str | None, *, is_chosen: bool
) -> Written:
    """Write a first config for Claude Code's files.

    Whatever has tasks of its own gets a domain. If nothing has, the first does, with samples.
    """
    taken = [suggestion for suggestion in suggestions if suggestion.tasks]
    if tasks or not taken:
        taken = suggestions[:1]
    written = Written(other_targets={other.target: other.kind for other in suggestions if other not in taken})
    domains = {}
    files = {}
    for suggestion in taken:
        domain = {"builtin": suggestion.kind, "target": suggestion.target}
        if tasks:
            domain["tasks"] = tasks
        elif suggestion.tasks:
            domain |= suggestion.tasks
        else:
            sample_file = f"{DOMAINS}/{suggestion.name if is_chosen else STARTER}/tasks.json"
            domain["tasks"] = sample_file
            files[sample_file] = samples(suggestion.kind)
            written.tasks = sample_file
            written.sample_tasks = True
        domains[suggestion.name] = domain
        written.domains[suggestion.name] = f"{suggestion.kind}, for {suggestion.target}"
    used = {tasks, *(file for suggestion in suggestions for file in suggestion.tasks.values())}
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
    """The config as the user wrote it, or a new one, once it is sure that a domain can take this name."""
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
    domain = dict(given)
    for key, value in given.items():
        if key in ("harness", "reporter", "tasks"):
            domain[key] = _from_root(store, start, value)
    folder = f"{DOMAINS}/{name}"
    files = {}
    if "builtin" not in domain:
        for key, template in (("harness", "harness.py"), ("reporter", "report.py")):
            if key in domain:
                argv_of(domain[key], store.root)
            else:
                domain[key] = f"{folder}/{template}"
                files[domain[key]] = _script(template, domain.get("score_key", "score"))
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
    if tasks:
        domain["tasks"] = tasks
    if target := _target(store, start, targets):
        domain["target"] = target
    config["domains"][name] = domain
    return write_config(store, config, files, Written(target=target, tasks=tasks, sample_tasks=tasks in files))


def _script(template: str, score_key: str) -> bytes:
    """A template script, set to write its score under this key."""
    text = (_TEMPLATES / template).read_text("utf-8")
    return text.replace('SCORE_KEY = "score"', f"SCORE_KEY = {json.dumps(score_key)}").encode()


def _target(store: ProjectStore, start: Path, targets: Sequence[str]) -> str | list[str] | None:
    """The targets as the config's "target" has them, once it is sure that they can be read."""
    names = [normalize(store.root, target, start) for target in targets]
    Snapshot.take(store.repo, names)
    return names[0] if len(names) == 1 else names or None


def _from_root(store: ProjectStore, start: Path, name: str) -> str:
    """The path of a file that was named from `start` or the root. It is absolute only outside the project."""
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
    """A file's tasks, or none if it does not hold any that can be read."""
    try:
        return read_tasks(store.root / name, name)
    except InputError:
        return []


def has_samples(store: ProjectStore, domain: dict[str, Any]) -> bool:
    """Whether its tasks are still the ones that we wrote."""
    if not isinstance(domain.get("tasks"), str) or "builtin" not in domain:
        return False
    path: Path = store.root / domain["tasks"]
    return path.is_file() and path.read_bytes() == samples(domain["builtin"])


def drop_placeholder(store: ProjectStore, domains: dict[str, Any]) -> None:
    """Remove the domain of samples that `init` guessed at, which would stand in the way of a real one."""
    for name, domain in list(domains.items()):
        if (
            domain.get("tasks") == _STARTER_DOMAIN["tasks"]
            and domain.keys() <= {*_STARTER_DOMAIN, "target"}
            and has_samples(store, domain)
        ):
            del domains[name]


def write_config(store: ProjectStore, config: dict[str, Any], files: dict[str, bytes], written: Written) -> Written:
    """Check and write the config, with those of `files` that do not exist. Adds what it did to `written`."""
    parse_user_config(config)
    if store.has_config:
        written.removed += [name for name in read_config(store).domains if name not in config["domains"]]
    for name, data in files.items():
        if not os.path.lexists(store.root / name):
            write_whole(store.root / name, data)
            written.files.append(name)
            if data.startswith(b"#!"):
                (store.root / name).chmod(0o755)
    write_whole((store.root / CONFIG_PATH).resolve(), dump_json(config))
    written.files.append(CONFIG_PATH)
    return written
