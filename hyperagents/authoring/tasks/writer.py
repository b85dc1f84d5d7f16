"""Adding tasks to a domain, which is registered if need be. The user's own task files are never rewritten."""

from __future__ import annotations

import difflib
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from hyperagents.authoring.scaffold import DOMAINS, drop_placeholder, has_samples, write_config
from hyperagents.authoring.suggestions import suggested_domains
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

Json = dict[str, Any]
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


def _question(task: Json) -> tuple[str, ...]:
    """The same words with other files, or another context, ask something else."""
    return *words_of(task_input(task)), digest_of(
        {key: value for key, value in task.items() if value and key not in _NOT_ASKED}
    )


class TaskWriter:
    def __init__(self, store: ProjectStore, name: str | None, start: Path) -> None:
        """`name` is a domain, an agent, a skill or a file. It may be left out where there is only one."""
        self.store = store
        exists = store.has_config
        self._raw: Json = store.raw_config() if exists else {"version": 1, "domains": {}}
        self.config: Config = parse_user_config(self._raw)
        self.name, self._domain = self._find(name, start)
        if has_samples(store, self._domain):
            del self._domain["tasks"]
        self.written = Written(target=self._domain.get("target") or self.config.target)

    @property
    def domain(self) -> DomainConfig:
        return DomainConfig.model_validate({"tasks": f"{DOMAINS}/{self.name}/tasks.json"} | self._domain)

    @property
    def snapshot(self) -> Snapshot:
        root = self.store.root
        return Snapshot.take(self.store.repo, [normalize(root, own) for own in listed(self.written.target)])

    @property
    def files(self) -> list[str]:
        has_files = self._domain.get("tasks") or not self._domain.get("builtin")
        usual = DomainConfig.model_validate(self._domain).task_files.values() if has_files else []
        return list(dict.fromkeys([*usual, *listed(self._domain.get("triggers")), *self._domain.get("more_tasks", [])]))

    @property
    def tasks(self) -> list[Json]:
        return [task for file in self.files for task in read_tasks(self.store.root / file, file)]

    def add(self, tasks: Sequence[Json], kind: str) -> list[Json]:
        """Writes those that ask something new to the domain's file for this kind, and returns them."""
        present = self.tasks
        name = f"{DOMAINS}/{self.name}/{kind}.json"
        asked = set(map(_question, present))
        ids = {str(own["question_id"]) for own in present}
        new = []
        for task in tasks:
            if (words := _question(task)) not in asked:
                asked.add(words)
                is_taken = "question_id" not in task or str(task["question_id"]) in ids
                new.append(
                    {"question_id": None}
                    | task
                    | ({"question_id": f"{kind}-{digest_of(words)[:8]}"} if is_taken else {})
                )
        if new:
            path = self.store.root / name
            write_whole(
                path, dump_json(checked_tasks([*(read_tasks(path, name) if path.exists() else []), *new], name))
            )
            if name not in self.files:
                is_first = self._domain.get("builtin") and not self._domain.get("tasks")
                self._domain |= (
                    {"tasks": name} if is_first else {"more_tasks": [*self._domain.get("more_tasks", []), name]}
                )
            drop_placeholder(self.store, self._raw["domains"])
            self._raw["domains"][self.name] = self._domain
            self.written = write_config(self.store, self._raw, {}, replace(self.written, files=[name], tasks=name))
        return new

    def score_by_judge(self) -> None:
        if self._domain.get("builtin") == "prompt":
            self._domain.setdefault("scoring", "judge")

    def _find(self, name: str | None, start: Path) -> tuple[str, Json]:
        store = self.store
        domains = self._raw["domains"]
        if name in domains or (not name and len(domains) == 1):
            return (own := name or next(iter(domains))), domains[own]
        is_path = name and any((folder / file_of(name)).exists() for folder in (start, store.root))
        offered = suggested_domains(store.repo, [])
        chosen = [own for own in offered if not name or name in (own.name, *own.names)]
        target = normalize(store.root, name, start) if name and is_path and not chosen else None
        chosen = suggested_domains(store.repo, [target]) if target else chosen
        if not target and len(chosen) != 1:
            known = list(dict.fromkeys([*domains, *(own.name for own in offered)]))
            near = difflib.get_close_matches(name or "", known, n=10, cutoff=0)
            lead = (
                f'"{name}" is not a domain, an agent, a skill or a file'
                if name
                else "name a domain, an agent, a skill or a file"
            )
            raise InputError(f"{lead}.{' The nearest: ' * bool(near)}{', '.join(near)}")
        target = target or chosen[0].target
        for key, own in domains.items():
            if target in listed(own.get("target") or self.config.target):
                return key, own
        key = (
            chosen[0].name if chosen else "-".join(filter(str.isalnum, words_of(Path(file_of(target)).stem))) or "tasks"
        )
        if key in domains:
            raise InputError(
                f'{CONFIG_PATH} has a domain "{key}" for another target. Add one with `hyperagents domain add`'
            )
        return key, {
            "builtin": chosen[0].kind if chosen else "prompt",
            "target": target,
            **(chosen[0].tasks if chosen else {}),
        }
