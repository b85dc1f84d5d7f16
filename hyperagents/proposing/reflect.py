"""The `reflect` operator: a model reads failures and returns a few exact edits."""

from __future__ import annotations

import json
from collections.abc import Iterable
from importlib import resources

from hyperagents.errors import Refused
from hyperagents.models.messages import TEXT, Body, cached_system, json_in, object_of, text_of
from hyperagents.models.meter import Meter
from hyperagents.phrases import one_line
from hyperagents.proposing.brief import Brief, Draft, Shown, describe
from hyperagents.proposing.edits import Edit, apply_edits

FIELD_CHARS = 3000


def _schema(paths: Iterable[str]) -> Body:
    edit = object_of(path=TEXT | {"enum": list(paths)}, old=TEXT, new=TEXT)
    return object_of(summary=TEXT, edits={"type": "array", "items": edit}, memory=TEXT)


def reflect(brief: Brief, meter: Meter, max_tokens: int, instructions: str | None) -> Draft:
    """A reply that cannot be used, or that the guard refuses, gets one chance of repair."""
    request: Body = {
        "max_tokens": max_tokens,
        "system": cached_system(f"{instructions_or_default(instructions)}\n\n{_text('reply.md')}"),
        "output_config": {"format": {"type": "json_schema", "schema": _schema(brief.parent.texts)}},
        "messages": [{"role": "user", "content": _question(brief)}],
    }
    reply = meter.complete(request)
    try:
        return _draft(brief, reply)
    except Refused as refusal:
        request["messages"] = [
            *request["messages"],
            {"role": "assistant", "content": text_of(reply["content"]).strip() or "(no reply)"},
            {
                "role": "user",
                "content": f"That was refused: {refusal}. No edit was applied. Send the whole object again.",
            },
        ]
    return _draft(brief, meter.complete(request))


def instructions_or_default(own: str | None) -> str:
    return (own or _text("instructions.md")).strip()


def _text(name: str) -> str:
    return resources.files(__package__).joinpath(name).read_text("utf-8")


def _draft(brief: Brief, reply: Body) -> Draft:
    if reply.get("stop_reason") != "end_turn":
        raise Refused(f"the reply was not finished: it stopped on {reply.get('stop_reason')}")
    try:
        answer = json_in(text_of(reply["content"]))
        edits = [Edit(edit["path"], edit["old"], edit["new"]) for edit in answer["edits"]]
        if not all(isinstance(value, str) for edit in edits for value in vars(edit).values()):
            raise TypeError
    except (ValueError, KeyError, TypeError):
        raise Refused('the reply is not a JSON object with "edits", each with "path", "old" and "new"') from None
    brief.new_memory.extend([str(answer["memory"])] if answer.get("memory") else [])
    variant = apply_edits(brief.parent, edits)
    brief.check(variant)
    summary = one_line(str(answer.get("summary") or "")) or describe(brief.parent, variant)
    return Draft(variant, summary)


def _question(brief: Brief) -> str:
    files = [
        _tag("file", text.replace("\r\n", "\n"), f" path={json.dumps(path)}")
        for path, text in brief.parent.texts.items()
    ]
    return "\n\n".join([*files, evidence(brief)])


def evidence(brief: Brief) -> str:
    lists = {"rules": brief.rules, "notes_from_the_user": brief.notes, "already_tried": brief.tried}
    return "\n\n".join(
        [
            *map(_result, brief.examples),
            *(_tag(name, _bullets(lines)) for name, lines in lists.items() if lines),
            *[_tag("memory", brief.memory)] * bool(brief.memory),
        ]
    )


def _result(shown: Shown) -> str:
    task, outcome = shown.task, shown.outcome
    fields = {
        "input": task.input,
        "output": outcome.output or "(nothing)",
        "expected": task.expected,
        "feedback": outcome.feedback,
        "trace": outcome.trace,
    }
    score = f' {"score_of_its_batch" if outcome.block else "score"}="{outcome.score:.2f}"'
    body = "\n".join(_tag(name, _cut(text)) for name, text in fields.items() if text)
    return _tag("task", body, f' domain="{shown.domain}"{score}')


def _tag(name: str, text: str, attributes: str = "") -> str:
    return f"<{name}{attributes}>\n{text}\n</{name}>"


def _bullets(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)


def _cut(text: str) -> str:
    half = FIELD_CHARS // 2
    return (
        text if len(text) <= FIELD_CHARS else f"{text[:half]}\n[{len(text) - 2 * half} characters cut]\n{text[-half:]}"
    )
