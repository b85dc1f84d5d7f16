"""The one place that knows how stored records differ from today's. They are upgraded as they are read, never on disk.

To rename a stored field, give it `Field(alias="its stored name")`. To rename a config key, add it to `RENAMED_KEYS`.
"""

from __future__ import annotations

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from pydantic import BaseModel

from hyperagents.errors import InputError
from hyperagents.spec.config import Config, DomainConfig, JudgeConfig, parse_config
from hyperagents.spec.events import HUNK_IDS, BaseEvent, RunStarted, ScoredVersion, Started, UnknownEvent
from hyperagents.spec.jobs import Trial

RENAMED_KEYS: Mapping[str, str] = {}  # from a key of a domain or a role, as it was stored, to its name today

_MODEL_KEYS = ("model", "effort", "api", "base_url", "api_key_env")
# The ledger's digests were made from exactly these keys. Never add to them.
_DIGESTED_KEYS: Mapping[type[BaseModel], tuple[str, ...]] = {
    JudgeConfig: (*_MODEL_KEYS, "count", "timeout", "max_tokens"),
    DomainConfig: (
        *_MODEL_KEYS,
        *("harness", "reporter", "builtin", "target", "tasks", "more_tasks", "splits", "score_key", "score_range"),
        *("must_pass", "eval_timeout", "block_size", "workspace", "carry", "depends_on", "ok_exit_codes", "gateway"),
        *("scoring", "input_template", "max_tokens", "triggers", "surface", "tools", "max_turns", "parent_model"),
        *("deciding_kinds", "judged", "rubric", "settings", "commands", "weights"),
    ),
}
_SCHEDULING_KEYS = {  # they change when a task is run, and not its score
    "max_workers",
    "batch_size",
    "staged_eval_samples",
    "staged_eval_fraction",
    "can_ensemble",
    "max_task_cost_usd",
    "corrections",  # a corrected task is another task
}


def scoring_settings(section: DomainConfig | JudgeConfig) -> dict[str, Any]:
    """The settings that a score depends on, in the form that the ledger's digests are made from.

    A key that is newer than those digests counts only when it differs from its default, so adding one changes none.
    """
    stored_names = {today: stored for stored, today in RENAMED_KEYS.items()}
    changed = section.model_dump(exclude_defaults=True)
    settings = {}
    for key, value in section.model_dump(exclude=_SCHEDULING_KEYS).items():
        stored_name = stored_names.get(key, key)
        if stored_name in _DIGESTED_KEYS[type(section)] or key in changed:
            settings[stored_name] = value
    return settings


def stored_config(started: RunStarted, journal: Path) -> Config:
    """The config that a run began with. Errors name the journal, since the user's own file is not at fault."""
    config = dict(started.config)
    config["domains"] = {name: _renamed(domain) for name, domain in config["domains"].items()}
    for role in ("model", "proposer", "judge"):
        config[role] = _renamed(config[role])
    try:
        return parse_config(config, f"{journal}, in the run's config")
    except InputError as error:
        raise InputError(f"{error}\nThe run may need a newer hyperagents.") from None


def _renamed(section: Mapping[str, Any]) -> dict[str, Any]:
    return {RENAMED_KEYS.get(key, key): value for key, value in section.items()}


def scored_version(started: RunStarted, events: Iterable[BaseEvent]) -> ScoredVersion | None:
    """What a run of `evaluate` scored, if it was not the files on disk. Journals of format 1 say so only in a trial."""
    if started.scored:
        return started.scored
    for event in events:
        if isinstance(event, Started) and isinstance(event.job, Trial):
            variant = event.job.cell.variant
            return None if variant == started.baseline else ScoredVersion(variant=variant, revision=None, commit=None)
    return None


def require_resumable(events: Iterable[BaseEvent], journal: Path) -> None:
    """Raise `InputError` if only a newer release could resume this run.

    Showing a run can pass over what it does not know. Going on with one cannot.
    """
    for event in events:
        if isinstance(event, UnknownEvent):
            raise InputError(
                f'{journal} has an event that is unknown here, "{event.event}". Resume it with a newer hyperagents'
            )
        if isinstance(event, RunStarted) and event.hunk_ids > HUNK_IDS:
            raise InputError(f"{journal} has hunk ids of version {event.hunk_ids}. Resume it with a newer hyperagents")
