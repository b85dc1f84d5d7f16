"""`reflect` on Python, for a model that cannot write edits: it is asked for one function, and we put that in place."""

from __future__ import annotations

import contextlib
import difflib
import itertools
import re

from hyperagents.errors import Refused
from hyperagents.models.messages import Body, answer_of
from hyperagents.models.meter import Meter
from hyperagents.proposing import plain
from hyperagents.proposing.causes import criticism_of
from hyperagents.proposing.lab import Lab
from hyperagents.proposing.reading import likeliest_files, within
from hyperagents.proposing.request import Mutation, ProposalRequest, ScoredExample
from hyperagents.proposing.splicing import falling_back, spliced
from hyperagents.proposing.syntax import parse_error
from hyperagents.spec.targets import is_code
from hyperagents.spec.variant import Variant, diff
from hyperagents.util.text import one_line, shortened

ROLE = "You are a careful Python programmer."
PROGRAM_CHARS = 6000
REPLY_TOKENS = 500
TRIES = 4
_FAILURES = 3
_PASSES = 2
TASK_RUNS = (TRIES + 1) * (_FAILURES + _PASSES)
_DIFFERENCES = 3
_WORD = re.compile(r"\s*(?:\w+|\S)")
_END = "```\n\n"  # of a code block. What would follow is commentary, or worse versions.
_CODE_BLOCK = re.compile(r"```(?:py\w*)?[ \t]*\n(.*?)(?:```|\Z)", re.DOTALL)
_ASK = (
    "First say, in one sentence, what in these inputs the program does not handle. Then rewrite the function that is "
    "at fault, so that it handles that as well as all that it handles now. Keep its name and its parameters. Give that "
    "function and its imports in one code block, and stop."
)
_AGAIN = "Say in one sentence why. Then write the function in another way, in one code block, and stop."


def is_due(request: ProposalRequest) -> bool:
    """Whether this proposal should be to Python code. Where there is prose too, chance decides, by their lengths."""
    code = sum(len(request.parent.texts[path]) for path in _python_files(request))
    return bool(code) and (not plain.can_change(request) or request.rng.random() < code / request.parent.chars)


def propose(
    request: ProposalRequest, meter: Meter, max_tokens: int, instructions: str | None, lab: Lab | None
) -> Mutation:
    """Ask for a function, run it on the tasks that were shown, and say what it still gets wrong.

    Such a model can mend a function that is nearly right. But it holds to a wrong idea of the cause, and repeats
    itself, so after a function that brought nothing new it starts afresh, with one failure. The best of its tries is
    proposed, if that does better on those tasks.
    """
    failures = [example for example in request.examples if not example.passed]
    if not failures:
        raise Refused("there was no failure to learn from")
    alike = [example for example in request.examples if example.domain == failures[0].domain]
    failures = [example for example in alike if not example.passed][:_FAILURES]
    passes = [example for example in alike if example.passed][:_PASSES]
    paths = within(request.parent, _python_files(request), PROGRAM_CHARS)
    call = {
        "max_tokens": min(max_tokens, REPLY_TOKENS),
        "system": (instructions or ROLE).strip(),
        "stop_sequences": [_END],
    }
    turns: list[Body] = [{"role": "user", "content": _question(request, paths, passes, failures)}]
    one_by_one = itertools.cycle(sorted(failures, key=lambda example: len(example.task.input)))
    drafts = _Drafts(request, passes, failures)
    if lab and not lab.runs_left:  # a model that was first asked for edits has no task runs of its own
        lab = None
    for _ in range(TRIES):
        if lab and lab.runs_left < len(passes) + len(failures):
            break
        reply = meter.complete(call | {"messages": turns})
        try:
            variant = _variant_from(request, paths, reply)
            if not lab:
                return Mutation(variant, _summary(request.parent, variant))
            wrong = drafts.add(variant, lab)
            if wrong == []:
                break
            if wrong is None:
                turns = [{"role": "user", "content": _question(request, paths, passes, [next(one_by_one)])}]
                continue
            objection = "\n\n".join(["With that, it gets these wrong:", *map(_case, wrong)])
        except Refused as refusal:
            objection = f"That cannot be used: {refusal}."
        said = answer_of(reply).strip() or "(no reply)"
        turns.append({"role": "assistant", "content": f"{said}\n```" if said.count("```") % 2 else said})
        turns.append({"role": "user", "content": f"{objection}\n\n{_AGAIN}"})
    if drafts.best == request.parent:
        raise Refused("none of its functions did better on the tasks that it was shown")
    return Mutation(drafts.best, _summary(request.parent, drafts.best))


