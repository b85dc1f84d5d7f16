"""From a config's choice of model to the model itself."""

from __future__ import annotations

import os
import threading
from dataclasses import dataclass, field

from hyperagents.config import CONFIG_PATH, ModelChoice
from hyperagents.errors import InputError
from hyperagents.models.local import LocalModel, is_local
from hyperagents.models.messages import Model
from hyperagents.models.throttle import Throttle

DEFAULT_MODEL = "claude-sonnet-5-6"


def has_api_key() -> bool:
    return bool(os.environ.get("ANTHROPIC_API_KEY") or os.environ.get("ANTHROPIC_AUTH_TOKEN"))


def model_name(choice: ModelChoice, shared: str | None, role: str) -> str:
    """The role's own model, else the config's, else the default if there is a key to pay for it."""
    if name := choice.model or shared:
        return name
    if has_api_key():
        return DEFAULT_MODEL
    command = '\n  - set "proposer": {"command": "path/to/script"}, to write the edits yourself' * (
        role == "the proposer"
    )
    raise InputError(
        f"{role} has no model. Do one of these, in the environment or in {CONFIG_PATH}:\n"
        f"  - set ANTHROPIC_API_KEY, to use {DEFAULT_MODEL}\n"
        '  - set "model" and "base_url", to use any server that speaks the Messages API\n'
        '  - set "model", "base_url" and "api": "openai", to use Ollama, vLLM or the like\n'
        f'  - set "model": "local", to try the tool on the small embedded model, with no key{command}'
    )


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
        raise InputError(f'{name} needs ANTHROPIC_API_KEY. To try the tool with no key, use the model "local".')
    return HostedModel(name, None, None)
