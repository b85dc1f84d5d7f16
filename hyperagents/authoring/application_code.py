"""What an application's Python shows without being run: its evals, its function that calls a model, and its scorer."""

from __future__ import annotations

import ast
import contextlib
import re
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from hyperagents.builtin.task_scorer import OUTPUT_NAMES
from hyperagents.spec.targets import covers, file_of
from hyperagents.store.snapshot import is_plain_file
from hyperagents.system.git import Repo

_SDKS = {"openai", "anthropic", "litellm", "langchain_openai", "langchain_anthropic", "pydantic_ai", "agents", "dspy"}
_CALLS = re.compile(r"\.(?:completions|responses|messages)\.(?:create|parse|stream)\(|\ba?completion\(|\.a?invoke\(")
_FAKES = re.compile(r"\b(?:[Mm]ock\w*|MagicMock|monkeypatch\.setattr|respx|vcr|Fake\w+)\b")
_NOT_THEIRS = re.compile(r"(^|/)(\.[^/]+|node_modules|venv|site-packages)/")
_MOST_FILES = 2000
_Function = ast.FunctionDef | ast.AsyncFunctionDef


@dataclass(frozen=True)
class _Module:
    path: str
    source: str
    tree: ast.Module

    @property
    def is_test(self) -> bool:
        return bool(re.search(r"(^|/)(test_[^/]*|[^/]*_test)\.py$", self.path))

    @property
    def functions(self) -> list[_Function]:
        return [node for node in self.tree.body if isinstance(node, _Function)]

    @cached_property
    def imports(self) -> set[str]:
        """Each name in its imports, of a package, a module or what a module holds."""
        statements = (
            ast.unparse(node) for node in ast.walk(self.tree) if isinstance(node, ast.Import | ast.ImportFrom)
        )
        return {name for statement in statements for name in re.findall(r"\w+", statement)}

    @property
    def name(self) -> str:
        path = PurePosixPath(self.path)
        return path.parent.name if path.stem == "__init__" else path.stem

    @property
    def import_name(self) -> str:
        return self.path.removeprefix("src/").removesuffix(".py").replace("/", ".")


