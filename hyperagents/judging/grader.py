"""From one answer to its score: correctness from the task's assertions, and quality from a rubric."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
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
Panel = list[dict[str, Finding]]  # each judge's findings, by the statement's id


@dataclass(frozen=True)
class Answer:
    """What a variant did for one task, as it is graded."""

    asked: str
    report: str
    trace: str = ""
    patch: str = ""
    folder: Path | None = None  # for judges to check it against
    invented: Sequence[str] = ()  # what it cites that does not exist
    media: Mapping[str, bytes] = field(default_factory=dict)  # the pictures and PDFs that it made, by name

    @property
    def with_additions(self) -> str:
        """The report, and the lines that the patch adds."""
        return "\n".join([self.report, *(line for line in self.patch.split("\n") if line.startswith("+"))])

    @property
    def output(self) -> str:
        """The report, and the whole patch."""
        return f"{self.report}\n\n{self.patch}" if self.patch else self.report


def grade(
    answer: Answer,
    assertions: Sequence[Assertion],
    rubric: rubrics.Rubric,
    judges: Sequence[Judge],
    blind: Callable[[str], str] = str,
) -> tuple[Outcome, dict[str, Any]]:
    """The outcome, and the content of `grading.json`. Judges see each text only through `blind`."""
    numbered = {f"a{number}": assertion for number, assertion in enumerate(assertions, 1)}
    statements = {name: assertion.text for name, assertion in numbered.items() if assertion.is_prose}
    statements |= {line.name: line.text or "" for line in rubric}
    work = {"report": blind(answer.report), "changes": blind(answer.patch), "trace": blind(answer.trace)}
    panel: Panel = []
    if statements:
        panel = [
            assess(judge, {"task": answer.asked}, work, statements, answer.folder, answer.media) for judge in judges
        ]
    shares = {name: fmean(findings[name].holds for findings in panel) for name in statements}

    rows = []
    for name, assertion in numbered.items():
        if assertion.check:
            text = answer.with_additions if assertion.sees_changes else answer.report
            rows.append(_row(assertion.text, float(assertion.check(text)), [], "code"))
        else:
            rows.append(_row(assertion.text, shares[name], [findings[name] for findings in panel], "judge"))

    weights_of_rows = [assertion.weight for assertion in assertions]
    feedback = [f"Not met: {row['text']} {row['reason']}".strip() for row in rows if not row["passed"]]
    measures = {"correctness": fmean([row["share"] for row in rows], weights_of_rows)} if any(weights_of_rows) else {}
    if answer.invented:
        feedback.append(f"It cites what does not exist: {', '.join(answer.invented)}")
        measures["correctness"] = 0.0
        shares[rubrics.INVENTED] = 1.0
    if rubric:
        measures["quality"] = rubrics.score(rubric, shares)
        feedback += _rubric_feedback(rubric, panel)
    weights = {"correctness": CORRECTNESS_SHARE, "quality": 1 - CORRECTNESS_SHARE}
    score = fmean(measures.values(), [weights[name] for name in measures])
    measures |= {name: shares[name] for name in HARMS if name in shares}
    if len(panel) > 1:
        measures["judge agreement"] = _agreement(panel)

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


def _rubric_feedback(rubric: rubrics.Rubric, panel: Panel) -> list[str]:
    """For each line that went against the answer, the reason of the first judge that found so."""
    feedback = []
    for line in rubric:
        is_penalty = line.weight < 0
        reasons = [findings[line.name].reason for findings in panel if findings[line.name].holds == is_penalty]
        if reasons:
            label = "Penalty" if is_penalty else "Weak"
            feedback.append(f"{label}: {line.name}. {reasons[0]}")
    return feedback


def _agreement(panel: Panel) -> float:
    """How often two judges gave one statement the same verdict."""
    return fmean(first[name].holds == second[name].holds for first, second in combinations(panel, 2) for name in first)


def _row(text: str, share: float, findings: Sequence[Finding], by: str) -> dict[str, Any]:
    """One assertion's entry in `grading.json`. Its evidence is from a judge that failed it, if any did."""
    telling = min(findings, key=lambda finding: finding.holds, default=Finding(True, "", ""))
    return {
        "text": text,
        "passed": share == 1,
        "share": share,
        "by": by,
        "evidence": telling.quote,
        "reason": telling.reason,
    }
