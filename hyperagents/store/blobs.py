"""Large content, kept by its digest."""

from __future__ import annotations

from pathlib import Path

from hyperagents.errors import InputError
from hyperagents.spec.variant import Variant, digest
from hyperagents.store.files import write_whole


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
