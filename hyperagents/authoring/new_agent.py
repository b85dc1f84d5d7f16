"""`agent new`: a drafted agent with starter tasks, and a branch that fits it in among its siblings."""

from __future__ import annotations

import os
import re
import time
from collections.abc import Mapping

from pydantic import Field

from hyperagents.authoring.drafting_model import DraftingModel, ReplyModel
from hyperagents.authoring.scaffold import DOMAINS, config_with_room_for, write_config
from hyperagents.builtin.claude.subjects import roster
from hyperagents.engine.commits import PREFIX, require_free_names
from hyperagents.engine.configuration import parse_user_config
from hyperagents.errors import InputError
from hyperagents.formats import front_matter, strings
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import dump_json
from hyperagents.spec.tasks import MODEL_LABELLED
from hyperagents.spec.variant import lines_of
from hyperagents.spec.written import Written
from hyperagents.store.project import ProjectStore
from hyperagents.util.text import one_line

INSTRUCTIONS = """You draft a Claude Code subagent, for the purpose that you are given.
- `description` decides which tasks it gets. In under 50 words, say when to use it and when not to.
- `body` is its system prompt: its method, when to stop, and a report that opens with the answer. Keep it short.
- `tasks` are five things that it could be asked in this repository, each with statements that a good report makes true.
  In one of them, what is asked for does not exist.
- `triggers` are four requests that it should be given, and four near misses. `route` is who should get each, or "".
- `overlaps` lists each sibling that it could be confused with, with a few words for the work that is `ours` and the
  work that is `theirs`."""


class _Task(ReplyModel):
    input: str = Field(pattern=r"\S")
    assertions: list[str]


class _Trigger(ReplyModel):
    input: str = Field(pattern=r"\S")
    route: str


class _Overlap(ReplyModel):
    sibling: str
    ours: str
    theirs: str


class _Draft(ReplyModel):
    description: str = Field(pattern=r"\S")
    body: str = Field(pattern=r"\S")
    tasks: list[_Task] = Field(min_length=1)
    triggers: list[_Trigger]
    overlaps: list[_Overlap]


