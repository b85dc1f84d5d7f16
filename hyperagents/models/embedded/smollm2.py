"""SmolLM2 on CTranslate2. It is quick, but follows few instructions, and has neither tools nor JSON schemas."""

from __future__ import annotations

import threading
import time
import uuid
from pathlib import Path
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.models.messages import Body, text_of

CONTEXT_TOKENS = 8192
CACHED_TOKENS = 12_000  # about 1 GB of attention state
_START = "<|im_start|>"
_END = "<|im_end|>"


class SmolLM2:
    """A converted SmolLM2 checkpoint, loaded. It keeps what it has read of each system prompt."""

    def __init__(self, name: str, folder: Path, cores: int) -> None:
        self.name = name
        self._folder = folder
        self._cores = cores
        self._tokenizer = tokenizer_in(folder)
        self._lock = threading.Lock()
        self._systems: dict[str, int] = {}
        self._load()

    def complete(self, request: Body, timeout: float) -> Body:
        if request.get("tools"):
            raise Unscored("crash", "SmolLM2 cannot use tools")
        system = text_of(request.get("system"))
        prefix = self._turn("system", system) if system else []
        turns = []
        for message in request["messages"]:
            turns += self._turn(message["role"], text_of(message["content"]))
        turns += [_START, *self._tokens("assistant\n")]
        room = CONTEXT_TOKENS - len(prefix) - len(turns)
        if room < 1:
            raise Unscored("declined", f"the prompt is longer than the embedded model's {CONTEXT_TOKENS} tokens")
        limit = min(request["max_tokens"], room)
        stops = request.get("stop_sequences") or []
        ids = self._generate(system, prefix, turns, limit, stops, timeout)
        text = self._tokenizer.decode(ids)
        stop = min((sequence for sequence in stops if sequence in text), key=text.index, default=None)
        if stop:
            text = text.partition(stop)[0]
            stop_reason = "stop_sequence"
        elif len(ids) >= limit:
            stop_reason = "max_tokens"
        else:
            stop_reason = "end_turn"
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "content": [{"type": "text", "text": text}],
            "stop_reason": stop_reason,
            "stop_sequence": stop,
            "usage": {"input_tokens": len(prefix) + len(turns), "output_tokens": len(ids)},
        }

    def _generate(
        self, system: str, prefix: list[str], turns: list[str], limit: int, stops: list[str], timeout: float
    ) -> list[int]:
        """The ids of the tokens that the model writes after the prefix and the turns."""
        ids: list[int] = []
        times: list[float] = []  # from the first token, so that waiting for a core is not the task's fault

        def should_stop(step: Any) -> bool:
            ids.append(step.token_id)
            times.append(time.monotonic())
            return times[-1] - times[0] > timeout or any(stop in self._tokenizer.decode(ids) for stop in stops)

        (result,) = self._generator_for(system, len(prefix)).generate_batch(
            [turns],
            static_prompt=prefix or None,
            include_prompt_in_result=False,
            max_length=limit,
            end_token=_END,
            callback=should_stop,
        )
        if times and times[-1] - times[0] > timeout:
            raise Unscored("timeout", f"the embedded model was still writing after {timeout:g} s")
        return list(result.sequences_ids[0])

    def _generator_for(self, system: str, tokens: int) -> Any:
        """The generator, with room in its cache for this system prompt.

        CTranslate2 never evicts a cached system prompt, so a full cache is emptied by loading anew.
        """
        with self._lock:
            if system not in self._systems and sum(self._systems.values()) + tokens > CACHED_TOKENS:
                self._load()
            self._systems[system] = tokens
            return self._generator

    def _load(self) -> None:
        import ctranslate2

        replicas = min(self._cores, 4)
        self._systems = {}
        self._generator = ctranslate2.Generator(
            str(self._folder), compute_type="int8", inter_threads=replicas, intra_threads=self._cores // replicas
        )

    def _turn(self, role: str, text: str) -> list[str]:
        """The tokens of one turn, in the model's chat template."""
        return [_START, *self._tokens(f"{role}\n{text}"), _END, *self._tokens("\n")]

    def _tokens(self, text: str) -> list[str]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True)
        return [self._tokenizer.id_to_token(token) for token in encoding.ids]


def tokenizer_in(folder: Path) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