class ApplicationCode:
    """A repository's Python files."""

    def __init__(self, repo: Repo) -> None:
        self._modules: list[_Module] = []
        paths = [name for name in repo.files() if name.endswith(".py") and not _NOT_THEIRS.search(name)]
        for path in filter(lambda name: is_plain_file(repo.root / name), paths[:_MOST_FILES]):
            with contextlib.suppress(SyntaxError, ValueError, RecursionError):
                source = (repo.root / path).read_text("utf-8-sig")
                self._modules.append(_Module(path, source, ast.parse(source)))

    def evals(self, targets: Sequence[str]) -> list[str]:
        """The test files that reach both the target and a model's SDK, and put no fake in the model's place."""
        tests = [module for module in self._modules if module.is_test and not _FAKES.search(module.source)]
        found = [test for test in tests if self._uses(test, targets)]
        with_cases = [test for test in found if "parametrize" in test.source or "eval" in test.path]
        return [test.path for test in with_cases or found]

    def calls_with(self, targets: Sequence[str]) -> bool:
        """Whether any of the code asks a model with the target."""
        return any(_CALLS.search(module.source) and self._uses(module, targets) for module in self._modules)

    def has_tools(self, names: Collection[str]) -> bool:
        """Whether these are all names in lists of tools."""
        sources = [module.source for module in self._modules if re.search("input_schema|parameters", module.source)]
        return set(names) - {"none"} <= set(re.findall(r"""["']name["']: ["']([\w-]+)""", "".join(sources)))

    def function(self, targets: Sequence[str], keys: Collection[str]) -> str | None:
        """The one function that asks a model with the target, if a task with these keys has all that it needs."""
        found = []
        for module in self._modules:
            if not module.is_test and _CALLS.search(module.source) and self._uses(module, targets):
                paths = [path for path, function in _outermost(module) if _can_take(function, keys)]
                found += [f"{module.import_name}:{path}" for path in paths]
        found = self._entry_points(targets, keys) or found
        return found[0] if len(found) == 1 else None

    def _entry_points(self, targets: Sequence[str], keys: Collection[str]) -> list[str]:
        """The public functions in the targets' code that nothing else there calls."""
        modules = [module for module in self._modules if _is_target(module, targets) and not module.is_test]
        functions = [(module, function) for module in modules for function in module.functions]
        functions = [(module, function) for module, function in functions if function.name != "main"]
        return [
            f"{module.import_name}:{function.name}"
            for module, function in functions
            if not function.name.startswith("_")
            and _can_take(function, keys)
            and not any(function.name in _names_used(other) for _, other in functions if other is not function)
        ]

    def scorer(self) -> str | None:
        """The one function that is named as a scorer, and takes a model's output first."""
        found = [
            f"{module.path}:{function.name}"
            for module in self._modules
            for function in module.functions
            if re.match(r"score|grade|metric", function.name)
            and any(argument.arg in OUTPUT_NAMES for argument in function.args.args[:1])
        ]
        return found[0] if len(found) == 1 else None

    def _uses(self, start: _Module, targets: Sequence[str]) -> bool:
        """Whether it, or what it imports in turn, has both an SDK and one of the targets."""
        folders = PurePosixPath(start.path).parents if start.is_test else ()
        fixtures = {str(folder / "conftest.py") for folder in folders}
        reached = [
            start,
            *(module for module in self._modules if module.path in fixtures and not _FAKES.search(module.source)),
        ]
        for module in reached:
            reached += [other for other in self._modules if other.name in module.imports and other not in reached]
        if any(_is_target(module, targets) for module in reached):  # code need not call a model
            return True
        files = [PurePosixPath(file_of(target)) for target in targets]
        has_target = any(module.path == str(file) or _names(module, file) for module in reached for file in files)
        return has_target and any(module.imports & _SDKS for module in reached)


def _is_target(module: _Module, targets: Sequence[str]) -> bool:
    """Whether all of its code may be changed, and not only a string in it."""
    return any(covers(target, module.path) for target in targets)


def _names_used(function: _Function) -> set[str]:
    return {getattr(node, "id", None) or getattr(node, "attr", "") for node in ast.walk(function)}


def _names(module: _Module, file: PurePosixPath) -> bool:
    """Whether it has the file's name, or for a prompt, that name without its ending as a whole string."""
    return file.name in module.source or (
        file.suffix != ".py" and bool(re.search(rf"""["']{re.escape(file.stem)}["']""", module.source))
    )


def _outermost(module: _Module) -> Iterator[tuple[str, _Function]]:
    """The public functions and methods that lead to a model's call, and that no other calls, each with its name."""
    names = {function: function.name for function in module.functions if function.name != "main"}
    for owner in (node for node in module.tree.body if isinstance(node, ast.ClassDef)):
        methods = [node for node in owner.body if isinstance(node, _Function)]
        if not any(method.name == "__init__" and _required(method) for method in methods):
            names |= {method: f"{owner.name}.{method.name}" for method in methods}
    sources = {function: ast.unparse(function) for function in names}
    leading = [function for function, source in sources.items() if _CALLS.search(source)]
    for callee in leading:
        callers = [caller for caller in sources if caller is not callee and f"{callee.name}(" in sources[caller]]
        leading += [caller for caller in callers if caller not in leading]
        if not callers and not callee.name.startswith("_"):
            yield names[callee], callee


def _required(function: _Function) -> list[str]:
    parameters = [argument.arg for argument in function.args.args]
    return [name for name in parameters[: len(parameters) - len(function.args.defaults)] if name != "self"]


def _can_take(function: _Function, keys: Collection[str]) -> bool:
    required = _required(function)
    return bool(required) and all(name in keys for name in required[1:])
