"""`domain add`, and what `init` shares with it: writing a config, and the files that a new domain needs."""

from __future__ import annotations

import json
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hyperagents.engine.configuration import parse_user_config, read_config
from hyperagents.errors import InputError
from hyperagents.evaluation.registry import kind_named, kind_of, traits_of
from hyperagents.formats.files import dump_json
from hyperagents.formats.tasks import read_tasks
from hyperagents.spec.config import CONFIG_PATH, DOMAIN_NAME, Config, listed
from hyperagents.spec.targets import is_code
from hyperagents.spec.written import Written
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import Snapshot, normalize
from hyperagents.system.process import argv_of

DOMAINS = ".hyperagents/domains"
STARTER = "starter"
_TEMPLATES = Path(__file__).parent / "templates"
STARTER_DOMAIN = {"builtin": "prompt", "tasks": f"{DOMAINS}/{STARTER}/tasks.json", "scoring": "contains"}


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
            domain[key] = from_root(store, start, value)
    if domain.get("builtin") == "pytest" and "tasks" in domain and "tests" not in domain:
        domain["tests"] = domain.pop("tasks")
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
        read_tasks(store.root / tasks, tasks, fields={} if domain.get("builtin") == "prompt" else None)
    elif not samples(domain.get("builtin")):
        tasks = None
    else:
        files[tasks] = samples(domain.get("builtin"))
    if tasks:
        domain["tasks"] = tasks
    if target := checked_target(store, start, targets):
        domain["target"] = target
    config["domains"][name] = domain
    notes = isolate_code(store, config, name)
    require_fitting_target(store, parse_user_config(config), name)
    return write_config(
        store, config, files, Written(target=target, tasks=tasks, sample_tasks=tasks in files, notes=notes)
    )


def isolate_code(store: ProjectStore, config: dict[str, Any], name: str) -> list[str]:
    """Give a new domain "isolate" if it would run code that a model wrote. Returns what to tell the user."""
    parsed = parse_user_config(config)
    domain = parsed.domains[name]
    targets = [normalize(store.root, target) for target in listed(domain.target or parsed.target)]
    if domain.isolate is not None or not kind_of(domain).runs_target(domain):
        return []
    if not any(map(is_code, Snapshot.take(store.repo, targets).baseline)):
        return []
    config["domains"][name]["isolate"] = True
    return ['The target has code, so the domain has "isolate": it runs in a sandbox, with no answers and no network.']


def require_fitting_target(store: ProjectStore, config: Config, name: str) -> None:
    """Raise `InputError` if the domain runs Claude Code, and its target is not what that kind runs."""
    domain = config.domains[name]
    targets = [normalize(store.root, target) for target in listed(domain.target or config.target)]
    if targets and traits_of(domain).runs_agent:
        kind_of(domain).build(name, domain, store.root, Snapshot.take(store.repo, targets))


def _script(template: str, score_key: str) -> bytes:
    """A template script, set to write its score under this key."""
    text = (_TEMPLATES / template).read_text("utf-8")
    return text.replace('SCORE_KEY = "score"', f"SCORE_KEY = {json.dumps(score_key)}").encode()


def checked_target(store: ProjectStore, start: Path, targets: Sequence[str]) -> str | list[str] | None:
    """The targets as the config's "target" has them, once it is sure that they can be read."""
    names = [normalize(store.root, target, start) for target in targets]
    Snapshot.take(store.repo, names)
    return names[0] if len(names) == 1 else names or None


def from_root(store: ProjectStore, start: Path, name: str) -> str:
    """The path of a file that was named from `start` or the root. It is absolute only outside the project."""
    path = next((folder / name for folder in (start, store.root) if (folder / name).exists()), None)
    if not path:
        raise InputError(f"{name}: no such file")
    path = path.parent.resolve() / path.name
    return os.path.relpath(path, store.root) if path.is_relative_to(store.root) else str(path)


def has_samples(store: ProjectStore, domain: dict[str, Any]) -> bool:
    """Whether its tasks are still the ones that we wrote."""
    if not isinstance(domain.get("tasks"), str):
        return False
    path: Path = store.root / domain["tasks"]
    return path.is_file() and path.read_bytes() == samples(domain.get("builtin"))


def placeholders(store: ProjectStore, domains: dict[str, Any]) -> list[str]:
    """The domain of samples that `init` guessed at, if it is there."""
    return [
        name
        for name, domain in domains.items()
        if domain.get("tasks") == STARTER_DOMAIN["tasks"]
        and domain.keys() <= {*STARTER_DOMAIN, "target"}
        and has_samples(store, domain)
    ]


def drop_placeholder(store: ProjectStore, domains: dict[str, Any]) -> None:
    """It would stand in the way of a real domain."""
    for name in placeholders(store, domains):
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
