"""From a config's choice of model to the model itself."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field
from typing import TypeVar
from urllib.parse import urlsplit

from hyperagents.agents.claude_code import login, program
from hyperagents.errors import InputError
from hyperagents.formats.definitions import ALIASES
from hyperagents.models.claude_code import ClaudeCodeModel
from hyperagents.models.local import SMOLLM3, LocalModel, is_local, is_smollm2
from hyperagents.models.messages import Model
from hyperagents.models.names import is_claude
from hyperagents.models.routing import OPENAI_KEY, goes_to_openai, require_server, routed
from hyperagents.models.throttle import Throttle
from hyperagents.spec.config import CONFIG_PATH, ModelChoice

DEFAULT_MODEL = ALIASES["sonnet"]
DEFAULT_OPENAI_MODEL = "openai/gpt-5.4"
_KEYS = ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN")
Choice = TypeVar("Choice", bound=ModelChoice)


def has_api_key() -> bool:
    return any(map(os.environ.get, _KEYS))


def on_shared_server(choice: Choice, shared: ModelChoice) -> Choice:
    """The choice with the shared server and key, if it names no model and no way to one.

    A key goes only to the server that it was named with.
    """
    if choice.model or choice.api or choice.base_url or choice.api_key_env:
        return choice
    return choice.model_copy(update=shared.model_dump(include={"api", "base_url", "api_key_env"}))


def with_shared_model(choice: Choice, shared: ModelChoice) -> Choice:
    """The choice with the shared model, unless it names one. Its own server, key and effort stay."""
    if choice.model:
        return choice
    inherited = {"model": shared.model, "effort": choice.effort or shared.effort}
    return on_shared_server(choice, shared).model_copy(update=inherited)


def resolved(choice: Choice, shared: ModelChoice, role: str) -> Choice:
    """The choice with the role's own model, else the config's, else the default. A key pays for it, or else a login."""
    choice = with_shared_model(choice, shared)
    name = choice.model
    has_server_or_key = choice.api or choice.base_url or choice.api_key_env or has_api_key()
    if (not name or is_claude(name)) and not has_server_or_key and login.exists():
        choice = choice.model_copy(update={"api": "claude-code"})
    if name or choice.by_login or has_api_key():
        return choice.model_copy(update={"model": ALIASES.get(name or "", name) or DEFAULT_MODEL})
    if os.environ.get(OPENAI_KEY) and not has_server_or_key:
        return choice.model_copy(update={"model": DEFAULT_OPENAI_MODEL})
    script_hint = ""
    if role == "the proposer":
        script_hint = '\n  - set "proposer": {"command": "path/to/script"}, to write the edits yourself'
    raise InputError(
        f"{role} has no model. Do one of these, in the environment or in {CONFIG_PATH}:\n"
        f"  - set ANTHROPIC_API_KEY, to use {DEFAULT_MODEL}\n"
        f"  - set {OPENAI_KEY}, to use {DEFAULT_OPENAI_MODEL}\n"
        "  - log in to Claude Code, with `claude auth login`, to use your subscription\n"
        '  - set "model" and "base_url", to use any server that speaks the Messages API\n'
        '  - set "model", "base_url" and "api": "openai", to use Ollama, vLLM or the like\n'
        f'  - set "model": "{SMOLLM3}", to try the tool on this machine, with no key\n'
        f'  - set "model": "local", for a far smaller model, which writes no edits{script_hint}'
    )


def payer(choice: ModelChoice) -> str:
    """Who is billed, in words."""
    if is_local(choice.model or ""):
        return "nobody"
    if goes_to_openai(choice):
        server = routed(choice)
        return f"the key in {server.api_key_env}, at {urlsplit(server.base_url or '').hostname}"
    if choice.by_login:
        return "your Claude Code login"
    if choice.base_url or not (choice.api_key_env or has_api_key()):
        return f"your account at {urlsplit(choice.base_url or os.environ.get('ANTHROPIC_BASE_URL', '')).hostname}"
    return f"the key in {choice.api_key_env or next(name for name in _KEYS if os.environ.get(name))}"


def runs_one_at_a_time(choice: ModelChoice) -> bool:
    """Whether it can take only one call at a time. One call to llama.cpp takes every core."""
    return is_local(choice.model or "") and not is_smollm2(choice.model or "")


def is_anthropic_model(choice: ModelChoice) -> bool:
    """Whether it is a Claude model on a server that will have the others too."""
    return is_claude(choice.model or "") and speaks_messages(choice)


def speaks_messages(choice: ModelChoice) -> bool:
    """Whether requests reach it untranslated."""
    return routed(choice).api != "openai" and not is_local(choice.model or "")


@dataclass
class Endpoint:
    """A model, with what all the jobs that call it share: its throttle, and what is known of its server."""

    model: Model
    throttle: Throttle = field(default_factory=Throttle)
    speaks_messages: bool = True
    openai_apis: frozenset[str] = frozenset()  # those that its server has
    takes_schemas: bool = True  # until it has refused one


class Catalog:
    """One instance of each model, shared by all jobs."""

    def __init__(self, *ready: Model) -> None:
        """`ready` are models that need no server."""
        self._lock = threading.Lock()
        self._endpoints: dict[tuple[str | None, ...], Endpoint] = {
            (model.name, None, None, None): Endpoint(model, speaks_messages=False) for model in ready
        }

    def get(self, choice: ModelChoice) -> Endpoint:
        apis = _openai_apis(choice)
        choice = routed(choice)
        assert choice.model
        with self._lock:
            key = choice.model, choice.api, choice.base_url, choice.api_key_env
            if key not in self._endpoints:
                throttle = Throttle(1) if runs_one_at_a_time(choice) else Throttle()
                self._endpoints[key] = Endpoint(_connect(choice.model, choice), throttle, speaks_messages(choice), apis)
            return self._endpoints[key]


def _openai_apis(choice: ModelChoice) -> frozenset[str]:
    """Those of OpenAI's APIs that the model's server has. Few servers but OpenAI's own have Responses."""
    if goes_to_openai(choice):
        return frozenset({"chat", "embeddings", "responses"})
    return frozenset({"chat", "embeddings"} if choice.api == "openai" else ())


def _proxy_hint(choice: ModelChoice) -> str:
    """A hint to end an error with, for an OpenAI model that may be behind the user's Messages proxy."""
    if choice.api_key_env == OPENAI_KEY and os.environ.get("ANTHROPIC_BASE_URL"):
        return '. If the server at ANTHROPIC_BASE_URL has this model, give it "api": "messages"'
    return ""


def _connect(name: str, choice: ModelChoice) -> Model:
    """Make the client for a model. Raises `InputError` if its server, key or login is missing."""
    if is_local(name):
        return LocalModel(name)
    require_server(choice)
    if choice.by_login:
        program.require()
        if not login.exists():
            raise InputError(f"{name} needs a Claude Code login. Run `claude auth login`, or set {login.TOKEN}.")
        return ClaudeCodeModel(name)
    key = os.environ.get(choice.api_key_env or "", "").strip()
    if choice.api_key_env and not key:
        raise InputError(f"{name} needs a key in {choice.api_key_env}, which is not set{_proxy_hint(choice)}")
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
