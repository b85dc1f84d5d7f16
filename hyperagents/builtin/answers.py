"""The answer at which a reply arrives, after whatever reasoning. A reply that offers several has given none."""

from __future__ import annotations

import itertools
import math
import re
import string
from collections.abc import Callable, Sequence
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
_LETTER = re.compile(
    r"(?<!\w)\(([A-Za-z])\)|(?<![\w'-])([B-HJ-Z]|[AI](?![ '][a-z])|[AI](?= (?:or|and|is)\b))(?![\w'-])"
)
_OPPOSITES = ("true false", "yes no", "valid invalid", "plausible implausible")
_REASON = re.compile(r"(?<=[\w),]) (?:because|since|rather than|instead of)\b|, (?:and )?not\b", re.IGNORECASE)
_BETWEEN_OPTIONS = re.compile(r"(?:[\s,;/|*$.()-]|\b(?:or|and|maybe|perhaps|possibly|else)\b)+", re.IGNORECASE)
_SENTENCE_END = re.compile(r"(?<=[.!?])(?<!\b[A-Z]\.)(?<!\b[A-Z][a-z]\.)\s+(?=[A-Z(])|(?<=is [A-Z]\.)\s+|\s*\n\s*")
_ITEM = r"(?:[-*] |\(?[A-Z][.)]).*|\W*(?:(?:or|maybe) )*[\w.,]+\W*"  # a sentence that only offers one answer
_DENIAL = r"(?:\bnot|n't)(?: an?| option)? "
_ARITHMETIC = re.compile(r"\\(?:d?frac|pi|sqrt)|\^|\d ?/ ?\d")


def folded(text: str) -> str:
    """The text without its letter case, its spacing and its Unicode forms."""
    return " ".join(comparable(text).casefold().split())


def plain(text: str) -> str:
    """An answer in the form in which answers are compared.

    Letter case, spacing, wrapping quotes or emphasis, and a final full stop do not make an answer wrong.
    """
    words = folded(text)
    return words.lstrip("\"'`* ").rstrip("\"'`*. ") or words


def numbers_in(text: str) -> list[re.Match[str]]:
    return list(NUMBER.finditer(re.sub(r"(?<=[-\u2212])[$£€]", "", comparable(text))))


def value_of(number: str) -> float:
    return float(number.replace(",", "").replace("\u2212", "-"))


def as_number(text: str) -> float | None:
    """The number that a whole text is. One with a leading zero, such as 007, is a code."""
    match = _WHOLE_NUMBER.fullmatch(re.sub(r"^-[$£€]", "-", plain(text)))
    return value_of(match[1]) if match and not re.match(r"-?0\d", match[1]) and len(match[1]) < 16 else None


def _without_latex(text: str) -> str:
    """The text without what only lays a formula out."""
    text = re.sub(r"\\(?:text|textbf|mathrm|mathbf)\{([^{}]*)\}", r"\1", text.replace("{,}", ","))
    return re.sub(r"\\[\[\]()!,]|\$\$", "", text).replace("\\$", "$").replace("\\%", "%").replace("\\dfrac", "\\frac")


def _sentences(text: str) -> list[str]:
    return [sentence for sentence in _SENTENCE_END.split(text.strip()) if re.search(r"[^\s`*]", sentence)]


def marked_answer(text: str) -> str | None:
    """What follows the last `####` or "answer is", with any others that it offers, or the last `\\boxed{}`."""
    marks = [*_MARKER.finditer(text), *_BOXED.finditer(text)]
    if not marks:
        return None
    mark = max(marks, key=lambda match: match.end() if match.re is _MARKER else match.start())
    if mark.re is _BOXED:
        return mark[1].strip()
    first, *others = _sentences(text[mark.end() :].partition("</answer>")[0]) or [""]
    offered = itertools.takewhile(lambda sentence: re.fullmatch(_ITEM, sentence, re.IGNORECASE), others)
    is_list = re.fullmatch(_ITEM, first) or any(each.lower().startswith("or ") for each in others[:1])
    return ", ".join([first, *(each for each in offered if is_list and not each.endswith("!"))])


def options_of(task: dict[str, Any]) -> list[str]:
    """The texts of a task's `choices`, which go by the letters A, B and so on."""
    choices = task.get("choices") or task.get("options")
    if isinstance(choices, dict):
        choices = choices["text"] if "text" in choices else list(choices.values())
    return list(map(as_text, choices))[:26] if isinstance(choices, list) else []


def lettered(options: Sequence[str]) -> str:
    return "\n".join(f"({letter}) {text}" for letter, text in zip(string.ascii_uppercase, options, strict=False))


def wanted_answer(expected: object, task: dict[str, Any]) -> str:
    """The expected answer without its working. Among a task's choices it is a letter, and a number counts from 0."""
    text = as_text(expected).strip()
    options = list(map(plain, options_of(task)))
    labels = task["choices"].get("label", list(task["choices"])) if isinstance(task.get("choices"), dict) else []
    if options and text in labels:
        return f"({string.ascii_uppercase[labels.index(text)]})"
    is_place = text.isdecimal() and int(text) < len(options) and (type(expected) is int or text not in options)
    if is_place or (plain(text) in options and not re.fullmatch(r"\(?[A-Z]\)?", text)):
        return f"({string.ascii_uppercase[int(text) if is_place else options.index(plain(text))]})"
    return marked_answer(_without_latex(text)) or text


