"""What one run of Claude Code did, from its stream of events."""

from __future__ import annotations

import contextlib
import json
import re
import time
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Any

from hyperagents.errors import FailureKind, Unscored, is_declined
from hyperagents.spec.cost import Cost

Json = dict[str, Any]
_STEP_CHARS = 300
_NEEDS_A_PERSON = ("authentication_failed", "billing_error", "model_not_found")
_TOKENS = ("inputTokens", "cacheReadInputTokens", "cacheCreationInputTokens")


@dataclass(frozen=True)
class Transcript:
    """The events of one run, as Claude Code wrote them, and what can be read from them."""

    events: list[Json]

    @classmethod
    def read(cls, lines: Iterable[bytes]) -> Transcript:
        """Read one event from each line. Lines that hold no JSON object are passed over."""
        events = []
        for line in lines:
            with contextlib.suppress(ValueError):
                events.append(json.loads(line))
        return cls([event for event in events if isinstance(event, dict)])

    def of(self, kind: str) -> list[Json]:
        """The events of this type or subtype."""
        return [event for event in self.events if kind in (event.get("type"), event.get("subtype"))]

    @property
    def result(self) -> Json:
        """The event that ends the run. There may be several, and the last one counts."""
        return next(reversed(self.of("result")), {})

    def loaded(self, kind: str) -> set[str]:
        """The names that Claude Code loaded of one kind: `agents`, or `slash_commands`, which has the skills too."""
        return {name for event in self.of("init") for name in event.get(kind) or []}

    @property
    def tool_calls(self) -> list[tuple[str, Json]]:
        """The name and the input of each call by the parent, in the whole turn."""
        return _calls(event for event in self.of("assistant") if not event.get("parent_tool_use_id"))

    @property
    def every_call(self) -> list[tuple[str, Json]]:
        """As `tool_calls`, with those of its subagents."""
        return _calls(self.of("assistant"))

    @property
    def lines(self) -> str:
        """The events as JSON Lines."""
        return "".join(json.dumps(event, ensure_ascii=False, separators=(",", ":")) + "\n" for event in self.events)

    @property
    def milliseconds(self) -> int:
        return sum(result.get("duration_ms") or 0 for result in self.of("result"))

    def calls(self, *tools: str) -> list[Json]:
        """The inputs of the parent's calls of these tools."""
        return [tool_input for name, tool_input in self.tool_calls if name in tools]

    @property
    def text(self) -> str:
        return str(self.result.get("result") or "")

    @property
    def refused(self) -> bool:
        return self.result.get("stop_reason") == "refusal"

    @property
    def stop_reason(self) -> str:
        """Why it stopped, as the Messages API would put it."""
        if self.refused:
            return "refusal"
        return "max_tokens" if self.unfinished else "end_turn"

    @property
    def unfinished(self) -> str | None:
        """Why there is no answer, where that is the prompt's own doing."""
        if self.refused:
            return "The model refused."
        if self.result.get("subtype") == "error_max_turns":
            return "It used all its turns, and gave no answer."
        if self.result.get("subtype") == "error_max_budget_usd":
            return 'It spent all of "max_task_cost_usd", and gave no answer.'
        if self.result.get("is_error") and self._error == "max_output_tokens":
            return 'Its reply was longer than "max_tokens".'
        return None

    @property
    def failure(self) -> Unscored | None:
        """What went wrong, if anything did that is not the prompt's own doing."""
        limits = [event.get("rate_limit_info") or {} for event in self.of("rate_limit_event")]
        failed_tasks = [event for event in self.of("task_notification") if event.get("status") == "failed"]
        if not failed_tasks and (self.unfinished or not self.result.get("is_error")):
            return None
        reached = [limit for limit in limits if limit.get("status") == "rejected"]
        if reached:
            resets_at = reached[-1].get("resetsAt")
            when = time.strftime(" It resets at %H:%M %Z on %Y-%m-%d.", time.localtime(resets_at)) if resets_at else ""
            return Unscored("blocked", f"your Claude subscription has reached its usage limit.{when}")
        said = str(failed_tasks[0].get("summary")) if failed_tasks else (self.text or str(self.result.get("errors")))
        kind: FailureKind = "outage" if failed_tasks or self._error in ("rate_limit", "server_error") else "crash"
        if self._error in _NEEDS_A_PERSON or re.search("usage limits|hit your .*limit|spend.limit|log ?in", said):
            kind = "blocked"
        elif is_declined(said):
            kind = "declined"
        elif self._error == "unknown" and not self.result.get("api_error_status"):  # no connection
            kind = "outage"
        return Unscored(kind, f"Claude Code said: {said}")

    def wrong_model(self, requested: Iterable[str]) -> str | None:
        """The name of a Claude model that answered though it was not requested, if any did."""
        names = {_undated(name) for name in requested}
        served = [event["message"].get("model") or "" for event in self.of("assistant")]
        served += [event.get("fallback_model") or "" for event in self.of("model_fallback")]
        if not all(name.startswith("claude-") for name in names):
            return None  # a server that is not Anthropic's may call its model anything
        return next((name for name in served if name.startswith("claude-") and _undated(name) not in names), None)

    @property
    def cost(self) -> Cost:
        """What the run cost, subagents included. The dollars are Claude Code's own estimate, at API prices."""
        usages = (self.result.get("modelUsage") or {}).values()
        return Cost(
            usd=self.result.get("total_cost_usd") or 0.0,
            input_tokens=sum(usage.get(kind) or 0 for usage in usages for kind in _TOKENS),
            output_tokens=sum(usage.get("outputTokens") or 0 for usage in usages),
        )

    @property
    def parent_tokens(self) -> int:
        """All the tokens that the parent read and wrote, without its subagents'."""
        counts = (item for result in self.of("result") for item in (result.get("usage") or {}).items())
        return sum(count for name, count in counts if name.endswith("_tokens") and isinstance(count, int))

    def trace(self, of_subagent: bool = False, turns: Iterable[str] = ()) -> str:
        """Each tool call with the start of its result, and each reply that one of the user's `turns` answered."""
        lines = []
        answers = iter(turns)
        for event in self.events:
            if event.get("type") == "result" and (turn := next(answers, None)):
                lines += [f"It replied: {_short(event.get('result'))}", f"The user said: {_short(turn)}"]
            if bool(event.get("parent_tool_use_id")) != of_subagent:
                continue
            for block in _blocks(event):
                if block.get("type") == "tool_use":
                    lines.append(f"{block.get('name')} {_short(block.get('input'))}")
                elif block.get("type") == "tool_result":
                    ending = "failed" if block.get("is_error") else "gave"
                    lines.append(f"  {ending}: {_short(block.get('content'))}")
        return "\n".join(lines)

    @property
    def _error(self) -> str | None:
        """Claude Code's name for the last error that it met."""
        return next((event["error"] for event in reversed(self.of("assistant")) if event.get("error")), None)


def _calls(events: Iterable[Json]) -> list[tuple[str, Json]]:
    blocks = (block for event in events for block in _blocks(event))
    return [(block["name"], block.get("input") or {}) for block in blocks if block.get("name")]


def _blocks(event: Json) -> list[Json]:
    message = event.get("message")
    content = message.get("content") if isinstance(message, dict) else None
    return content if isinstance(content, list) else []


def _short(value: object) -> str:
    """The start of a value, as one line."""
    text = " ".join((value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)).split())
    return text if len(text) <= _STEP_CHARS else f"{text[:_STEP_CHARS]}..."


def _undated(model: str) -> str:
    """A model's name without its date, or a suffix such as `[1m]`."""
    return re.sub(r"(-\d{8})?(\[\w+\])?$", "", model)
