"""Finding the instruction in a small model's reply, which may have wrapped it in chatter, quotes or a list."""

from __future__ import annotations

import re

from hyperagents.errors import Refused
from hyperagents.evaluation.clusters import words_of
from hyperagents.models.messages import Body, answer_of

_LONGEST = 600  # characters
_FEWEST_WORDS = 2
_CHATTER = re.compile(r"(sure|okay|ok|certainly|of course)\b.{0,30}|#+ .*|```.*|\"\"\"", re.IGNORECASE)
_LABEL = re.compile(r"(?:[-*>] |\d+[.)] )?(?:\W*(?:the |one )?(?:new |revised )?(?:instruction|rule)\W*:\**)?\s*", re.I)
_WRAPPED = re.compile(r'"+([^"].*?)"+|\u201c(.*)\u201d|\*\*([^*]*)\*\*')
_SENTENCES = re.compile(r".*(?:[.!?][\"')]?(?=\s|$)|[\u3002\uff01\uff1f])")
_APOLOGY = re.compile(r"(sorry|i(.m| am) (sorry|unable)|i can(.|no)t|as an ai)\b", re.IGNORECASE)


def instruction_in(reply: Body) -> str:
    """The reply's first paragraph that says something, as one line. What follows that is commentary."""
    if reply.get("stop_reason") == "refusal":
        raise Refused("the proposer's model refused")
    paragraphs = [_lines_of(paragraph) for paragraph in re.split(r"\n\s*\n", answer_of(reply))]
    first, *rest = [lines for lines in paragraphs if lines] or [[""]]
    if _introduces(first[-1]) and rest:  # "Here it is:" is dropped below, and "Reply with one of these:" needs its list
        first = first + rest.pop(0)
    if first[1:] and _introduces(first[0]) and _is_sentence(first[1]):
        del first[0]
    if not _introduces(first[0]):
        first = [_unwrapped(line) for line in first]
    instruction = " ".join(" ".join(first).split())
    if len(instruction) > _LONGEST or (reply.get("stop_reason") == "max_tokens" and not rest):
        whole = _SENTENCES.match(instruction[:_LONGEST])
        instruction = whole[0].lstrip('"') if whole else ""
    is_prose = len(words_of(instruction)) >= _FEWEST_WORDS and not instruction.startswith(("{", "[", "<"))
    if not is_prose or _introduces(instruction) or _APOLOGY.match(instruction):
        raise Refused("the reply had no instruction in it")
    return instruction


def _lines_of(paragraph: str) -> list[str]:
    return [line for line in map(str.strip, paragraph.splitlines()) if line and not _CHATTER.fullmatch(line)]


def _introduces(line: str) -> bool:
    """Whether the line ends in a colon."""
    return line.rstrip("* ").endswith((":", "\uff1a"))


def _is_sentence(line: str) -> bool:
    """Whether the line is a whole sentence, or is in quotes or bold.

    A preamble leads to a sentence. An instruction that ends in a colon leads to a format or a list.
    """
    return bool(_WRAPPED.fullmatch(line) or _SENTENCES.fullmatch(line))


def _unwrapped(line: str) -> str:
    """The line without a list marker, a label such as "Instruction:", or the quotes or bold around it."""
    if not _WRAPPED.fullmatch(line):
        line = _LABEL.sub("", line, count=1)
    wrapped = _WRAPPED.fullmatch(line)
    return (wrapped[1] or wrapped[2] or wrapped[3] or "") if wrapped else line
