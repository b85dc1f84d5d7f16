"""`init`: a first config, with a guess at whatever is not named. Run again, it adds what is new."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hyperagents.authoring.application_code import ApplicationCode
from hyperagents.authoring.first_domain import (
    FirstDomain,
    first_domain,
    likeliest_target,
    promptfoo_config,
    promptfoo_prompt,
)
from hyperagents.authoring.scaffold import (
    DOMAINS,
    STARTER,
    STARTER_DOMAIN,
    checked_target,
    drop_placeholder,
    from_root,
    isolate_code,
    samples,
    write_config,
)
from hyperagents.authoring.suggestions import (
    SuggestedDomain,
    domain_name,
    likely_task_files,
    plugin_suites,
    suggested_domains,
)
from hyperagents.engine.configuration import read_config
from hyperagents.errors import InputError
from hyperagents.formats.tasks import read_tasks
from hyperagents.spec.config import CONFIG_PATH, listed
from hyperagents.spec.targets import EVERY_DESCRIPTION, file_of, key_of, overlap
from hyperagents.spec.written import Written
from hyperagents.store.likely_targets import likely_targets
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import normalize


def init(store: ProjectStore, start: Path, targets: Sequence[str], tasks: str | None, model: str | None) -> Written:
    """Nothing that a config already says is changed, but for a model that is given."""
    task_file = from_root(store, start, tasks) if tasks else None
    chosen = [normalize(store.root, target, start) for target in targets]
    checked_target(store, start, targets)
    suggestions = suggested_domains(store.repo, chosen)
    likely = {} if targets else likely_targets(store.repo)
    prompt = None if targets or store.has_config else promptfoo_prompt(store, task_file or promptfoo_config(store))
    if prompt:
        likely = {prompt: "a prompt"} | {name: kind for name, kind in likely.items() if name != file_of(prompt)}
    if not store.has_config and not _are_meant(suggestions, likely):
        return _for_prompt(store, [prompt] if prompt else chosen, likely, task_file, model)
    config: dict[str, Any] = store.raw_config() if store.has_config else {"version": 1}
    if model:
        config["model"] = model
    written = Written()
    files: dict[str, bytes] = {}
    present = _configured_targets(store)
    new = [each for each in suggestions if not overlap([each.target], present)]
    if chosen and not suggestions and not overlap(chosen, present):
        name = domain_name(key_of(chosen[0]) or Path(chosen[0]).stem)
        new = [SuggestedDomain(name, "prompt", chosen[0], "prompt", helpers=chosen[1:])]
    if task_file and store.has_config and not (chosen and new):
        raise InputError(f"{CONFIG_PATH} already exists. Add these tasks with `hyperagents tasks import {tasks}`.")
    taken = [suggestion for suggestion in new if suggestion.tasks]
    if (task_file or not taken) and (chosen or not store.has_config):
        taken = new[:1]
    domains = config.setdefault("domains", {})
    if taken:
        drop_placeholder(store, domains)
    for suggestion in taken:
        if suggestion.name in domains:
            raise InputError(f'{CONFIG_PATH} has a domain "{suggestion.name}" for another target. Use `domain add`.')
        domain = suggestion.config | ({"tasks": task_file} if task_file else suggestion.tasks)
        if not (task_file or suggestion.tasks):
            written.tasks = f"{DOMAINS}/{suggestion.name if chosen else STARTER}/tasks.json"
            written.sample_tasks = True
            domain["tasks"] = written.tasks
            files[written.tasks] = samples(suggestion.kind)
        domains[suggestion.name] = domain
        written.domains[suggestion.name] = (
            f"{suggestion.kind}, for {', '.join([suggestion.target, *suggestion.helpers])}"
        )
    written.other_targets = {other.target: other.kind for other in new if other not in taken}
    written.unused_tasks = _unclaimed(store, task_file)
    return write_config(store, config, files, written) if taken or model else written


def _are_meant(suggestions: Sequence[SuggestedDomain], likely: dict[str, str]) -> bool:
    """Whether the repository is about Claude Code's files. An application with a prompt may have a CLAUDE.md too."""
    is_claudes = any(each.what in ("skill", "hook") or ".claude/agents/" in each.target for each in suggestions)
    is_plugin = any(":" in name for each in suggestions for name in each.names)
    has_prompt = any(kind in ("a prompt file", "a prompt") for kind in likely.values())
    return bool(suggestions) and (is_claudes or is_plugin or not has_prompt)


def _configured_targets(store: ProjectStore) -> list[str]:
    if not store.has_config:
        return []
    config = read_config(store)
    return [target for domain in config.domains.values() for target in listed(domain.target or config.target)]


def _unclaimed(store: ProjectStore, given: str | None) -> list[str]:
    """The task files that no domain has, and that do not say whom they are for."""
    claimed = {given, *(file for each in suggested_domains(store.repo, []) for file in each.tasks.values())}
    for domain in read_config(store).domains.values() if store.has_config else []:
        claimed.update([*domain.task_files.values(), domain.triggers])
    files = store.repo.files()
    return [
        name
        for name in (*plugin_suites(files), *likely_task_files(files))
        if name not in claimed and _read(store, name)
    ]


def _for_prompt(
    store: ProjectStore, targets: list[str], likely: dict[str, str], tasks: str | None, model: str | None
) -> Written:
    """Write a first config with one domain, for the targets or else the likeliest prompt."""
    code = ApplicationCode(store.repo)
    targets = targets or likeliest_target(code, list(likely))
    domain = first_domain(store, code, targets, tasks, model)
    written = Written(sample_tasks=not domain)
    files = {}
    if not domain:
        domain = FirstDomain(STARTER, STARTER_DOMAIN)
        files[STARTER_DOMAIN["tasks"]] = samples("prompt")
    if domain.config.get("scoring") == "tool" and "run" in domain.config:  # their descriptions decide which is called
        targets += [name for name in likely if key_of(name) == EVERY_DESCRIPTION and name not in targets]
    written.target = checked_target(store, store.root, targets)
    written.other_targets = {name: kind for name, kind in likely.items() if name not in targets}
    written.tasks = domain.config.get("tasks")
    written.notes = domain.notes
    config = {"version": 1, "target": written.target, "model": model, "domains": {domain.name: domain.config}}
    config = {key: value for key, value in config.items() if value}
    written.notes += isolate_code(store, config, domain.name)
    return write_config(store, config, files, written)


def _read(store: ProjectStore, name: str) -> list[dict[str, Any]]:
    """A file's tasks, or none if it does not hold any that can be read."""
    try:
        return read_tasks(store.root / name, name)
    except InputError:
        return []
