"""Adding tasks to a domain, which is registered if need be. The user's own task files are never rewritten."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hyperagents.authoring.scaffold import DOMAINS, drop_placeholder, has_samples, write_config
from hyperagents.authoring.suggestions import SuggestedDomain, main_ones, suggested_domains
from hyperagents.engine.configuration import parse_user_config
from hyperagents.errors import InputError
from hyperagents.evaluation.clusters import words_of
from hyperagents.formats.files import dump_json
from hyperagents.formats.tasks import checked_tasks, read_tasks
from hyperagents.spec.config import CONFIG_PATH, Config, DomainConfig, listed
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import GROWN_FROM, MODEL_LABELLED, task_input
from hyperagents.spec.variant import digest_of
from hyperagents.spec.written import Written
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import Snapshot, normalize

TaskData = dict[str, Any]  # a task as it is in its file, with any keys of the user's
_NOT_ASKED = {
    "question_id",
    "input",
    "expected",
    "assertions",
    "evidence",
    "kind",
    "split",
    "outcome",
    GROWN_FROM,
    *MODEL_LABELLED,
}


def _question(task: TaskData) -> tuple[str, ...]:
    """What a task asks, to tell copies by. The same words with other files, or another context, ask something else."""
    context = {key: value for key, value in task.items() if value and key not in _NOT_ASKED}
    return *words_of(task_input(task)), digest_of(context)


class TaskWriter:
    """Adds tasks to one domain, in files of our own."""

    def __init__(self, store: ProjectStore, name: str | None, start: Path) -> None:
        """`name` is a domain, an agent, a skill or a file. It may be left out where there is only one."""
        self.store = store
        self._raw: dict[str, Any] = store.raw_config() if store.has_config else {"version": 1, "domains": {}}
        self.config: Config = parse_user_config(self._raw)
        self.name, self._domain = self._find(name, start)
        if self._domain.get("builtin") and has_samples(store, self._domain):
            del self._domain["tasks"]
        self.written = Written(target=self._domain.get("target") or self.config.target)

    @property
    def domain(self) -> DomainConfig:
        return DomainConfig.model_validate({"tasks": f"{DOMAINS}/{self.name}/tasks.json"} | self._domain)

    @property
    def snapshot(self) -> Snapshot:
        root = self.store.root
        return Snapshot.take(self.store.repo, [normalize(root, target) for target in listed(self.written.target)])

    @property
    def files(self) -> list[str]:
        """The paths of all the domain's task files."""
        has_files = self._domain.get("tasks") or not self._domain.get("builtin")
        usual = DomainConfig.model_validate(self._domain).task_files.values() if has_files else []
        return list(dict.fromkeys([*usual, *listed(self._domain.get("triggers")), *self._domain.get("more_tasks", [])]))

    @property
    def fields(self) -> dict[str, str] | None:
        """How its files' keys are read. Only a `prompt` domain knows other names than ours unaided."""
        return self.domain.field_map or ({} if self.domain.builtin == "prompt" else None)

    @property
    def tasks(self) -> list[TaskData]:
        return [task for file in self.files for task in read_tasks(self.store.root / file, file, fields=self.fields)]

    def add(self, tasks: Sequence[TaskData], kind: str) -> list[TaskData]:
        """Writes those that ask something new to the domain's file for this kind, and returns them."""
        if self._domain.get("tests"):
            raise InputError(f"the tasks of {self.name} are its tests. To add one, write a test")
        present = self.tasks
        name = f"{DOMAINS}/{self.name}/{kind}.json"
        questions = set(map(_question, present))
        ids = {str(task["question_id"]) for task in present}
        new = []
        for task in tasks:
            question = _question(task)
            if question in questions:
                continue
            questions.add(question)
            entry = {"question_id": None} | task  # so that the id comes first in the file
            if "question_id" not in task or str(task["question_id"]) in ids:
                entry["question_id"] = f"{kind}-{digest_of(question)[:8]}"
            new.append(entry)
        if new:
            path = self.store.root / name
            earlier = read_tasks(path, name) if path.exists() else []
            write_whole(path, dump_json(checked_tasks([*earlier, *new], name)))
            if name not in self.files:
                self._list_file(name)
            drop_placeholder(self.store, self._raw["domains"])
            self.written = replace(self.written, files=[name], tasks=name)
        if new or (present and self.name not in self._raw["domains"]):  # a new domain may have these tasks already
            self._raw["domains"][self.name] = self._domain
            self.written = write_config(self.store, self._raw, {}, self.written)
        return new

    def carry(self, folders: Sequence[str]) -> None:
        """Have the domain's checkouts bring these along, unless the user chose what they do."""
        if folders:
            self._domain.setdefault("carry", list(folders))

    def score_by_judge(self) -> None:
        """Have a judge score a `prompt` domain, unless the user chose its scoring."""
        if self._domain.get("builtin") == "prompt":
            self._domain.setdefault("scoring", "judge")

    def _list_file(self, name: str) -> None:
        """Add a task file to the domain's config."""
        if self._domain.get("builtin") and not self._domain.get("tasks"):
            self._domain["tasks"] = name
        else:
            self._domain["more_tasks"] = [*self._domain.get("more_tasks", []), name]

    def _find(self, name: str | None, start: Path) -> tuple[str, dict[str, Any]]:
        """The name and config of the domain that `name` stands for, which may be a new one."""
        domains = self._raw["domains"]
        if name in domains or (not name and len(domains) == 1):
            key = name or next(iter(domains))
            return key, domains[key]
        target, suggestion = self._find_target(name, start)
        for key, domain in domains.items():
            if target in listed(domain.get("target") or self.config.target):
                return key, domain
        if suggestion:
            key = suggestion.name
            domain = {**suggestion.config, **suggestion.tasks}
        else:
            key = "-".join(filter(str.isalnum, words_of(Path(file_of(target)).stem))) or "tasks"
            domain = {"builtin": "prompt", "target": target}
        if key in domains:
            raise InputError(
                f'{CONFIG_PATH} has a domain "{key}" for another target. Add one with `hyperagents domain add`'
            )
        return key, domain

    def _find_target(self, name: str | None, start: Path) -> tuple[str, SuggestedDomain | None]:
        """The target of the agent, skill or file that `name` stands for, and any domain that is suggested for it."""
        store = self.store
        is_path = name and any((folder / file_of(name)).exists() for folder in (start, store.root))
        if name and not is_path:
            name = name.removeprefix("/")  # as a command is typed
        suggestions = suggested_domains(store.repo, [])
        matching = (
            [each for each in suggestions if name in (each.name, *each.names)] if name else main_ones(suggestions)
        )
        matching = [each for each in matching if each.name == name] or matching
        target = normalize(store.root, name, start) if name and is_path and not matching else None
        if target:
            return target, next(iter(suggested_domains(store.repo, [target])), None)
        if len(matching) == 1:
            return matching[0].target, matching[0]
        if name and matching:
            raise InputError(f'"{name}" names several. Choose one of: {", ".join(each.name for each in matching)}')
        if name:
            message = f'"{name}" is not a domain, an agent, a skill or a file.'
        else:
            message = "name a domain, an agent, a skill or a file."
        known = list(dict.fromkeys([*self._raw["domains"], *(suggestion.name for suggestion in suggestions)]))
        if nearest := difflib.get_close_matches(name or "", known, n=10, cutoff=0):
            message += f" The nearest: {', '.join(nearest)}"
        raise InputError(message)
