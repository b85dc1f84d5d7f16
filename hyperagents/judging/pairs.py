"""A judge sees two outputs for one task. Its caller shows each pair in both orders."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hyperagents.judging.judge import Judge
from hyperagents.models.messages import TEXT, object_of

# They are called A and B: a small model takes "first" and "second" for ranks.
INSTRUCTIONS = (
    "You compare two answers to one task, A and B. You are not told who wrote them, and their order means nothing. Say "
    "which the person who asked would rather have: the one that is right, and then the one that can be acted on. The "
    "part called wanted says what is true of a right answer: before you choose, say of each answer what it says, and "
    "whether that is true of it. Length and confidence earn nothing. If you have tools, first check their claims about "
    "the project's files."
)
_WORTH = {"A": 1.0, "B": 0.0, "tie": 0.5}
_SCHEMA = object_of(about_answer_A=TEXT, about_answer_B=TEXT, better=TEXT | {"enum": list(_WORTH)})


def prefers_first(judge: Judge, task: str, wanted: Sequence[str], outputs: Sequence[str], folder: Path | None) -> float:
    """1 if the judge prefers the first output, 0 if the second, and a half for a tie."""

    def read(answer: Any) -> float:
        worths = {name.lower(): worth for name, worth in _WORTH.items()}
        return worths[answer["better"].lower()]

    first, second = (output or "(nothing)" for output in outputs)
    parts = {"task": task, "wanted": "\n".join(wanted), "answer_A": first, "answer_B": second}
    return judge.ask(INSTRUCTIONS, parts, _SCHEMA, read, folder)
