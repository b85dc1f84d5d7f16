"""Having a model draft tasks, or oracles for mined ones. Each oracle is checked against the project's files."""

from __future__ import annotations

import contextlib
import math
import tempfile
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Literal

from pydantic import Field

from hyperagents.authoring.drafting_model import DraftingModel, ReplyModel
from hyperagents.authoring.tasks.writer import TaskData, TaskWriter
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
_LABEL = f"""Each numbered task was really given to the agent or skill that you are shown. Write an oracle for each,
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
    """Has a model write tasks or oracles for one domain.

    Each batch is written as it arrives, so a failure loses nothing that was paid for.
    """

    def __init__(self, writer: TaskWriter, drafting_model: DraftingModel) -> None:
        self._writer = writer
        self._drafting_model = drafting_model
        self._domain = writer.domain
        traits = traits_of(self._domain)
        self._is_for_agent = traits.runs_agent
        self._is_routed = traits.runs_agent and not traits.is_always_loaded
        self._is_subagent = False
        if not traits.takes_drafted_tasks:
            raise InputError(
                f"tasks can be drafted for agents, skills and the prompt domain, and {writer.name} is none of them"
            )
        self._about = {"prompt": "\n\n".join(writer.snapshot.baseline.texts.values()), **writer.config.purpose}
        if self._is_for_agent:
            domain = kind_of(self._domain).build(writer.name, self._domain, writer.store.root, writer.snapshot)
            self.subject = next(iter(domain.telling_names()), writer.name)
            self._is_subagent = "parent_model" in kind_of(self._domain).keys
            self._siblings = {
                name: agent.description for name, agent in roster(writer.store.root).items() if name != self.subject
            }
            self._about["name"] = self.subject
            self._about["siblings"] = "\n".join(f"{name}: {about}" for name, about in self._siblings.items())
        elif self._domain.scoring != "judge":
            scoring = self._domain.scoring or "exact"
            self._about["scoring"] = (
                f"`expected` is matched against the reply in code, as: {scoring}. Give no assertions."
            )
        self.added: list[TaskData] = []
        self.dropped: list[str] = []

    @property
    def lacking(self) -> int:
        """How many more tasks would let some be sealed."""
        return max(BATCH, ENOUGH - sum(not is_trigger(task) for task in self._writer.tasks))

    def grow(self, count: int) -> Iterator[None]:
        """Draft up to `count` new tasks, and triggers too if an agent has none. Yields after each batch."""
        needs_triggers = self._is_routed and not any(map(is_trigger, self._writer.tasks))
        with self._tree() as tree:
            for _ in range(2 * math.ceil(count / BATCH)):
                left = count - sum(not is_trigger(task) for task in self.added)
                if left <= 0:
                    break
                shown = self._open_tasks()[-SHOWN:]
                wanted = f"{min(left, BATCH)} tasks"
                if needs_triggers:
                    wanted += f", and {ROUTING} more that are triggers or near misses"
                existing = "\n".join(
                    f"{number}. {' '.join(task_input(task).split())[:300]}" for number, task in enumerate(shown, 1)
                )
                parts = {"existing": existing, "answer_forms": self._answer_forms(shown), "wanted": f"{wanted}. {_NEW}"}
                drafts = self._drafting_model.ask(_GROW, self._about | parts, _Drafts, tree)
                drafted = [self._task(draft, shown) for draft in drafts.tasks]
                tasks = self._sound([task for task in drafted if task])
                others = [task for task in tasks if not is_trigger(task)]
                self.added += self._writer.add([*filter(is_trigger, tasks), *others[:left]], "grown")
                needs_triggers = False
                yield

    def label(self, mined: Sequence[Delegation]) -> Iterator[None]:
        """Draft an oracle for each delegation, and add it as a task. Yields after each batch."""
        with self._tree() as tree:
            for start in range(0, len(mined), BATCH):
                batch = mined[start : start + BATCH]
                parts = {}
                for number, delegation in enumerate(batch, 1):
                    parts[f"task_{number}"] = delegation.task
                    parts[f"report_{number}"] = delegation.report[:3000]
                reply = self._drafting_model.ask(_LABEL, self._about | parts, _Oracles, tree)
                oracles = {oracle.source: oracle for oracle in reply.oracles}
                tasks = []
                for number, delegation in enumerate(batch, 1):
                    if number in oracles:
                        tasks.append({"input": delegation.task} | self._oracle(oracles[number]))
                    else:
                        self.dropped.append(f"{delegation.task[:60]!r}: it got no oracle")
                self.added += self._writer.add(self._sound(tasks), "mined")
                yield

    def _answer_forms(self, tasks: Sequence[TaskData]) -> str:
        """Some existing answers, for the model to follow.

        Where `expected` is matched in code, a right answer in another form would be scored as wrong.
        """
        answers = dict.fromkeys(as_text(task["expected"])[:100] for task in tasks if task.get("expected") is not None)
        return "\n".join(list(answers)[:ANSWERS_SHOWN]) if "scoring" in self._about else ""

    def _task(self, draft: _Drafted, shown: Sequence[TaskData]) -> TaskData | None:
        """The task for a draft, or none if it is of no use to this domain."""
        task: TaskData = {"input": draft.input.strip(), "kind": draft.kind}
        source = shown[draft.source - 1] if 0 < draft.source <= len(shown) else None
        if source:
            task[GROWN_FROM] = source.get(GROWN_FROM) or origin_of(source)
        if draft.kind in ("trigger", "near-miss"):
            if not self._is_routed:
                return None
            if draft.kind == "near-miss" and draft.route in self._siblings and self._is_subagent:
                return task | {"route": draft.route}
            return task | {"should_trigger": draft.kind == "trigger"}
        if draft.kind == "rephrased":
            if not source:
                return None
            kept: tuple[str, ...] = ("expected", "assertions", "evidence", "files", "outcome", "scoring", "tolerance")
            kept += ("setup", "commit", "verify", "turns", "as_typed")
            return task | {key: source[key] for key in kept if key in source}
        task |= self._oracle(draft)
        outcome = {"no-match": "no match", "blocked": "blocked"}.get(draft.kind)
        if outcome and self._is_for_agent:
            task["outcome"] = outcome
        return task

    def _oracle(self, oracle: _Oracle) -> TaskData:
        """The keys that an oracle adds to its task. Assertions are kept only where a judge will read them."""
        keys = {"expected", "evidence"}
        if "scoring" not in self._about:
            keys.add("assertions")
        return {key: value for key, value in oracle.model_dump(include=keys).items() if value}

    def _sound(self, tasks: Sequence[TaskData]) -> list[TaskData]:
        """The tasks whose oracles hold, marked as a model's work. The others are noted in `dropped`."""
        sound = []
        for task in tasks:
            why = next(iter(stale(task, self._writer.store.repo, self._is_for_agent)), None)
            if "scoring" in self._about:
                why = why or problem(task.get("scoring") or self._domain.scoring or "exact", task.get("expected"), 0)
            if why:
                self.dropped.append(f"{task['input'][:60]!r}: {why}")
            else:
                sound.append(task | MODEL_LABELLED)
        return sound

    def _open_tasks(self) -> list[TaskData]:
        """Execution tasks, less any that the user has put in a split: a copy of one could cross to another."""
        by_file = isinstance(self._domain.tasks, dict)
        open_tasks = []
        for task in self._writer.tasks:
            is_placed = task.get("split") or task.get("must_pass") or (by_file and "labelled_by" not in task)
            if not is_trigger(task) and not is_placed:
                open_tasks.append(task)
        return open_tasks

    @contextlib.contextmanager
    def _tree(self) -> Iterator[Path | None]:
        """What the agent would see: committed files, and no answers."""
        repo = self._writer.store.repo
        head = repo.resolve("HEAD") if self._is_for_agent else None
        if not head:
            yield None
            return
        with tempfile.TemporaryDirectory(prefix="hyperagents-") as scratch:
            checkout = Path(scratch, "checkout")
            checkout.mkdir()
            repo.export(head, checkout)
            yield project_copy.build(checkout, Path(scratch, "project"), repo.root, self._writer.files, []).tree
