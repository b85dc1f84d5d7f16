"""Having a model draft tasks, or oracles for mined ones. Each oracle is checked against the project's files."""

from __future__ import annotations

import contextlib
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from hyperagents.authoring.drafting_model import DraftingModel, ReplyModel
from hyperagents.authoring.tasks.writer import Json, TaskWriter
from hyperagents.builtin.claude.subjects import roster
from hyperagents.builtin.scoring import problem
from hyperagents.errors import InputError
from hyperagents.evaluation import project_copy, splits
from hyperagents.evaluation.oracles import stale
from hyperagents.evaluation.registry import kind_of, traits_of
from hyperagents.formats.tasks import is_trigger
from hyperagents.formats.transcripts import Delegation
from hyperagents.spec.tasks import GROWN_FROM, MODEL_LABELLED, as_text, origin_of, task_input

BATCH = 10
ROUTING = 8
SHOWN = 80
ANSWERS_SHOWN = 20
ENOUGH = 3 * splits.MIN_SEALED + 6  # a few more than sealing takes, since near-duplicates stay together
_ORACLE = """`expected` is what a right answer says. `assertions` are up to three more statements that it makes true.
Look things up with your tools first. In `evidence`, list each file that the answer depends on, with a few words copied
exactly from it. Leave it empty where no file matters."""
_GROW = f"""You write test tasks for the prompt that you are given, as its real users would put them: varied in
length, tone and phrasing, and each about something else than the tasks that exist.
Write as many as `wanted` says, of these kinds:
- golden: its everyday work. Most are of this kind.
- hard: it takes several steps, or care.
- trap: the obvious answer is wrong.
- no-match: what is asked for does not exist.
- blocked: it cannot be done with what there is.
- rephrased: one of the numbered tasks that exist, in other words. Give its number as `source`, which is otherwise 0.
- trigger, near-miss: only if `wanted` asks. A request that it should be given, or a similar one that it should not.
  `route` is the sibling that should get a near miss, and otherwise "".
{_ORACLE}"""
_NEW = "Copy no existing task: each input must be a new one, about something else."
_LABEL = f"""Each numbered task was really given to the agent that you are shown. Write an oracle for each,
with its number as `source`. The report that the agent gave then may be wrong, or out of date.
{_ORACLE}"""


class _Evidence(ReplyModel):
    path: str
    value: str


class _Oracle(ReplyModel):
    source: int
    expected: str
    assertions: list[str]
    evidence: list[_Evidence]


class _Asked(ReplyModel):
    kind: Literal["golden", "hard", "trap", "no-match", "blocked", "rephrased", "trigger", "near-miss"]
    input: str = Field(pattern=r"\S")


class _Drafted(_Oracle, _Asked):
    """A model writes the fields in order, and the later base comes first: the question before its answer."""

    route: str


class _Oracles(ReplyModel):
    oracles: list[_Oracle]


class _Drafts(ReplyModel):
    tasks: list[_Drafted]


