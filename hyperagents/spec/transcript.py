"""What a proposer was told and what it did, kept as a blob beside the journal."""

from __future__ import annotations

from typing import Literal

from pydantic import Field

from hyperagents.spec.records import Record
from hyperagents.util.text import shortened

Role = Literal["system", "input", "output", "tool call", "tool result"]
_TURN_CHARS = 200_000


class Turn(Record):
    role: Role
    text: str


class Transcript(Record):
    format: Literal[1] = 1
    turns: list[Turn] = Field(default_factory=list)

    def add(self, role: Role, text: str) -> None:
        """Empty text is left out, and so are instructions that it has already."""
        turn = Turn(role=role, text=shortened(text, _TURN_CHARS).encode("utf-8", "replace").decode())
        if text.strip() and not (role == "system" and turn in self.turns):
            self.turns.append(turn)
