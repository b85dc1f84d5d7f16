"""The embedded model: `local`, or `local:` and a checkpoint or a GGUF file. It runs on the CPU, and needs no key."""

from __future__ import annotations

import os
import threading
from pathlib import Path
from typing import Protocol

from hyperagents.errors import InputError
from hyperagents.models.embedded.checkpoint import ModelCheckpoint
from hyperagents.models.messages import Body
from hyperagents.system.process import ProcessManager
from hyperagents.util.extras import require_extra

DEFAULT_CHECKPOINT = "HuggingFaceTB/SmolLM2-360M-Instruct"
SMOLLM3 = "local:HuggingFaceTB/SmolLM3-3B"
# The ends of converted copies' names.
_INT8 = "int8"
_GGUF = "q4_0.gguf"


def is_local(name: str) -> bool:
    return name.partition(":")[0] == "local"


def is_smollm2(name: str) -> bool:
    """Whether it is of the family that `local` is, which is too small to write edits. Nothing is downloaded."""
    if not is_local(name) or _is_gguf(name):
        return False
    checkpoint = _checkpoint(name)
    if Path(checkpoint.source).is_dir():
        return checkpoint.family() == "llama"
    return "smollm2" in checkpoint.source.lower() or checkpoint.cached(_INT8).exists()


def is_downloaded(name: str) -> bool:
    return any(_checkpoint(name).cached(suffix).exists() for suffix in (_INT8, _GGUF))


def require_installed(name: str) -> None:
    modules = ["ctranslate2", "tokenizers"] if is_smollm2(name) else ["xllamacpp", "gguf"]
    require_extra("local", "the embedded model", [*modules, "huggingface_hub"])


class Runtime(Protocol):
    """A loaded model, on CTranslate2 or on llama.cpp."""

    def complete(self, request: Body, timeout: float) -> Body: ...


class LocalModel:
    """The embedded model as a `Model`. It is downloaded, converted and loaded on first use."""

    def __init__(self, name: str) -> None:
        require_installed(name)
        if _is_gguf(name) and not _gguf_file(name).is_file():
            raise InputError(f"the model {name}: {_gguf_file(name).absolute()} does not exist")
        self.name = name
        self._lock = threading.Lock()
        self._runtime: Runtime | None = None

    def prepare(self, processes: ProcessManager) -> None:
        self._loaded()

    def complete(self, request: Body, timeout: float) -> Body:
        return self._loaded().complete(request, timeout)

    def _loaded(self) -> Runtime:
        with self._lock:
            self._runtime = self._runtime or _load(self.name)
            return self._runtime


def _load(name: str) -> Runtime:
    """Start the runtime that suits the model, converting its checkpoint first if need be."""
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else (os.cpu_count() or 1)
    checkpoint = _checkpoint(name)
    is_converted = _is_gguf(name) or checkpoint.cached(_GGUF).exists()
    if is_smollm2(name) or (not is_converted and checkpoint.family() == "llama"):
        from hyperagents.models.embedded import to_ctranslate2
        from hyperagents.models.embedded.smollm2 import SmolLM2

        return SmolLM2(name, checkpoint.converted(_INT8, to_ctranslate2.convert), cores)
    from hyperagents.models.embedded import to_gguf
    from hyperagents.models.embedded.llama_cpp import LlamaCpp

    if not is_converted and checkpoint.family() not in to_gguf.FAMILIES:
        raise InputError(
            f"{checkpoint.source} is of the family {checkpoint.family()}, and only SmolLM2, SmolLM3 and Granite "
            "checkpoints can be converted. Name a GGUF file of it, as local:path/to/model.gguf"
        )
    file = _gguf_file(name) if _is_gguf(name) else checkpoint.converted(_GGUF, to_gguf.convert)
    return LlamaCpp(name, file, cores)


def _checkpoint(name: str) -> ModelCheckpoint:
    return ModelCheckpoint(name.partition(":")[2] or DEFAULT_CHECKPOINT)


def _is_gguf(name: str) -> bool:
    return name.lower().endswith(".gguf")


def _gguf_file(name: str) -> Path:
    return Path(name.partition(":")[2]).expanduser()
