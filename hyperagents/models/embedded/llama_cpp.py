"""A GGUF model, served by llama.cpp inside this process."""

from __future__ import annotations

import os
import secrets
from pathlib import Path
from typing import Any
from unittest import mock

from hyperagents.errors import InputError
from hyperagents.models import chat_format
from hyperagents.models.chat import ChatModel
from hyperagents.models.messages import Body, text_of

CONTEXT_TOKENS = 8192
SLOTS = 4  # each keeps what the model has read of one prompt
_SLOWEST_READING = 30  # characters a second. Reading a long prompt is not counted against a task's timeout.
# By default, idle threads spin for so long that the model nearly stops when anything else needs a core.
_BRIEF_SPINNING = {"GOMP_SPINCOUNT": "3000"}


class LlamaCpp:
    """A llama.cpp server with one model loaded.

    It answers one call at a time, greedily, with thinking off. Its port is on loopback, behind a random key.
    """

    def __init__(self, name: str, file: Path, cores: int) -> None:
        key = secrets.token_urlsafe(24)
        self._server = _serve(file, cores, key)
        self._chat = ChatModel(name, self._server.listening_address, key, use_proxy=False)
        self._slots = Slots(SLOTS)

    def complete(self, request: Body, timeout: float) -> Body:
        if (request.get("output_config") or {}).get("format"):  # llama.cpp's grammar leaves no way to call a tool
            request = {key: value for key, value in request.items() if key not in ("tools", "tool_choice")}
        body = {"temperature": 0} | chat_format.to_chat(request)
        body.pop("reasoning_effort", None)
        body["chat_template_kwargs"] = {"enable_thinking": False}
        body["id_slot"] = self._slots.choose(text_of(request.get("system")))
        reply = self._chat.send(body, timeout + len(str(body)) / _SLOWEST_READING)
        first = reply["content"][0]
        if "text" in first:  # llama.cpp repeats the line end that follows the empty thinking
            first["text"] = first["text"].removeprefix("\n")
        return reply


class Slots:
    """Chooses where a system prompt is read, so that little has to be read again.

    Left to itself, llama.cpp gives two variants that take turns the same slot, and each undoes the other.
    """

    def __init__(self, count: int) -> None:
        self._prompts: dict[int, str | None] = dict.fromkeys(range(count))  # the least recently used first

    def choose(self, prompt: str) -> int:
        """The prompt's own slot, or else an idle one that holds a close relative, or else the one idle longest."""
        idle = list(self._prompts)[:-1]
        same = [slot for slot, held in self._prompts.items() if held == prompt]
        related = [slot for slot in idle if _share_most(prompt, self._prompts[slot] or "")]
        slot = (same or related or idle)[0]
        del self._prompts[slot]
        self._prompts[slot] = prompt
        return slot


def _share_most(first: str, second: str) -> bool:
    """Whether the first text starts with over half of the second."""
    return bool(second) and first.startswith(second[: len(second) // 2 + 1])


def _serve(file: Path, cores: int, key: str) -> Any:
    with mock.patch.dict(os.environ, _BRIEF_SPINNING | os.environ.copy()):  # read once, as the library loads
        import xllamacpp

    params = xllamacpp.CommonParams()
    params.model.path = str(file)
    params.hostnames = ["127.0.0.1"]
    params.api_keys = [key]
    params.ui = False
    params.verbosity = 0
    params.warmup = False
    params.n_parallel = SLOTS
    params.n_ctx = SLOTS * CONTEXT_TOKENS
    params.cache_ram_mib = 0
    params.cache_idle_slots = False
    params.cpuparams.n_threads = cores
    params.cpuparams_batch.n_threads = cores
    params.flash_attn_type = xllamacpp.llama_flash_attn_type.LLAMA_FLASH_ATTN_TYPE_DISABLED  # slower on a CPU
    try:
        return xllamacpp.Server(params)
    except RuntimeError as error:
        raise InputError(f"llama.cpp could not load {file}: {error}") from None
