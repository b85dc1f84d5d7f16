"""Looking at what a run found, and the user's decision on it. `accept` alone writes to the user's files."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from hyperagents.engine import commits
from hyperagents.engine.project import Project, RunFolder
from hyperagents.engine.setup import Setup
from hyperagents.engine.state import RunState
from hyperagents.errors import HyperagentsError, InputError, Refused
from hyperagents.events import Finished, Reviewed, Started
from hyperagents.journal import write_whole
from hyperagents.proposing.brief import describe
from hyperagents.records import Outcome, Trial
from hyperagents.search.archive import Entry
from hyperagents.targets import Snapshot, file_of
from hyperagents.variant import Variant


@dataclass(frozen=True)
class Review:
    project: Project
    run: RunFolder
    state: RunState

    def entry(self, generation: int | None = None) -> Entry:
        """By default the finalist or, if there was none, the search's leader."""
        archive = self.state.archive
        if generation is None:
            return self.state.best if self.state.claim or not archive.ranked else archive.ranked[0]
        if not (entry := archive.entries.get(generation)):
            raise InputError(f"the run {self.run.id} has no generation {generation}")
        if not entry.variant:
            raise InputError(f"generation {generation} was refused, so it has no text: {entry.reason}")
        return entry

    def patch(self, entry: Entry) -> bytes:
        """From the baseline, ready for `git apply`."""
        snapshot = self._setup().snapshot
        return self.project.repo.patch(snapshot.files(snapshot.baseline), snapshot.files(self._variant(entry)))

    def comparison(self, entry: Entry) -> dict[str, Any]:
        """Like with like: the verdict's runs for the finalist, and the search's for any other variant."""
        setup, verdict = self._setup(), self.state.verdict
        tested = verdict if verdict and verdict.gain and verdict.generation == entry.generation else None
        purposes = ("verdict",) if tested else ("staged", "full")
        before, after = self._results(purposes, self.state.started.baseline, entry.variant or "")
        tasks = {name: splits.by_key for name, splits in setup.splits.items()}
        changes: list[dict[str, Any]] = [
            {
                "domain": domain,
                "question_id": tasks[domain][key].id,
                "input": tasks[domain][key].input,
                "before": fmean(run.score for run in before[domain, key]),
                "after": fmean(run.score for run in runs),
                "output": runs[0].output,
            }
            for (domain, key), runs in after.items()
            if (domain, key) in before and not runs[0].block
        ]
        baseline = tested.baseline if tested else self.state.archive.entries[0].standing
        best = tested.best if tested else entry.standing if entry.stage == "evaluated" else None
        return {
            "run_id": self.run.id,
            "generation": entry.generation,
            "verdict": tested and tested.outcome,
            "baseline": baseline and baseline.model_dump(),
            "best": best and best.model_dump(),
            "gain": tested.gain.model_dump() if tested and tested.gain else None,
            "chars": {"before": setup.snapshot.baseline.chars, "after": self._variant(entry).chars},
            "fixed": [change for change in changes if change["after"] > change["before"] + 1e-9],
            "broken": [change for change in changes if change["after"] < change["before"] - 1e-9],
            "hunks": [
                effect.model_dump()
                | {word: [tasks[name][key].id for name, key in getattr(effect, word)] for word in ("fixed", "broken")}
                for effect in (self.state.search_end.effects.get(entry.generation, []) if self.state.search_end else [])
            ],
            "patch": self.patch(entry).decode("utf-8", "replace"),
        }

    def accept(self, commit: bool) -> Reviewed:
        """Write the promoted bytes. They are committed only where that cannot sweep up the user's own work."""
        state, repo = self.state, self.project.repo
        if not state.promotion:
            why = f"its verdict was {state.verdict.outcome}" if state.verdict else f"it is {state.status}"
            raise InputError(f"the run {state.id} promoted nothing: {why}")
        then, promoted = self._setup().snapshot, self._variant(state.best)
        try:
            now = Snapshot.take(repo, then.targets)
            files = {
                name: data for name, data in now.files(promoted).items() if name in _changed(then.baseline, promoted)
            }
        except (InputError, Refused) as error:
            raise HyperagentsError(f"the target has moved since the run: {error}. Nothing was written.") from None
        if now.baseline == promoted:
            raise HyperagentsError(f"{', '.join(then.targets)} already has the promoted text. Nothing was written.")
        if moved := _changed(then.baseline, now.baseline) or [
            n for n in files if (repo.root / n).resolve() != repo.root / n
        ]:
            raise HyperagentsError(
                f"the target has moved since the run: {moved[0]} has changed, so the evidence is about other text. "
                f"Nothing was written. Run `hyperagents evolve` again, or merge {state.promotion.branch} yourself."
            )
        commits_it = commit and repo.is_committed(list(files)) and not repo.is_busy
        for name, data in files.items():
            write_whole(repo.root / name, data)
        made = repo.commit_paths(list(files), commits.evidence(state)) if commits_it else None
        return self._record(Reviewed(**self._about(), decision="accepted", commit=made))

    def reject(self, note: str) -> Reviewed:
        if self.state.status == "running":
            raise InputError(f"the run {self.state.id} is still going")
        return self._record(Reviewed(**self._about(), decision="rejected", note=note))

    def _about(self) -> dict[str, Any]:
        entry, started = self.entry(), self.state.started
        return {
            "run_id": self.run.id,
            "targets": started.targets,
            "variant": entry.variant if entry.generation else None,
            "summary": describe(self.run.blobs.variant(started.baseline), self._variant(entry)),
        }

    def _record(self, review: Reviewed) -> Reviewed:
        self.project.ledger.record_review(review)
        return review

    def _setup(self) -> Setup:
        return Setup.restore(self.project, self.run, self.state.started)

    def _variant(self, entry: Entry) -> Variant:
        return self.run.blobs.variant(entry.variant or "")

    def _results(self, purposes: tuple[str, ...], *variants: str) -> list[dict[tuple[str, str], list[Outcome]]]:
        results: dict[str, dict[tuple[str, str], list[Outcome]]] = {variant: defaultdict(list) for variant in variants}
        trials: dict[int, Trial] = {}
        for event in self.run.journal.read():
            if isinstance(event, Started) and isinstance(event.job, Trial):
                if event.job.purpose in purposes and event.job.cell.variant in results:
                    trials[event.id] = event.job
            elif isinstance(event, Finished) and (trial := trials.get(event.id)):
                for key, outcome in event.result.outcomes.items():
                    results[trial.cell.variant][trial.domain, key].append(outcome)
        return [results[variant] for variant in variants]


def _changed(before: Variant, after: Variant) -> list[str]:
    return sorted({file_of(part) for part in {*before, *after} if before.get(part) != after.get(part)})


def collect_garbage(project: Project, dry_run: bool) -> Iterator[str]:
    """Remove what finished runs no longer need, and name it. Journals, blobs and undecided promotions stay.

    So does a branch that is checked out, or that the user has committed to.
    """
    decided = {review.run_id for review in project.ledger.reviews()}
    branches = project.repo.idle_branches(commits.PREFIX)
    for run in project.runs():
        state = RunState.read(run)
        if state.status != "finished":
            continue
        ours = {entry.branch: entry.commit for entry in state.archive.entries.values() if entry.branch}
        if state.promotion and run.id in decided:
            ours[state.promotion.branch] = state.promotion.commit
        for branch, commit in ours.items():
            if branch in branches and branches[branch] == commit:
                if not dry_run:
                    project.repo.delete_branch(branch, branches[branch])
                yield branch
        if run.evaluations.exists():
            if not dry_run:
                shutil.rmtree(run.evaluations)
            yield str(run.evaluations.relative_to(project.root))
