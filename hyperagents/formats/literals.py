"""A string as it is written in a file."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from dataclasses import dataclass


@dataclass(frozen=True)
class Literal:
    """A string in a file: where it is written, what it says, and how it could be written anew."""

    start: int
    end: int
    value: str
    spellings: Callable[[str], Iterator[str]]  # ways to write a new value, the most like the present one first
    code: tuple[str, ...] = ()  # the expressions of an f-string
    verbatim: bool = False  # whether the value has the line ends that the file has


Keys = tuple[str, ...]
KeyedLiterals = Iterator[tuple[Keys, Literal]]
