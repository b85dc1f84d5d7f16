"""A judge sees two outputs for one task. Its caller shows each pair in both orders."""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from hyperagents.judging.judge import Judge
from hyperagents.models.messages import TEXT, object_of

INSTRUCTIONS = (
    "You compare two answers to one task. You are not told who wrote them, and their order means nothing. Say which "
    "the person who asked would rather have: the one that is right, and then the one that can be acted on. The part "
    "called wanted says what is true of a right answer: before you choose, say of each answer whether that is true "
    "of it. Length and confidence earn nothing. If you have tools, first check their claims about the "
    "project's files."
)
_WORTH = {"first": 1.0, "tie": 0.5, "second": 0.0}
_SCHEMA = object_of(first_answer=TEXT, second_answer=TEXT, better=TEXT | {"enum": list(_WORTH)})


def prefers_first(judge: Judge, task: str, wanted: Sequence[str], outputs: Sequence[str], folder: Path | None) -> float:
    def read(answer: Any) -> float:
        return _WORTH[answer["better"].lower()]

    first, second = (output or "(nothing)" for output in outputs)
    return judge.ask(
        INSTRUCTIONS,
        {"task": task, "wanted": "\n".join(wanted), "first": first, "second": second},
        _SCHEMA,
        read,
        folder,
    )
