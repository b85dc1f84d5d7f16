"""The MCP servers in a project's or a plugin's `.mcp.json`."""

from __future__ import annotations

import os
import re
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from hyperagents.errors import InputError
from hyperagents.formats.files import read_json
from hyperagents.formats.plugins import Plugin
from hyperagents.spec.config import parse_section

FILE = ".mcp.json"
_VARIABLE = re.compile(r"\$\{(\w+)(?::-([^}]*))?\}")


class McpServer(BaseModel):
    """How to start a server, or where it is."""

    type: str | None = None
    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = ""
    headers: dict[str, str] = {}


def server_files(root: Path, plugin: Plugin | None) -> list[str]:
    names = [FILE, Path(plugin.folder, FILE).as_posix()] if plugin else [FILE]
    return [name for name in dict.fromkeys(names) if (root / name).is_file()]


def servers_of(root: Path, plugin: Plugin | None) -> dict[str, McpServer]:
    """Each server, by the name that it has in its tools' names. Variables are filled in as Claude Code does."""
    servers = {}
    for file in server_files(root, plugin):
        data = read_json(root / file, file)
        entries = data.get("mcpServers", data) if isinstance(data, dict) else None
        if not isinstance(entries, dict):
            raise InputError(f'{file}: expected an object with "mcpServers"')
        prefix = f"plugin_{plugin.name}_" if plugin and Path(file).parent == Path(plugin.folder) else ""
        variables = {**os.environ, "CLAUDE_PLUGIN_ROOT": str((root / file).parent), "CLAUDE_PROJECT_DIR": str(root)}
        for name, fields in entries.items():
            server = parse_section(McpServer, _filled(fields, variables), f"{file}: {name}")
            servers[re.sub(r"[^\w-]", "_", prefix + name)] = server
    return servers


def _filled(value: Any, variables: dict[str, str]) -> Any:
    if isinstance(value, dict):
        return {key: _filled(item, variables) for key, item in value.items()}
    if isinstance(value, list):
        return [_filled(item, variables) for item in value]
    if not isinstance(value, str):
        return value
    return _VARIABLE.sub(lambda match: variables.get(match[1], match[0] if match[2] is None else match[2]), value)
