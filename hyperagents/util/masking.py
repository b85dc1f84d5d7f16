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
# Anything shorter is a stand-in, such as "none".
_SHORTEST_KEY = 8
_SHORTEST_SECRET = 12


def custom_headers() -> dict[str, str]:
    """The extra HTTP headers that the Anthropic SDK reads from the environment."""
    lines = (line.partition(":") for line in os.environ.get("ANTHROPIC_CUSTOM_HEADERS", "").split("\n"))
    return {name.strip(): value.strip() for name, colon, value in lines if colon}


def _looks_secret(name: str, value: str) -> bool:
    return len(value) >= _SHORTEST_SECRET and bool(_SECRET_NAME.search(name)) and not value.startswith("/")


class Secrets:
    """Finds and masks model keys, and the value of any variable with a name like `DB_PASSWORD`."""

    def __init__(self, key_variables: Iterable[str] = ()) -> None:
        key_names = {*_MODEL_KEYS, *key_variables}
        keys = {os.environ[name]: name for name in sorted(key_names) if len(os.environ.get(name, "")) >= _SHORTEST_KEY}
        copies = {name for name, value in os.environ.items() if any(key in value for key in keys)}
        self.key_holders = key_names | copies  # the variables that are for a model key, or have one in their value
        others = {value: name for name, value in os.environ.items() if _looks_secret(name, value)}
        headers = {value: name for name, value in custom_headers().items() if len(value) >= _SHORTEST_SECRET}
        self._names = others | keys | headers  # by secret
        longest_first = sorted(self._names, key=len, reverse=True)
        self._pattern = re.compile("|".join([*map(re.escape, longest_first), _ANTHROPIC_KEY]))

    def found_in(self, text: str) -> set[str]:
        return set(self._pattern.findall(text))

    def mask(self, text: str) -> str:
        """The text with each secret replaced by its name, in brackets."""
        return self._pattern.sub(lambda match: f"[{self._names.get(match[0], 'key')}]", text)

    def mask_values(self, value: Any) -> Any:
        """Mask every text in nested dicts."""
        if isinstance(value, dict):
            return {key: self.mask_values(item) for key, item in value.items()}
        return self.mask(value) if isinstance(value, str) else value

    def mask_files(self, folder: Path) -> None:
        """Rewrite each file under the folder that holds a secret."""
        if not folder.exists():
            return
        for path in folder.rglob("*"):
            with contextlib.suppress(OSError):  # they are a script's files, and may have any permissions
                if path.is_file() and not path.is_symlink() and path.stat().st_size <= limits.TABLE_BYTES:
                    self._mask_file(path)

    def _mask_file(self, path: Path) -> None:
        text = path.read_bytes().decode("utf-8", "surrogateescape")
        masked = self.mask(text)
        if masked != text:
            path.unlink()  # it may be a hard link to a file of the user's
            path.write_bytes(masked.encode("utf-8", "surrogateescape"))
