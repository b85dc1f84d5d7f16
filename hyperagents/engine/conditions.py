"""All that a score depends on, but for the variant and the task. Scores are reused or pooled only under the same."""

from __future__ import annotations

import os
import uuid
from collections.abc import Mapping

from hyperagents.agents.claude_code import program
from hyperagents.engine import fingerprints
from hyperagents.engine.context import RunContext
from hyperagents.errors import HyperagentsError
from hyperagents.evaluation.project_copy import claude_files
from hyperagents.models.routing import goes_to_openai, routed
from hyperagents.spec.config import CONFIG_PATH
from hyperagents.spec.targets import file_of
from hyperagents.spec.variant import digest_of, file_digest
from hyperagents.store.upgrades import scoring_settings


def conditions_of(context: RunContext) -> dict[str, str]:
    """A digest for each domain. Scripts may import any code in the repository, unless `depends_on` says which."""
    if context.evaluate:  # nothing is known of a function's code
        return dict.fromkeys(context.config.domains, uuid.uuid4().hex)
    repo, conditions, beside = context.store.repo, {}, _beside(context)
    tree, targets = digest_of(_importable(context)), {repo.root / name for name in beside}
    for name, domain in context.config.domains.items():
        files = context.files_of(name)
        code: object = (
            None if domain.builtin or domain.depends_on else [tree, fingerprints.helpers(repo, files, beside)]
        )
        commit = repo.resolve("HEAD") if (code and domain.workspace == "checkout") or domain.needs_stage else None
        if domain.needs_stage:
            loaded = {n: file_digest(real) for n, real in claude_files(repo.root).items() if real not in targets}
            judge = scoring_settings(context.config.judge) if domain.has_judges else None
            code = [loaded, judge, domain.runs_claude and program.stamp()]
        server = os.environ.get("ANTHROPIC_BASE_URL") if domain.model and not domain.base_url else None
        server = routed(domain).base_url if goes_to_openai(domain) else server
        settings, own = scoring_settings(domain), fingerprints.take(repo.root, files)
        conditions[name] = digest_of([settings, own, code, commit, server, context.snapshot.hosts.digest])
    return conditions


def has_conditions(context: RunContext, earlier: Mapping[str, str]) -> bool:
    try:
        return bool(context.evaluate) or conditions_of(context) == earlier
    except (HyperagentsError, OSError):
        return False


def is_untouched(context: RunContext, since: float) -> bool:
    """Whether no file that the scripts may use has been written since then, even to be put back."""
    paths = (context.store.root / name for name in (*_importable(context), *context.fingerprints))
    try:
        return all(path.lstat().st_ctime <= since for path in paths if os.path.lexists(path))
    except OSError:
        return False


def _beside(context: RunContext) -> set[str]:
    """The files that count towards a score in other ways than as code."""
    return {file_of(part) for part in context.snapshot.baseline} | {CONFIG_PATH}


def _importable(context: RunContext) -> dict[str, str]:
    if all(domain.builtin or domain.depends_on for domain in context.config.domains.values()):
        return {}
    beside = _beside(context)
    return {path: name for path, name in context.store.repo.tracked().items() if path not in beside}
