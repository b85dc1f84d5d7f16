"""From one answer to its score: correctness from the task's assertions, and quality from a rubric."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from itertools import combinations
from pathlib import Path
from statistics import fmean
from typing import Any

from hyperagents.judging import rubric as rubrics
from hyperagents.judging.assertions import Assertion
from hyperagents.judging.criteria import Finding, assess
from hyperagents.judging.judge import Judge
from hyperagents.spec.scores import HARMS, Outcome

CORRECTNESS_SHARE = 0.7


@dataclass(frozen=True)
class Answer:
    asked: str
    report: str
    trace: str = ""
    patch: str = ""
    folder: Path | None = None  # for judges to check it against
    invented: Sequence[str] = ()  # what it cites that does not exist

    @property
    def with_additions(self) -> str:
        return "\n".join([self.report, *(line for line in self.patch.split("\n") if line.startswith("+"))])

    @property
    def output(self) -> str:
        return f"{self.report}\n\n{self.patch}" if self.patch else self.report


def grade(
    answer: Answer,
    assertions: Sequence[Assertion],
    rubric: rubrics.Rubric,
    judges: Sequence[Judge],
    blind: Callable[[str], str] = str,
) -> tuple[Outcome, dict[str, Any]]:
    """The outcome, and the content of `grading.json`. Judges see each text only through `blind`."""
    prose = {f"a{number}": own.text for number, own in enumerate(assertions, 1) if not own.check}
    statements = prose | {line.name: line.text or "" for line in rubric}
    work = {"report": blind(answer.report), "changes": blind(answer.patch), "trace": blind(answer.trace)}
    panel = [assess(j, {"task": answer.asked}, work, statements, answer.folder) for j in judges if statements]
    shares = {name: fmean(own[name].holds for own in panel) for name in statements}
    rows = [
        _row(own.text, float(own.check(answer.with_additions if own.sees_changes else answer.report)), [], "code")
        if own.check
        else _row(own.text, shares[f"a{number}"], [found[f"a{number}"] for found in panel], "judge")
        for number, own in enumerate(assertions, 1)
    ]
    feedback = [f"Not met: {row['text']} {row['reason']}".strip() for row in rows if not row["passed"]]
    measures = {"correctness": fmean(row["share"] for row in rows)} if rows else {}
    if answer.invented:
        feedback.append(f"It cites what does not exist: {', '.join(answer.invented)}")
        measures["correctness"] = 0.0
        shares[rubrics.INVENTED] = 1.0
    if rubric:
        measures["quality"] = rubrics.score(rubric, shares)
        for line in rubric:
            said = [own[line.name].reason for own in panel if own[line.name].holds == (line.weight < 0)]
            feedback += [f"{'Penalty' if line.weight < 0 else 'Weak'}: {line.name}. {reason}" for reason in said[:1]]
    weights = {"correctness": CORRECTNESS_SHARE, "quality": 1 - CORRECTNESS_SHARE}
    score = fmean(measures.values(), [weights[name] for name in measures])
    measures |= {name: shares[name] for name in HARMS if name in shares}
    if alike := [a[name].holds == b[name].holds for a, b in combinations(panel, 2) for name in statements]:
        measures["judge agreement"] = fmean(alike)
    grading = {
        "score": score,
        "expectations": rows,
        "invented": list(answer.invented),
        "rubric": [{"name": line.name, "weight": line.weight, "verdict": shares[line.name]} for line in rubric],
    }
    outcome = Outcome(
        score=score,
        output=answer.output,
        feedback="\n".join(feedback),
        trace=answer.trace,
        measures=measures,
        passed=[row["share"] for row in rows],
    )
    return outcome, grading


def _row(text: str, share: float, findings: Sequence[Finding], by: str) -> dict[str, Any]:
    telling = min(findings, key=lambda finding: finding.holds, default=Finding(True, "", ""))
    return {
        "text": text,
        "passed": share == 1,
        "share": share,
        "by": by,
        "evidence": telling.quote,
        "reason": telling.reason,
    }
