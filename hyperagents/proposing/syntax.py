"""Whether a file parses, in its own language. Nothing in it is run."""

from __future__ import annotations

import shutil
import tempfile
import warnings
from functools import lru_cache
from pathlib import Path, PurePosixPath

from hyperagents.errors import InputError
from hyperagents.formats import strings
from hyperagents.system.process import ask
from hyperagents.util.text import one_line

_CHECKERS = {
    **dict.fromkeys((".sh", ".bash"), ("bash", "-n")),
    **dict.fromkeys((".js", ".mjs", ".cjs"), ("node", "--check")),
    ".rb": ("ruby", "-c"),
    ".php": ("php", "-l"),
    ".go": ("gofmt", "-e"),
}


@lru_cache(maxsize=512)
def parse_error(path: str, text: str) -> str | None:
    """Why the file does not parse. None if it does, or if this machine has nothing to tell with."""
    suffix = PurePosixPath(path).suffix.lower()
    if suffix in _CHECKERS:
        return _checker_error(path, text, _CHECKERS[suffix])
    try:
        if strings.holds_strings(path):
            strings.meaning(path, text.encode())
        if suffix == ".py":  # a `return` outside a function parses, and does not compile
            with warnings.catch_warnings(action="ignore"):
                compile(text.encode(), path, "exec", dont_inherit=True)
    except (InputError, SyntaxError) as error:
        return str(error)
    return None


def _checker_error(path: str, text: str, command: tuple[str, ...]) -> str | None:
    if not shutil.which(command[0]):
        return None
    with tempfile.TemporaryDirectory(prefix="hyperagents-") as folder:
        file = Path(folder, PurePosixPath(path).name)
        file.write_bytes(text.encode())
        done = ask([*command, str(file)])
    return f"{path} does not parse: {one_line(done.output.replace(str(file), path), 200)}" if done.code else None
