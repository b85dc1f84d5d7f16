"""Real delegations to an agent, from transcripts or from the hook that harvests them, with nothing private left in."""

from __future__ import annotations

import collections
import contextlib
import itertools
import json
import shlex
import sys
from collections.abc import Collection, Iterator
from pathlib import Path

from hyperagents.authoring.tasks.redaction import redact
from hyperagents.evaluation.clusters import words_of
from hyperagents.formats import transcripts
from hyperagents.formats.files import dump_json, read_json
from hyperagents.formats.hooks import read_hooks
from hyperagents.formats.transcripts import Delegation
from hyperagents.store.files import write_whole
from hyperagents.store.project import ProjectStore

LOCAL_SETTINGS = ".claude/settings.local.json"
_KEPT = 2000  # the newest harvested delegations that are looked at
_HARVEST = "-m hyperagents tasks harvest"


def mine(store: ProjectStore, agent: str, source: Path | None, present: Collection[str], most: int) -> list[Delegation]:
    """Those that ask something new, apart from case, spacing and punctuation."""
    root = store.root
    seen = {words_of(text) for text in present}
    found = list[Delegation]()
    folders = [source] if source else transcripts.folders_for(root)
    every = (own for folder in folders for own in transcripts.delegations(folder, agent))
    ours = (own for own in every if source or Path(own.folder).is_relative_to(root))
    names = store.repo.authors()
    for own in itertools.chain(_harvested(store, agent), ours):
        if len(found) == most:
            break
        if (words := words_of(task := redact(own.task, root, names))) not in seen:
            seen.add(words)
            found.append(Delegation(task, redact(own.report, root, names)))
    return found


def install_hook(store: ProjectStore) -> bool:
    """False if it was there already."""
    path = store.root / LOCAL_SETTINGS
    settings = read_json(path, LOCAL_SETTINGS) if path.exists() else {}
    if any(_HARVEST in str(own.fields.get("command")) for own in read_hooks(LOCAL_SETTINGS, settings).handlers):
        return False
    # An exit status of 2 would keep the subagent from stopping.
    handler = {"type": "command", "command": f"{shlex.quote(sys.executable)} {_HARVEST} || true", "timeout": 30}
    settings.setdefault("hooks", {}).setdefault("SubagentStop", []).append({"hooks": [handler]})
    write_whole(path.resolve(), dump_json(settings))
    return True


def harvest(store: ProjectStore, event: dict[str, str]) -> None:
    """`event` is a SubagentStop hook's input. Claude Code deletes old transcripts, and these stay."""
    if own := transcripts.of_subagent(Path(event["agent_transcript_path"])):
        names = store.repo.authors()
        task, report = (
            redact(text, store.root, names) for text in (own.task, event.get("last_assistant_message") or own.report)
        )
        _harvest_file(store).parent.mkdir(exist_ok=True)
        row = {"version": 1, "agent": event["agent_type"], "task": task, "report": report[: transcripts.TEXT_CHARS]}
        with _harvest_file(store).open("ab", buffering=0) as file:  # in one write, since subagents end together
            file.write(b"\n" + json.dumps(row).encode())


def _harvest_file(store: ProjectStore) -> Path:
    return store.repo.shared_folder / "hyperagents" / "harvest.jsonl"


def _harvested(store: ProjectStore, agent: str) -> Iterator[Delegation]:
    with contextlib.suppress(FileNotFoundError), _harvest_file(store).open("rb") as file:
        for line in reversed(collections.deque(file, _KEPT)):
            with contextlib.suppress(ValueError):
                if (row := json.loads(line))["agent"] == agent:
                    yield Delegation(row["task"], row["report"])
