"""What a run found, and whether that still holds for the files as they are now."""

from __future__ import annotations

import contextlib
from collections import defaultdict
from dataclasses import dataclass
from functools import cached_property
from statistics import fmean

from hyperagents.commands.hunks import ReviewHunk, decision_in, has_change, hunks_of
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.configuration import read_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.errors import InputError
from hyperagents.spec.archive import Entry
from hyperagents.spec.config import CONFIG_PATH, Config, DomainConfig, JudgeConfig
from hyperagents.spec.events import Finished, Started
from hyperagents.spec.jobs import Trial
from hyperagents.spec.targets import file_of
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.run_state import RunState
from hyperagents.store.snapshot import Snapshot
from hyperagents.store.upgrades import scoring_settings


@dataclass(frozen=True)
class Review:
    store: ProjectStore
    run: RunFolder
    state: RunState

    @classmethod
    def of(cls, store: ProjectStore, run: RunFolder) -> Review:
        return cls(store, run, RunState.read(run))

    @cached_property
    def context(self) -> RunContext:
        return RunContext.restore(self.store, self.run, self.state.started)

    @property
    def decision(self) -> str | None:
        """The last that was recorded, unless the files say otherwise."""
        recorded = self.recorded_decision
        if not recorded or not self.context.fingerprints:
            return recorded
        return decision_in(self.on_disk(), self.context.snapshot.baseline, self.variant(self.state.best), recorded)

    @property
    def recorded_decision(self) -> str | None:
        return self.store.ledger.decisions().get(self.run.id)

    @property
    def _has_change(self) -> bool:
        return bool(self.state.promotion) or self.state.is_unproven

    def entry(self, generation: int | None = None) -> Entry:
        """By default the finalist or, if there was none, the search's leader."""
        archive = self.state.archive
        if generation is None:
            return self.state.best if self.state.has_finalist or not archive.ranked else archive.ranked[0]
        if not (entry := archive.entries.get(generation)):
            raise InputError(f"the run {self.run.id} has no generation {generation}")
        if not entry.variant:
            raise InputError(f"generation {generation} was refused, so it has no text: {entry.reason}")
        return entry

    def task_scores(self) -> dict[str, dict[str, float]]:
        ids = {
            (name, task.key): task.id
            for name, splits in self.context.splits.items()
            for task in (*splits.learn, *splits.select, *splits.gates)
        }
        trials: dict[int, Trial] = {}
        runs: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
        for event in self.run.journal.read():
            if isinstance(event, Started) and isinstance(event.job, Trial):
                trials[event.id] = event.job
            elif isinstance(event, Finished) and (trial := trials.get(event.id)):
                for key, outcome in event.result.outcomes.items():
                    if (trial.domain, key) in ids and not outcome.left_out:
                        runs[trial.cell.variant][ids[trial.domain, key]].append(outcome.score)
        return {variant: {task: fmean(scores) for task, scores in tasks.items()} for variant, tasks in runs.items()}

    def patch(self, entry: Entry, *, to_read: bool = False) -> bytes:
        """From the baseline, ready for `git apply` unless it is `to_read`."""
        snapshot = self.context.snapshot
        variant = self.variant(entry)
        before = snapshot.changes(variant, snapshot.baseline)
        return self.store.repo.patch(before, snapshot.changes(snapshot.baseline, variant), to_read=to_read)

    def hunks(self) -> list[ReviewHunk]:
        entry = self.entry()
        end = self.state.search_end
        return hunks_of(
            self.context.snapshot.baseline, self.variant(entry), end.effects.get(entry.generation, []) if end else []
        )

    def stale(self) -> list[str]:
        """Why the evidence may be about something else than what is there now."""
        if not self.context.fingerprints:  # a library run's files and functions were never in the repository
            return []
        return [f"{what} has changed since the run." for what in [*self.changed_tests(), *self.changed_targets()]]

    def confirmations(self) -> dict[str, RunState]:
        """By verdict, the first run of `confirm` that tested this finalist further and ended so."""
        by_verdict: dict[str, RunState] = {}
        finalist = (self.state.started.baseline, self.state.best.variant)
        for run in self.store.runs():
            if run.id[:15] < self.run.id[:15]:
                continue
            with contextlib.suppress(InputError):  # a damaged run
                state = RunState.read(run)
                is_same = state.started.confirms and (state.started.baseline, state.started.candidate) == finalist
                if is_same and state.verdict:
                    by_verdict.setdefault(state.verdict.outcome, state)
        return by_verdict

    def changed_tests(self) -> list[str]:
        """The scripts, task files and settings that are not as the run had them."""
        changed = Fingerprints(self.store.root, self.context.fingerprints).changed()
        if CONFIG_PATH in changed:
            changed.remove(CONFIG_PATH)
            changed += self._reconfigured()
        return changed

    def changed_targets(self) -> list[str]:
        """The files that changed, if the targets are now neither the run's baseline nor its finalist."""
        baseline = self.context.snapshot.baseline
        now = self.on_disk()
        return [] if now in (baseline, self.variant(self.entry())) else changed_files(baseline, now or Variant({}))

    def on_disk(self) -> Variant | None:
        try:
            return Snapshot.take(self.store.repo, self.context.snapshot.targets).baseline
        except InputError:
            return None

    def applies(self) -> bool:
        """Whether there is a change to accept, and the target is still the text that it changes."""
        return self._has_change and self.on_disk() == self.context.snapshot.baseline

    def is_taken(self) -> bool:
        """Whether the files have the change, even if they have been edited since."""
        if not (self._has_change and (now := self.on_disk())):
            return False
        return has_change(now, self.context.snapshot.baseline, self.variant(self.entry()))

    def present_config(self, needs_payer: bool = True) -> Config:
        """The run's own domains, as the config has them now."""
        names = [name for name in self.context.splits if name in read_config(self.store).domains]
        return resolve_config(
            self.store, self.context.snapshot.targets, names, None, goal=None, adopts=True, needs_payer=needs_payer
        )

    def _reconfigured(self) -> list[str]:
        before = self.context.config
        try:
            now = self.present_config(needs_payer=False)
        except InputError:
            return [CONFIG_PATH]
        changed = [
            f"The model or a setting of the domain {name}"
            for name, domain in before.domains.items()
            if _settings(now.domains.get(name)) != _settings(domain)
        ]
        if before.judge.model and _settings(now.judge) != _settings(before.judge):
            changed.insert(0, "The judge")
        return changed

    def variant(self, entry: Entry) -> Variant:
        return self.run.blobs.variant(entry.variant or "")


def _settings(role: DomainConfig | JudgeConfig | None) -> object:
    return scoring_settings(role) | {"api": None} if role else None


def changed_files(before: Variant, after: Variant) -> list[str]:
    return sorted(set(map(file_of, before.differs_in(after))))
