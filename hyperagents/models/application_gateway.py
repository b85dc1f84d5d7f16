"""The gateway for a user's own program, which may be written for Anthropic's SDK or for OpenAI's."""

from __future__ import annotations

import contextlib
import json
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass

from hyperagents.errors import InputError, Unscored
from hyperagents.formats.definitions import ALIASES
from hyperagents.models import dialects
from hyperagents.models.dialects import Dialect
from hyperagents.models.gateway import Gateway
from hyperagents.models.messages import Body
from hyperagents.models.meter import Meter
from hyperagents.models.names import OPENAI_PREFIX, is_claude, is_openai
from hyperagents.spec.config import ModelChoice
from hyperagents.util.masking import Secrets

OPENAI_URLS = ("OPENAI_BASE_URL", "OPENAI_API_BASE")
_CHARS_PER_TOKEN = 4
_TOOLS_WITH_FEES = ("file_search", "code_interpreter", "image_generation")


@dataclass(frozen=True)
class Call:
    """A call that was answered, as a Messages request and its reply."""

    began: float  # by `time.time`, which the program can read too
    request: Body
    reply: Body


class ApplicationGateway(Gateway):
    """It sends every call to the domain's model, or with none, to the model that the call asks for.

    `warnings` name whatever was not measured as the program would have it, or could not be counted.
    """

    paths = tuple(dialects.BY_PATH)

    def __init__(self, meter: Meter | None, hire: Callable[[ModelChoice], Meter], user_secrets: Secrets) -> None:
        super().__init__([meter] if meter else [], user_secrets)
        self.calls: list[Call] = []
        self.warnings: list[str] = []
        self.had_wrong_key = False
        self._meter = meter
        self._hire = hire
        self._hired: dict[ModelChoice, Meter] = {}
        self._lock = threading.Lock()

    @property
    def variables(self) -> dict[str, str | None]:
        openai = dict.fromkeys(OPENAI_URLS, f"{self.url}/v1") | {"OPENAI_API_KEY": self.key}
        return super().variables | openai

    def meter_for(self, model: str, dialect: Dialect) -> Meter:
        if self._meter and dialect is not dialects.EMBEDDINGS:
            used = self._meter.model.name
            if (is_claude(model) or is_openai(model)) and ALIASES.get(model, model).removeprefix(OPENAI_PREFIX) != used:
                self.warnings.append(f"the program asks for {model}, but was measured on the domain's model, {used}")
            return self._meter
        if dialect.is_openai:
            choice = ModelChoice(model=OPENAI_PREFIX + model)
        else:
            choice = ModelChoice(model=model, api="messages")
        with self._lock:
            if choice not in self._hired:
                try:
                    self._hired[choice] = self._hire(choice)
                except InputError as error:
                    raise Unscored("blocked", f'{error}. To measure on another, give the domain a "model"') from None
                self.meters = [*self.meters, self._hired[choice]]
            return self._hired[choice]

    def answer(self, path: str, asked: Body, headers: Body, given_up: Callable[[], bool]) -> Body:
        if path == dialects.COUNT_TOKENS_PATH:
            return self._count_tokens(asked, headers)
        return super().answer(path, asked, headers, given_up)

    def complete(self, meter: Meter, request: Body, given_up: Callable[[], bool]) -> Body:
        began = time.time()
        reply = meter.complete(request, given_up)
        self.calls.append(Call(began, request, reply))
        body = request["original"].body if "original" in request else {}
        with_fees = [tool["type"] for tool in body.get("tools") or [] if tool.get("type") in _TOOLS_WITH_FEES]
        if "web_search_options" in body or "-search-" in meter.model.name:
            with_fees.append("a search model")
        self.warnings += [f"the tokens of calls with {what} are counted, but its fee is not" for what in with_fees]
        return reply

    def note_unserved(self, call: str, status: int) -> None:
        if status == 401:
            self.had_wrong_key = True
        else:
            self.warnings.append(f"the program's call {call[:80]} was refused, since its cost could not be counted")

    def _count_tokens(self, asked: Body, headers: Body) -> Body:
        """The provider's count where it has one, and otherwise an estimate."""
        import anthropic

        from hyperagents.models.hosted import HostedModel

        model = self.meter_for(str(asked.get("model")), dialects.MESSAGES).model
        if isinstance(model, HostedModel):
            with contextlib.suppress(anthropic.APIError, KeyError):
                return model.count_tokens(asked | {"headers": headers})
        self.warnings.append(f"{model.name} gave no count of tokens, so the program's count_tokens got an estimate")
        return {"input_tokens": len(json.dumps(asked, ensure_ascii=False)) // _CHARS_PER_TOKEN}
