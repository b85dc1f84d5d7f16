"""All that a score depends on, but for the variant and the task. Scores are reused or pooled only under the same."""

from __future__ import annotations

import os
import uuid
from collections.abc import Iterable, Mapping, Sequence
from pathlib import PurePosixPath

from hyperagents.engine import fingerprints
from hyperagents.engine.context import RunContext
from hyperagents.engine.preparing import files_read_by
from hyperagents.errors import HyperagentsError
from hyperagents.evaluation.project_copy import claude_files
from hyperagents.evaluation.registry import kind_of
from hyperagents.models.routing import goes_to_openai, routed
from hyperagents.spec.config import CONFIG_PATH, DomainConfig, listed
from hyperagents.spec.mutator import DEFAULT_FOLDER
from hyperagents.spec.targets import covers
from hyperagents.spec.variant import digest_of, file_digest
from hyperagents.store.upgrades import scoring_settings


def conditions_of(context: RunContext) -> dict[str, str]:
    """A digest for each domain. Scripts may import any code in the repository, unless `depends_on` says which."""
    if context.functions:  # nothing is known of a function's code
        return dict.fromkeys(context.config.domains, uuid.uuid4().hex)
    repo = context.store.repo
    tree = digest_of(_importable(context))
    conditions = {}
    for name, domain in context.config.domains.items():
        files = files_read_by(context, name)
        code = _code(context, name, files, tree)
        sees_commit = context.traits[name].needs_project_copy or (code and domain.workspace == "checkout")
        # The order and the form of these are part of the ledger's format.
        conditions[name] = digest_of(
            [
                scoring_settings(domain),
                fingerprints.take(repo.root, files),
                code,
                repo.resolve("HEAD") if sees_commit else None,
                _server(domain),
                context.snapshot.hosts.digest,
            ]
        )
    return conditions


def _code(context: RunContext, name: str, files: Sequence[str], tree: str) -> object:
    repo = context.store.repo
    domain = context.config.domains[name]
    traits = context.traits[name]
    inputs = kind_of(domain).score_inputs(domain, repo.root)
    if traits.needs_project_copy:
        targets = {repo.root / file for file in _beside(context)}
        loaded = {path: file_digest(real) for path, real in claude_files(repo.root).items() if real not in targets}
        judge = scoring_settings(context.config.judge) if traits.has_judges else None
        return [loaded, judge, inputs or False]
    if _may_import_anything(context, name):
        code = [tree, fingerprints.helpers(repo, files, _beside(context))]
        return code if inputs is None else [*code, inputs]
    return inputs


def _server(domain: DomainConfig) -> str | None:
    """The model's address, where the environment gives it."""
    if goes_to_openai(domain):
        return routed(domain).base_url
    return os.environ.get("ANTHROPIC_BASE_URL") if domain.model and not domain.base_url else None


def _may_import_anything(context: RunContext, name: str) -> bool:
    return context.traits[name].runs_scripts and not context.config.domains[name].depends_on


def code_of(context: RunContext) -> str:
    """A digest of the tracked files that the scripts may import. Unlike the conditions, it holds as tasks are added."""
    importable = _importable(context)
    return digest_of({path: importable[path] for path in without_task_files(context, importable)})


def without_task_files(context: RunContext, paths: Iterable[str]) -> list[str]:
    task_files = (
        file
        for domain in context.config.domains.values()
        for file in (*domain.task_files.values(), *listed(domain.corrections))
    )
    prefixes = tuple(f"{PurePosixPath(file)}/" for file in task_files)
    return [path for path in paths if not f"{path}/".startswith(prefixes)]


def has_conditions(context: RunContext, earlier: Mapping[str, str]) -> bool:
    try:
        return bool(context.functions) or conditions_of(context) == earlier
    except (HyperagentsError, OSError):
        return False


def is_untouched(context: RunContext, since: float) -> bool:
    """Whether no file that the scripts may use has been written since then, even to be put back."""
    names = {*_importable(context), *context.fingerprints} - {CONFIG_PATH}
    paths = (context.store.root / name for name in names)
    try:
        return all(path.lstat().st_ctime <= since for path in paths if os.path.lexists(path))
    except OSError:
        return False


def _beside(context: RunContext) -> set[str]:
    """The files that count towards a score in other ways than as code."""
    return context.target_files | {CONFIG_PATH}


def _importable(context: RunContext) -> dict[str, str]:
    if not any(_may_import_anything(context, name) for name in context.config.domains):
        return {}
    beside = _beside(context)
    tracked = context.store.repo.tracked().items()
    return {path: name for path, name in tracked if path not in beside and not covers(DEFAULT_FOLDER, path)}
