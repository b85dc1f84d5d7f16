"""Every error that the product raises on purpose, with the exit code that the command line gives it."""

from __future__ import annotations

import re
from typing import Literal

FailureKind = Literal[
    "outage", "blocked", "crash", "null", "timeout", "declined", "contract", "budget", "changed", "cancelled"
]

_DECLINED = re.compile(
    r"content[ _](filter|policy|management)|moderation|was flagged|data_inspection"
    r"|(prompt|input) is too long|context[ _](length|size|window|limit)|input token count.*exceeds",
    re.IGNORECASE,
)


def is_declined(complaint: str) -> bool:
    """Whether a provider's error is about one input: it was filtered, or is too long."""
    return bool(_DECLINED.search(complaint))


class HyperagentsError(Exception):
    """Something failed, and the message says what."""

    exit_code = 1


class InputError(HyperagentsError):
    """A file or an option is wrong. The message names it and the cause."""

    exit_code = 2


class NotFound(InputError):
    """There is no such run."""


class Conflict(HyperagentsError):
    """It cannot be done to a run in the state that it is in."""


class RunDeleted(HyperagentsError):
    """A run's folder was removed while it went on."""

    def __init__(self, run_id: str) -> None:
        super().__init__(
            f"runs/{run_id} was deleted while the run went on, as `git clean -x` does, so it has stopped and cannot be "
            "resumed. Its branches remain, and a new run reuses its cached results"
        )


class Paused(HyperagentsError):
    """A run cannot go on for now. Nothing is lost, and it can be resumed."""

    exit_code = 3


class Refused(HyperagentsError):
    """A proposal cannot become a variant. The message is shown to the next proposer."""


class Unscored(HyperagentsError):
    """A job ended without a measurement. This is never a score of 0.

    - outage: the provider or a cluster's worker failed, and may recover by itself.
    - blocked: the provider will not serve us until a person acts (a bad key, a spend limit), or has been down
      for longer than the run will wait.
    - crash, null, timeout: a script or a request failed, perhaps because of the variant.
    - declined: a provider or a judge will not take this input, or cannot finish it, though it may take others.
    - contract: a script broke the contract, so none of its scores can be trusted.
    - budget: a call could have passed the cap.
    - changed: the config, a script or a task file changed while the job ran.
    - cancelled: the run was interrupted.
    """

    def __init__(self, kind: FailureKind, message: str) -> None:
        super().__init__(message)
        self.kind: FailureKind = kind
