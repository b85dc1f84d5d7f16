"""Looking at what a run found, and the user's decision on it. Only `accept` and `revert` write to the user's files."""

from __future__ import annotations

import shutil
from collections import defaultdict
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from statistics import fmean
from typing import Any

from hyperagents.config import CONFIG_PATH, Config
from hyperagents.engine import commits
from hyperagents.engine.choices import choose
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.hunks import Hunk, hunks_of, with_only
from hyperagents.engine.project import Project, RunFolder
from hyperagents.engine.session import begin
from hyperagents.engine.setup import SCHEDULING, Setup
from hyperagents.engine.state import RunState
from hyperagents.errors import Conflict, HyperagentsError, InputError, Refused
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

    def comparison(self, entry: Entry, opens: bool) -> dict[str, Any]:
        """Like with like: the verdict's runs for the finalist, and the search's for any other variant.

        Sealed tasks are given only with `opens`, and that is recorded.
        """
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
                "output_before": before[domain, key][0].output,
            }
            for (domain, key), runs in after.items()
            if (domain, key) in before and not runs[0].block
        ]
        moved = {
            "fixed": [change for change in changes if change["after"] > change["before"] + 1e-9],
            "broken": [change for change in changes if change["after"] < change["before"] - 1e-9],
        }
        is_sealed = bool(tested) and any(own.sealed for own in setup.splits.values())
        if is_sealed and opens and not self.project.ledger.was_opened(self.run.id):
            self._record(Reviewed(**self._about(), decision="opened"))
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
            "usd": {"before": _usd(before), "after": _usd(after)},
            "is_sealed": is_sealed,
            "counts": {word: len(own) for word, own in moved.items()},
            **{word: own if opens or not is_sealed else [] for word, own in moved.items()},
            "hunks": [
                effect.model_dump()
                | {word: [tasks[name][key].id for name, key in getattr(effect, word)] for word in ("fixed", "broken")}
                for effect in (self.state.search_end.effects.get(entry.generation, []) if self.state.search_end else [])
            ],
            "patch": self.patch(entry).decode("utf-8", "replace"),
        }

    def hunks(self) -> list[Hunk]:
        entry, end = self.entry(), self.state.search_end
        return hunks_of(
            self._setup().snapshot.baseline, self._variant(entry), end.effects.get(entry.generation, []) if end else []
        )

    def stale(self) -> list[str]:
        """Why the evidence may be about something else than what is there now."""
        setup, root, found = self._setup(), self.project.root, []
        try:
            now = Snapshot.take(self.project.repo, setup.snapshot.targets).baseline
            if now not in (setup.snapshot.baseline, self._variant(self.entry())):
                found += [f"{name} has changed since the run." for name in _changed(setup.snapshot.baseline, now)]
            fixed = {name: digest for name, digest in setup.fingerprints.items() if name != CONFIG_PATH}
            found += [f"{name} has changed since the run." for name in Fingerprints(root, fixed).changed()]
            config = self._present(setup) if fixed else setup.config  # a library run has no config to compare
            domains = config.domains
            found += ["The judge has changed since the run."] * (config.judge.model != setup.config.judge.model)
            for name, old in setup.config.domains.items():
                if not (new := domains.get(name)) or new.model_dump(exclude={*SCHEDULING, "api"}) != old.model_dump(
                    exclude={*SCHEDULING, "api"}
                ):
                    found.append(f"The model or the settings of the domain {name} have changed since the run.")
        except InputError as error:
            found.append(f"It cannot be checked against the files as they are: {error}")
        return found

    def retest(self, kept: Collection[int]) -> RunFolder | None:
        """Begins a run that takes these hunks alone to the verdict. None if they are all of them."""
        hunks, then = self.hunks(), self._setup()
        if not kept or not set(kept) <= set(range(len(hunks))):
            raise InputError(f"choose at least one of the {len(hunks)} hunks")
        if len(set(kept)) == len(hunks):
            return None
        config = self._present(then)
        setup, mix = Setup.prepare(self.project, config), with_only(then.snapshot.baseline, hunks, kept)
        if setup.snapshot.baseline != then.snapshot.baseline:
            raise Conflict("the target has changed since the run, so its hunks no longer apply")
        setup.guard.check(mix, setup.snapshot.baseline)
        if self.project.ledger.was_opened(self.run.id):
            setup.warnings.append("You chose these hunks after opening the sealed tasks, so the test flatters them.")
        return begin(setup, self.state.started.options, variants=[mix], candidate=mix.digest)

    def accept(self, commit: bool) -> Reviewed:
        """Write the promoted bytes."""
        state = self.state
        if not state.promotion:
            why = f"its verdict was {state.verdict.outcome}" if state.verdict else f"it is {state.status}"
            raise InputError(f"the run {state.id} promoted nothing: {why}")
        advice = f" Run `hyperagents evolve` again, or merge {state.promotion.branch} yourself."
        message = commits.evidence(state) if commit else None
        made = self._write(self._setup().snapshot.baseline, self._variant(state.best), "promoted", message, advice)
        return self._record(Reviewed(**self._about(), decision="accepted", commit=made))

    def revert(self) -> Reviewed:
        if self.project.ledger.decisions().get(self.run.id) != "accepted":
            raise Conflict(f"the run {self.run.id} is not accepted, so there is nothing to revert")
        message = f"Revert the change of run {self.run.id}\n\nVerdict: reverted\nRun: {self.run.id}\n"
        made = self._write(self._variant(self.state.best), self._setup().snapshot.baseline, "earlier", message, "")
        return self._record(Reviewed(**self._about(), decision="reverted", commit=made))

    def note(self, text: str) -> Reviewed:
        if not text.strip():
            raise InputError("the note is empty")
        return self._record(Reviewed(**self._about(), decision="noted", note=text))

    def _present(self, then: Setup) -> Config:
        """The run's own domains, as the config has them now."""
        names = [name for name in then.splits if name in self.project.config().domains]
        return choose(self.project, then.snapshot.targets, names, None, goal=None, adopts=True)

    def _write(self, old: Variant, new: Variant, word: str, message: str | None, advice: str) -> str | None:
        """With a message, the files are committed, where that cannot sweep up the user's own work."""
        repo, targets = self.project.repo, self.state.started.targets
        try:
            now = Snapshot.take(repo, targets)
            files = {name: data for name, data in now.files(new).items() if name in _changed(old, new)}
        except (InputError, Refused) as error:
            raise HyperagentsError(f"the target has moved since the run: {error}. Nothing was written.") from None
        if now.baseline == new:
            raise HyperagentsError(f"{', '.join(targets)} already has the {word} text. Nothing was written.")
        if moved := _changed(old, now.baseline) or [n for n in files if (repo.root / n).resolve() != repo.root / n]:
            raise HyperagentsError(
                f"the target has moved since the run: {moved[0]} has changed, so the evidence is about other text. "
                f"Nothing was written.{advice}"
            )
        commits_it = repo.is_committed(list(files)) and not repo.is_busy
        before = {name: (repo.root / name).read_bytes() for name in files}
        try:
            for name, data in files.items():
                write_whole(repo.root / name, data)
            return repo.commit_paths(list(files), message) if message and commits_it else None
        except (HyperagentsError, OSError):
            for name, data in before.items():
                write_whole(repo.root / name, data)
            raise

    def reject(self, note: str) -> Reviewed:
        if self.state.status == "running":
            raise InputError(f"the run {self.state.id} is still going")
        if self.project.ledger.decisions().get(self.run.id) == "accepted":
            raise Conflict(f"the run {self.run.id} was accepted. Revert it first")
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
        for event in self.run.journal.since("claimed") if "verdict" in purposes else self.run.journal.read():
            if isinstance(event, Started) and isinstance(event.job, Trial):
                if event.job.purpose in purposes and event.job.cell.variant in results:
                    trials[event.id] = event.job
            elif isinstance(event, Finished) and (trial := trials.get(event.id)):
                for key, outcome in event.result.outcomes.items():
                    results[trial.cell.variant][trial.domain, key].append(outcome)
        return [results[variant] for variant in variants]


def _usd(results: dict[tuple[str, str], list[Outcome]]) -> float | None:
    costs = [run.cost_usd for runs in results.values() for run in runs]
    return None if not costs or None in costs else fmean(cost or 0.0 for cost in costs)


def _changed(before: Variant, after: Variant) -> list[str]:
    return sorted({file_of(part) for part in {*before, *after} if before.get(part) != after.get(part)})


def collect_garbage(project: Project, dry_run: bool) -> Iterator[str]:
    """Remove what finished runs no longer need, and name it. Journals, blobs and undecided promotions stay.

    So does a branch that is checked out, or that the user has committed to.
    """
    decided = project.ledger.decisions()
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
