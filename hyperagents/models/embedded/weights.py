"""A checkpoint's weights, read one matrix at a time."""

from __future__ import annotations

import json
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hyperagents.errors import InputError


class Weights:
    """A bfloat16 safetensors file. NumPy has no such type, so the safetensors library cannot load it for us."""

    def __init__(self, path: Path) -> None:
        self._path = path
        raw = np.memmap(path, dtype=np.uint8, mode="r")
        header_end = 8 + int.from_bytes(raw[:8].tobytes(), "little")
        self._index = json.loads(raw[8:header_end].tobytes())
        self._data = raw[header_end:]
        self.names = [name for name in self._index if name != "__metadata__"]

    def __getitem__(self, name: str) -> NDArray[np.float32]:
        entry = self._index[name]
        if entry["dtype"] != "BF16":
            raise InputError(f"{self._path}: the embedded model needs bfloat16 weights, not {entry['dtype']}")
        start, end = entry["data_offsets"]
        halves = np.asarray(self._data[start:end]).view("<u2")
        return (halves.astype(np.uint32) << 16).view(np.float32).reshape(entry["shape"])
