"""What to do next, however a run has ended."""

from __future__ import annotations

from hyperagents.commands.results.runs import ComparisonSummary, SearchSummary
from hyperagents.spec.events import GOING
from hyperagents.spec.wording import cost_of_proof

_ADDED_TASKS = "Testing it further uses every task that you add. A new run would seal only about a third of them."


def next_steps(run: SearchSummary | ComparisonSummary, decision: str | None = None) -> list[str]:
    """In words that suit a page or a terminal. It is empty while the run goes on."""
    if run.status in GOING:
        return []
    if run.status == "interrupted":
        return ["Resume it. Nothing that it has paid for is lost."]
    if run.status != "finished":
        return [
            "Mend the cause, which a failed job's log may show, and resume it.",
            "If that means a change to its own scripts, tasks or settings, start a new run.",
        ]
    return _after_comparing(run) if isinstance(run, ComparisonSummary) else _after_searching(run, decision)


def _after_searching(run: SearchSummary, decision: str | None) -> list[str]:
    if decision == "accepted":
        return ["Your files have its change. Another run would begin from there."]
    if decision:
        return ["Leave a note on what you want, and start another run. Its proposer reads the note."]
    if run.verdict == "promoted":
        return ["Review the change. Then accept it, or open a pull request."]
    if run.verdict == "provisional":
        return ["Review the change. To prove it on new tasks, add some, and test it further."]
    if run.unproven_branch:
        steps = ["Test its finalist further, or accept it unproven."]
        if run.proof:
            steps += [cost_of_proof(run.proof), *([_ADDED_TASKS] if run.proof.new_tasks else [])]
        return steps
    if run.search and run.search.stopped == "perfect" and not run.spent.proposals:
        return ["Add tasks that the target gets wrong: these leave nothing to gain."]
    if run.verdict == "inconclusive":
        return ["Start a new run with a higher cap. It reuses the results that this one paid for."]
    return [
        "Look at why each variant was dropped, and at the outputs that fail. Correct any answer that is wrong.",
        "Then leave a note, or give an objective or a stronger proposer, and start another run. Add tasks first if you "
        "can: each test on the same sealed tasks is stricter.",
    ]


def _after_comparing(run: ComparisonSummary) -> list[str]:
    if run.is_capped:
        return [f"Go on under a higher cap: hyperagents compare --resume {run.run_id} --max-cost USD"]
    if run.promoted_branch:
        return [f"To take it: git merge {run.promoted_branch}"]
    if run.regressions:
        return [f"Do not ship {' or '.join(run.regressions)}."]
    if run.verdict == "inconclusive":
        return ["Add tasks, or repeats, and compare again."]
    return [f"Use {run.decision.cell}."] if run.decision else []
