"""Which of a large folder's files a model is shown. It is given a list, and asks for those that it needs."""

from __future__ import annotations

import json
import re
from collections.abc import Iterable

from hyperagents.models.messages import TEXT, Body, answer_of, json_in, object_of
from hyperagents.models.meter import Meter
from hyperagents.proposing.evidence import evidence, tag
from hyperagents.proposing.request import ProposalRequest
from hyperagents.spec.targets import main_file_first
from hyperagents.spec.variant import Variant
from hyperagents.util.text import one_line, shortened

SHOWN_CHARS = 60_000
_LISTING_CHARS = 40_000
_LANDMARK = re.compile(r"^(?:#{1,2} (.+)|(?:export |async )*(?:def|class|function|func|fn) (\w+))", re.MULTILINE)
_WHICH = (
    "The files are too many to show. Which do you need to read, to mend these failures? "
    'Reply with only {"read": ["path", ...]}, the most needed first.'
)


def shown_files(request: ProposalRequest, meter: Meter, call: Body) -> str:
    """The part of a proposer's prompt that has the files: all of them or, of a large folder, those that it asks for."""
    parent = request.parent
    if parent.chars <= SHOWN_CHARS or not request.folders:
        return files_text(parent, parent.texts)
    index = tag("all_files", listing(parent))
    question = {"role": "user", "content": "\n\n".join([index, evidence(request), _WHICH])}
    schema = object_of(read={"type": "array", "items": TEXT})
    try:
        asked = [
            str(path)
            for path in json_in(answer_of(meter.complete_as_json(call | {"messages": [question]}, schema)))["read"]
        ]
    except (ValueError, KeyError, TypeError):
        asked = []
    wanted = [path for path in dict.fromkeys(asked) if path in parent.texts] or likeliest_files(request)
    return "\n\n".join([index, files_text(parent, within(parent, wanted, SHOWN_CHARS))])


def listing(variant: Variant) -> str:
    """A line for each file, with its headings or definitions if there is room."""
    room = _LISTING_CHARS // len(variant.texts)
    lines = []
    for path, text in variant.texts.items():
        landmarks = ", ".join(heading or name for heading, name in _LANDMARK.findall(text))
        lines.append(f"{path} ({len(text)}) {one_line(landmarks, min(room, 200)) if room > 60 else ''}".rstrip())
    return shortened("\n".join(lines), 3 * _LISTING_CHARS)


def likeliest_files(request: ProposalRequest) -> list[str]:
    """All the files: first those that the failures name, as a traceback does, and then a skill's main file."""
    said = "\n".join(f"{example.outcome.feedback}\n{example.outcome.trace}" for example in request.examples)
    return sorted(main_file_first(request.parent.texts), key=lambda path: path not in said)


def within(variant: Variant, paths: Iterable[str], chars: int) -> list[str]:
    """The first of these files, and as many of the others as fit."""
    taken: list[str] = []
    for path in paths:
        if not taken or len(variant.texts[path]) <= chars:
            taken.append(path)
            chars -= len(variant.texts[path])
    return taken


def files_text(variant: Variant, paths: Iterable[str]) -> str:
    return "\n\n".join(
        tag("file", variant.texts[path].replace("\r\n", "\n"), f" path={json.dumps(path)}") for path in paths
    )
