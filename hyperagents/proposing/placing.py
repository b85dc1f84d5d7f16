"""Where in a variant a new instruction goes, when the model that wrote it has not said."""

from __future__ import annotations

import contextlib
import re
from dataclasses import dataclass
from random import Random

from hyperagents.errors import Refused
from hyperagents.evaluation.clusters import words_of
from hyperagents.formats import front_matter
from hyperagents.formats.definitions import Definition
from hyperagents.proposing import placeholders
from hyperagents.proposing.request import ProposalRequest
from hyperagents.spec.targets import is_prose, key_of, main_file_first
from hyperagents.spec.variant import Variant

_NOT_PLAIN = re.compile(
    r"^[ \t]*(```|~~~).*?^[ \t]*\1|<!-- hyperagents:lock -->.*?<!-- /hyperagents:lock -->", re.MULTILINE | re.DOTALL
)
_SENTENCE = r"[^\W\d].*[.!?\u3002\uff01\uff1f]"
_PLAIN_LINE = re.compile(rf"^[ \t]*(?:[-*] |\d+\. )?({_SENTENCE})[ \t]*\r?$", re.MULTILINE)
# Shares of words in common.
_SAME_TOPIC = 0.5
_SAME_THING = 0.85
_SHORT_WORD = 3  # letters. Such words say little about a topic.


@dataclass(frozen=True)
class Place:
    """Prose that an instruction can go into: the body or the description of one part of a variant."""

    variant: Variant
    part: str
    is_description: bool

    @property
    def text(self) -> str:
        whole = self.variant.texts[self.part]
        if key_of(self.part):
            return whole
        if self.is_description:
            return Definition(self.part, whole).description or ""
        return whole[front_matter.body_start(whole) :].removeprefix("\ufeff")

    def plain_lines(self) -> list[str]:
        """The lines that are sentences, outside fences and locks, and without their list markers."""
        lines = _PLAIN_LINE.findall(_NOT_PLAIN.sub("", self.text))
        return [line for line in lines if self.text.count(line) == 1 and not placeholders.named(line)]

    def with_instruction(self, instruction: str, rng: Random) -> Variant:
        """The variant with a new instruction here. Raises `Refused` if the text already says it.

        Half the time, it takes the place of a line on the same topic, since that line may be what misleads.
        """
        shares = {line: _share(line, instruction) for line in self.plain_lines()}
        if any(min(share, _share(instruction, line)) >= _SAME_THING for line, share in shares.items()):
            raise Refused("the prompt already says that")
        nearest = max(shares, key=shares.__getitem__, default=None)
        if nearest and shares[nearest] >= _SAME_TOPIC and rng.random() < 0.5:
            return self.with_line_replaced(nearest, instruction)
        return self.with_addition(instruction)

    def with_line_replaced(self, line: str, new: str) -> Variant:
        return self._with_text(self.text.replace(line, new))

    def with_addition(self, instruction: str) -> Variant:
        """The variant with the instruction added.

        It goes at the end, which small models heed most, unless the end is where a template takes its input.
        """
        text = self.text.rstrip()
        ending = self.text[len(text) :]
        line_end = "\r\n" if "\r\n" in self.variant.texts[self.part] else "\n"
        if self.is_description:
            return self._with_text(f"{text} {instruction}{ending}")
        if (start := _start_of_input(text)) is not None:
            return self._with_text(f"{text[:start]}{instruction}{2 * line_end}{text[start:]}{ending}")
        if not text:
            gap = ""
        elif re.fullmatch(_SENTENCE, text.rpartition("\n")[2]):
            gap = line_end
        else:
            gap = 2 * line_end
        return self._with_text(f"{text}{gap}{instruction}{ending}")

    def _with_text(self, text: str) -> Variant:
        whole = self.variant.texts[self.part]
        if self.is_description and not key_of(self.part):
            text = front_matter.with_values(whole, {"description": text})
        else:
            text = whole.removesuffix(self.text) + text
        return self.variant.with_texts({self.part: text})


def places_in(request: ProposalRequest) -> list[Place]:
    """The places in the parent that the guard would let change, a skill's main file first."""
    places = []
    for part in main_file_first(filter(is_prose, request.parent.texts)):
        places.append(Place(request.parent, part, is_description=key_of(part) == "description"))
        if not key_of(part) and Definition(part, request.parent.texts[part]).description:
            places.append(Place(request.parent, part, is_description=True))
    allowed = []
    for place in places:
        with contextlib.suppress(Refused):
            request.check(place.with_addition("x"))
            allowed.append(place)
    return allowed


def _start_of_input(text: str) -> int | None:
    """If the text ends as a template does, with an input or a cue to answer: the place after its last prose."""
    masked = _NOT_PLAIN.sub(lambda block: " " * len(block[0]), text)
    prose = [line for line in _PLAIN_LINE.finditer(masked) if not placeholders.named(line[0])]
    start = min(len(text), prose[-1].end() + 1) if prose else 0
    return start if text.endswith(":") or placeholders.named(text[start:]) else None


def _share(line: str, other: str) -> float:
    """Of the line's telling words, the share that the other has too."""
    words = {word for word in words_of(line) if len(word) > _SHORT_WORD}
    return len(words & set(words_of(other))) / max(1, len(words))
