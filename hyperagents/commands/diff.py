"""`diff`, and the evidence of the review page: a change, with the tasks that it fixed and broke."""

from __future__ import annotations

import base64
import os
from collections import defaultdict
from statistics import fmean

from hyperagents.commands.decide import open_sealed
from hyperagents.commands.results.reviews import Diff, Effect, Evidence, MadeFile, ShownHunk, TaskChange
from hyperagents.commands.review import Review
from hyperagents.commands.summaries import search_summary
from hyperagents.formats.documents import media_type
from hyperagents.spec.archive import Entry
from hyperagents.spec.events import BaseEvent, Finished, Started
from hyperagents.spec.jobs import Trial
from hyperagents.spec.scores import Outcome

_PICTURE_BYTES = 500_000
_Results = dict[tuple[str, str], list[Outcome]]  # by domain and task
_Repeats = dict[tuple[str, str], dict[int, Outcome]]  # the same, and then by repeat


def diff_of(review: Review, entry: Entry, *, opens: bool) -> Diff:
    """Like with like: the verdict's runs for the finalist, and the search's for any other variant.

    Sealed tasks are given only with `opens`, and that is recorded.
    """
    context = review.context
    verdict = review.state.verdict
    tested = verdict if verdict and verdict.gain and verdict.generation == entry.generation else None
    before, after = _results(review, entry, of_verdict=bool(tested))
    changes = _task_changes(review, before, after)
    fixed = [change for change in changes if change.after > change.before + 1e-9]
    broken = [change for change in changes if change.after < change.before - 1e-9]
    is_sealed = bool(tested) and any(splits.sealed for splits in context.splits.values())
    if is_sealed and opens:
        open_sealed(review)
    is_hidden = is_sealed and not opens
    search_scores = entry.standing if entry.stage == "evaluated" else None
    return Diff(
        run_id=review.run.id,
        generation=entry.generation,
        verdict=tested.outcome if tested else None,
        baseline=tested.baseline if tested else review.state.archive.entries[0].standing,
        best=tested.best if tested else search_scores,
        gain=tested.gain if tested else None,
        chars={"before": context.snapshot.baseline.chars, "after": review.variant(entry).chars},
        usd={"before": _usd(before), "after": _usd(after)},
        is_sealed=is_sealed,
        counts={"fixed": len(fixed), "broken": len(broken)},
        fixed=[] if is_hidden else fixed,
        broken=[] if is_hidden else broken,
        hunks=_effects(review, entry),
        stale=review.stale(),
        patch=review.patch(entry, to_read=True).decode("utf-8", "replace"),
    )


def evidence_of(review: Review, *, opens: bool) -> Evidence:
    ledger = review.store.ledger
    diff = diff_of(review, review.entry(), opens=opens)
    history = [event for event in ledger.reviews() if event.run_id == review.run.id]
    effects = {effect.id: effect for effect in diff.hunks}
    hunks = [
        ShownHunk(**vars(hunk) | {"effects": [effects[effect.id] for effect in hunk.effects]})
        for hunk in review.hunks()
    ]
    return Evidence.model_validate(
        dict(diff)
        | dict(search_summary(review.state))
        | {
            "hunks": hunks,
            "applies": review.applies(),
            "is_taken": review.is_taken(),
            "decision": review.decision,
            "notes": [event.note for event in history if event.note],
            "commit": next((event.commit for event in reversed(history) if event.decision == "accepted"), None),
            "pull_request": next((event.pull_request for event in reversed(history) if event.pull_request), None),
            "opened": ledger.was_opened(review.run.id),
        }
    )


def _results(review: Review, entry: Entry, *, of_verdict: bool) -> tuple[_Results, _Results]:
    """The baseline's, and the entry's."""
    purposes = ("verdict",) if of_verdict else ("staged", "full")
    baseline = review.state.started.baseline
    results: dict[str | None, _Repeats] = {variant: defaultdict(dict) for variant in (baseline, entry.variant)}
    trials: dict[int, Trial] = {}
    for event in _verdict_events(review) if of_verdict else review.run.journal.read():
        if isinstance(event, Started) and isinstance(event.job, Trial):
            if event.job.purpose in purposes and event.job.cell.variant in results:
                trials[event.id] = event.job
        elif isinstance(event, Finished) and (trial := trials.get(event.id)):
            for key, outcome in event.result.outcomes.items():
                if not outcome.left_out:
                    results[trial.cell.variant][trial.domain, key][trial.repeat] = outcome  # a retry replaces it
    before, after = (
        {task: list(runs.values()) for task, runs in results[variant].items()} for variant in (baseline, entry.variant)
    )
    return before, after


def _verdict_events(review: Review) -> list[BaseEvent]:
    """Those of this run's verdict, after those of the runs whose test it went on with."""
    claim = review.state.claim
    earlier = claim.test.runs if claim and claim.test else []
    runs = [run for run in review.store.runs() if run.id in earlier] if earlier else []
    return [event for run in (*runs, review.run) for event in run.journal.since("claimed")]


def _task_changes(review: Review, before: _Results, after: _Results) -> list[TaskChange]:
    tasks = {name: splits.by_key for name, splits in review.context.splits.items()}
    return [
        TaskChange(
            domain=domain,
            question_id=tasks[domain][key].id,
            input=tasks[domain][key].input,
            before=fmean(run.score for run in before[domain, key]),
            after=fmean(run.score for run in runs),
            output=runs[0].output,
            output_before=before[domain, key][0].output,
            files=made_files(review, runs[0]),
            files_before=made_files(review, before[domain, key][0]),
        )
        for (domain, key), runs in after.items()
        if (domain, key) in before and not runs[0].block
    ]


def made_files(review: Review, run: Outcome) -> list[MadeFile]:
    files = []
    for name, kept in run.files.items():
        path = review.run.path.parent / kept
        if path.is_file():
            data = path.read_bytes() if path.stat().st_size <= _PICTURE_BYTES else b""
            kind = media_type(data) or ""
            picture = f"data:{kind};base64,{base64.b64encode(data).decode()}" if kind.startswith("image/") else None
            files.append(MadeFile(name=name, path=os.path.relpath(path, review.store.root), picture=picture))
    return files


def _effects(review: Review, entry: Entry) -> list[Effect]:
    tasks = {name: splits.by_key for name, splits in review.context.splits.items()}
    end = review.state.search_end
    return [
        Effect(
            **effect.model_dump(exclude={"fixed", "broken", "pieces"}),
            fixed=[tasks[name][key].id for name, key in effect.fixed],
            broken=[tasks[name][key].id for name, key in effect.broken],
        )
        for effect in (end.effects.get(entry.generation, []) if end else [])
    ]


def _usd(results: _Results) -> float | None:
    costs = [run.cost_usd for runs in results.values() for run in runs]
    return None if not costs or None in costs else fmean(cost or 0.0 for cost in costs)
