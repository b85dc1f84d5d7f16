"""From a config's choice of model to the model itself."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import urlsplit

from hyperagents.claude import program
from hyperagents.config import CONFIG_PATH, ModelChoice
from hyperagents.errors import InputError
from hyperagents.formats.definitions import ALIASES
from hyperagents.models.claude_code import ClaudeCodeModel
from hyperagents.models.local import LocalModel, is_local
from hyperagents.models.messages import Model
from hyperagents.models.throttle import Throttle

DEFAULT_MODEL = ALIASES["sonnet"]
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
Choice = TypeVar("Choice", bound=ModelChoice)


def has_api_key() -> bool:
    return any(map(os.environ.get, _KEYS))


def on_shared_server(choice: Choice, shared: ModelChoice) -> Choice:
    """For a role that names no model and no way to one. A key goes only to the server that it was named with."""
    if choice.model or choice.api or choice.base_url or choice.api_key_env:
        return choice
    return choice.model_copy(update=shared.model_dump(include={"api", "base_url", "api_key_env"}))


def with_shared_model(choice: Choice, shared: ModelChoice) -> Choice:
    """Unless it names its own. Its own server, key and effort stay."""
    if choice.model:
        return choice
    usual = {"model": shared.model, "effort": choice.effort or shared.effort}
    return on_shared_server(choice, shared).model_copy(update=usual)


def resolved(choice: Choice, shared: ModelChoice, role: str) -> Choice:
    """With the role's own model, else the config's, else the default. A key pays for it, or else a login."""
    choice = with_shared_model(choice, shared)
    name = choice.model
    direct = choice.api or choice.base_url or choice.api_key_env or has_api_key()
    if (not name or _is_claude(name)) and not direct and program.has_login():
        choice = choice.model_copy(update={"api": "claude-code"})
    if name or choice.by_login or has_api_key():
        return choice.model_copy(update={"model": ALIASES.get(name or "", name) or DEFAULT_MODEL})
    command = '\n  - set "proposer": {"command": "path/to/script"}, to write the edits yourself' * (
        role == "the proposer"
    )
    raise InputError(
        f"{role} has no model. Do one of these, in the environment or in {CONFIG_PATH}:\n"
        f"  - set ANTHROPIC_API_KEY, to use {DEFAULT_MODEL}\n"
        "  - log in to Claude Code, with `claude auth login`, to use your subscription\n"
        '  - set "model" and "base_url", to use any server that speaks the Messages API\n'
        '  - set "model", "base_url" and "api": "openai", to use Ollama, vLLM or the like\n'
        f'  - set "model": "local", to try the tool on the small embedded model, with no key{command}'
    )


def lacks_server(choice: ModelChoice) -> bool:
    """Whether a model that is not Claude would be asked of Anthropic."""
    name = choice.model or ""
    return not (_is_claude(name) or is_local(name) or choice.base_url or os.environ.get("ANTHROPIC_BASE_URL"))


def _is_claude(name: str) -> bool:
    return name in ALIASES or name.startswith("claude-")


def payer(choice: ModelChoice) -> str:
    """Who is billed."""
    if is_local(choice.model or ""):
        return "nobody"
    if choice.by_login:
        return "your Claude Code login"
    if choice.base_url or not (choice.api_key_env or has_api_key()):
        return f"your account at {urlsplit(choice.base_url or os.environ.get('ANTHROPIC_BASE_URL', '')).hostname}"
    return f"the key in {choice.api_key_env or next(name for name in _KEYS if os.environ.get(name))}"


@dataclass(frozen=True)
class Endpoint:
    model: Model
    throttle: Throttle = field(default_factory=Throttle)


class Catalog:
    """One instance of each model, shared by all jobs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._endpoints: dict[tuple[str | None, ...], Endpoint] = {}

    def get(self, choice: ModelChoice) -> Endpoint:
        assert choice.model
        with self._lock:
            key = choice.model, choice.api, choice.base_url, choice.api_key_env
            if key not in self._endpoints:
                self._endpoints[key] = Endpoint(_connect(choice.model, choice))
            return self._endpoints[key]


def _connect(name: str, choice: ModelChoice) -> Model:
    if is_local(name):
        return LocalModel(name)
    if choice.by_login:
        program.require()
        if not program.has_login():
            raise InputError(f"{name} needs a Claude Code login. Run `claude auth login`, or set {program.TOKEN}.")
        return ClaudeCodeModel(name)
    key = os.environ.get(choice.api_key_env or "", "").strip()
    if choice.api_key_env and not key:
        raise InputError(f"{name} needs a key in {choice.api_key_env}, which is not set")
    if choice.api == "openai":
        from hyperagents.models.chat import ChatModel

        return ChatModel(name, choice.base_url or "", key)
    from hyperagents.models.hosted import HostedModel

    # A server that the config names never gets the user's Anthropic key unless `api_key_env` says so.
    if key or choice.base_url or (os.environ.get("ANTHROPIC_BASE_URL") and not has_api_key()):
        return HostedModel(name, choice.base_url, key or "no-key")
    if not has_api_key():
        raise InputError(f'{name} needs ANTHROPIC_API_KEY, or a Claude Code login. The model "local" needs neither.')
    return HostedModel(name, None, None)
