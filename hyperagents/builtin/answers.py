"""The answer at which a reply arrives, after whatever reasoning. A reply that offers several has given none."""

from __future__ import annotations

import math
import re
import string
from collections.abc import Sequence
from typing import Any

from hyperagents.spec.tasks import as_text
from hyperagents.util.text import comparable

NUMBER = re.compile(r"(?<![\w.])[-\u2212]?(?:\d{1,3}(?:,\d{3})+(?!\d)|\d+|(?=\.\d))(?:\.\d+)?(?:[eE][-+]?\d+)?")
_WHOLE_NUMBER = re.compile(rf"\+?[$£€]? ?({NUMBER.pattern}) ?[$£€]?")
_MARKER = re.compile(
    r"(?:^|\s)#### (?=.*\s*\Z)|<answer>\s*"
    r"|\b(?:answer|(?:correct|right|best) (?:option|choice))\**(?: is\b|\s*[:=])[\s:*]*",
    re.IGNORECASE,
)
_BOXED = re.compile(r"\\boxed\{((?:[^{}]|\{(?:[^{}]|\{[^{}]*\})*\})*)\}")
_LETTER = re.compile(r"\(([A-Za-z])\)|(?<![\w'])([B-HJ-Z]|[AI](?![ '][a-z])|[AI](?= (?:or|and|is)\b))(?![\w'])")
_OPPOSITES = ("true false", "yes no", "valid invalid", "plausible implausible")
_REASON = re.compile(r"\b(?:because|since|rather than|instead of)\b|, (?:and )?not\b", re.IGNORECASE)
_BETWEEN_OPTIONS = re.compile(r"(?:[\s,;/|*$.()-]|\b(?:or|and|maybe|perhaps|possibly|else)\b)+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)\s+(?=[A-Z(])|(?<=is [A-Z]\.)\s+|\s*\n\s*")


def plain(text: str) -> str:
    """An answer in the form in which answers are compared.

    Letter case, spacing, wrapping quotes or emphasis, and a final full stop do not make an answer wrong.
    """
    folded = " ".join(comparable(text).casefold().split())
    return folded.lstrip("\"'`* ").rstrip("\"'`*. ") or folded


def numbers_in(text: str) -> list[re.Match[str]]:
    return list(NUMBER.finditer(re.sub(r"(?<=[-\u2212])[$£€]", "", comparable(text))))


def value_of(number: str) -> float:
    return float(number.replace(",", "").replace("\u2212", "-"))


def as_number(text: str) -> float | None:
    """The number that a whole text is. One with a leading zero, such as 007, is a code."""
    match = _WHOLE_NUMBER.fullmatch(re.sub(r"^-[$£€]", "-", plain(text)))
    return value_of(match[1]) if match and not re.match(r"-?0\d", match[1]) and len(match[1]) < 16 else None


def marked_answer(text: str) -> str | None:
    """What follows the last `####`, "answer is" or the like, or what is in the last `\\boxed{}`."""
    boxed = [(match.start(), match[1]) for match in _BOXED.finditer(text)]
    marked = [(match.end(), _SENTENCE_END.split(text[match.end() :].strip())[0]) for match in _MARKER.finditer(text)]
    if not boxed and not marked:
        return None
    _, answer = max([*marked, *boxed], key=lambda found: found[0])
    return answer.partition("</answer>")[0].strip()


def options_of(task: dict[str, Any]) -> list[str]:
    """The texts of a task's `choices`, which go by the letters A, B and so on."""
    choices = task.get("choices") or task.get("options")
    if isinstance(choices, dict):
        choices = choices["text"] if "text" in choices else list(choices.values())
    return list(map(as_text, choices))[:26] if isinstance(choices, list) else []


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"({letter}) {text}" for letter, text in zip(string.ascii_uppercase, options, strict=False))


def wanted_answer(expected: object, options: Sequence[str]) -> str:
    """The expected answer without its working. Among `options`, it is a letter: a number counts them from 0."""
    text = as_text(expected)
    if options and type(expected) is int and 0 <= expected < len(options):
        return f"({string.ascii_uppercase[expected]})"
    if plain(text) in (plain_options := list(map(plain, options))) and not re.fullmatch(r"\(?[A-Z]\)?", text):
        return f"({string.ascii_uppercase[plain_options.index(plain(text))]})"
    return marked_answer(text) or text.strip()


