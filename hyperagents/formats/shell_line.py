"""What a line for the shell runs, as far as can be told without running it."""

from __future__ import annotations

import posixpath
import re
import shlex
from dataclasses import dataclass
from itertools import dropwhile, groupby, pairwise

_BEFORE_PROGRAM = re.compile(
    r"\w+=.*|-.*|[\d.]+[smh]?|!|\{|if|then|else|do|env|exec|time|timeout|nice|uv|poetry|run|npx"
)
_INTERPRETER = re.compile(r"(.*/)?(python[\d.]*|(ba|z|da)?sh|node|ruby|perl|php|source|\.)")
_SEPARATOR = re.compile(r"[;&|()\n]+")


@dataclass(frozen=True)
class Invocation:
    """One command of the line."""

    program: str
    script: str | None  # the file that is run, if it is given by a relative path
    module: str | None  # after `python -m`
    is_piped: bool  # into another, whose exit status then counts


def invocations(line: str) -> list[Invocation]:
    """There are none in a line whose quotation marks do not close."""
    lexer = shlex.shlex(line, posix=True, punctuation_chars=";&|()<>\n")
    lexer.whitespace = " \t\r"
    lexer.whitespace_split = True
    try:
        groups = [list(group) for _, group in groupby(lexer, lambda word: bool(_SEPARATOR.fullmatch(word)))]
    except ValueError:
        return []
    found = []
    for group, following in pairwise([*groups, [""]]):
        words = list(dropwhile(_BEFORE_PROGRAM.fullmatch, group))
        if words and not _SEPARATOR.fullmatch(words[0]):
            found.append(_invocation(words[0], words[1:], is_piped=following[0] == "|"))
    return found


def _invocation(program: str, arguments: list[str], *, is_piped: bool) -> Invocation:
    script = program if "/" in program else None
    module = None
    if _INTERPRETER.fullmatch(program):
        script = None
        for before, word in pairwise(["", *arguments]):
            if before == "-m":
                module = word.partition(".")[0]
            elif before not in ("-c", "-e") and not word.startswith("-"):
                script = word
            if not word.startswith("-"):
                break
    return Invocation(program, script and posixpath.normpath(script), module, is_piped)
