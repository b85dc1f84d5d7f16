"""Which provider a model's name leads to, where the config names no server."""

from __future__ import annotations

import os

from hyperagents.errors import InputError
from hyperagents.models.local import is_local
from hyperagents.models.names import OPENAI_PREFIX, is_claude, is_openai
from hyperagents.spec.config import CONFIG_PATH, ModelChoice

OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_URL = "https://api.openai.com/v1"


def goes_to_openai(choice: ModelChoice) -> bool:
    """Whether the model's name alone sends it to OpenAI.

    A key of another name may be for another provider, so it is never sent to OpenAI on the strength of a name.
    """
    is_unplaced = not choice.base_url and choice.api != "messages" and choice.api_key_env in (None, OPENAI_KEY)
    return is_unplaced and is_openai(choice.model or "")


def routed(choice: ModelChoice) -> ModelChoice:
    """An OpenAI model with its server and its key spelled out. Any other is as it was."""
    if not goes_to_openai(choice):
        return choice
    return ModelChoice(
        model=(choice.model or "").removeprefix(OPENAI_PREFIX),
        effort=choice.effort,
        api="openai",
        base_url=_openai_url(),
        api_key_env=OPENAI_KEY,
    )


def _openai_url() -> str:
    url = os.environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI_URL
    if not url.startswith(("http://", "https://")):
        raise InputError(f"OPENAI_BASE_URL must start with http:// or https://, and is {url!r}")
    return url


def require_server(choice: ModelChoice) -> None:
    """Raise `InputError` unless the choice leads to a server that should get its prompts and its key.

    Anthropic is never sent a prompt for a model that is not Claude, nor OpenAI's key.
    """
    name = choice.model or ""
    if is_local(name) or choice.base_url or choice.by_login or os.environ.get("ANTHROPIC_BASE_URL"):
        return
    if not is_claude(name):
        raise InputError(
            f'no server is known for the model {name}. In {CONFIG_PATH}, give it a "base_url", with "api": "openai" '
            f'for Ollama, vLLM or the like. For OpenAI, call it {OPENAI_PREFIX}NAME, and give no "api_key_env".'
        )
    if choice.api_key_env == OPENAI_KEY:
        raise InputError(f'{name} is asked of Anthropic, which is not sent {OPENAI_KEY}. Leave out "api_key_env".')
