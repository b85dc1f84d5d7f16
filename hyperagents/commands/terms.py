"""What is paid for is what was estimated."""

from __future__ import annotations

from typing import TYPE_CHECKING

from hyperagents.errors import Conflict
from hyperagents.spec.options import Options
from hyperagents.spec.variant import Variant, digest_of

if TYPE_CHECKING:
    from hyperagents.engine.context import RunContext


def terms_of(context: RunContext, options: Options, candidate: Variant | None = None) -> str:
    """A digest of all that decides what a run would do."""
    variants = (context.snapshot.baseline, context.mutator, candidate)
    tasks = {name: [[task.key for task in part] for _, part in splits] for name, splits in context.splits.items()}
    settings = [context.config.model_dump(), options.model_dump(), dict(context.fingerprints)]
    return digest_of([[variant.digest for variant in variants if variant], tasks, settings])


def require_terms(agreed: str | None, now: str) -> None:
    if agreed is not None and agreed != now:
        raise Conflict("the options, the target or the config has changed since the estimate. Nothing was started")
