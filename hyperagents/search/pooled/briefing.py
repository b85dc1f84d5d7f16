"""What a pooled search shows the proposer: which prompt to change, and which of its failures to mend."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from random import Random

import numpy as np

from hyperagents.search.pooled.mixer import Mixer
from hyperagents.search.pooled.pool import Mix
from hyperagents.search.strategy import PERFECT
from hyperagents.spec.jobs import ExampleRef
from hyperagents.spec.scores import Outcome

FAILURES_SHOWN = 3
RUNS_A_FAILURE = 2  # how many tasks are run for each failure that is still lacking
LIKELY_FIXED = 0.7  # the expected score at which an earlier failure is no longer taken for one of the parent's
UNCOVERED = 0.3
SHOWN_AGAIN = 4  # how much less likely a failure is to be shown, for each time that it has been
HOPEFUL_SHARE = 0.45  # where this share of the hunks is thought to help, the doubtful ones are built on too
BENEFIT_OF_DOUBT = 0.7  # standard errors


class Briefing:
    """Chooses each proposal's parent and examples, and remembers which failures have been shown."""

    def __init__(self, mixer: Mixer) -> None:
        self._mixer = mixer
        self._pool = mixer.pool
        self._shown = Counter[int]()  # how often each failure has been
        self._covered = np.zeros(len(self._pool.tasks))  # for each task, its similarity to all the failures shown

    def record_shown(self, failures: Sequence[int]) -> None:
        self._shown.update(failures)
        self._covered += sum(map(self._pool.similarity.to_task, failures))
        self._pool.answered.update(failures)

    def parent(self, barren: int, rng: Random) -> Mix:
        """The mix to change next. `barren` is how many proposals in a row have brought no new hunk.

        Where edits seem to help, it has every hunk that may. Running such a mix is what shows whether they add up.
        """
        contenders = self._mixer.contenders()
        if barren:  # the proposer has run out of ideas for the leader
            return rng.choice(contenders[: barren + 1])
        if self._mixer.view.helpful_share >= HOPEFUL_SHARE:
            return self._mixer.allowed(self._mixer.view.best_mix(caution=-BENEFIT_OF_DOUBT))
        return contenders[0]

    def lacks_failures(self, parent: Mix) -> int:
        """How many more of the parent's failures a proposal should be shown than are known."""
        return max(0, FAILURES_SHOWN - len(self._failures_of(parent)))

    def tasks_to_try(self, parent: Mix, new_mix_runs: float, rng: Random) -> list[int]:
        """Where to look for the failures that are lacking: first among the earlier ones, and then among new tasks."""
        not_run = self._pool.not_run(parent)
        earlier = sorted((self._failures() - self._failures_of(parent)) & not_run)
        unseen = sorted((self._pool.learn - self._pool.latest.keys()) & not_run)
        rng.shuffle(earlier)
        rng.shuffle(unseen)
        return (earlier + unseen)[: RUNS_A_FAILURE * self.lacks_failures(parent) + round(new_mix_runs)]

    def examples(self, parent: Mix, rng: Random) -> list[ExampleRef]:
        """A few failures, and all the passes."""
        pool = self._pool
        results = self._results(parent)
        passes = [task for task, outcome in results.items() if outcome.score >= PERFECT]
        shown = self._alike(sorted(self._failures_of(parent)), parent, rng) + passes
        return [
            ExampleRef(domain=pool.tasks[task][0], task=pool.tasks[task][1], outcome=results[task]) for task in shown
        ]

    def _results(self, parent: Mix) -> dict[int, Outcome]:
        """Each task's latest result, on whichever mix it was run. Other code's outputs and tracebacks would mislead."""
        if not self._pool.has_code:
            return self._pool.latest
        return self._pool.prompts[parent].shown if parent in self._pool.prompts else {}

    def _failures_of(self, parent: Mix) -> set[int]:
        failures = {task for task, outcome in self._results(parent).items() if outcome.score < PERFECT}
        return failures if self._pool.has_code else failures - self._stale(parent)

    def _failures(self) -> set[int]:
        return {task for task, outcome in self._pool.latest.items() if outcome.score < PERFECT}

    def _stale(self, parent: Mix) -> set[int]:
        """The failures that the parent may not share: it seems to pass them, or has a hunk that was made for them."""
        pool = self._pool
        expected = self._mixer.view.scores(parent)
        scores = pool.prompts[parent].scores if parent in pool.prompts else {}
        mended = (pool.answered & pool.prompted_by(parent)) - scores.keys()
        return {
            task
            for task in self._failures()
            if task in mended or scores.get(task, expected[task] / LIKELY_FIXED) >= PERFECT
        }

    def _alike(self, failures: Sequence[int], parent: Mix, rng: Random) -> list[int]:
        """A few failures that the parent is likely to share and that are alike, so an edit has one cause to fix.

        Those unlike any shown before are favoured: a second edit for one cause seldom adds to the first.
        """
        if not failures:
            return []
        misses = 1 - self._mixer.view.scores(parent)
        appeal = misses * self._pool.weights / (UNCOVERED + self._covered)
        odds = {task: appeal[task] / (1 + SHOWN_AGAIN * self._shown[task]) + 1e-12 for task in failures}
        (first,) = rng.choices(failures, list(odds.values()))
        similarity = self._pool.similarity.to_task(first)
        others = sorted(
            set(failures) - {first}, key=lambda task: (-(similarity[task] + 0.01) * odds[task] ** 0.5, task)
        )
        return [first, *others[: FAILURES_SHOWN - 1]]
