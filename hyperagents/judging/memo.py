"""The paid steps of one job, kept as each ends, so that another attempt at that job buys none of them again."""

from __future__ import annotations

import json
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from hyperagents.spec.variant import digest_of
from hyperagents.store.files import write_whole


@dataclass(frozen=True)
class Memo:
    """JSON values by key, one file for each, with secrets masked."""

    folder: Path | None = None  # with none, nothing is kept
    mask: Callable[[str], str] = str

    def get(self, key: object) -> Any:
        if not self.folder:
            return None
        path = self.folder / digest_of(key)
        return json.loads(path.read_bytes()) if path.exists() else None

    def put(self, key: object, value: object) -> None:
        if self.folder:
            write_whole(self.folder / digest_of(key), self.mask(json.dumps(value)).encode())

    def once(self, key: object, make: Callable[[], Any]) -> Any:
        """The value that is kept for the key, or else what `make` gives, which is then kept."""
        value = self.get(key)
        if value is None:
            value = make()
            self.put(key, value)
        return value
