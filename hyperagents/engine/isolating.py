"""The checkout that isolated code and the `agent` operator see, and what the user is told about code that runs."""

from __future__ import annotations

import itertools
import os
import shutil
from collections.abc import Iterator
from pathlib import Path, PurePosixPath

from hyperagents.engine.configuration import read_config
from hyperagents.engine.context import RunContext
from hyperagents.engine.fingerprints import script_files
from hyperagents.evaluation.hiding import TaskFilter, copies_of_tasks
from hyperagents.evaluation.project_copy import RESULT_FILES, point_links_inward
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
    shown |= {name for domain in context.config.domains.values() for name in script_files(repo.root, domain.harness)}
    files = (name for name in repo.files() if name not in shown)
    others = [name for name in files if not any(covers(path, name) for path in known)]
    return copies_of_tasks(repo.root, others, [splits.deciding for splits in context.splits.values()])


def _known_answers(context: RunContext) -> Iterator[str]:
    """Those of every domain in the config, since domains may share tasks."""
    config = context.config
    yield from (CONFIG_PATH, RUNS)
    yield from filter(RESULT_FILES.search, context.store.repo.files())
    for role in (config.proposer, *config.domains.values()):
        yield from role.isolation.hide if role.isolation else ()
    for domain in (*config.domains.values(), *read_config(context.store).domains.values()):
        yield from _answers_of(domain, context.store.root)
        yield from _beside_tests(domain, context)
    for name, running in context.domains.items():
        yield from map(str, running.secret_files(list(context.splits[name].by_key.values())))


def _answers_of(domain: DomainConfig, root: Path) -> Iterator[str]:
    yield from (*domain.task_files.values(), *listed(domain.triggers), *listed(domain.corrections))
    yield from set(script_files(root, domain.reporter)) - set(script_files(root, domain.harness))
    modules = [after for flag, after in itertools.pairwise(listed(domain.reporter)) if flag == "-m"]
    if domain.scoring_module and domain.scoring_module != (domain.run or "").rpartition(":")[0]:
        modules.append(domain.scoring_module)
    for module in set(modules) - set(listed(domain.harness)):
        file = module if module.endswith(".py") else f"{module.replace('.', '/')}.py"
        yield from (name for name in (file, f"src/{file}") if (root / name).is_file())


def _beside_tests(domain: DomainConfig, context: RunContext) -> Iterator[str]:
    """A pytest eval's folder, which may hold its cases. If the program is there too, only the tests themselves."""
    for name in map(file_of, listed(domain.tests)):
        is_file = (context.store.root / name).is_file()
        folder = str(PurePosixPath(name).parent if is_file else PurePosixPath(name))
        if folder != "." and not any(covers(folder, path) for path in context.target_files):
            yield folder
        else:
            yield from (str(PurePosixPath(folder, "conftest.py")), *([name] if is_file else []))


def isolation_warnings(context: RunContext) -> list[str]:
    warnings = []
    for name, domain in context.config.domains.items():
        code = [part for part in context.snapshot.baseline if is_code(part) and part in context.views[name].baseline]
        if code and domain.isolate is None and kind_of(domain).runs_target(domain):
            warnings.append(
                f"{name}: code that a model writes in {code[0]} will run with no sandbox, with your rights, and could "
                'read the answers. Give the domain "isolate": true.'
            )
        if domain.isolation and domain.isolation.task_keys is None and not domain.tests:
            warnings += _warnings_of_keys(name, TaskFilter.of(list(context.splits[name].by_key.values()), None))
    if needs_blind_checkout(context) and (found := found_answers(context)):
        warnings.append(
            f"{', '.join(found[:5])}: hidden from isolated code and from agents, for seeming to hold tasks with their "
            'answers. To show such a file, list it in the domain\'s "carry".'
        )
    return warnings


def _warnings_of_keys(domain: str, tasks: TaskFilter) -> list[str]:
    """Which keys hold answers is a guess, so the user is told of any but the usual."""
    withheld = {".".join(place) for place in tasks.withheld} - {"split"}
    advice = 'To choose its keys, list them in the "task_keys" of "isolate".'
    if not withheld:
        return [f"{domain}: no key of its tasks looks like the answer, so isolated code is given them all. {advice}"]
    if guessed := sorted(withheld - {"expected", "answer"}):
        return [f"{domain}: isolated code is not given {', '.join(guessed[:8])}, which may hold answers. {advice}"]
    return []
