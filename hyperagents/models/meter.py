"""One job's use of a model. Each call is held against the cap first, counted after, and repeated through an outage."""

from __future__ import annotations

import contextlib
import random
import re
import threading
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from typing import Protocol, cast

import tenacity

from hyperagents.errors import Unscored
from hyperagents.models.catalog import Endpoint
from hyperagents.models.faults import Fault, Outage, Rejected
from hyperagents.models.local import is_local
from hyperagents.models.messages import Body, answer_of, text_of, tokens_read, tool_calls_of
from hyperagents.models.openai_requests import untranslated
from hyperagents.models.prices import Pricing
from hyperagents.models.throttle import LONGEST_WAIT, backoff
from hyperagents.spec.config import Effort
from hyperagents.spec.cost import Cost
from hyperagents.spec.transcript import Transcript

_TICK = 0.1  # seconds between looks at whether a wait is still worth it
_PROBE = {"max_tokens": 16, "messages": [{"role": "user", "content": "Hello"}]}
_PROBE_SECONDS = 30.0
_ROOMY_PROBE = _PROBE | {"max_tokens": 1024}
_TOO_MUCH_ROOM = re.compile(r"max_(completion_)?tokens|in the completion")
_LEAST_ROOM = 500
MORE_ROOM = (8192, 32_000)  # the limits that are tried in turn, for a reply that needs more tokens than it had


class Account(Protocol):
    """What a meter's calls are charged to."""

    def hold(self, usd: float) -> None:
        """Set aside the most that a call can cost, or raise `Unscored`."""

    def settle(self, held: float, usd: float) -> None:
        """Release what was held for a call, and charge what it did cost."""


class Allowance:
    """An account for a few calls outside any run. They need no budget, but a loop of them must still be stopped."""

    def __init__(self, usd: float) -> None:
        self._cap_usd = usd
        self._spent_usd = 0.0

    def hold(self, usd: float) -> None:
        if self._spent_usd + usd > self._cap_usd:
            raise Unscored("budget", f"it could cost over ${self._cap_usd:g}")

    def settle(self, held: float, usd: float) -> None:
        self._spent_usd += usd


@dataclass(frozen=True)
class Waiting:
    """How long a meter waits, and the event that ends its waiting early."""

    timeout: float  # seconds for one call
    patience: float  # seconds of waiting between its tries
    cancelled: threading.Event


@dataclass
class _Call:
    """The state of one call, across all its tries."""

    given_up: Callable[[], bool]
    timeout: float
    stalled: float = 0.0  # seconds spent on a provider that sent nothing
    delay: str | None = None  # why it is late, if that is not the model's own slowness


def ended_in_thinking(reply: Body) -> bool:
    """Whether it met its token limit before it had begun an answer."""
    has_begun = answer_of(reply).strip() or tool_calls_of(reply)
    return reply.get("stop_reason") == "max_tokens" and not has_begun


def _last_outage(state: tenacity.RetryCallState) -> Outage:
    assert state.outcome
    return cast(Outage, state.outcome.exception())


def _seconds_to_wait(state: tenacity.RetryCallState) -> float:
    """The backoff, with jitter so that jobs do not return together, or longer if the provider asked for longer."""
    requested = min(_last_outage(state).retry_after, LONGEST_WAIT)
    return max(requested, backoff(state.attempt_number) * random.uniform(0.75, 1.25))


