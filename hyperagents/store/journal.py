"""Append-only history: a versioned file of events."""

from __future__ import annotations

import contextlib
import functools
import json
import mmap
import os
import re
import time
from collections.abc import Collection, Iterable, Iterator
from io import FileIO
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import ConfigDict, TypeAdapter, ValidationError

from hyperagents.errors import InputError
from hyperagents.spec.events import BaseEvent, UnknownEvent
from hyperagents.store.files import write_whole

# 2 added outcomes that are left out, which a reader of 1 would count as scores of 0. Every journal of 1 is one of 2.
FORMAT = 2
_LONG = 8 * 1024 * 1024  # bytes
_LINE = re.compile(rb"\n([^\n]*+)(?=\n)")  # a whole line, other than the first
E = TypeVar("E", bound=BaseEvent)


class Journal(Generic[E]):
    """A file of events, one JSON object to a line.

    The first line gives the format. A writer must hold the file's lock; readers need none.
    """

    def __init__(self, path: Path, events: Any, version: int = FORMAT) -> None:
        self.path = path
        self._version = version
        self._header = _header(version)
        self._events = events
        self._file: FileIO | None = None
        self._ends_whole = False

    def read(self) -> list[E]:
        """Every whole event. A torn last line was never acknowledged, and is ignored; other damage is an error."""
        data = self._bytes()
        return self._parsed(data, _LINE.finditer(data))

    def skim(self, summary: str, summed_up: Collection[str]) -> list[E]:
        """As `read`, less the events of the `summed_up` kinds that come before the last `summary` event."""
        data = self._bytes()
        cut = data.rfind(f',"event":"{summary}",'.encode(), 0, data.rfind(b"\n") + 1)
        cut = max(0, data.rfind(b"\n", 0, max(0, cut)))
        others = re.compile(rf'\n(?!{{"at":[\d.]+,"event":"(?:{"|".join(summed_up)})")([^\n]*)'.encode())
        return self._parsed(data, [*others.finditer(data, 0, cut), *_LINE.finditer(data, cut)])

    def since(self, kind: str) -> list[E]:
        """The events after the last one of this kind, or all of them."""
        data = self._bytes()
        return self._parsed(data, _LINE.finditer(data, max(0, data.rfind(f',"event":"{kind}",'.encode()))))

    def only(self, kind: str) -> list[E]:
        """The events of one kind. The others are not parsed."""
        data = self._bytes()
        lines = []
        end = 0
        while (found := data.find(f',"event":"{kind}",'.encode(), end)) >= 0:
            if not (line := _LINE.match(data, data.rfind(b"\n", 0, found))):
                break  # it is torn
            lines.append(line)
            end = line.end()
        return [event for event in self._parsed(data, lines) if getattr(event, "event", None) == kind]

    @property
    def was_deleted(self) -> bool:
        """Whether the file that is kept open no longer has a name."""
        return bool(self._file) and not self.path.exists()

    def first_if_format(self, version: int) -> E | None:
        """The first event, if the file has that format. It reads no further, and passes over a damaged file."""
        with self.path.open("rb") as file, contextlib.suppress(InputError):
            if (header := file.readline()) == _header(version):
                data = header + file.readline()
                return next(iter(self._parsed(data, _LINE.finditer(data))), None)
        return None

    def begin(self, event: E) -> None:
        """Create the file with its first event.

        That is written whole or not at all, so that a run which has a journal can be resumed.
        """
        write_whole(self.path, self._header + _line_of(_stamped(event)))

    def append(self, event: E, sync: bool = True) -> E:
        """Write the event, and return it with its time.

        Without `sync`, it outlives a kill but may not outlive a power cut.
        """
        event = _stamped(event)
        with self.kept_open():
            assert self._file
            line = _line_of(event) if self._ends_whole else self._mend() + _line_of(event)
            self._ends_whole = False
            while line:
                line = line[self._file.write(line) :]
            self._ends_whole = True
            if sync:
                os.fsync(self._file.fileno())
        return event

    @contextlib.contextmanager
    def kept_open(self) -> Iterator[None]:
        """Makes many appends quicker, for a writer that holds the lock throughout."""
        if self._file:
            yield
            return
        try:
            with self.path.open("a+b", buffering=0) as self._file:
                yield
        finally:
            self._file = None
            self._ends_whole = False

    def _mend(self) -> bytes:
        """Cut off a torn last line. Returns what must be written before the next event."""
        assert self._file
        size = self._file.seek(0, os.SEEK_END)
        if size and os.pread(self._file.fileno(), 1, size - 1) != b"\n":
            size = self._file.truncate(self.path.read_bytes().rfind(b"\n") + 1)
        return b"" if size else self._header

    def _bytes(self) -> bytes | mmap.mmap:
        """The file's content, once its first line shows a format that this release can read."""
        data: bytes | mmap.mmap = b""
        if self.path.exists() and (size := self.path.stat().st_size):
            with self.path.open("rb") as file:  # a long journal is mapped, which is quicker than a copy
                data = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) if size > _LONG else file.read()
        try:
            header_end = data.find(b"\n")
            if header_end >= 0:
                version = json.loads(data[:header_end])["format"]
                if version > self._version:
                    raise InputError(f"{self.path} has format {version}: it needs a newer hyperagents")
        except (ValueError, KeyError, TypeError):
            raise InputError(f"{self.path}: line 1 is damaged: it does not give the format") from None
        return data

    def _parsed(self, data: bytes | mmap.mmap, lines: Iterable[re.Match[bytes]]) -> list[E]:
        events = []
        for line in lines:
            try:
                events.append(_event_from(json.loads(line[1]), _adapter(self._events)))
            except (ValueError, ValidationError) as error:
                number = data[: line.end()].count(b"\n") + 1
                raise InputError(f"{self.path}: line {number} is damaged: {str(error).splitlines()[0]}") from None
        return events


def _event_from(stored: Any, adapter: TypeAdapter[Any]) -> Any:
    """A stored line as its event, or as an `UnknownEvent` if a newer release wrote it."""
    try:
        return adapter.validate_python(stored)
    except ValidationError as error:
        if any(problem["type"] != "union_tag_invalid" for problem in error.errors()):
            raise
        return UnknownEvent.model_validate(stored)  # of an unknown kind, or about a job of one


@functools.cache
def _adapter(events: Any) -> TypeAdapter[Any]:
    return TypeAdapter(events, config=ConfigDict(defer_build=True))


def _stamped(event: E) -> E:
    return event.model_copy(update={"at": round(time.time(), 3)})


def _header(version: int) -> bytes:
    return json.dumps({"format": version}).encode() + b"\n"


def _line_of(event: BaseEvent) -> bytes:
    return json.dumps(event.model_dump(), separators=(",", ":")).encode() + b"\n"
