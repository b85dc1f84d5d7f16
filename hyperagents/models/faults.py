"""What a provider's errors mean for a run, whichever API it speaks."""

from __future__ import annotations

import contextlib
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from hyperagents.errors import Unscored
from hyperagents.models.messages import Body

_SPEND_LIMITS = ("usage limits", "credit balance", "enforced_spend_limit_reached", "insufficient_quota")
_STATUSES = {  # of an error that comes inside a stream, after a status of 200
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class Outage(Unscored):
    """One call failed, and the same call may work later."""

    def __init__(self, message: str, *, crowded: bool = False, retry_after: float = 0.0, billed: bool = False) -> None:
        super().__init__("outage", message)
        self.crowded = crowded  # fewer calls at a time would help
        self.retry_after = retry_after
        self.billed = billed  # the provider may have done the work, and charged for it
        self.usage: Body | None = None  # how much of it, if that is known


def refusal(model: str, status: int, error: object, headers: Mapping[str, str]) -> Unscored:
    """`error` is the reply's body: text, or JSON."""
    inner = error.get("error", error) if isinstance(error, dict) else error
    if status == 200:
        status = _STATUSES.get(str(inner.get("type")), 500) if isinstance(inner, dict) else 500
    message = f"{model} answered {status}: {inner.get('message', inner) if isinstance(inner, dict) else inner}"
    if status in (401, 402, 403, 404) or any(words in str(error) for words in _SPEND_LIMITS):
        return Unscored("blocked", message)
    if status in (408, 409, 429) or status >= 500:
        return Outage(message, crowded=status in (429, 503, 529), retry_after=_retry_after(headers))
    return Unscored("crash", message)


def _retry_after(headers: Mapping[str, str]) -> float:
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