class Meter:
    """One job's way to a model. `cost` is what the job has spent on it, and `warnings` are for the user."""

    def __init__(
        self, endpoint: Endpoint, effort: Effort | None, pricing: Pricing, account: Account, waiting: Waiting
    ) -> None:
        self.model = endpoint.model
        self.cost = Cost()
        self.priced = pricing.known
        self._throttle = endpoint.throttle
        self._effort = effort
        self._pricing = pricing
        self._account = account
        self._waiting = waiting
        self._lock = threading.Lock()
        self._waits = 0
        self._endpoint = endpoint
        self.warnings: list[str] = []
        self.first_request: Body | None = None  # as it went to the server
        self.transcript: Transcript | None = None  # is given each call's last turn, and its reply

    def is_waiting(self) -> bool:
        """Whether a call is being held up, by the provider or by the cap. That time is not the variant's doing."""
        return self._waits > 0

    def complete(self, request: Body, given_up: Callable[[], bool] = lambda: False) -> Body:
        """The model's reply to a request. Raises `Unscored` if there is none.

        A reply whose thinking took all its tokens says nothing of the prompt, so it is asked for with more room. So is
        one that was cut off by a limit of ours, where an application had set none.

        `given_up` says that the caller has left. If it left because of a delay, that is an outage.
        """
        is_our_limit = "original" in request and request["original"].is_open_ended
        request = self._suited(request)
        reply = self._despite_outages(request, given_up)
        limit = request["max_tokens"]
        for room in MORE_ROOM:
            needs_room = self._reached_our_limit(request, reply) if is_our_limit else ended_in_thinking(reply)
            if room <= limit or not needs_room:
                continue
            try:
                reply = self._despite_outages(request | {"max_tokens": room}, given_up)
            except Rejected:  # this model cannot write so much
                break
            if not is_our_limit:
                self.warnings.append(
                    f"{self.model.name} spent all of its {limit} tokens on thinking in some calls, which were made "
                    'again with more room. Raise "max_tokens", here and wherever you run this prompt.'
                )
        if self.transcript and request["messages"]:
            self.transcript.add("system", text_of(request.get("system")))
            self.transcript.add("input", text_of(request["messages"][-1]["content"]))
            self.transcript.add("output", text_of(reply["content"]))
        stop_reason = reply.get("stop_reason")
        with self._lock:
            self.cost += Cost(cut_off=int(stop_reason == "max_tokens"), refused=int(stop_reason == "refusal"))
        return reply

    def _reached_our_limit(self, request: Body, reply: Body) -> bool:
        """An embedded model that writes so much is in a loop, so more room would only cost time."""
        was_limited = "original" not in request or request["original"].is_limited
        return was_limited and reply.get("stop_reason") == "max_tokens" and not is_local(self.model.name)

    def _suited(self, request: Body) -> Body:
        """The request with its `original` if the server can be sent that, and otherwise as a translation alone."""
        original = request.get("original")
        if not original:
            return request
        if original.api in self._endpoint.openai_apis:
            if original.is_open_ended and (self._pricing.free or not self.priced):  # there is no cost to bound
                return request | {"original": replace(original, is_limited=False)}
            return request
        if original.obstacle:
            raise Unscored(
                "contract", f"the request asks for {original.obstacle}, and {self.model.name} cannot be asked for that"
            )
        translation = {name: value for name, value in request.items() if name != "original"}
        if not self._endpoint.speaks_messages:
            return translation | {"openai_fields": original.fields}
        if left_out := untranslated(original):
            self.warnings.append(f"{self.model.name} has no {', '.join(left_out)}, so requests were sent without.")
        return translation

    def complete_as_json(self, request: Body, schema: Body) -> Body:
        """Ask for a reply that fits a JSON schema.

        It is for our own questions, whose `max_tokens` is only generous: it is lowered for a model that has less room.
        """
        while True:
            try:
                return self._with_schema(request, schema)
            except Rejected as rejection:
                if request["max_tokens"] < 2 * _LEAST_ROOM or not _TOO_MUCH_ROOM.search(str(rejection)):
                    raise
                request = request | {"max_tokens": request["max_tokens"] // 2}

    def _with_schema(self, request: Body, schema: Body) -> Body:
        """Ask with the schema, or without it if this server refuses schemas.

        The request must describe the reply in words too, since some servers take no schema.
        """
        if self._endpoint.takes_schemas:
            try:
                return self.complete(request | {"output_config": {"format": {"type": "json_schema", "schema": schema}}})
            except Rejected as rejection:
                if rejection.kind == "declined" or _TOO_MUCH_ROOM.search(str(rejection)):
                    raise
        reply = self.complete({key: value for key, value in request.items() if key != "cache_control"})
        self._endpoint.takes_schemas = False
        return reply

    def _with_effort(self, request: Body) -> Body:
        """The request with the effort that this model should be asked for.

        Claude Code asks for an effort unbidden, which most other models refuse. They get only a configured one.
        """
        output = dict(request.get("output_config") or {})
        if self._effort:
            output["effort"] = self._effort
        elif self._endpoint.speaks_messages or not output.pop("effort", None):
            return request
        return request | {"output_config": output}

    def _despite_outages(self, request: Body, given_up: Callable[[], bool] = lambda: False) -> Body:
        """Make a call, and repeat it after each outage until the patience has run out."""
        request = self._with_effort(request)
        call = _Call(given_up, self._waiting.timeout)

        def note_delay(state: tenacity.RetryCallState) -> None:
            call.delay = str(_last_outage(state))

        retrying = tenacity.Retrying(
            retry=tenacity.retry_if_exception_type(Outage),
            stop=lambda state: state.idle_for + call.stalled >= self._waiting.patience,
            wait=_seconds_to_wait,
            before_sleep=note_delay,
            sleep=lambda seconds: self._sleep(seconds, call),
        )
        try:
            reply = retrying(self._answer, request, call)
        except tenacity.RetryError as error:
            last = error.last_attempt
            raise Unscored("blocked", f"{last.exception()} (tried {last.attempt_number} times)") from None
        self._require_wanted(call)
        if warning := reply.pop("warning", None):
            self.warnings.append(warning)
        plain = {name: value for name, value in request.items() if name not in ("headers", "openai_fields")}
        sent = reply.pop("sent", plain | {"model": self.model.name})
        if request["max_tokens"]:  # and so not for embeddings
            self.first_request = self.first_request or sent
        return reply

    def probe(self) -> None:
        """Raises unless the model can be reached, and will serve us."""
        try:
            with contextlib.suppress(Rejected):  # some servers refuse so short a reply
                self._despite_outages(_PROBE)
                return
            self._despite_outages(_ROOMY_PROBE)
        except Rejected as rejection:
            raise Unscored("blocked", str(rejection)) from None

    @contextlib.contextmanager
    def unmetered(self) -> Iterator[Callable[[Cost], None]]:
        """Count calls that do not pass through us. Their cost is reported after, or is else unknown."""
        costs: list[Cost] = []
        self._account.hold(0.0)
        try:
            yield costs.append
        finally:
            self._account.settle(0.0, sum(cost.usd for cost in costs))
            with self._lock:
                self.cost = sum(costs, self.cost)
                self.priced = bool(costs)

    def _answer(self, request: Body, call: _Call) -> Body:
        """Make a call, and tell a slow request from a provider that is down.

        A timeout is the request's own only if it happens twice, and the model does answer a tiny one.
        """
        is_second_try = False  # a connection that died while the machine slept looks like a slow model
        while True:
            try:
                return self._try(request, call)
            except Unscored as error:
                if error.kind != "timeout":
                    raise
                probe = _Call(given_up=lambda: False, timeout=min(call.timeout, _PROBE_SECONDS))
                with self._held_up(probe):
                    if not self._is_up(probe):
                        call.stalled += call.timeout + probe.timeout
                        raise Outage(f"{error}, nor does it answer anything else") from None
                if is_second_try or call.given_up():
                    raise
                is_second_try = True

    def _is_up(self, probe: _Call) -> bool:
        """Whether the provider responds to a tiny request, if only to reject it."""
        try:
            self._try(_PROBE, probe)
        except Unscored as error:
            if error.kind not in ("timeout", "outage", "crash"):
                raise
            return error.kind == "crash"
        return True

    def _try(self, request: Body, call: _Call) -> Body:
        """Make one call: hold the most that it can cost, send it, and settle what it did cost."""
        held = self._pricing.bound(request)
        usd = held  # a call that we lose sight of may still be billed in full
        usage: Body = {}
        with self._held_up(call):
            self._account.hold(held)
        try:
            reply = self._send(request, call)
            usage = reply.get("usage") or {}
            if usage:
                usd = self._pricing.of(usage)
            return reply
        except Unscored as error:
            if isinstance(error, Fault) and error.usage:
                usd = min(held, self._pricing.of(error.usage))
            elif error.kind != "timeout" and not (isinstance(error, Outage) and error.billed):
                usd = 0.0
            raise
        finally:
            self._account.settle(held, usd)
            read = tokens_read(usage)
            written = usage.get("output_tokens") or 0
            with self._lock:
                self.cost += Cost(usd=usd, assumed_usd=0.0 if usage else usd, input_tokens=read, output_tokens=written)

    def _send(self, request: Body, call: _Call) -> Body:
        """Wait for the throttle, call the model, and tell the throttle how it went."""
        with self._held_up(call):
            self._require_wanted(call)
            while (began := self._throttle.enter(_TICK)) is None:
                call.delay = call.delay or "the provider asked for fewer calls"
                self._require_wanted(call)
        reply = None
        try:
            reply = self.model.complete(request, call.timeout)
            return reply
        except Outage as outage:
            if outage.crowded:
                self._throttle.ease(began, outage.retry_after)
            raise
        finally:
            self._throttle.leave(answered=reply is not None)

    @contextlib.contextmanager
    def _held_up(self, call: _Call) -> Iterator[None]:
        """Mark the time in a `with` block as waiting, which `is_waiting` reports."""
        began = time.monotonic()
        with self._lock:
            self._waits += 1
        try:
            yield
        finally:
            with self._lock:
                self._waits -= 1
            if time.monotonic() - began > 5 * _TICK:
                call.delay = call.delay or "the call had to wait its turn"

    def _sleep(self, seconds: float, call: _Call) -> None:
        """Wait, but raise as soon as the call is no longer wanted."""
        deadline = time.monotonic() + seconds
        with self._held_up(call):
            while (left := deadline - time.monotonic()) > 0:
                self._waiting.cancelled.wait(min(left, _TICK))
                self._require_wanted(call)

    def _require_wanted(self, call: _Call) -> None:
        """Raise if the run was interrupted, or if the caller has given up on a delayed call."""
        if self._waiting.cancelled.is_set():
            raise Unscored("cancelled", "the run was interrupted")
        if call.delay and call.given_up():
            raise Unscored("outage", f"the script stopped waiting for a reply that was late: {call.delay}")
