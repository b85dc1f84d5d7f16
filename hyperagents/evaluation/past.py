"""Finding today's tasks among those of earlier runs, also where they have been reworded since."""

from __future__ import annotations

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from itertools import filterfalse

from hyperagents.evaluation.clusters import template_words, words_of
from hyperagents.evaluation.copies import LEAST_TELLING, is_number
from hyperagents.spec.tasks import PastTask, Task

REWORDED = 0.7  # the share of their words that two versions of a task have in common
REWORDED_WITH_ID = 0.25  # the same, where they also have one id and one expected answer
RAREST = 4  # earlier versions are looked for by so many of a task's rarest words
_Words = frozenset[str]


class Past:
    """Earlier runs' tasks. A template that a whole list shares, such as "Q: " before each input, is passed over."""

    def __init__(self, lists: Iterable[Sequence[PastTask]]) -> None:
        self._lists = [_Index(tasks) for tasks in lists]

    def versions(self, tasks: Iterable[Task]) -> dict[str, list[PastTask]]:
        """By key, each task's earlier versions: in each list, those with the same words or else the nearest."""
        texts = {task.key: (task, words_of(task.input)) for task in tasks}
        template = template_words(words for _, words in texts.values())
        versions: dict[str, list[PastTask]] = {key: [] for key in texts}
        for index in self._lists:
            for key, (task, words) in texts.items():
                versions[key] += index.by_words.get(words) or index.nearest(task, frozenset(words), template)
        return versions

    def seen_clusters(self, tasks: Sequence[Task]) -> set[str]:
        """The clusters of those tasks that an earlier search could see."""
        versions = self.versions(tasks)
        return {task.cluster for task in tasks if any(version.seen for version in versions[task.key])}


class _Index:
    """One list of earlier tasks, by their words."""

    def __init__(self, tasks: Sequence[PastTask]) -> None:
        self.by_words: dict[tuple[str, ...], list[PastTask]] = defaultdict(list)
        self._versions: dict[_Words, list[PastTask]] = defaultdict(list)
        self._by_id: dict[tuple[str, str | None], set[_Words]] = defaultdict(set)
        self._by_message: dict[tuple[_Words, str | None], list[PastTask]] = defaultdict(list)  # without numbers
        self._by_word: dict[str, set[_Words]] = defaultdict(set)
        texts = [words_of(task.input) for task in tasks]
        self._template = template_words(texts)
        for task, words in zip(tasks, texts, strict=True):
            telling = frozenset(words) - self._template
            self.by_words[words].append(task)
            self._versions[telling].append(task)
            self._by_message[_without_numbers(words), task.expected].append(task)
            self._by_id[task.id, task.expected].add(telling)
            for word in telling:
                self._by_word[word].add(telling)

    def nearest(self, task: Task, all_words: _Words, template: set[str]) -> list[PastTask]:
        """`template` is that of the task's own list."""
        words = all_words - template - self._template
        renumbered = self._by_message.get((_without_numbers(all_words), task.expected))
        if renumbered and len(_without_numbers(words)) >= LEAST_TELLING:
            return renumbered
        holders = Counter({word: len(self._by_word[word]) for word in sorted(words) if word in self._by_word})
        rarest = [word for word, _ in holders.most_common()[-RAREST:]]
        same_id = self._by_id.get((task.id, task.expected), set())
        likeness = {}
        for other in same_id.union(*(self._by_word[word] for word in rarest)):
            shared = len(words & other) / max(1, len(words), len(other - template))
            if shared >= (REWORDED_WITH_ID if other in same_id else REWORDED):
                likeness[other] = shared
        best = max(likeness.values(), default=0.0)
        return [version for other, shared in likeness.items() if shared == best for version in self._versions[other]]


def _without_numbers(words: Iterable[str]) -> _Words:
    return frozenset(filterfalse(is_number, words))