def arrives_at(reply: str, wanted: str, options: Sequence[str] = (), tolerance: float = 0) -> bool:
    reply = _without_latex(comparable(reply))
    if letter := re.fullmatch(r"\(?([A-Z])\)?", wanted):
        conclusion, _ = _conclusion(reply, lambda sentence: bool(_letters(sentence, options)))
        return _letters(conclusion, options) == {letter[1]}
    if (number := as_number(wanted)) is not None:
        found = _number(*_conclusion(reply, lambda sentence: bool(numbers_in(sentence))))
        return found is not None and math.isclose(value_of(found), number, rel_tol=1e-9, abs_tol=tolerance)
    for words in map(str.split, _OPPOSITES):
        if plain(wanted) in words:
            return _side(reply, words) == plain(wanted)
    conclusion, is_marked = _conclusion(reply, bool)
    endings = [conclusion] if is_marked else [conclusion, conclusion.rpartition(":")[2], reply]
    return _bare(wanted) in map(_bare, endings)


def _bare(text: str) -> str:
    return re.sub(r"[\s$]", "", plain(_without_latex(text)))


def _conclusion(reply: str, has_answer: Callable[[str], bool]) -> tuple[str, bool]:
    """The words that hold the reply's answer, and whether it marks them. If it ends in a list, they are all of that."""
    sentences = _sentences(reply)
    marked = marked_answer(reply)
    if marked is None:
        if len(sentences) > 1 and not has_answer(sentences[-1]) and not re.fullmatch(_ITEM, sentences[-1]):
            sentences.pop()  # such as an offer of more help
        items = _run_of(sentences, _ITEM)
        is_list = len(items) > 1 and len({len(item.split()) > 2 for item in items}) == 1
        return _REASON.split(", ".join(items) if is_list else "".join(sentences[-1:]))[0], False
    answers = [marked_answer(each) or "" for each in _run_of(sentences, r"\W*(?:\w+,? ){0,2}answer(?: is|:).{1,30}")]
    boxes = _BOXED.findall(" ".join(_run_of(sentences, r"\W*(?:or\W*)?(?:\\boxed.*)?")) or sentences[-1])
    offered = max(answers, boxes, key=len)
    return ", ".join(dict.fromkeys(offered)) if len(offered) > 1 else _REASON.split(marked)[0], True


def _run_of(sentences: list[str], pattern: str) -> list[str]:
    """The last sentences, for as long as they match."""
    start = len(sentences)
    while start and re.fullmatch(pattern, sentences[start - 1], re.IGNORECASE):
        start -= 1
    return sentences[start:]


def _letters(conclusion: str, options: Sequence[str]) -> set[str]:
    """The options that these words name and do not deny, by letter or else by text."""
    words = re.sub(rf"{_DENIAL}\(?[A-Z]\b\)?", "", conclusion)
    named = set()
    by_length = sorted(zip(string.ascii_uppercase, options, strict=False), key=lambda option: -len(option[1]))
    for letter, text in by_length:
        if not re.fullmatch(r"\(?[A-Za-z]\)?", text):
            pattern = rf"(?<![\w.]){re.escape(plain(text))}(?!\w|\.\d)"
            words, mentions = re.subn(pattern, "", re.sub(_DENIAL + pattern, "", words, flags=re.I), flags=re.I)
            named |= {letter} if mentions else set()
    return {(bracketed or bare).upper() for bracketed, bare in _LETTER.findall(words)} or named


def _number(conclusion: str, is_marked: bool) -> str | None:
    """The one number that a conclusion gives. A mark is followed by it, unless a whole sentence follows the mark."""
    if is_marked:
        conclusion = re.sub(r"(?<=\S) \([^()]*\)", "", conclusion).rpartition("=")[2]
    mentions = numbers_in(conclusion)
    leads = is_marked and bool(re.match(r"\W*(?:about |approximately )?\W*\d", conclusion))
    found = _one(mentions, is_first=leads)
    if found is None or re.search(_DENIAL + r"\W*$", found.string[: found.start()]):
        return None
    return None if _ARITHMETIC.search(found.string[max(0, found.start() - 9) : found.end() + 5]) else found[0]


def _side(reply: str, words: list[str]) -> str | None:
    """Which of two opposite words a reply says. A "no" before another word, as in "no idea", is not one."""
    pattern = re.compile(rf"({_DENIAL})?\b({'|'.join(words)})\b(?<!\bno(?= (?!or\b)[a-z]))", re.IGNORECASE)
    conclusion, is_marked = _conclusion(reply, lambda sentence: bool(pattern.search(sentence)))
    opening = re.match(r"\W*(?:yes|no)[,.!]", reply, re.IGNORECASE) if "yes" in words and not is_marked else None
    found = _one(list(pattern.finditer(reply if opening else conclusion)), is_first=is_marked or bool(opening))
    if not found:
        return None
    place = words.index(found[2].lower())
    return words[1 - place if found[1] else place]


def _one(mentions: list[re.Match[str]], *, is_first: bool) -> re.Match[str] | None:
    """The first mention, or the last. None if it stands in a list with another."""
    if not mentions:
        return None
    pair = mentions[:2] if is_first else mentions[-2:]
    between = pair[0].string[pair[0].end() : pair[-1].start()]
    is_listed = _BETWEEN_OPTIONS.fullmatch(between) or re.search(r"\bor\b", between)
    return None if is_listed and pair[0][0].lower() != pair[-1][0].lower() else pair[0 if is_first else -1]
