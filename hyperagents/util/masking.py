"""Keeping keys out of everything that is stored or shown."""

from __future__ import annotations

import contextlib
import os
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

from hyperagents.util import limits

_MODEL_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN", "CLAUDE_CODE_OAUTH_TOKEN", "OPENAI_API_KEY")
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD", re.IGNORECASE)
_ANTHROPIC_KEY = r"sk-ant-[A-Za-z0-9_-]{20,}"  # a script may have read one from a file
_SHORTEST_KEY, _SHORTEST_SECRET = 8, 12  # anything shorter is a stand-in, such as "none"


def custom_headers() -> dict[str, str]:
    """Those that the Anthropic SDK reads from the environment."""
    lines = (line.partition(":") for line in os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


class Secrets:
    """Model keys, and the value of any variable with a name like `DB_PASSWORD`."""

    def __init__(self, key_variables: Iterable[str] = ()) -> None:
        named = {*_MODEL_KEYS, *key_variables}
        environment = os.environ
        keys = {value: name for name in sorted(named) if len(value := environment.get(name, "")) >= _SHORTEST_KEY}
        self.key_holders = named | {name for name, value in environment.items() if any(key in value for key in keys)}
        self._names = {
            value: name
            for name, value in environment.items()
            if len(value) >= _SHORTEST_SECRET and _SECRET_NAME.search(name) and not value.startswith("/")
        } | keys
        self._names |= {value: name for name, value in custom_headers().items() if len(value) >= _SHORTEST_SECRET}
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, longest_first), _ANTHROPIC_KEY]))

    def found_in(self, text: str) -> set[str]:
        return set(self._pattern.findall(text))

    def mask(self, text: str) -> str:
        return self._pattern.sub(lambda found: f"[{self._names.get(found[0], 'key')}]", text)

    def mask_values(self, value: Any) -> Any:
        """Every text in nested dicts."""
        if isinstance(value, dict):
            return {key: self.mask_values(item) for key, item in value.items()}
        return self.mask(value) if isinstance(value, str) else value

    def mask_files(self, folder: Path) -> None:
        for path in folder.rglob("*") if folder.exists() else ():
            with contextlib.suppress(OSError):  # they are a script's files, and may have any permissions
                if path.is_file() and not path.is_symlink() and path.stat().st_size <= limits.TABLE_BYTES:
                    text = path.read_bytes().decode("utf-8", "surrogateescape")
                    if (masked := self.mask(text)) != text:
                        path.unlink()  # it may be a hard link to a file of the user's
                        path.write_bytes(masked.encode("utf-8", "surrogateescape"))
