"""Things by name: our own, and those that installed packages add by entry point."""

from __future__ import annotations

import pkgutil
from collections.abc import Mapping
from typing import Generic, TypeVar

from hyperagents.errors import InputError

T = TypeVar("T")


class Registry(Generic[T]):
    """Maps a name to `"module:Class"`. The class is imported on first use, and made once, with no arguments."""

    def __init__(self, noun: str, group: str, built_in: Mapping[str, str]) -> None:
        """`group` names the entry points. A plug-in cannot take a built-in name."""
        self.built_in = built_in
        self._noun = noun
        self._group = group
        self._loaded: dict[str, T] = {}

    def names(self) -> list[str]:
        return list(self._import_paths())

    def get(self, name: str) -> T:
        if name not in self._loaded:
            self._loaded[name] = self._load(name)
        return self._loaded[name]

    def _load(self, name: str) -> T:
        import_path = self.built_in.get(name) or self._import_paths().get(name)
        if not import_path:
            raise InputError(
                f'there is no {self._noun} "{name}". Choose from {", ".join(self.names())}, or install the plug-in '
                "that adds it"
            )
        try:
            instance: T = pkgutil.resolve_name(import_path)()
        except Exception as error:  # whatever a plug-in's import raises
            raise InputError(f'the {self._noun} "{name}" could not be loaded from {import_path}: {error!r}') from error
        return instance

    def _import_paths(self) -> dict[str, str]:
        """The `"module:Class"` of each name, with those of installed plug-ins."""
        from importlib.metadata import entry_points  # late, because it is slow to import

        paths = dict(self.built_in)
        for point in entry_points(group=self._group):
            paths.setdefault(point.name, f"{point.module}:{point.attr}")
        return paths
