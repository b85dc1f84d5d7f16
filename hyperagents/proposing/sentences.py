"""Finding the instruction in a small model's reply, which may have wrapped it in chatter, quotes or a list."""

from __future__ import annotations

import re

from hyperagents.errors import Refused
from hyperagents.models.messages import Body, answer_of

_SHORTEST, _LONGEST = 10, 600  # characters
_PREAMBLE = re.compile(r"(sure|okay|ok|certainly|of course)\b.{0,30}|.*\b(instructions?|sentences?|rule)\b.*:\W*", re.I)
_LABEL = re.compile(r"[-*>\d.#\s]*(?:(?:the |one )?(?:new |revised )?(?:instruction|rule)\W*:[*\s]*)?", re.IGNORECASE)
_WRAPPED = re.compile(r'"+(.*?)"+|\u201c(.*)\u201d|\*\*([^*]*)\*\*')
_SENTENCES = re.compile(r".*[.!?][\"')]?(?=\s|$)")
_APOLOGY = re.compile(r"(sorry|i('m| am) (sorry|unable)|i can('|no)t|as an ai)\b", re.IGNORECASE)


def instruction_in(reply: Body) -> str:
    """Its first paragraph that says something, as one line. What follows that is commentary."""
    if reply.get("stop_reason") == "refusal":
        raise Refused("the proposer's model refused")
    paragraphs = [_as_one_line(paragraph) for paragraph in re.split(r"\n\s*\n", answer_of(reply))]
    instruction, *commentary = [paragraph for paragraph in paragraphs if paragraph] or [""]
    if len(instruction) > _LONGEST or (reply.get("stop_reason") == "max_tokens" and not commentary):
        whole = _SENTENCES.match(instruction[:_LONGEST])
        instruction = whole[0].lstrip('"') if whole else ""
    is_prose = len(instruction) >= _SHORTEST and not instruction.startswith(("{", "[", "<"))
    if not is_prose or _APOLOGY.match(instruction):
        raise Refused("the reply had no instruction in it")
    return instruction


def _as_one_line(paragraph: str) -> str:
    lines = [line.strip() for line in paragraph.splitlines() if not line.strip().startswith(("```", '"""'))]
    lines += re.findall(r'^"""(.+?)"*$', paragraph, re.MULTILINE)
    if lines and _PREAMBLE.fullmatch(lines[0]):
        del lines[0]
    return " ".join(" ".join(map(_unwrapped, lines)).split())


def _unwrapped(line: str) -> str:
    if not _WRAPPED.fullmatch(line):
        line = _LABEL.sub("", line, count=1)
    wrapped = _WRAPPED.fullmatch(line)
    return (wrapped[1] or wrapped[2] or wrapped[3] or "") if wrapped else line
