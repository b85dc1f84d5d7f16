"""The checkout that isolated code and the `agent` operator see, and what the user is told about code that runs."""

from __future__ import annotations

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from hyperagents.engine.configuration import read_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.fingerprints import script_files
from hyperagents.evaluation.hiding import copies_of_tasks
from hyperagents.evaluation.project_copy import point_links_inward
from hyperagents.evaluation.registry import kind_of
from hyperagents.spec.config import CONFIG_PATH, DomainConfig, listed
from hyperagents.spec.targets import covers, file_of, is_code
from hyperagents.store.project import RUNS
from hyperagents.store.snapshot import clear_path


def needs_blind_checkout(context: RunContext) -> bool:
    config = context.config
    isolates = any(role.isolate for role in (config.proposer, *config.domains.values()))
    return isolates or any(operator.reads_project for operator in context.operators.values())


def make_blind_checkout(context: RunContext, checkout: Path, tree: Path) -> list[Path]:
    """Copy the checkout to `tree`, less all that holds answers. Returns where those files are in the repository."""
    root = context.store.root
    hidden = [*_known_answers(context), *found_answers(context)]
    shutil.copytree(checkout, tree, symlinks=True)
    point_links_inward(tree, root)
    for path in hidden:
        for name in {os.path.relpath(root / path, root), os.path.relpath((root / path).resolve(), root)}:
            if name != "." and not name.startswith("..") and os.path.lexists(tree / name):
                clear_path(tree, name)
    carried = [(root / name).resolve() for domain in context.config.domains.values() for name in domain.carry]
    real_paths = ((root / path).resolve() for path in hidden)
    return [path for path in real_paths if not path.is_relative_to(root) or any(map(path.is_relative_to, carried))]


def found_answers(context: RunContext) -> list[str]:
    """Files that no domain names, but that hold its tasks."""
    repo = context.store.repo
    known = list(_known_answers(context))
    shown = {*context.target_files, *(name for domain in context.config.domains.values() for name in domain.carry)}
    files = (name for name in repo.files() if name not in shown)
    others = [name for name in files if not any(covers(path, name) for path in known)]
    return copies_of_tasks(repo.root, others, [splits.deciding for splits in context.splits.values()])


def _known_answers(context: RunContext) -> Iterator[str]:
    """Those of every domain in the config, since domains may share tasks."""
    config = context.config
    yield from (CONFIG_PATH, RUNS)
    for role in (config.proposer, *config.domains.values()):
        yield from role.isolation.hide if role.isolation else ()
    for domain in (*config.domains.values(), *read_config(context.store).domains.values()):
        yield from _answers_of(domain, context.store.root)
    for name, running in context.domains.items():
        yield from map(str, running.secret_files(list(context.splits[name].by_key.values())))


def _answers_of(domain: DomainConfig, root: Path) -> Iterator[str]:
    yield from (*domain.task_files.values(), *listed(domain.triggers), *listed(domain.corrections))
    yield from set(script_files(root, domain.reporter)) - set(script_files(root, domain.harness))
    if domain.scoring_module.endswith(".py") and domain.scoring_module != (domain.run or "").rpartition(":")[0]:
        yield domain.scoring_module
    yield from (file_of(path) for path in listed(domain.tests) if (root / file_of(path)).is_file())


def isolation_warnings(context: RunContext) -> list[str]:
    warnings = []
    for name, domain in context.config.domains.items():
        code = [part for part in context.snapshot.baseline if is_code(part) and part in context.views[name].baseline]
        if code and domain.isolate is None and kind_of(domain).runs_target(domain):
            warnings.append(
                f"{name}: code that a model writes in {code[0]} will run with no sandbox, with your rights, and could "
                'read the answers. Give the domain "isolate": true.'
            )
    if needs_blind_checkout(context) and (found := found_answers(context)):
        warnings.append(
            f"{', '.join(found[:5])}: hidden from isolated code and from agents, for seeming to hold tasks with their "
            'answers. To show such a file, list it in the domain\'s "carry".'
        )
    return warnings
