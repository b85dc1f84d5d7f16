"""Which provider a model's name leads to, where the config names no server."""

from __future__ import annotations

import os

from hyperagents.config import CONFIG_PATH, ModelChoice
from hyperagents.errors import InputError
from hyperagents.models.local import is_local
from hyperagents.models.names import OPENAI_PREFIX, is_claude, is_openai

OPENAI_KEY = "OPENAI_API_KEY"
_OPENAI_URL = "https://api.openai.com/v1"


def goes_to_openai(choice: ModelChoice) -> bool:
    name = choice.model or ""
    if choice.base_url or choice.api == "messages" or not is_openai(name):
        return False
    # That key may be for the proxy at ANTHROPIC_BASE_URL, and must not be sent elsewhere on the strength of a name.
    is_proxied = choice.api_key_env not in (None, OPENAI_KEY) and os.environ.get("ANTHROPIC_BASE_URL")
    return name.startswith(OPENAI_PREFIX) or not is_proxied


def routed(choice: ModelChoice) -> ModelChoice:
    """An OpenAI model with its server and its key spelled out. Any other is as it was."""
    if not goes_to_openai(choice):
        return choice
    return ModelChoice(
        model=(choice.model or "").removeprefix(OPENAI_PREFIX),
        effort=choice.effort,
        api="openai",
        base_url=_openai_url(),
        api_key_env=choice.api_key_env or OPENAI_KEY,
    )


def _openai_url() -> str:
    url = os.environ.get("OPENAI_BASE_URL", "").strip() or _OPENAI_URL
    if not url.startswith(("http://", "https://")):
        raise InputError(f"OPENAI_BASE_URL must start with http:// or https://, and is {url!r}")
    return url


def require_server(choice: ModelChoice) -> None:
    """A model that is not Claude is never asked of Anthropic, which would be sent the prompt only to refuse it."""
    name = choice.model or ""
    if is_claude(name) or is_local(name) or choice.base_url or choice.by_login or os.environ.get("ANTHROPIC_BASE_URL"):
        return
    raise InputError(
        f'no server is known for the model {name}. In {CONFIG_PATH}, give it a "base_url", with "api": "openai" for '
        f"Ollama, vLLM or the like. If OpenAI serves it, call it {OPENAI_PREFIX}{name}."
    )
