"""Append-only history: a versioned file of events, and blobs for large content."""

from __future__ import annotations

import json
import os
import time
import uuid
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import TypeAdapter, ValidationError

from hyperagents.errors import InputError
from hyperagents.events import Stamped
from hyperagents.variant import Variant, digest

FORMAT = 1
E = TypeVar("E", bound=Stamped)


class Journal(Generic[E]):
    """The first line gives the format. A writer must hold the file's lock; readers need none."""

    def __init__(self, path: Path, events: Any) -> None:
        self.path = path
        self._adapter: TypeAdapter[E] = TypeAdapter(events)

    def read(self) -> list[E]:
        """Every whole event. A torn last line was never acknowledged, and is ignored; other damage is an error."""
        lines = self.path.read_bytes().split(b"\n")[:-1] if self.path.exists() else []
        events = []
        for number, line in enumerate(lines, 1):
            try:
                value = json.loads(line)
                if number > 1:
                    events.append(self._adapter.validate_python(value))
                elif value["format"] > FORMAT:
                    raise InputError(f"{self.path} has format {value['format']}: it needs a newer hyperagents")
            except (ValueError, ValidationError, KeyError, TypeError) as error:
                raise InputError(f"{self.path}: line {number} is damaged: {str(error).splitlines()[0]}") from None
        return events

    def append(self, event: E, sync: bool = True) -> E:
        """Returns the event with its time. Without `sync`, it outlives a kill but may not outlive a power cut."""
        event = event.model_copy(update={"at": round(time.time(), 3)})
        line = json.dumps(event.model_dump(), separators=(",", ":")) + "\n"
        with self.path.open("a+b") as file:
            size = file.seek(0, os.SEEK_END)
            if size and os.pread(file.fileno(), 1, size - 1) != b"\n":
                size = file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
            header = "" if size else json.dumps({"format": FORMAT}) + "\n"
            file.write((header + line).encode())
            file.flush()
            if sync:
                os.fsync(file.fileno())
        return event


def write_whole(path: Path, data: bytes) -> None:
    """Replace a file in one step, keeping its permissions. A symlink at `path` is replaced, not written through."""
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".hyperagents-{uuid.uuid4().hex}")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if path.exists():
            draft.chmod(path.stat().st_mode)
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


class Blobs:
    """Content by digest. Any thread may write."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, data: bytes) -> str:
        name = digest(data)
        if not (self._folder / name).exists():
            write_whole(self._folder / name, data)
        return name

    def get(self, name: str) -> bytes:
        path = self._folder / name
        if not path.exists() or digest(data := path.read_bytes()) != name:
            raise InputError(f"{path} is missing or damaged")
        return data

    def variant(self, name: str) -> Variant:
        return Variant.load(self.get(name))
