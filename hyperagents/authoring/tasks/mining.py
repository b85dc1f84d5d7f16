"""Real tasks of an agent or a skill, from transcripts or from our harvesting hook, with nothing private left in."""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import shlex
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from hyperagents.authoring.suggestions import called
from hyperagents.authoring.tasks.redaction import redact
from hyperagents.builtin.claude.subjects import Subject
from hyperagents.evaluation.clusters import words_of
from hyperagents.formats import transcripts
from hyperagents.formats.files import dump_json, read_json
from hyperagents.formats.hooks import HARVEST, LOCAL_SETTINGS, read_hooks
from hyperagents.formats.transcripts import Delegation, Name
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore

_KEPT = 2000  # the newest harvested delegations that are looked at


def mine(
    store: ProjectStore, subject: Subject, source: Path | None, present: Collection[str], most: int
) -> list[Delegation]:
    """The subject's tasks that ask something new, apart from case, spacing and punctuation."""
    root = store.root
    name = called(subject.name, subject.definition.path, subject.plugin.name if subject.plugin else None)
    read = transcripts.delegations if subject.is_agent else transcripts.invocations
    harvested = _harvested(store, name) if subject.is_agent else ()
    seen = {words_of(text) for text in present}
    mined = list[Delegation]()
    names = store.repo.authors()
    for delegation in itertools.chain(harvested, transcripts.in_project(root, source, lambda path: read(path, name))):
        if len(mined) == most:
            break
        task = redact(delegation.task, root, names)
        words = words_of(task)
        if words not in seen:
            seen.add(words)
            mined.append(Delegation(task, redact(delegation.report, root, names)))
    return mined


def install_hook(store: ProjectStore) -> bool:
    """Add the harvesting hook to the local settings. False if it was there already."""
    path = store.root / LOCAL_SETTINGS
    settings = read_json(path, LOCAL_SETTINGS) if path.exists() else {}
    hooks = read_hooks(LOCAL_SETTINGS, settings)
    if any(HARVEST in str(installed.fields.get("command")) for installed in hooks.handlers):
        return False
    # An exit status of 2 would keep the subagent from stopping.
    handler = {"type": "command", "command": f"{shlex.quote(sys.executable)} {HARVEST} || true", "timeout": 30}
    settings.setdefault("hooks", {}).setdefault("SubagentStop", []).append({"hooks": [handler]})
    write_whole(path.resolve(), dump_json(settings))
    return True


def harvest(store: ProjectStore, event: dict[str, str]) -> None:
    """Keep the delegation that has just ended, since Claude Code deletes old transcripts.

    `event` is a SubagentStop hook's input.
    """
    delegation = transcripts.of_subagent(Path(event["agent_transcript_path"]))
    if not delegation:
        return
    names = store.repo.authors()
    task = redact(delegation.task, store.root, names)
    report = redact(event.get("last_assistant_message") or delegation.report, store.root, names)
    _harvest_file(store).parent.mkdir(exist_ok=True)
    row = {"version": 1, "agent": event["agent_type"], "task": task, "report": report[: transcripts.TEXT_CHARS]}
    with _harvest_file(store).open("ab", buffering=0) as file:  # in one write, since subagents end together
        file.write(b"\n" + json.dumps(row).encode())


def _harvest_file(store: ProjectStore) -> Path:
    return store.repo.shared_folder / "hyperagents" / "harvest.jsonl"


def _harvested(store: ProjectStore, agent: Name) -> Iterator[Delegation]:
    """The agent's delegations that the hook has kept, the newest first."""
    with contextlib.suppress(FileNotFoundError), _harvest_file(store).open("rb") as file:
        for line in reversed(collections.deque(file, _KEPT)):
            with contextlib.suppress(ValueError):
                row = json.loads(line)
                if agent.matches(row["agent"]):
                    yield Delegation(row["task"], row["report"])
