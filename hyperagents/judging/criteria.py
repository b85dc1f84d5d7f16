"""Asking a judge which of some statements hold. A PASS counts only with a quotation that is really there."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.judging.judge import Judge
from hyperagents.models.messages import TEXT, object_of
from hyperagents.util.text import comparable

INSTRUCTIONS = (
    "You grade one piece of work against a list of statements. You are not told who did it. For each statement, give "
    "its id, one sentence of reasoning, and PASS if it is true of the work or FAIL if it is not. A statement that the "
    "work does not do something is true, and gets PASS, if the work does not do it. With each PASS, quote "
    "a few words that show it, copied exactly from the work; for a statement that something is absent, quote any words "
    "of it. A PASS without such a quotation does not count. Length and confidence earn nothing. If you have tools, "
    "first check the work's claims about the project's files."
)
_MEDIA = "Look at the pictures and PDFs among the changes. For what one of them shows, quote its file's name."
_MISQUOTED = "The judge passed it, but its quotation is not in the output."
_VERDICT = object_of(id=TEXT, reason=TEXT, quote=TEXT, verdict=TEXT | {"enum": ["PASS", "FAIL"]})
_SCHEMA = object_of(verdicts={"type": "array", "items": _VERDICT})


@dataclass(frozen=True)
class Finding:
    """What one judge found about one statement."""

    holds: bool
    quote: str
    reason: str


def assess(
    judge: Judge,
    context: Mapping[str, str],
    work: Mapping[str, str],
    statements: Mapping[str, str],
    folder: Path | None,
    media: Mapping[str, bytes] | None = None,
) -> dict[str, Finding]:
    """The judge's finding for each statement, by the ids in `statements`.

    Quotations may come from any part of `work`. `media` has the pictures and PDFs that belong to it.
    """

    def read(answer: Any) -> dict[str, Finding]:
        verdicts = {str(verdict["id"]): verdict for verdict in answer["verdicts"]}
        return {name: finding(verdicts[name]) for name in statements}

    def finding(verdict: Mapping[str, Any]) -> Finding:
        passed = {"PASS": True, "FAIL": False}[verdict["verdict"].upper()]
        quote = str(verdict.get("quote") or "")
        reason = str(verdict.get("reason") or "")
        if passed and not is_quoted(quote, work.values()):
            return Finding(False, quote, _MISQUOTED)
        return Finding(passed, quote, reason)

    def objection(findings: dict[str, Finding]) -> str | None:
        """Ask for true quotations. A judge that is right often quotes the statement, or its own words for the work."""
        misquoted = [name for name, result in findings.items() if result.reason == _MISQUOTED]
        if not misquoted:
            return None
        source = " or the ".join(name for name, text in work.items() if text) or "work"
        return (
            f"Your quote for {', '.join(misquoted)} is not in the {source}. Reply with the whole object again, and "
            f"copy each quote word for word from the {source}. If no words there show it, the verdict is FAIL."
        )

    listing = "\n".join(f"{name}: {' '.join(text.split())}" for name, text in statements.items())
    instructions = f"{INSTRUCTIONS} {_MEDIA}" if media else INSTRUCTIONS
    parts = {**context, **work, "statements": listing}
    return judge.ask(instructions, parts, _SCHEMA, read, folder, objection, media)


def is_quoted(quote: str, texts: Iterable[str]) -> bool:
    """Whether the quotation is in any of the texts, apart from case, spacing, emphasis and quotation marks."""
    return bool(_plain(quote)) and any(_plain(quote) in _plain(text) for text in texts)


def _plain(text: str) -> str:
    return " ".join(re.sub(r"[`*\"]", "", comparable(text)).casefold().split())
