"""What Claude Code's transcripts show of how often each agent and skill is used, and at what cost in tokens."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path

from hyperagents.formats.transcripts import agent_of, blocks_of, command_in, files_in, rows_of

EVERY_SESSION = ("instructions", "")
_TOKENS = ("input_tokens", "cache_creation_input_tokens", "cache_read_input_tokens", "output_tokens")
Owner = tuple[str, str]  # "agent" or "skill", and the name that it was called by


@dataclass
class Tally:
    """How much one thing was used."""

    uses: int = 0
    requests: Counter[str] = field(default_factory=Counter)  # by model
    tokens: dict[str, Counter[str]] = field(default_factory=lambda: defaultdict(Counter))  # by model, and then kind


def tallies(folders: Iterable[Path], root: Path) -> dict[Owner, Tally]:
    """For the sessions that ran under `root`. `EVERY_SESSION` has them all."""
    counted: dict[Owner, Tally] = defaultdict(Tally)
    for path in (path for folder in folders for path in files_in(folder)):
        agent = agent_of(path)
        owners = [EVERY_SESSION, ("agent", agent)] if agent else [EVERY_SESSION]
        replies = {}  # by id, since each block of a reply has a row
        for row in rows_of(path, b'"message"'):
            if not Path(str(row.get("cwd", ""))).is_relative_to(root):
                continue
            message = row["message"]
            if row["type"] == "assistant" and isinstance(message.get("usage"), dict):
                usage = {kind: count for kind in _TOKENS if isinstance(count := message["usage"].get(kind), int)}
                replies[str(message.get("id"))] = str(message.get("model")), usage, row.get("attributionSkill")
            elif command := command_in(row):
                counted["skill", command[0]].uses += 1
            for block in blocks_of(message.get("content")):
                if block.get("name") == "Skill" and isinstance(block.get("input"), dict):
                    counted["skill", str(block["input"].get("skill"))].uses += 1
        if replies:
            counted[owners[-1]].uses += 1
        for model, usage, skill in replies.values():
            for owner in [*owners, ("skill", str(skill))] if skill else owners:
                counted[owner].requests[model] += 1
                counted[owner].tokens[model].update(usage)
    return counted
