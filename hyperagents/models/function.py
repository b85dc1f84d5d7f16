"""A caller's own function, from a prompt to a reply, as a model."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

from hyperagents.errors import Unscored
from hyperagents.models.faults import Outage, fault_of
from hyperagents.models.messages import Body, text_of
from hyperagents.system.process import ProcessManager

FUNCTION_MODEL = "your function"


class FunctionModel:
    """It gives the function a request as one text. Of a list of replies, as DSPy gives, it takes the first."""

    name = FUNCTION_MODEL

    def __init__(self, function: Callable[[str], Any]) -> None:
        self._function = function

    def prepare(self, processes: ProcessManager) -> None:
        pass

    def complete(self, request: Body, timeout: float) -> Body:
        texts = [text_of(request.get("system")), *(text_of(turn["content"]) for turn in request["messages"])]
        try:
            reply = self._function("\n\n".join(filter(None, texts)))
        except Exception as error:
            if isinstance(status := getattr(error, "status_code", None), int):
                raise fault_of(self.name, status, str(error), {}) from error
            if any("Connect" in base.__name__ for base in type(error).__mro__):
                raise Outage(f"the model's function raised {error!r}") from error
            raise Unscored("crash", f"the model's function raised {error!r}") from error
        text = reply[0] if isinstance(reply, list) and reply else reply
        if not isinstance(text, str):
            raise Unscored("contract", f"the model's function must return text, not {reply!r:.60}")
        return {"content": [{"type": "text", "text": text}], "stop_reason": "end_turn"}
