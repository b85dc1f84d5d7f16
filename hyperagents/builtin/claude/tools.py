"""Which tools a subject is given, and what it is tested without."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from pathlib import Path

from hyperagents.agents.claude_code.launch import READING
from hyperagents.builtin.claude.project_hooks import hooks_of
from hyperagents.builtin.claude.subjects import Subject
from hyperagents.errors import InputError
from hyperagents.formats.mcp_servers import servers_of
from hyperagents.spec.config import DomainConfig
from hyperagents.system.git import Repo

WRITING = ("Edit", "Write", "Bash")
SESSION = (*WRITING, "Agent", "Skill")  # what a user's own session has, besides the tools that only read
WEB = ("WebFetch", "WebSearch")
DEPENDENCIES = ("node_modules", ".venv", "venv", "vendor")
_OUTSIDE = re.compile(r"\b(?:WebFetch|WebSearch|mcp__[\w-]+)")
_NOT_HONOURED = ("hooks", "mcpServers", "memory", "isolation")
_OLD_NAMES = {"Task": "Agent", "MultiEdit": "Edit"}


def tool_name(grant: str) -> str:
    """The tool that a grant is for: `Bash` for `Bash(git log:*)`."""
    name = grant.partition("(")[0]
    return _OLD_NAMES.get(name, name)


def granted(subject: Subject, config: DomainConfig) -> list[str]:
    """The tools that do more than read, as they are written, such as `Bash(git log:*)`."""
    definition = subject.definition
    declared = definition.tools if config.tools is None else config.tools
    has_all = subject.is_agent if declared is None else "*" in declared
    if has_all:
        tools = [*WRITING, "Skill"] if subject.is_agent else list(SESSION)
    else:
        tools = [tool for tool in declared or [] if tool_name(tool) in SESSION]
    disallowed = definition.listed("disallowedTools") or []
    return [tool for tool in tools if tool not in disallowed]


def is_recorded(tool: str, config: DomainConfig) -> bool:
    """Whether "recorded_tools" has this tool, its server, or one of this server's tools."""
    tool = tool.removesuffix("__*").removesuffix("__")
    recorded = config.recorded_tools or []
    return any(tool == name or tool.startswith(f"{name}__") or name.startswith(f"{tool}__") for name in recorded)


def withheld(subjects: Sequence[Subject], helpers: Sequence[Subject], config: DomainConfig, root: Path) -> list[str]:
    """A warning for each thing that the user's own session has, and a trial will not."""
    warnings = [
        warning for subject in subjects for warning in _withheld_tools(subject, granted(subject, config), config)
    ]
    for helper in helpers:
        warnings += _withheld_tools(helper, granted(subjects[0], config), config)
    for each in (*subjects, *helpers):
        if keys := [f'"{key}"' for key in _NOT_HONOURED if key in each.definition.fields]:
            warnings.append(f"{each.name} is tested without the {', '.join(keys)} of its front matter.")
    try:
        warnings += _withheld_settings(subjects, config, root)
    except InputError as error:
        if config.hooks:
            raise
        warnings.append(f"Any hooks or MCP servers are withheld, and cannot be named: {error}")
    absent = [name for name in ignored_dependencies(root) if name not in config.carry]
    if absent and any(tool_name(tool) == "Bash" for subject in subjects for tool in granted(subject, config)):
        warnings.append(f'Git ignores {", ".join(absent)}, so a task\'s checkout lacks that. "carry" brings it along.')
    return warnings


def ignored_dependencies(root: Path) -> list[str]:
    """The folders of installed packages that a checkout would not have."""
    return [name for name in DEPENDENCIES if (root / name).is_dir() and not Repo(root).files(name)]


def _withheld_settings(subjects: Sequence[Subject], config: DomainConfig, root: Path) -> Iterator[str]:
    plugin = subjects[0].plugin
    takes_any_tool = any(not subject.is_agent or subject.definition.tools is None for subject in subjects)
    servers = [f"mcp__{name}" for name in servers_of(root, plugin)] if takes_any_tool else []
    if unused := [server for server in servers if not is_recorded(server, config)]:
        yield f'The project\'s MCP servers are not started. "recorded_tools" can list {", ".join(unused)}.'
    run, not_run = hooks_of(root, plugin, root)
    if run and not config.hooks:
        yield 'The project\'s hooks do not run. "hooks": true runs them, in the sandbox.'
    if not_run:
        yield f"Hooks of the type {', '.join(not_run)} do not run."


def _withheld_tools(subject: Subject, grants: Sequence[str], config: DomainConfig) -> Iterator[str]:
    definition = subject.definition
    given = {*READING, "*", *map(tool_name, grants)}
    wanted = [*(definition.tools or []), *(config.tools or [])]
    if not subject.is_agent or definition.tools is None:
        wanted += WRITING if subject.is_agent else SESSION
        wanted += _OUTSIDE.findall(definition.body)
    if "AskUserQuestion" in definition.body:
        wanted.append("AskUserQuestion")
    barred = definition.listed("disallowedTools") or []
    names = dict.fromkeys(tool_name(tool) for tool in wanted if tool not in barred)
    missing = [name for name in names if name not in given and not is_recorded(name, config)]
    if not missing:
        return
    warning = f"{subject.name} is tested without {', '.join(missing)}, so it may not do as it usually does."
    if any(map(_OUTSIDE.match, missing)):
        warning += ' "recorded_tools" turns on web tools and MCP servers.'
    if "AskUserQuestion" in missing:
        warning += ' It can ask in its reply, and a task\'s "turns" can answer.'
    if any(name in SESSION for name in missing):
        warning += ' "tools" says which it gets.'
    yield warning
