"""A project's own hooks, for a session in which they run."""

from __future__ import annotations

import shlex
from pathlib import Path
from typing import Any

from hyperagents.formats.files import read_json
from hyperagents.formats.hooks import HARVEST, LOCAL_SETTINGS, SETTINGS, read_hooks
from hyperagents.formats.plugins import HOOKS, Plugin

HookSettings = dict[str, list[dict[str, Any]]]  # by event, as `settings.json` has them


def hook_files(root: Path, plugin: Plugin | None) -> list[str]:
    names = [SETTINGS, LOCAL_SETTINGS]
    if plugin:
        names.append(Path(plugin.folder, HOOKS).as_posix())
    return [name for name in names if (root / name).is_file()]


def hooks_of(root: Path, plugin: Plugin | None, folder: Path) -> tuple[HookSettings, list[str]]:
    """The hooks that can run in the sandbox, on the project's copy at `folder`, and the types of those that cannot.

    Each becomes a line for the shell, since Claude Code passes only those through our sandbox.
    """
    events: HookSettings = {}
    other_types = set()
    home = folder / plugin.folder if plugin else folder
    for name in hook_files(root, plugin):
        hooks = read_hooks(name, read_json(root / name, name))
        for handler in [] if hooks.others.get("disableAllHooks") is True else hooks.handlers:
            if handler.type != "command":
                other_types.add(str(handler.type))
                continue
            line = handler.fields["command"]
            if HARVEST in line:
                continue
            if isinstance(arguments := handler.fields.get("args"), list):
                words = (str(word).replace("${CLAUDE_PLUGIN_ROOT}", str(home)) for word in (line, *arguments))
                line = shlex.join(word.replace("${CLAUDE_PROJECT_DIR}", str(folder)) for word in words)
            fields = {key: value for key, value in handler.fields.items() if key not in ("args", "shell")}
            fields["command"] = f"export CLAUDE_PLUGIN_ROOT={shlex.quote(str(home))}; {line}"
            events.setdefault(handler.event, []).append({"matcher": handler.matcher or "", "hooks": [fields]})
    return events, sorted(other_types)
