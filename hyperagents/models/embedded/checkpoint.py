"""A model's files on Hugging Face or in a folder, and the converted copy that is kept in the user's cache."""

from __future__ import annotations

import hashlib
import json
import os
import tempfile
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock

from hyperagents.errors import HyperagentsError, InputError

_CONFIG = "config.json"
_FILES = [_CONFIG, "tokenizer.json", "tokenizer_config.json", "chat_template.jinja", "model*.safetensors"]


@dataclass(frozen=True)
class ModelCheckpoint:
    """A model's original files, which are downloaded only when they are needed."""

    source: str  # a Hugging Face id, or a folder

    def family(self) -> str:
        """Its `model_type`. Only the config is downloaded to learn it."""
        path = self._download([_CONFIG]) / _CONFIG
        try:
            return str(json.loads(path.read_bytes())["model_type"])
        except (OSError, ValueError, KeyError, TypeError):
            raise InputError(f'{self.source} has no {_CONFIG} with a "model_type", so it is no checkpoint') from None

    def cached(self, suffix: str) -> Path:
        """Where its converted copy is, or will be."""
        cache = Path(os.environ.get("XDG_CACHE_HOME") or Path.home() / ".cache") / "hyperagents"
        tag = hashlib.sha256(self.source.encode()).hexdigest()[:8]
        return cache / f"{Path(self.source).name}-{tag}-{suffix}"

    def converted(self, suffix: str, convert: Callable[[Path, Path], None]) -> Path:
        """The path of its converted copy, which is made once on each machine.

        `convert` is called with the checkpoint's folder and a destination.
        """
        destination = self.cached(suffix)
        destination.parent.mkdir(parents=True, exist_ok=True)
        with FileLock(f"{destination}.lock"):
            if not destination.exists():
                folder = self._download(_FILES)
                for pattern in ("tokenizer.json", "model*.safetensors"):
                    if not any(folder.glob(pattern)):
                        raise InputError(f"{self.source} has no {pattern}, so it cannot be the embedded model")
                with tempfile.TemporaryDirectory(dir=destination.parent) as scratch:
                    draft = Path(scratch) / "model"
                    convert(folder, draft)
                    draft.rename(destination)
        return destination

    def _download(self, patterns: list[str]) -> Path:
        """The folder that has its files with these patterns."""
        from huggingface_hub import hf_hub_download, snapshot_download

        if Path(self.source).is_dir():
            return Path(self.source)
        try:
            if patterns == [_CONFIG]:  # without a bar of progress
                return Path(hf_hub_download(self.source, _CONFIG)).parent
            return Path(snapshot_download(self.source, allow_patterns=patterns))
        except Exception as error:  # the hub client raises its own, its HTTP library's and the system's errors
            raise HyperagentsError(f"could not download {self.source} from Hugging Face: {error}") from error
