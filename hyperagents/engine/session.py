"""A run from start to end: the plans in their order, and what must be written between them."""

from __future__ import annotations

import contextlib
import math
from collections.abc import Callable, Iterator, Mapping
from typing import Literal

from hyperagents.engine import commits
from hyperagents.engine.budget import PROPOSER, Budget
from hyperagents.engine.estimate import Estimate
from hyperagents.engine.fingerprints import Fingerprints
from hyperagents.engine.ground import GuardedShelf, ground_of, strategy_for
from hyperagents.engine.jobs import working
from hyperagents.engine.project import RunFolder
from hyperagents.engine.runner import Runner
from hyperagents.engine.setup import Setup
from hyperagents.engine.state import RunState
from hyperagents.errors import Paused, Unscored
from hyperagents.evaluation.evidence import Want, shuffled
from hyperagents.evaluation.measure import Measure
from hyperagents.events import Ended, Judged, Learned, Proposed, Resumed, RunStarted, SealedUsed, Stamped
from hyperagents.records import COMBINE, Check, Options, Verdict
from hyperagents.verdict.match import Match, verdict_runs
from hyperagents.verdict.noise import Noise
from hyperagents.verdict.rule import Rule
from hyperagents.verdict.screen import Screen

Watcher = Callable[[Stamped, RunState], None]
NOTES_SHOWN = 10


def begin(setup: Setup, options: Options, command: Literal["evolve", "evaluate"] = "evolve") -> RunFolder:
    project, snapshot = setup.project, setup.snapshot
    rejections = [review for review in project.ledger.reviews(snapshot.targets) if review.decision == "rejected"]
    notes = [f"Rejected ({review.summary}): {review.note}" for review in rejections if review.note]
    lessons = project.ledger.lessons(snapshot.targets)
    commit, conditions = commits.baseline_commit(project.repo, snapshot), setup.conditions()
    run = project.new_run()
    run.journal.append(
        RunStarted(
            run_id=run.id,
            command=command,
            options=options,
            config=setup.config.model_dump(exclude_none=True),
            targets=list(snapshot.targets),
            baseline=run.blobs.put(snapshot.baseline.dump()),
            baseline_commit=commit,
            hosts=run.blobs.put(snapshot.hosts.dump()),
            splits={name: run.blobs.put(splits.model_dump_json().encode()) for name, splits in setup.splits.items()},
            fingerprints=setup.fingerprints,
            conditions=conditions,
            notes=notes[-NOTES_SHOWN:],
            memory=lessons[-1].memory if lessons else "",
            tried=[f"In an earlier run: {line}" for lesson in lessons for line in lesson.tried][-NOTES_SHOWN:],
            rejected=[review.variant for review in rejections if review.variant],
            warnings=setup.warnings,
        )
    )
    return run


