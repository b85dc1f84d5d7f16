"""Browsing a domain's tasks, and deciding on one. Decisions go to a file of ours: task files are never rewritten."""

from __future__ import annotations

import contextlib
import json
from collections.abc import Iterable
from typing import Any, Literal, NamedTuple

from hyperagents.authoring.scaffold import DOMAINS
from hyperagents.commands.config_edits import save, stranded_by, written_domain
from hyperagents.commands.domains import read_alone
from hyperagents.commands.results.checks import BrowsedTask, ConfigChange, TaskPage
from hyperagents.engine.configuration import parse_user_config
from hyperagents.errors import InputError, NotFound
from hyperagents.evaluation import splits
from hyperagents.evaluation.past import Past
from hyperagents.evaluation.registry import kind_of
from hyperagents.formats.corrections import Correction, Corrections, corrected, key_of
from hyperagents.formats.files import dump_json
from hyperagents.spec.config import listed
from hyperagents.spec.ledger_events import Reviewed
from hyperagents.spec.tasks import MODEL_LABELLED, expected_of, task_input
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import normalize

PAGE = 50
Decision = Literal["approved", "corrected", "dropped", "undecided"]


class _Part(NamedTuple):
    """A domain, or one of those into which its kind divides it."""

    domain: str
    name: str
    targets: list[str]
    listing: splits.Listing


class TaskReview:
    def __init__(self, store: ProjectStore, name: str) -> None:
        self._store = store
        self._name = name
        self._written, self._keys = written_domain(store, name)
        config = parse_user_config(self._written | {"domains": {name: self._keys}})
        self._targets = [
            normalize(store.root, target) for target in listed(config.domains[name].target or config.target)
        ]
        self._domain = config.domains[name]
        self._corrections = Corrections.read(store.root, self._domain.corrections)
        parts = kind_of(self._domain).divide(name, self._domain, store.root, self._targets).values()
        files = [file for part in parts for file in kind_of(part).read_tasks(part, store.root).values()]
        self._tasks = {key_of(task): task for _, tasks in files for task in tasks}

    def page(self, page: int = 0, *, text: str = "", to_review: bool = False) -> TaskPage:
        """`text` and `to_review` narrow the list."""
        roles = self._roles()
        tasks = [self._browsed(key, roles) for key in self._tasks]
        is_open = self._store.ledger.was_opened(self._ledger_name)
        shown = [task for task in tasks if is_open or task.role != "sealed"]
        hidden = len(tasks) - len(shown)
        shown = [
            task for task in shown if text.casefold() in f"{task.question_id} {task.input} {task.expected}".casefold()
        ]
        if to_review:
            shown = [task for task in shown if task.is_drafted and not task.decision]
        return TaskPage(
            domain=self._name,
            total=len(shown),
            hidden=hidden,
            to_review=sum(task.is_drafted and not task.decision for task in tasks),
            has_more=len(shown) > (page + 1) * PAGE,
            can_correct=bool(self._domain.task_files),
            tasks=shown[page * PAGE : (page + 1) * PAGE],
        )

    def open_sealed(self) -> None:
        """That is recorded, since a note that is written afterwards could give them away."""
        opened = Reviewed(run_id=self._ledger_name, decision="opened", targets=self._targets, variant=None)
        self._store.ledger.record_review(opened)

    def decide(self, key: str, decision: Decision, expected: str | None) -> ConfigChange:
        if key not in self._tasks:
            raise NotFound(f"the domain {self._name} has no such task. Its file may have changed")
        if not self._domain.task_files:
            raise InputError(f"the tasks of {self._name} are your tests. Change those")
        if (decision == "corrected") != bool(expected and expected.strip()):
            raise InputError("a correction needs the right answer, and no other decision takes one")
        task = self._tasks[key]
        if decision == "corrected" and self._domain.harness and "expected" not in task:
            raise InputError("it is not known which key your reporter takes the answer from. Edit the task's file")
        file = self._domain.corrections or f"{DOMAINS}/{self._name}/corrections.json"
        decided = Corrections.read(self._store.root, file if (self._store.root / file).exists() else None).tasks
        decided.pop(key, None)
        if decision != "undecided":
            answer = _typed_like(task.get("expected"), expected) if expected else None
            decided[key] = Correction(question_id=str(task["question_id"]), decision=decision, expected=answer)
        notes = stranded_by(self._store, [self._name])
        did_seal = decision == "dropped" and self._seals()
        write_whole(self._store.root / file, dump_json(Corrections(tasks=decided).model_dump(exclude_none=True)))
        if not self._domain.corrections:
            self._keys["corrections"] = file
            save(self._store, self._written, ["corrections"], [self._name], [])
        if did_seal and not self._seals():
            notes.append("That leaves too few tasks to seal, so a gain can at best be provisional.")
        return ConfigChange(changed=[file], notes=notes)

    @property
    def _ledger_name(self) -> str:
        return f"the domain {self._name}"

    def _roles(self) -> dict[str, str]:
        """By the key of each task as it is run. One counts as sealed if any likely run would seal it.

        A run splits only its own domains together. Dropping tasks may unseal the others, and that can be undone.
        """
        parts = self._readable_parts(self._written["domains"])
        ours = [part for part in parts if part.domain == self._name]
        on_target = [part for part in parts if part.targets == ours[0].targets] if ours else []
        splittings = [self._split(on_target)]
        if len(on_target) > len(ours):
            splittings.append(self._split(ours))
        if any(each.decision == "dropped" for each in self._corrections.tasks.values()):
            whole = [part._replace(listing=self._without_decisions(part)) for part in on_target]
            splittings.append(self._split(whole))
        return splittings[0] | {key: role for roles in splittings for key, role in roles.items() if role == "sealed"}

    def _readable_parts(self, names: Iterable[str]) -> list[_Part]:
        found = []
        for name in names:
            with contextlib.suppress(InputError):
                targets, parts = read_alone(self._store, self._written, name)
                found += [_Part(name, part, targets, listing) for part, listing in parts.items()]
        return found

    def _without_decisions(self, part: _Part) -> splits.Listing:
        return splits.load(self._store.root, part.listing.config.model_copy(update={"corrections": None}))

    def _split(self, parts: list[_Part]) -> dict[str, str]:
        """The roles of this domain's tasks, in a run of these."""
        resolved = splits.resolve({part.name: part.listing for part in parts}, Past(self._store.past_tasks()))
        ours = [resolved[part.name] for part in parts if part.domain == self._name]
        return {task.key: role for each in ours for role, tasks in reversed(list(each)) for task in tasks}

    def _seals(self) -> bool:
        return "sealed" in self._split(self._readable_parts([self._name])).values()

    def _browsed(self, key: str, roles: dict[str, str]) -> BrowsedTask:
        written = self._tasks[key]
        correction = self._corrections.tasks.get(key)
        task = corrected(written, correction)
        decision = correction.decision if correction else None
        return BrowsedTask(
            key=key,
            question_id=str(task["question_id"]),
            role="dropped" if decision == "dropped" else roles.get(key_of(task), "left out"),
            input=task_input(task),
            expected=expected_of(task),
            written=expected_of(written),
            others={
                name: task[name] for name in task if name not in ("question_id", "input", "expected", *MODEL_LABELLED)
            },
            is_drafted=MODEL_LABELLED.items() <= task.items(),
            decision=decision,
        )


def _typed_like(old: Any, text: str) -> Any:
    """An answer that was a number, a list or an object is corrected with another."""
    if old is None or isinstance(old, str):
        return text
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        raise InputError(f"this task's answer is JSON, such as {json.dumps(old)[:60]}, and that is not") from None
