"""The embedded model: SmolLM2 on the CPU, with no key. It is for trying the tool, not for real work."""

from __future__ import annotations

import hashlib
import os
import tempfile
import threading
import time
import uuid
from pathlib import Path
from typing import Any

from filelock import FileLock

from hyperagents.errors import HyperagentsError, InputError, Unscored
from hyperagents.extras import require_extra
from hyperagents.models.messages import Body, text_of
from hyperagents.process import Children

DEFAULT_CHECKPOINT = "HuggingFaceTB/SmolLM2-360M-Instruct"
CONTEXT_TOKENS = 8192
CACHED_TOKENS = 12_000  # about 1 GB of attention state
_FILES = ["config.json", "tokenizer.json", "model.safetensors"]
_START, _END = "<|im_start|>", "<|im_end|>"


def is_local(name: str) -> bool:
    return name.partition(":")[0] == "local"


def require_installed() -> None:
    require_extra("local", "the embedded model", ["ctranslate2", "tokenizers", "huggingface_hub"])


class LocalModel:
    """`local`, or `local:` followed by the Hugging Face id or the folder of another SmolLM2 checkpoint."""

    def __init__(self, name: str) -> None:
        require_installed()
        self.name = name
        self._checkpoint = name.partition(":")[2] or DEFAULT_CHECKPOINT
        usable = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
        self._cores = max(1, usable or 1)
        self._lock = threading.Lock()
        self._generator: Any = None
        self._systems: dict[str, int] = {}

    def prepare(self, children: Children) -> None:
        self._load_once()

    def _load_once(self) -> None:
        with self._lock:
            if self._generator is None:
                self._folder = self._converted()
                self._tokenizer = _tokenizer(self._folder)
                self._load()

    def complete(self, request: Body, timeout: float) -> Body:
        self._load_once()
        if request.get("tools"):
            raise Unscored("crash", "the embedded model cannot use tools")
        system = text_of(request.get("system"))
        prefix = self._turn("system", system) if system else []
        turns = [token for m in request["messages"] for token in self._turn(m["role"], text_of(m["content"]))]
        turns += [_START, *self._tokens("assistant\n")]
        room = CONTEXT_TOKENS - len(prefix) - len(turns)
        if room < 1:
            raise Unscored("crash", f"the prompt is longer than the embedded model's {CONTEXT_TOKENS} tokens")
        limit, stops = min(request["max_tokens"], room), request.get("stop_sequences") or []
        ids = self._generate(system, prefix, turns, limit, stops, timeout)
        text = self._tokenizer.decode(ids)
        stop = min((s for s in stops if s in text), key=text.index, default=None)
        return {
            "id": f"msg_{uuid.uuid4().hex}",
            "type": "message",
            "role": "assistant",
            "model": self.name,
            "content": [{"type": "text", "text": text.partition(stop)[0] if stop else text}],
            "stop_reason": "stop_sequence" if stop else "max_tokens" if len(ids) >= limit else "end_turn",
            "stop_sequence": stop,
            "usage": {"input_tokens": len(prefix) + len(turns), "output_tokens": len(ids)},
        }

    def _generate(
        self, system: str, prefix: list[str], turns: list[str], limit: int, stops: list[str], timeout: float
    ) -> list[int]:
        ids: list[int] = []
        times: list[float] = []  # from the first token, so that waiting for a core is not the task's fault

        def should_stop(step: Any) -> bool:
            ids.append(step.token_id)
            times.append(time.monotonic())
            return times[-1] - times[0] > timeout or any(s in self._tokenizer.decode(ids) for s in stops)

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
        """CTranslate2 never evicts a cached system prompt, so a full cache is emptied by loading anew."""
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
        return [_START, *self._tokens(f"{role}\n{text}"), _END, *self._tokens("\n")]

    def _tokens(self, text: str) -> list[str]:
        encoding = self._tokenizer.encode(text, add_special_tokens=False, encode_special_tokens=True)
        return [self._tokenizer.id_to_token(token) for token in encoding.ids]

    def _converted(self) -> Path:
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hyperagents"
        cache.mkdir(parents=True, exist_ok=True)
        tag = hashlib.sha256(self._checkpoint.encode()).hexdigest()[:8]
        folder = cache / f"{Path(self._checkpoint).name}-{tag}-int8"
        with FileLock(f"{folder}.lock"):
            if not folder.exists():
                from hyperagents.models.convert import convert

                source = self._download()
                tokenizer = _tokenizer(source)
                with tempfile.TemporaryDirectory(dir=cache) as scratch:
                    draft = Path(scratch) / "model"
                    draft.mkdir()
                    convert(source, [tokenizer.id_to_token(i) for i in range(tokenizer.get_vocab_size())], draft)
                    (draft / "tokenizer.json").write_bytes((source / "tokenizer.json").read_bytes())
                    draft.rename(folder)
        return folder

    def _download(self) -> Path:
        from huggingface_hub import snapshot_download

        source = Path(self._checkpoint)
        if not source.is_dir():
            try:
                source = Path(snapshot_download(self._checkpoint, allow_patterns=_FILES))
            except Exception as error:  # the hub client raises its own, its HTTP library's and the system's errors
                raise HyperagentsError(f"could not download {self._checkpoint} from Hugging Face: {error}") from error
        if missing := [name for name in _FILES if not (source / name).exists()]:
            raise InputError(f"{self._checkpoint} has no {missing[0]}, so it cannot be the embedded model")
        return source


def _tokenizer(folder: Path) -> Any:
    from tokenizers import Tokenizer

    return Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
