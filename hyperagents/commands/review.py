"""What a run found: the change, its evidence, and whether that evidence still holds."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import asdict, dataclass
from functools import cached_property
from statistics import fmean
from typing import Any

from hyperagents.commands.hunks import ReviewHunk, has_change, hunks_of
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.errors import InputError
from hyperagents.proposing.request import describe
from hyperagents.spec.archive import Entry
from hyperagents.spec.config import CONFIG_PATH, Config, DomainConfig, JudgeConfig
from hyperagents.spec.events import Finished, Started
from hyperagents.spec.jobs import Trial
from hyperagents.spec.ledger_events import Decided, Reviewed
from hyperagents.spec.scores import Outcome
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

    @cached_property
    def context(self) -> RunContext:
        return RunContext.restore(self.store, self.run, self.state.started)

    @property
    def decision(self) -> str | None:
        return self.store.ledger.decisions().get(self.run.id)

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
        snapshot = self.context.snapshot
        return self.store.repo.patch(snapshot.files(snapshot.baseline), snapshot.files(self.variant(entry)))

    def comparison(self, entry: Entry, opens: bool) -> dict[str, Any]:
        """Like with like: the verdict's runs for the finalist, and the search's for any other variant.

        Sealed tasks are given only with `opens`, and that is recorded.
        """
        context, verdict = self.context, self.state.verdict
        tested = verdict if verdict and verdict.gain and verdict.generation == entry.generation else None
        purposes = ("verdict",) if tested else ("staged", "full")
        before, after = self._results(purposes, self.state.started.baseline, entry.variant or "")
        tasks = {name: splits.by_key for name, splits in context.splits.items()}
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
        is_sealed = bool(tested) and any(own.sealed for own in context.splits.values())
        if is_sealed and opens and not self.store.ledger.was_opened(self.run.id):
            self.record("opened")
        baseline = tested.baseline if tested else self.state.archive.entries[0].standing
        best = tested.best if tested else entry.standing if entry.stage == "evaluated" else None
        return {
            "run_id": self.run.id,
            "generation": entry.generation,
            "verdict": tested and tested.outcome,
            "baseline": baseline and baseline.model_dump(),
            "best": best and best.model_dump(),
            "gain": tested.gain.model_dump() if tested and tested.gain else None,
            "chars": {"before": context.snapshot.baseline.chars, "after": self.variant(entry).chars},
            "usd": {"before": _usd(before), "after": _usd(after)},
            "is_sealed": is_sealed,
            "counts": {word: len(own) for word, own in moved.items()},
            **{word: own if opens or not is_sealed else [] for word, own in moved.items()},
            "hunks": [
                effect.model_dump()
                | {word: [tasks[name][key].id for name, key in getattr(effect, word)] for word in ("fixed", "broken")}
                for effect in (self.state.search_end.effects.get(entry.generation, []) if self.state.search_end else [])
            ],
            "stale": self.stale(),
            "patch": self.patch(entry).decode("utf-8", "replace"),
        }

    def evidence(self, opens: bool) -> dict[str, Any]:
        """All that the review page shows."""
        state, ledger, change = self.state, self.store.ledger, self.comparison(self.entry(), opens)
        own = [event for event in ledger.reviews() if event.run_id == state.id]
        effects = {effect["id"]: effect for effect in change["hunks"]}
        shown = {key: change[key] for key in ("generation", "chars", "usd", "fixed", "broken", "counts", "is_sealed")}
        return {
            **state.summary(),
            **shown,
            "hunks": [asdict(hunk) | {"effects": [effects[e.id] for e in hunk.effects]} for hunk in self.hunks()],
            "stale": change["stale"],
            "applies": self.applies(),
            "is_taken": self.is_taken(),
            "decision": self.decision,
            "notes": [event.note for event in own if event.note],
            "commit": next((event.commit for event in reversed(own) if event.decision == "accepted"), None),
            "opened": ledger.was_opened(state.id),
        }

    def hunks(self) -> list[ReviewHunk]:
        entry, end = self.entry(), self.state.search_end
        return hunks_of(
            self.context.snapshot.baseline, self.variant(entry), end.effects.get(entry.generation, []) if end else []
        )

    def stale(self) -> list[str]:
        """Why the evidence may be about something else than what is there now."""
        context, now = self.context, self.on_disk()
        if not context.fingerprints:  # a library run's files and functions were never in the repository
            return []
        moved = Fingerprints(self.store.root, context.fingerprints).changed()
        if CONFIG_PATH in moved:
            moved.remove(CONFIG_PATH)
            moved += self._reconfigured()
        if now not in (context.snapshot.baseline, self.variant(self.entry())):
            moved += changed_files(context.snapshot.baseline, now or Variant({}))
        return [f"{what} has changed since the run." for what in moved]

    def on_disk(self) -> Variant | None:
        try:
            return Snapshot.take(self.store.repo, self.context.snapshot.targets).baseline
        except InputError:
            return None

    def applies(self) -> bool:
        """Whether there is a promotion, and the target is still the text that it changes."""
        return bool(self.state.promotion) and self.on_disk() == self.context.snapshot.baseline

    def is_taken(self) -> bool:
        """Whether the files have the promoted change, even if they have been edited since."""
        if not (self.state.promotion and (now := self.on_disk())):
            return False
        return has_change(now, self.context.snapshot.baseline, self.variant(self.entry()))

    def record(self, decision: Decided, note: str = "", commit: str | None = None) -> Reviewed:
        entry = self.entry()
        event = Reviewed(
            run_id=self.run.id,
            decision=decision,
            targets=self.state.started.targets,
            variant=entry.variant if entry.generation else None,
            summary=describe(self.context.snapshot.baseline, self.variant(entry)),
            note=note,
            commit=commit,
        )
        self.store.ledger.record_review(event)
        return event

    def present_config(self, needs_payer: bool = True) -> Config:
        """The run's own domains, as the config has them now."""
        names = [name for name in self.context.splits if name in self.store.config().domains]
        return resolve_config(
            self.store, self.context.snapshot.targets, names, None, goal=None, adopts=True, needs_payer=needs_payer
        )

    def _reconfigured(self) -> list[str]:
        try:
            then, now = self.context.config, self.present_config(needs_payer=False)
        except InputError:
            return [CONFIG_PATH]
        return ["The judge"] * bool(then.judge.model and _settings(now.judge) != _settings(then.judge)) + [
            f"The model or a setting of the domain {name}"
            for name, old in then.domains.items()
            if _settings(now.domains.get(name)) != _settings(old)
        ]

    def variant(self, entry: Entry) -> Variant:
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
                    if not outcome.left_out:
                        results[trial.cell.variant][trial.domain, key].append(outcome)
        return [results[variant] for variant in variants]


def _settings(role: DomainConfig | JudgeConfig | None) -> object:
    return scoring_settings(role) | {"api": None} if role else None


def _usd(results: dict[tuple[str, str], list[Outcome]]) -> float | None:
    costs = [run.cost_usd for runs in results.values() for run in runs]
    return None if not costs or None in costs else fmean(cost or 0.0 for cost in costs)


def changed_files(before: Variant, after: Variant) -> list[str]:
    return sorted({file_of(part) for part in {*before, *after} if before.get(part) != after.get(part)})
