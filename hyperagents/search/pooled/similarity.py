"""Which tasks a hunk is likely to bear on, judged by shared words. The results decide whether that guess is right."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

MAX_WORDS = 2000
TOPICS = 10
Vector = NDArray[np.float64]


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.casefold()))


def _unit(vectors: Vector) -> Vector:
    """The vectors, scaled to a length of 1."""
    result: Vector = vectors / np.maximum(np.linalg.norm(vectors, axis=-1, keepdims=True), 1e-12)
    return result


class TaskSimilarity:
    """The cosine similarity of TF-IDF vectors, over the words that some tasks share and others lack."""

    def __init__(self, texts: Sequence[str]) -> None:
        counts = Counter(word for text in texts for word in sorted(_words(text)))
        useful = [(word, count) for word, count in counts.most_common() if 1 < count < len(texts)][:MAX_WORDS]
        self._columns = {word: column for column, (word, _) in enumerate(useful)}
        # A word of two tasks could be chance. The square root favours words that mark out a whole group.
        self._weights = np.array([math.log(len(texts) / count) * math.sqrt(count) for _, count in useful])
        self._tasks = np.array([self._vector(text) for text in texts])

    def topics(self) -> Vector:
        """For each task, its place on the main axes along which tasks differ: latent semantic analysis."""
        centred = self._tasks - self._tasks.mean(axis=0)
        if not np.any(np.abs(centred) > 1e-9):
            return np.zeros((len(centred), 0))
        axes, strengths, _ = np.linalg.svd(centred, full_matrices=False)
        result: Vector = axes[:, :TOPICS] * strengths[:TOPICS] / strengths[0] * math.sqrt(len(centred))
        return result

    def to_task(self, task: int) -> Vector:
        """From 0 to 1 for each task: how like it is to this one."""
        result: Vector = self._tasks @ self._tasks[task]
        return result

    def nearest(self, text: str) -> float:
        """From 0 to 1: how like this text is to the task that it most resembles."""
        return float(np.max(self._tasks @ self._vector(text)))

    def reach(self, text: str, prompted_by: Sequence[int]) -> Vector:
        """From 0 to 1 for each task: how like it is to a hunk's text, and to the failures that led to the hunk."""
        profile = self._vector(text) + (self._tasks[list(prompted_by)].mean(axis=0) if prompted_by else 0.0)
        similarity = self._tasks @ profile
        others = np.delete(similarity, list(prompted_by))
        scale = float(np.quantile(others, 0.97)) if others.size else 1.0
        result: Vector = np.minimum(1.0, similarity / max(1e-9, scale))
        return result

    def _vector(self, text: str) -> Vector:
        vector = np.zeros(len(self._columns))
        vector[[self._columns[word] for word in _words(text) if word in self._columns]] = 1
        return _unit(vector * self._weights)
