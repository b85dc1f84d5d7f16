"""Chat turns and images in tasks and in prompts, in the shape of either SDK."""

from __future__ import annotations

import base64
import contextlib
import mimetypes
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.files import parse_json
from hyperagents.formats.yaml_text import parse_yaml

Turn = dict[str, Any]
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")


def is_conversation(value: object) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(turn, dict) and "role" in turn for turn in value)


def is_content(value: object) -> bool:
    """Whether it is the parts of one turn, such as a text and an image."""
    kinds = ("text", "image", "image_url", "document")
    return (
        isinstance(value, list)
        and bool(value)
        and all(isinstance(part, dict) and part.get("type") in kinds for part in value)
    )


def turns_in(text: str) -> list[Turn] | None:
    """The turns of a prompt that is written as a list of them, in JSON or YAML."""
    start = text.lstrip()
    with contextlib.suppress(InputError):
        if start.startswith("["):
            data = parse_json(text, "the prompt")
        else:
            data = parse_yaml(text, "the prompt") if start.startswith(("- role:", "- content:")) else None
        if is_conversation(data):
            return list(data)
    return None


def is_image(name: str) -> bool:
    return mimetypes.guess_type(name)[0] in _IMAGE_TYPES


def image_block(name: str, data: bytes) -> dict[str, Any]:
    source = {"type": "base64", "media_type": mimetypes.guess_type(name)[0], "data": base64.b64encode(data).decode()}
    return {"type": "image", "source": source}


def data_url(name: str, data: bytes) -> str:
    return f"data:{mimetypes.guess_type(name)[0]};base64,{base64.b64encode(data).decode()}"