class _Drafts:
    """Runs each draft on the tasks that were shown, and keeps the best."""

    def __init__(self, request: ProposalRequest, passes: list[ScoredExample], failures: list[ScoredExample]) -> None:
        self.best = request.parent
        self._request = request
        self._shown = [*passes, *failures]
        self._failed = {example.task.key for example in failures}
        self._best_score = sum(example.outcome.score for example in self._shown)
        self._tried: set[str] = set()

    def add(self, draft: Variant, lab: Lab) -> list[ScoredExample] | None:
        """What it gets wrong. None if it is a repeat, or fixes nothing.

        Such a model often writes the new case in place of the old. So a draft that breaks a task is tried again, with
        the old code behind it.
        """
        if draft.digest in self._tried:
            return None
        wrong = self._run(draft, lab)
        keys = {example.task.key for example in wrong}
        if self._failed <= keys:
            return None
        if keys - self._failed and (both := falling_back(self._request.parent, draft)) != draft:
            with contextlib.suppress(Refused):
                self._request.check(both)
                if not self._run(both, lab):
                    return []
        return wrong

    def _run(self, draft: Variant, lab: Lab) -> list[ScoredExample]:
        self._tried.add(draft.digest)
        results = lab.rerun(draft, self._shown)
        score = sum(example.outcome.score for example in results)
        if score > self._best_score:
            self.best = draft
            self._best_score = score
        return [example for example in results if not example.passed]


def is_python(part: str) -> bool:
    return is_code(part) and part.endswith(".py")


def _question(
    request: ProposalRequest, paths: list[str], passes: list[ScoredExample], failures: list[ScoredExample]
) -> str:
    parts = [
        f"{path}:\n```python\n{shortened(request.parent.texts[path].strip(), 2 * PROGRAM_CHARS)}\n```" for path in paths
    ]
    parts += plain.guidance(request)
    if passes:
        parts += ["The program gets these right, and must go on doing so:", *map(_case, passes)]
    return "\n\n".join([*parts, "It gets these wrong:", *map(_case, failures), _ASK])


def _python_files(request: ProposalRequest) -> list[str]:
    """Those that define something. The ones that a failure names go first."""
    texts = request.parent.texts
    paths = [path for path in likeliest_files(request) if is_python(path)]
    return [path for path in paths if "def " in texts[path] and not parse_error(path, texts[path])]


def _case(example: ScoredExample) -> str:
    lines = [f"Input: {plain.quoted(example.task.input)}", f"Output: {plain.quoted(example.outcome.output)}"]
    if not example.passed and example.task.expected:
        lines.append(f"Right output: {plain.quoted(example.task.expected)}")
        lines += _differences(example.outcome.output, example.task.expected)
    if not example.passed and (criticism := criticism_of(example)):
        lines.append(f"What went wrong: {shortened(criticism, 2 * plain.FIELD_CHARS)}")
    return "\n".join(lines)


def _differences(output: str, expected: str) -> list[str]:
    """Where two texts that are much alike differ, in words. A small model overlooks that."""
    found = _WORD.findall(output[: plain.FIELD_CHARS])
    wanted = _WORD.findall(expected[: plain.FIELD_CHARS])
    changes = []
    for kind, start, end, wanted_start, wanted_end in difflib.SequenceMatcher(None, found, wanted).get_opcodes():
        old = plain.quoted("".join(found[start:end]))
        new = plain.quoted("".join(wanted[wanted_start:wanted_end]))
        if kind != "equal":
            changes.append(
                {"delete": f"{old} should not be there", "insert": f"{new} is missing"}.get(
                    kind, f"{old} should be {new}"
                )
            )
    return [f"Difference: {', and '.join(changes)}"] if 0 < len(changes) <= _DIFFERENCES else []


def _variant_from(request: ProposalRequest, paths: list[str], reply: Body) -> Variant:
    blocks = [block for block in _CODE_BLOCK.findall(answer_of(reply)) if "def " in block]
    if reply.get("stop_reason") == "max_tokens":
        raise Refused("its code was too long to be finished")
    for block in blocks or [answer_of(reply)]:  # it may quote the old code first
        try:
            variant = spliced(request.parent, paths, block)
            request.check(variant)
            return variant
        except Refused as reason:
            refusal = reason
    raise refusal


def _summary(before: Variant, after: Variant) -> str:
    changes = diff(before, after)
    lines = [
        line.strip() for change in changes for line in change.new if not re.match(r"\s*(#|import |from |def |$)", line)
    ]
    return one_line(f"in {', '.join(before.differs_in(after))}: {lines[0] if lines else 'remove some lines'}")
