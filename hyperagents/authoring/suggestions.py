"""What a repository's Claude Code files could be tested with: a domain for each, and any tasks that name it."""

from __future__ import annotations

import contextlib
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

from hyperagents.errors import InputError
from hyperagents.evaluation.project_copy import claude_files
from hyperagents.formats import evals
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import read_json, read_text
from hyperagents.formats.hooks import EVENTS_THAT_BLOCK, SETTINGS, read_hooks
from hyperagents.formats.plugins import HOOKS, imported_prose, is_instructions, plugin_of
from hyperagents.formats.tasks import TASK_SUFFIXES, is_trigger, load, read_tasks
from hyperagents.formats.transcripts import ANY_PLUGIN, Name
from hyperagents.spec.targets import covers, file_of
from hyperagents.system.git import Repo

SESSION = "claude-session"
_COMPONENT = re.compile(r"(^|/)((agents|commands)/.+\.md|(?i:skill\.md))$|^(CLAUDE|AGENTS)\.md$")
_NOT_THE_USERS = re.compile(r"(^|/)(node_modules|vendor|\.?venv|tests?|fixtures|docs|evals|\.hyperagents)/|^runs/")
_ORDER = ("agent", "skill", "hook", "command", "instructions")


@dataclass
class SuggestedDomain:
    """A domain that could test one agent, skill, command, hook or file of instructions."""

    name: str
    kind: str
    target: str
    what: str  # the target is, such as an agent or a command
    called: Name | None = None  # in transcripts
    description: str = ""
    names: set[str] = field(default_factory=set)  # that a user or an eval set may call it by
    tasks: dict[str, str] = field(default_factory=dict)  # as the config has them
    helpers: Sequence[str] = ()  # other targets, such as a command's agents

    @property
    def config(self) -> dict[str, object]:
        return {"builtin": self.kind, "target": [self.target, *self.helpers] if self.helpers else self.target}


def suggested_domains(repo: Repo, targets: Sequence[str]) -> list[SuggestedDomain]:
    """Suggest one domain for the targets that are given, or else one for each thing that the repository holds."""
    root = repo.root
    loaded = [real.relative_to(root).as_posix() for real in claude_files(root).values() if real.is_relative_to(root)]
    files = list(dict.fromkeys([*loaded, *repo.files()]))
    found = [name for name in files if _COMPONENT.search(name) and not _NOT_THE_USERS.search(_home(name))]
    named = [name for target in targets for name in files if covers(file_of(target), name)]
    suggestions = []
    for name in dict.fromkeys([*loaded, *found, *named]):
        if suggestion := _for_definition(root, name, is_sure=name in loaded or name in map(file_of, targets)):
            suggestions.append(suggestion)
    suggestions = _distinct([*suggestions, *_for_hooks(root, files)])
    suggestions.sort(key=lambda suggestion: _ORDER.index(suggestion.what))
    if targets:
        imported = imported_prose(root, [*loaded, *found])
        suggestions += [_for_instructions(name) for name in imported if name in targets and not is_instructions(name)]
        suggestions = _for_targets(suggestions, targets)
    for name in likely_task_files(files) if suggestions else []:
        with contextlib.suppress(InputError):
            _assign_tasks(root, name, suggestions)
    return suggestions


def main_ones(suggestions: Sequence[SuggestedDomain]) -> list[SuggestedDomain]:
    """Those that are meant where none is named: agents, skills and hooks, if there are any."""
    return [each for each in suggestions if each.what in ("agent", "skill", "hook")] or list(suggestions)


def likely_task_files(files: Sequence[str]) -> list[str]:
    """The user's files whose paths suggest that they hold tasks."""
    return [
        name
        for name in files
        if name.lower().endswith(TASK_SUFFIXES)
        and not name.startswith(".hyperagents/")
        and PurePosixPath(name).name != "case.yaml"
        and re.search("eval|trigger|task|cases|calls", name.lower())
    ]


def plugin_suites(files: Sequence[str]) -> list[str]:
    """The folders that hold cases of `claude plugin eval`."""
    cases = (re.fullmatch(r"((?:.*/)?evals)/.+/(?:case\.yaml|graders/[^/]+\.md)", name) for name in files)
    return list(dict.fromkeys(case[1] for case in cases if case))


def _home(path: str) -> str:
    """The start of a path, above its `agents`, `skills`, `commands` or `hooks`."""
    return re.split(r"(?<![^/])(?:agents|skills|commands|hooks)/", path)[0]


def _for_targets(suggestions: Sequence[SuggestedDomain], targets: Sequence[str]) -> list[SuggestedDomain]:
    """The one domain for these targets: one thing, or a skill or a command with its agents. Otherwise there is none."""
    by_target = {}
    for target in targets:
        file = file_of(target)
        matching = [each for each in suggestions if covers(file, each.target) or covers(each.target, file)]
        matching = [each for each in matching if each.target == file] or matching
        if len(matching) != 1:
            return []
        by_target[target] = matching[0]
    leaders = [target for target in targets if len(targets) == 1 or by_target[target].what != "agent"]
    if len(leaders) != 1 or (len(targets) > 1 and by_target[leaders[0]].kind != "claude-skill"):
        return []
    suggestion = by_target[leaders[0]]
    suggestion.target = leaders[0]
    suggestion.helpers = [target for target in targets if target != leaders[0]]
    return [suggestion]


