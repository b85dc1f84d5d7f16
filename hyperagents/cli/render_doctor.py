"""What `doctor` found, as text for a person."""

from __future__ import annotations

import shlex
from collections.abc import Iterator, Sequence

from rich.console import Console
from rich.text import Text

from hyperagents.api.results import Diagnosis, Finding
from hyperagents.cli.screen import console, plain, table
from hyperagents.spec.wording import spend
from hyperagents.util.text import dollars, duration, figure

_ANSWERS = {True: ("yes", "green"), False: ("no", "red"), None: ("not measured", "yellow")}


def diagnoses(found: Sequence[Diagnosis]) -> None:
    """The most promising comes first."""
    out = console()
    for diagnosis in found:
        if diagnosis.domains or len(found) == 1:
            _diagnosis(out, diagnosis)
    if len(found) > 1:
        _ranking(out, found)
    if found[0].worth_it:
        flags = shlex.join(word for target in found[0].targets for word in ("--target", target))
        out.print(plain(f"Next: hyperagents evolve {flags}"))


def _ranking(out: Console, found: Sequence[Diagnosis]) -> None:
    """A column that would be empty is left out."""
    columns = {
        "target": [", ".join(each.targets) for each in found],
        "worth a run": ["no tasks" if _lacks_tasks(each) else _ANSWERS[each.worth_it][0] for each in found],
        "fitness": [figure(each.fitness) for each in found],
        "detectable gain": [figure(each.detectable_gain) for each in found],
        "uses": [str(each.use.times) if each.use else "" for each in found],
        "tokens": [f"{each.use.tokens:,}" if each.use else "" for each in found],
        "at API prices": [dollars(each.use.usd) if each.use and each.use.usd else "" for each in found],
        "": [" ".join(finding.message for finding in each.findings if _is_listed(each, finding)) for each in found],
    }
    shown = {heading: texts for heading, texts in columns.items() if any(texts)}
    table(out, list(shown), zip(*shown.values(), strict=True))
    if not any(each.use for each in found):
        out.print("This project has no Claude Code transcripts here, so use and cost are not known.")
    if first := next((each for each in found if _lacks_tasks(each)), None):
        out.print(
            plain(f"\nOf the targets that are not set up, start with {first.targets[0]}. {first.findings[0].message}")
        )


def _lacks_tasks(diagnosis: Diagnosis) -> bool:
    return any(finding.check == "no_tasks" for finding in diagnosis.findings)


def _is_listed(diagnosis: Diagnosis, finding: Finding) -> bool:
    """Whether the table has it. A target with domains has had its findings printed."""
    return not diagnosis.domains and finding.check != "no_tasks"


def _diagnosis(out: Console, diagnosis: Diagnosis) -> None:
    word, colour = _ANSWERS[diagnosis.worth_it]
    out.print(Text.assemble(plain(f"{', '.join(diagnosis.targets)}: worth a run? "), (word, f"bold {colour}")))
    for line in _figures(diagnosis):
        out.print(plain(f"  {line}"))
    for finding in diagnosis.findings:
        if finding.is_fatal:
            out.print(plain(f"  Problem: {finding.message}", "red"))
        else:
            out.print(plain(f"  Warning: {finding.message}", "yellow"))
    out.print()


def _figures(diagnosis: Diagnosis) -> Iterator[str]:
    for role, model in diagnosis.models.items():
        yield f"Model of {role}: {model}"
    if diagnosis.fitness is not None and diagnosis.spent:
        yield (
            f"The baseline scores {diagnosis.fitness:.3f}, "
            f"and a task's score varies by {diagnosis.noise:.3f} between runs."
        )
        if diagnosis.blank is not None:
            yield f"A blank prompt scores {diagnosis.blank:.3f}."
        gain = diagnosis.detectable_gain
        if gain:
            yield f"The smallest gain that the verdict would show, four times in five, is {gain:.2f}."
        needed = diagnosis.tasks_needed
        if needed and (gain or 1) > needed.gain:
            yield f"To show {needed.gain:.2f} takes about {needed.tasks} tasks in each domain."
        yield f"This check took {spend(diagnosis.spent)}."
    if price := diagnosis.price:
        usd = "an unknown price" if price.usd is None else f"up to about {dollars(price.usd)}"
        time = "" if price.seconds is None else f" and {duration(price.seconds)}"
        yield f"A run of {price.proposals} proposals: {usd}{time}."
