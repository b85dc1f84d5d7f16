"""From a config's choice of model to the model itself."""

from __future__ import annotations

import os
import threading

from hyperagents.config import CONFIG_PATH, ModelChoice
from hyperagents.errors import InputError
from hyperagents.models.local import LocalModel, is_local
from hyperagents.models.messages import Model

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
        f'  - set "model": "local", to try the tool on the small embedded model, with no key{command}'
    )


class Catalog:
    """One instance of each model, shared by all jobs."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._models: dict[tuple[str, str | None, str | None], Model] = {}

    def get(self, name: str, choice: ModelChoice) -> Model:
        with self._lock:
            key = name, choice.base_url, choice.api_key_env
            if key not in self._models:
                self._models[key] = LocalModel(name) if is_local(name) else _hosted(name, choice)
            return self._models[key]


def _hosted(name: str, choice: ModelChoice) -> Model:
    from hyperagents.models.hosted import HostedModel

    if choice.api_key_env:
        if not (key := os.environ.get(choice.api_key_env)):
            raise InputError(f"{name} needs a key in {choice.api_key_env}, which is not set")
        return HostedModel(name, choice.base_url, key)
    # A server that the config names never gets the user's Anthropic key unless `api_key_env` says so.
    if choice.base_url or (os.environ.get("ANTHROPIC_BASE_URL") and not has_api_key()):
        return HostedModel(name, choice.base_url, "no-key")
    if not has_api_key():
        raise InputError(f'{name} needs ANTHROPIC_API_KEY. To try the tool with no key, use the model "local".')
    return HostedModel(name, None, None)
