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
    folder: Path | None = None  # with none, nothing is kept
    mask: Callable[[str], str] = str

    def get(self, key: object) -> Any:
        path = self.folder and self.folder / digest_of(key)
        return json.loads(path.read_bytes()) if path and path.exists() else None

    def put(self, key: object, value: object) -> None:
        if self.folder:
            write_whole(self.folder / digest_of(key), self.mask(json.dumps(value)).encode())

    def once(self, key: object, make: Callable[[], Any]) -> Any:
        if (value := self.get(key)) is None:
            self.put(key, value := make())
        return value