class Drafter:
    """Each batch is written as it arrives, so a failure loses nothing that was paid for."""

    def __init__(self, writer: TaskWriter, drafting_model: DraftingModel) -> None:
        self._writer = writer
        self._drafting_model = drafting_model
        self._domain = writer.domain
        traits = traits_of(self._domain)
        self._is_for_agent = traits.runs_agent
        self._is_subagent = False
        if not traits.takes_drafted_tasks:
            raise InputError(
                f"tasks can be drafted for agents, skills and the prompt domain, and {writer.name} is none of them"
            )
        self._about = {"prompt": "\n\n".join(writer.snapshot.baseline.texts.values()), **writer.config.purpose}
        if self._is_for_agent:
            domain = kind_of(self._domain).build(writer.name, self._domain, writer.store.root, writer.snapshot)
            self.subject = domain.telling_names()[0]
            self._is_subagent = bool(domain.agent_files())
            self._siblings = {
                name: own.description for name, own in roster(writer.store.root).items() if name != self.subject
            }
            self._about |= {"name": self.subject, "siblings": "\n".join(f"{k}: {v}" for k, v in self._siblings.items())}
        elif (scoring := self._domain.scoring or "exact") != "judge":
            self._about["scoring"] = (
                f"`expected` is matched against the reply in code, as: {scoring}. Give no assertions."
            )
        self.added: list[Json] = []
        self.dropped: list[str] = []

    @property
    def lacking(self) -> int:
        """How many more tasks would let some be sealed."""
        return max(BATCH, ENOUGH - sum(not is_trigger(task) for task in self._writer.tasks))

    def grow(self, count: int) -> Iterator[None]:
        routing = ROUTING * (self._is_for_agent and not any(map(is_trigger, self._writer.tasks)))
        with self._tree() as tree:
            for _ in range(2 * -(-count // BATCH)):
                if (left := count - sum(not is_trigger(task) for task in self.added)) <= 0:
                    break
                shown = self._open_tasks()[-SHOWN:]
                wanted = f"{min(left, BATCH)} tasks" + f", and {routing} more that are triggers or near misses" * bool(
                    routing
                )
                existing = "\n".join(
                    f"{n}. {' '.join(task_input(task).split())[:300]}" for n, task in enumerate(shown, 1)
                )
                parts = {"existing": existing, "answer_forms": self._answer_forms(shown), "wanted": f"{wanted}. {_NEW}"}
                drafts = self._drafting_model.ask(_GROW, self._about | parts, _Drafts, tree)
                tasks = self._sound([task for own in drafts.tasks if (task := self._task(own, shown))])
                others = [task for task in tasks if not is_trigger(task)]
                self.added += self._writer.add([*filter(is_trigger, tasks), *others[:left]], "grown")
                routing = 0
                yield

    def label(self, mined: Sequence[Delegation]) -> Iterator[None]:
        with self._tree() as tree:
            for batch in (mined[start : start + BATCH] for start in range(0, len(mined), BATCH)):
                parts = {
                    f"{key}_{n}": text
                    for n, own in enumerate(batch, 1)
                    for key, text in (("task", own.task), ("report", own.report[:3000]))
                }
                oracles = {
                    own.source: own
                    for own in self._drafting_model.ask(_LABEL, self._about | parts, _Oracles, tree).oracles
                }
                self.dropped += [
                    f"{own.task[:60]!r}: it got no oracle" for n, own in enumerate(batch, 1) if n not in oracles
                ]
                tasks = [
                    {"input": own.task} | self._oracle(oracles[n]) for n, own in enumerate(batch, 1) if n in oracles
                ]
                self.added += self._writer.add(self._sound(tasks), "mined")
                yield

    def _answer_forms(self, tasks: Sequence[Json]) -> str:
        """Where `expected` is matched in code, a right answer in another form would be scored as wrong."""
        answers = dict.fromkeys(as_text(task["expected"])[:100] for task in tasks if task.get("expected") is not None)
        return "\n".join(list(answers)[:ANSWERS_SHOWN]) if "scoring" in self._about else ""

    def _task(self, own: _Drafted, shown: Sequence[Json]) -> Json | None:
        task: Json = {"input": own.input.strip(), "kind": own.kind}
        source = shown[own.source - 1] if 0 < own.source <= len(shown) else None
        task |= {GROWN_FROM: source.get(GROWN_FROM) or origin_of(source)} if source else {}
        if own.kind in ("trigger", "near-miss"):
            if not self._is_for_agent:
                return None
            is_named = own.kind == "near-miss" and own.route in self._siblings and self._is_subagent
            return task | ({"route": own.route} if is_named else {"should_trigger": own.kind == "trigger"})
        if own.kind == "rephrased":
            kept = ("expected", "assertions", "evidence", "files", "outcome", "scoring", "tolerance")
            return source and task | {key: source[key] for key in kept if key in source}
        outcome = {"no-match": "no match", "blocked": "blocked"}.get(own.kind) if self._is_for_agent else None
        return task | self._oracle(own) | ({"outcome": outcome} if outcome else {})

    def _oracle(self, own: _Oracle) -> Json:
        oracle = own.model_dump(
            include={"expected", "evidence"} | ({"assertions"} if "scoring" not in self._about else set())
        )
        return {key: value for key, value in oracle.items() if value}

    def _sound(self, tasks: Sequence[Json]) -> list[Json]:
        sound = []
        for task in tasks:
            why = next(iter(stale(task, self._writer.store.repo, self._is_for_agent)), None)
            if "scoring" in self._about:
                why = why or problem(task.get("scoring") or self._domain.scoring or "exact", task.get("expected"), 0)
            self.dropped += [f"{task['input'][:60]!r}: {why}"] * bool(why)
            sound += [task | MODEL_LABELLED] * (not why)
        return sound

    def _open_tasks(self) -> list[Json]:
        """Execution tasks, less any that the user has put in a split: a copy of one could cross to another."""
        by_file = isinstance(self._domain.tasks, dict)
        return [
            own
            for own in self._writer.tasks
            if not (
                is_trigger(own) or own.get("split") or own.get("must_pass") or (by_file and "labelled_by" not in own)
            )
        ]

    @contextlib.contextmanager
    def _tree(self) -> Iterator[Path | None]:
        """What the agent would see: committed files, and no answers."""
        repo = self._writer.store.repo
        if not (self._is_for_agent and (head := repo.resolve("HEAD"))):
            yield None
            return
        with tempfile.TemporaryDirectory(prefix="hyperagents-") as made:
            (checkout := Path(made, "checkout")).mkdir()
            repo.export(head, checkout)
            yield project_copy.build(checkout, Path(made, "project"), repo.root, self._writer.files, []).tree
