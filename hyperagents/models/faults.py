"""What a provider's errors mean for a run, whichever API it speaks."""

from __future__ import annotations

import contextlib
import re
import time
from collections.abc import Mapping
from email.utils import parsedate_to_datetime

from hyperagents.errors import FailureKind, Unscored, is_declined
from hyperagents.models.messages import Body

_SPEND_LIMITS = ("usage limits", "credit balance", "enforced_spend_limit_reached", "insufficient_quota")
_ABOUT_SCHEMAS = re.compile(r"response_format|json_schema|output_config")
_STATUSES = {  # of an error that comes after a status of 200
    "invalid_request_error": 400,
    "authentication_error": 401,
    "billing_error": 402,
    "permission_error": 403,
    "rate_limit_error": 429,
    "overloaded_error": 529,
}


class Fault(Unscored):
    """A call that gave no reply."""

    usage: Body | None = None  # what it was billed for all the same, if the provider said


class Outage(Fault):
    """One call failed, and the same call may work later."""

    def __init__(self, message: str, *, crowded: bool = False, retry_after: float = 0.0, billed: bool = False) -> None:
        super().__init__("outage", message)
        self.crowded = crowded  # fewer calls at a time would help
        self.retry_after = retry_after
        self.billed = billed  # the provider may have done the work, and charged for it


class Rejected(Fault):
    """The provider will not take this request, though it may take another."""

    def __init__(self, kind: FailureKind, message: str, status: int, body: object) -> None:
        super().__init__(kind, message)
        self.status = status
        self.body = body


def fault_of(model: str, status: int, body: object, headers: Mapping[str, str]) -> Fault:
    """What an error reply means for the run. `body` is the reply's: text, or JSON."""
    error = body.get("error", body) if isinstance(body, dict) else body
    if status == 200:
        status = _status_within(error)
    detail = error.get("message", error) if isinstance(error, dict) else error
    message = f"{model} answered {status}: {detail}"
    if any(words in str(body) for words in _SPEND_LIMITS):
        return Fault("blocked", message)
    if status == 413 or (status in (400, 403, 422, 451, 500) and is_declined(str(body))):
        return Rejected("declined", message, status, body)
    if status in (401, 402, 403, 404):
        return Fault("blocked", message)
    if status in (408, 409, 429) or (status >= 500 and not _ABOUT_SCHEMAS.search(message)):
        return Outage(message, crowded=status in (429, 503, 529), retry_after=_retry_after(headers))
    return Rejected("crash", message, status, body)


def _status_within(error: object) -> int:
    """The HTTP status that an error stands for, when it came in a reply whose status was 200."""
    if not isinstance(error, dict):
        return 500
    if re.fullmatch(r"[45]\d\d", str(error.get("code"))):
        return int(error["code"])
    return _STATUSES.get(str(error.get("type")), 500)


def _retry_after(headers: Mapping[str, str]) -> float:
    """How many seconds the provider asks us to wait, or 0."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with contextlib.suppress(KeyError, ValueError):
            return max(0.0, float(headers[name]) * unit)
    with contextlib.suppress(KeyError, ValueError):
        return max(0.0, parsedate_to_datetime(headers["retry-after"]).timestamp() - time.time())
    return 0.0