class NewAgent:
    """An agent that is about to be drafted. Making one checks all that can be checked before the model is paid."""

    def __init__(
        self, store: ProjectStore, name: str, purpose: str, tools: str, model: str | None, cap: float | None
    ) -> None:
        self._store = store
        self._name = name
        self._purpose = purpose
        self._tools = tools
        self._siblings = roster(store.root)
        self._branch = f"{PREFIX}/agent/{name}"
        self._path = f".claude/agents/{name}.md"
        self._tasks = f"{DOMAINS}/{name}/tasks.json"
        if not re.fullmatch(r"[a-z0-9]+(-[a-z0-9]+)*", name):
            raise InputError(f'"{name}" cannot name an agent: use lower-case letters, digits and hyphens')
        if name in self._siblings or any(os.path.lexists(store.root / path) for path in (self._path, self._tasks)):
            raise InputError(f"there is already an agent named {name}, or a file for one")
        require_free_names(store.repo)
        if store.repo.resolve(f"refs/heads/{self._branch}"):
            raise InputError(f"the branch {self._branch} already exists")
        self._config = config_with_room_for(store, name)
        self.drafting_model = DraftingModel(parse_user_config(self._config), model, cap)

    def write(self) -> tuple[Written, str | None, list[str]]:
        """Draft the agent, and write its file, its tasks and its domain.

        Returns what was written, the branch if one was needed, and what it changes. Only new files are written.
        """
        repo = self._store.repo
        name = self._name
        parts = {
            "name": name,
            "purpose": self._purpose,
            "tools": self._tools,
            "siblings": "\n".join(f"{key}: {sibling.description}" for key, sibling in self._siblings.items()),
            "files": "\n".join(repo.files()[:300]),
        }
        with self.drafting_model:
            draft = self.drafting_model.ask(INSTRUCTIONS, parts, _Draft)
        overlaps = {overlap.sibling: overlap for overlap in draft.overlaps if overlap.sibling in self._siblings}
        exclusions = [_when_not(overlap.theirs, sibling) for sibling, overlap in overlaps.items()]
        description = " ".join([*draft.description.split(), *exclusions])
        text = front_matter.with_values(
            f"---\n---\n\n{draft.body.strip()}\n", {"name": name, "description": description, "tools": self._tools}
        )
        known = {name, *self._siblings}
        tasks = [task.model_dump() for task in draft.tasks]
        for trigger in draft.triggers:
            tasks.append({"input": trigger.input, "route": trigger.route if trigger.route in known else None})
        tasks = [{"question_id": f"t{number}", **task, **MODEL_LABELLED} for number, task in enumerate(tasks, 1)]
        self._config["domains"][name] = {"builtin": "claude-agent", "target": self._path, "tasks": self._tasks}
        files = {self._path: text.encode("utf-8", "replace"), self._tasks: dump_json(tasks)}
        written = write_config(self._store, self._config, files, Written(target=self._path, tasks=self._tasks))
        branch, edits = self._propose(overlaps)
        return written, branch, edits

    def _propose(self, overlaps: Mapping[str, _Overlap]) -> tuple[str | None, list[str]]:
        """Commit edits to the siblings and their commands on a branch. Returns it, and a line for each edit.

        It starts from the committed files, so that the branch holds none of the user's unfinished work.
        """
        repo = self._store.repo
        files = {}
        edits = []
        head = repo.resolve("HEAD")
        if not head:
            return None, []
        for path in repo.tracked():
            if not path.endswith(".md") or not path.startswith(".claude/") or (repo.root / path).is_symlink():
                continue
            data = repo.read(head, path) or b""
            definition = Definition(path, data.decode("utf-8", "replace"))
            if definition.text.encode() != data:
                continue
            if (
                definition.kind == "agent"
                and definition.name
                and definition.name in overlaps
                and not definition.dropped
            ):
                line = _when_not(overlaps[definition.name].ours, self._name)
                old = strings.read_string(path, data, "description")
                trailing_space = old[len(old.rstrip()) :]
                files[path] = strings.write_string(path, data, "description", f"{old.rstrip()} {line}{trailing_space}")
                edits.append(f"add to {path}: {line}")
            elif definition.kind in ("command", "skill") and (text := self._fanned_out(definition)):
                files[path] = text.encode()
                edits.append(f"add {self._name} to {path}")
        if not files:
            return None, []
        message = f"Fit the agent {self._name} in among its siblings\n\n" + "".join(f"- {edit}\n" for edit in edits)
        repo.create_branch(self._branch, repo.commit(head, files, message, time.time()))
        return self._branch, edits

    def _fanned_out(self, command: Definition) -> str | None:
        """The command's text with the new agent added, if it fans out: that is, if it names two or more agents."""
        named = re.compile(rf"(?<![\w-])({'|'.join(map(re.escape, self._siblings))})(?![\w-])")
        if len(self._siblings) < 2 or len(set(named.findall(command.body))) < 2:
            return None
        head = command.text.removesuffix(command.body)
        lines = lines_of(command.body)
        line_end = "\r\n" if "\r\n" in command.text else "\n"
        purpose = one_line(self._purpose, 200)
        list_item = re.compile(rf"(\s*)([-*+]|\d+[.)])( +[*`@]*){named.pattern}([*`]*)")
        items = [(index, item) for index, item in enumerate(map(list_item.match, lines)) if item]
        if items:
            index, last_item = items[-1]
            indent, bullet, opening, _, closing = last_item.groups()
            place = index + 1
            while place < len(lines) and lines[place].strip() and lines[place].startswith(f"{indent} "):
                place += 1
            next_bullet = re.sub(r"\d+", lambda number: str(int(number[0]) + 1), bullet)
            added = f"{indent}{next_bullet}{opening}{self._name}{closing}: {purpose}"
        else:
            place = len(lines)
            added = f"{line_end}Also use the {self._name} agent: {purpose}"
        before = "".join(lines[:place])
        inserted = f"{added}{line_end}" if before.endswith("\n") else f"{line_end}{added}"
        return head + before + inserted + "".join(lines[place:])


def _when_not(work: str, other: str) -> str:
    """The sentence of a description that sends this work to another agent."""
    return f"Not for {one_line(work).rstrip('.')}: use {other}."