def arrives_at(reply: str, wanted: str, options: Sequence[str] = (), tolerance: float = 0) -> bool:
    conclusion, is_marked = _conclusion(comparable(reply).replace("{,}", ","))
    if letter := re.fullmatch(r"\(?([A-Z])\)?", wanted):
        return _letters(conclusion, options) == {letter[1]}
    if (number := as_number(wanted)) is not None:
        stated = re.sub(r"(?<=\S) \([^()]*\)", "", conclusion) if is_marked else conclusion
        found = _one(numbers_in(stated.rpartition("=")[2] if is_marked else stated), is_marked=is_marked)
        return found is not None and math.isclose(value_of(found), number, rel_tol=1e-9, abs_tol=tolerance)
    for words in map(str.split, _OPPOSITES):
        if plain(wanted) in words:
            mentions = list(re.finditer(rf"\b(?:not )?(?:{'|'.join(words)})\b", conclusion.lower()))
            other = words[1 - words.index(plain(wanted))]
            return _one(mentions, is_marked=is_marked) in (plain(wanted), f"not {other}")
    endings = [conclusion] if is_marked else [conclusion, conclusion.rpartition(":")[2], reply]
    return _bare(wanted) in map(_bare, endings)


def _bare(text: str) -> str:
    return re.sub(r"[\s$]|\\[()]", "", plain(text)).replace("\\dfrac", "\\frac")


def _conclusion(reply: str) -> tuple[str, bool]:
    """The words that hold the reply's answer, and whether it marks them. If it ends in a list, they are all of that."""
    sentences = [sentence for sentence in _SENTENCE_END.split(reply.strip()) if re.search(r"[^\s`*]", sentence)]
    marked = marked_answer(reply)
    if marked is None:
        items = _run_of(sentences, r"(?:[-*] |\(?[A-Z][.)]).*|\W*(?:(?:or|maybe) )?[\w.,]+\W*")
        is_list = len(items) > 1 and len({len(item.split()) > 2 for item in items}) == 1
        return _REASON.split(", ".join(items) if is_list else "".join(sentences[-1:]))[0], False
    answers = [marked_answer(each) or "" for each in _run_of(sentences, r"\W*(?:\w+,? ){0,2}answer(?: is|:).{1,30}")]
    boxes = _BOXED.findall(sentences[-1])
    offered = max(answers, boxes, key=len)
    return ", ".join(dict.fromkeys(offered)) if len(offered) > 1 else _REASON.split(marked)[0], True


def _run_of(sentences: list[str], pattern: str) -> list[str]:
    """The last sentences, for as long as they match."""
    start = len(sentences)
    while start and re.fullmatch(pattern, sentences[start - 1], re.IGNORECASE):
        start -= 1
    return sentences[start:]


def _letters(conclusion: str, options: Sequence[str]) -> set[str]:
    """The options that these words name, by letter or else by text."""
    found = _LETTER.findall(conclusion)
    bracketed = {letter.upper() for letter, _ in found if letter}
    if found:
        return bracketed or {letter for _, letter in found}
    named = [text for text in map(plain, options) if re.search(rf"(?<!\w){re.escape(text)}(?!\w)", plain(conclusion))]
    longest = [text for text in named if not any(text != other and text in other for other in named)]
    return {letter for letter, text in zip(string.ascii_uppercase, options, strict=False) if plain(text) in longest}


def _one(mentions: list[re.Match[str]], *, is_marked: bool) -> str | None:
    """The first mention after a mark, or else the last. None if it stands in a list with another."""
    if not mentions:
        return None
    pair = mentions[:2] if is_marked else mentions[-2:]
    between = pair[0].string[pair[0].end() : pair[-1].start()]
    is_listed = _BETWEEN_OPTIONS.fullmatch(between) or re.search(r"\bor\b", between)
    return None if is_listed and pair[0][0] != pair[-1][0] else pair[0 if is_marked else -1][0]