def _distinct(suggestions: Sequence[SuggestedDomain]) -> list[SuggestedDomain]:
    """One for each target. Where two would share a name, each takes that of its plugin or its kind too."""
    by_target = list({each.target: each for each in reversed(suggestions)}.values())[::-1]
    for prefix_of in (lambda each: PurePosixPath(_home(each.target)).name.lstrip("."), lambda each: each.what):
        counts = Counter(each.name for each in by_target)
        for each in by_target:
            if counts[each.name] > 1 and not (each.target.startswith(".claude/") and each.what != "command"):
                each.name = domain_name(f"{prefix_of(each)}-{each.name}")
    return list({each.name: each for each in reversed(by_target)}.values())[::-1]


def _for_definition(root: Path, path: str, *, is_sure: bool) -> SuggestedDomain | None:
    """The domain for a Markdown file. Unless it `is_sure` to be Claude Code's, a command must look like one."""
    place = PurePosixPath(path)
    if is_instructions(path) and (root / path).is_file() and not (root / path).is_symlink():
        return _for_instructions(path)
    with contextlib.suppress(InputError):
        definition = Definition(path, read_text(root / path, path) if path.lower().endswith(".md") else "")
        plugin = plugin_of(root, path)
        if definition.kind == "skill" and definition.fallback_name and not (root / path).with_name(".git").exists():
            name = definition.fallback_name
            suggestion = SuggestedDomain(domain_name(name), "claude-skill", str(place.parent), "skill")
        elif definition.kind == "command" and (is_sure or plugin or definition.description):
            name = path.rpartition("commands/")[2].removesuffix(".md").replace("/", ":")
            suggestion = SuggestedDomain(domain_name(place.stem), "claude-skill", path, "command")
        elif definition.kind == "agent" and definition.name and not definition.dropped and "agents" in place.parts:
            name = definition.name
            suggestion = SuggestedDomain(domain_name(name), "claude-agent", path, "agent")
        else:
            return None
        suggestion.called = called(name, path, plugin.name if plugin else None)
        suggestion.description = definition.description or ""
        suggestion.names = {name, definition.name or name, definition.fallback_name}
        if plugin:
            suggestion.names.add(f"{plugin.name}:{name}")
        return suggestion
    return None


def _for_instructions(path: str) -> SuggestedDomain:
    name = PurePosixPath(path).stem if "/rules/" in path else path.lower()
    return SuggestedDomain(domain_name(name), SESSION, path, "instructions", names={path})


def called(name: str, path: str, plugin: str | None) -> Name:
    """What transcripts call it. Outside `.claude` and with no manifest, it may be installed under any plugin's name."""
    return Name(name, plugin or (None if path.startswith(".claude/") else ANY_PLUGIN))


def _for_hooks(root: Path, files: Sequence[str]) -> Iterator[SuggestedDomain]:
    """A domain for each hook that can block. The script that a hook runs is what should change, where it has one."""
    plugins = [name for name in files if f"/{name}".endswith(f"/{HOOKS}") and not _NOT_THE_USERS.search(name)]
    for settings in (SETTINGS, *plugins):
        with contextlib.suppress(InputError):
            for handler in read_hooks(settings, read_json(root / settings, settings)).handlers:
                if handler.type == "command" and handler.event in EVENTS_THAT_BLOCK:
                    command = " ".join(map(str, [handler.fields["command"], *handler.fields.get("args", [])]))
                    command = re.sub(r"""["']|\$\{?CLAUDE_PROJECT_DIR\}?["']?/""", "", command)
                    paths = [word.removeprefix("./") for word in command.split()]
                    home = settings.removesuffix(HOOKS)
                    paths += [home + path.partition("/")[2] for path in paths if "CLAUDE_PLUGIN_ROOT" in path]
                    script = next((path for path in paths if path in files), settings)
                    yield SuggestedDomain(domain_name(PurePosixPath(script).stem), "claude-hook", script, "hook")


def _assign_tasks(root: Path, name: str, suggestions: Sequence[SuggestedDomain]) -> None:
    """Give a task file to each suggestion that it names or, if it names nothing, that it lies beside."""
    tasks = read_tasks(root / name, name)
    named_target = evals.target_of(load(root / name, name))
    path = PurePosixPath(name)
    are_calls = all(task.get("expected") in ("block", "allow") for task in tasks)
    hooks = [suggestion for suggestion in suggestions if suggestion.kind == "claude-hook"]
    if are_calls and len(hooks) == 1:
        hooks[0].tasks.setdefault("tasks", name)
        return
    if named_target:
        owners = [each for each in suggestions if named_target in each.names]
        owners = [each for each in owners if name.startswith(_home(each.target))] or owners
    else:
        main = main_ones(suggestions)
        owners = [each for each in main if name.startswith(f"{each.target}/")]
        owners = owners or [each for each in main if each.name in (*path.parts, path.stem)]
        if not owners and len(main) == 1 and path.stem == "evals":
            owners = main
    for owner in owners:
        owner.tasks.setdefault("triggers" if all(map(is_trigger, tasks)) else "tasks", name)


def domain_name(name: str) -> str:
    return re.sub(r"[^\w-]+", "-", name).strip("-") or "agent"