class Session:
    """One process's turn at a run. Starting and resuming are the same thing: every plan is told the whole journal."""

    def __init__(self, setup: Setup, run: RunFolder, watcher: Watcher | None = None) -> None:
        self._setup, self._run, self.watcher = setup, run, watcher
        self.state = RunState(RunState.read(run).started)

    def evolve(self) -> None:
        """Raises `Paused` or another error once the journal says so."""
        with self.running(verdict_runs(self._setup.splits)) as runner:
            self._commit_proposals()
            self._screen(self.state.started.baseline, final=False)
            self._search()
            if not self.state.judged or self.state.claim:
                self._decide()
            verdict = self.state.verdict
            if verdict and verdict.outcome in ("promoted", "provisional") and not self.state.promotion:
                repo, snapshot = self._setup.project.repo, self._setup.snapshot
                runner.record(commits.commit_promotion(repo, snapshot, self._run.blobs, self.state))

    @contextlib.contextmanager
    def running(self, kept_back: Mapping[str, int]) -> Iterator[Runner]:
        """However the block ends, the journal says how."""
        setup, run, started = self._setup, self._run, self.state.started
        try:
            Fingerprints(setup.project.root, setup.fingerprints).check()
        except Unscored as error:
            self.state = RunState.read(run)
            self.state.tell(Ended(status="paused", reason=str(error)))
            raise Paused(str(error)) from None
        with run.held(), working(setup, run.blobs, run.evaluations, started) as worker:
            self._budget = Budget(started.options, kept_back)
            self._runner = runner = Runner(run.journal, self._budget, setup.shapes, worker.execute, self.state.tell)
            runner.listeners.append(self._hear)
            try:
                if runner.has_history:
                    runner.record(Resumed())
                yield runner
            except BaseException as error:
                status: Literal["paused", "failed", "interrupted"] = "failed"
                if isinstance(error, Paused | KeyboardInterrupt):
                    status = "paused" if isinstance(error, Paused) else "interrupted"
                worker.children.cancel()
                with contextlib.suppress(OSError):  # the disk may be full
                    runner.record(Ended(status=status, reason=str(error)))
                raise
            runner.record(Ended(status="finished"))

    def _hear(self, event: Stamped) -> None:
        if self.watcher:
            self.watcher(event, self.state)
        if isinstance(event, Proposed):
            self._commit_proposals()

    def _commit_proposals(self) -> None:
        repo, snapshot = self._setup.project.repo, self._setup.snapshot
        for entry in self.state.archive.entries.values():
            if entry.variant and not entry.commit:
                self._runner.record(commits.commit_proposal(repo, snapshot, self._run.blobs, self.state, entry))

    def _search(self) -> None:
        setup, state, started = self._setup, self.state, self.state.started
        most = Estimate.of(setup, started.options).most or math.inf
        self._runner.run(
            noise := Noise(setup.shapes, setup.splits, started.baseline, started.options, setup.config.bar, most)
        )
        assert noise.result
        self._repeats = noise.result.repeats
        if not state.search_end:
            shelf = GuardedShelf(self._run.blobs, setup.guard, setup.snapshot.baseline, started.rejected)
            self._runner.before_writing.append(shelf.store_for)
            ground = ground_of(setup, started, shelf)
            wants = [
                Want(started.baseline, n, shuffled(keys, started.options.seed), "full")
                for n, keys in ground.select.items()
            ]
            self._runner.run(Measure(setup.shapes, wants, "select"))
            self._runner.run(strategy_for(ground, state.in_blocks))
        assert state.search_end
        end = state.search_end
        setup.project.ledger.record_lessons(
            Learned(run_id=state.id, targets=started.targets, tried=end.tried, memory=end.memory)
        )

    def _screen(self, variant: str, final: bool) -> Screen:
        check = Check(variant=variant, final=final)
        screen = Screen(self._setup.shapes, self._setup.splits, check, bool(self._setup.config.bar.check))
        self._runner.run(screen)
        return screen

    def _decide(self) -> None:
        assert self.state.search_end
        vetoes = []
        for generation in self.state.search_end.finalists:
            variant = self.state.archive.entries[generation].variant
            assert variant
            screened = self._screen(variant, final=True).result
            assert screened
            if not screened.complete:
                verdict = Verdict(outcome="inconclusive", reasons=["The budget ran out during the gates."])
                return self._runner.record(Judged(verdict=verdict))
            if not screened.failures:
                return self._meet_baseline(generation, variant)
            vetoes += [f"Generation {generation} was vetoed: {failure}." for failure in screened.failures]
        return self._runner.record(
            Judged(verdict=Verdict(outcome="rejected", reasons=vetoes) if vetoes else self._no_finalist())
        )

    def _meet_baseline(self, generation: int, finalist: str) -> None:
        setup, state, ledger = self._setup, self.state, self._setup.project.ledger
        clusters = sorted({task.cluster for splits in setup.splits.values() for task in splits.deciding})
        use = SealedUsed(
            run_id=state.id,
            baseline=state.started.baseline,
            finalist=finalist,
            clusters=clusters,
            conditions=state.started.conditions,
        )
        if not state.claim:
            self._runner.record(ledger.claim(use, generation))
        assert state.claim
        saved = None
        if state.started.options.goal == "cheaper":
            saved = 1 - self._run.blobs.variant(finalist).chars / setup.snapshot.baseline.chars
        rule = Rule(setup.config.bar, setup.splits, state.claim.rank, state.claim.finalists, saved)
        match = Match(rule, setup.shapes, use.baseline, finalist, state.claim, self._repeats)
        self._runner.run(match)
        ledger.record_scores(state.id, match.pairs())

    def _no_finalist(self) -> Verdict:
        archive, end, setup = self.state.archive, self.state.search_end, self._setup
        assert end
        stopped = f"The search stopped: {end.reason}."
        others = [entry for entry in archive.entries.values() if entry.operator not in ("", COMBINE)]
        if end.cause == "budget" and all(entry.stage == "budget" for entry in others):
            estimate = Estimate.of(setup, Options())
            select = {name: 2 * len(splits.select) for name, splits in setup.splits.items()}
            usd = self._budget.price_of(select | {PROPOSER: 1}) + self._budget.price_of(verdict_runs(setup.splits))
            least = f"{estimate.baseline + estimate.proposal + estimate.verdict} task runs"
            least += f", or over ${usd:.2f}" * (usd > 0)
            reason = f"The budget is too small to test one proposal and keep the verdict's share. That takes {least}."
            if call := self.state.refused_call:
                reason = f'The budget is too small: {call}. Raise --max-cost, or lower "max_tokens" in the config.'
            return Verdict(outcome="inconclusive", reasons=[reason])
        reasons = [stopped] if not others else [f"Nothing cleared the bar, so no sealed task was used. {stopped}"]
        if self.state.started.options.goal == "cheaper":
            reasons.append("No variant was both shorter and within half of min_gain of the baseline.")
        elif ranked := [entry for entry in archive.ranked if entry.generation]:
            gain = ranked[0].fitness - archive.entries[0].fitness
            reasons.append(
                f"The best variant's gain in the search was {gain:+.3f}; min_gain is {setup.config.bar.min_gain:g}."
            )
        for stage, words in (("refused", "refused"), ("invalid", "invalid"), ("staged", "dropped")):
            if entries := archive.at(stage):
                reasons.append(
                    f"{len(entries)} of {len(others)} proposals were {words}. The last: {entries[-1].reason}."
                )
        return Verdict(outcome="rejected", reasons=reasons)
