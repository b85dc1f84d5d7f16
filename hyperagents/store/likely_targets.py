"""Finding the files and strings in a repository that look like prompts."""

from __future__ import annotations

import re
from collections.abc import Mapping

from hyperagents.errors import InputError
from hyperagents.formats import strings
from hyperagents.spec.targets import EVERY_DESCRIPTION, is_prose
from hyperagents.store.snapshot import is_plain_file
from hyperagents.system.git import Repo

_LIKELY: Mapping[str, str] = {
    "a prompt file": r"(^|/)(prompts?/.*|[^/]*(prompt|system|instructions)[^/]*)\.(md|txt|prompt|j2|jinja2?)$",
    "a prompt": r"\.prompt$|^(?!.*\.(html?|xml|ya?ml|conf|json|ini|sh|sql|css|js|py|toml)\.).*\.(j2|jinja2?)$",
    "a Claude Code agent": r"(^|/)agents/.*\.md$",
    "a skill": r"(^|/)skill\.md$",
    "a Claude Code command": r"(^|/)\.claude/commands/.*\.md$",
    "project instructions": r"(^|/)(claude|agents)\.md$",
}
_UNLIKELY = re.compile(r"(^|/)(readme[^/]*$|(node_modules|vendor|\.?venv|site-packages|runs|\.hyperagents)/)", re.I)
_PROMPT_NAME = re.compile("prompt|system|instruction", re.IGNORECASE)
_OF_A_MODEL = re.compile("prompt|system|instruction|tool|input_schema|pydantic", re.IGNORECASE)


def likely_targets(repo: Repo, most: int = 12) -> dict[str, str]:
    """Targets that the user may mean, the likeliest first, each with what it seems to be."""
    files = [name for name in repo.files() if not _UNLIKELY.search(name) and is_plain_file(repo.root / name)]
    files.sort(key=lambda name: (bool(re.search(r"(^|/)(tests?|docs?)/", name)), name.count("/"), name))
    targets: dict[str, str] = {}
    for kind, pattern in _LIKELY.items():
        targets |= {name: kind for name in files if name not in targets and re.search(pattern, name, re.IGNORECASE)}
    for name in (name for name in files if strings.holds_strings(name) and not is_prose(name)):
        if len(targets) >= most:
            break
        targets |= {f"{name}::{key}": kind for key, kind in _likely_keys(repo, name).items()}
    return dict(list(targets.items())[:most])


def _likely_keys(repo: Repo, name: str) -> dict[str, str]:
    """The keys in this file of what look like prompts and of tools' descriptions, each with which it is."""
    path = repo.root / name
    if path.stat().st_size >= 200_000:
        return {}
    data = path.read_bytes()
    if not _OF_A_MODEL.search(name + data.decode("latin-1")):
        return {}
    try:
        values = strings.list_strings(name, data)
    except InputError:
        return {}
    keys = {key: "a string" for key, value in values.items() if len(value.split()) >= 4 and _is_prompt(key, values)}
    if _describes_to_a_model(name, data):
        keys[EVERY_DESCRIPTION] = "the descriptions of tools or fields"
    return keys


def _is_prompt(key: str, values: Mapping[str, str]) -> bool:
    """Whether its name says so, or it is the content of a system turn."""
    if key.endswith(".content"):
        return values.get(key.removesuffix("content") + "role") in ("system", "developer")
    return bool(_PROMPT_NAME.search(key)) and not re.search(r"(^|\.)\d+\.|__doc__$", key)


def _describes_to_a_model(name: str, data: bytes) -> bool:
    try:
        keys = strings.keys_meant(name, data, EVERY_DESCRIPTION)
    except InputError:
        return False
    in_schema = any(
        re.search(r"(?i)(^|[._])tools?\.\d|input_schema|parameters\.properties|function\.description|__doc__$", key)
        for key in keys
    )
    return in_schema or (b"Field(" in data and bool(re.search(rb"openai|anthropic|pydantic_ai|instructor", data)))
