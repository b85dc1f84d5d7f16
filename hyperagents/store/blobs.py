"""Large content, kept by its digest."""

from __future__ import annotations

from pathlib import Path

from hyperagents.errors import InputError
from hyperagents.spec.transcript import Transcript
from hyperagents.spec.variant import Variant, digest
from hyperagents.store.files import write_whole


class Blobs:
    """A folder of content, each file named by its digest. Any thread may write."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder

    def put(self, data: bytes) -> str:
        """Store the data, and return its digest."""
        name = digest(data)
        if not (self._folder / name).exists():
            write_whole(self._folder / name, data)
        return name

    def get(self, name: str) -> bytes:
        path = self._folder / name
        data = path.read_bytes() if path.exists() else None
        if data is None or digest(data) != name:
            raise InputError(f"{path} is missing or damaged")
        return data

    def transcript(self, name: str | None) -> Transcript:
        """With no name, an empty one."""
        return Transcript.model_validate_json(self.get(name)) if name else Transcript()

    def variant(self, name: str) -> Variant:
        return Variant.load(self.get(name))
