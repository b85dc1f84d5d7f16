"""Making a new run's context, which checks all that can be checked without spending."""

from __future__ import annotations

from dataclasses import replace

from hyperagents.builtin.callback import ONLY_FOR_OPTIMIZE
from hyperagents.builtin.claude.task_warnings import task_warnings
from hyperagents.engine import fingerprints
from hyperagents.engine.context import RunContext
from hyperagents.engine.isolating import isolation_warnings
from hyperagents.engine.roles import models_by_role
from hyperagents.errors import InputError
from hyperagents.evaluation import splits
from hyperagents.evaluation.past import Past
from hyperagents.evaluation.registry import CALLBACK, kind_of
from hyperagents.formats.tasks import reading_warnings
from hyperagents.spec.coding import runs_commands
from hyperagents.spec.config import CONFIG_PATH, Config, listed, plugin_settings
from hyperagents.spec.options import Options
from hyperagents.spec.targets import file_of, key_of
from hyperagents.store.project import ProjectStore
from hyperagents.store.snapshot import Snapshot, files_under, normalize
from hyperagents.system.process import argv_of
from hyperagents.system.sandbox import require_sandbox


def prepare_context(store: ProjectStore, config: Config) -> RunContext:
    """`config` is a resolved one."""
    snapshot = Snapshot.take(store.repo, listed(config.target))
    listings = {name: splits.load(store.root, domain) for name, domain in config.domains.items()}
    resolved, warnings = splits.resolve_with_warnings(listings, Past(store.past_tasks()))
    task_files = [file for domain in config.domains.values() for file in domain.task_files.values()]
    warnings += reading_warnings(store.root, [CONFIG_PATH, *task_files])
    context = RunContext(store, config, snapshot, resolved, {}, warnings)
    taken = fingerprints.take(store.root, _fixed_files(context))
    context = replace(context, fingerprints=taken | {CONFIG_PATH: fingerprints.config_part(store.root, config.domains)})
    for name, domain in context.domains.items():
        domain.validate(list(context.splits[name].by_key.values()))
    if config.proposer.command:
        argv_of(config.proposer.command, store.root)
    if config.bar.check:
        argv_of(config.bar.check_argv, store.root)
    require_runnable(context)
    return context


def require_runnable(context: RunContext) -> None:
    """Raises `InputError` for a missing key, program, extra or plug-in, or a baseline that the guard would refuse."""
    config = context.config
    needs_functions = "mutate" in context.operators or any(d.kind_name == CALLBACK for d in config.domains.values())
    if needs_functions and not context.functions:
        raise InputError(ONLY_FOR_OPTIMIZE)
    for name, operator in context.operators.items():
        plugin_settings(operator.settings, name, config)
        operator.check(config.proposer)
    for choice in models_by_role(context).values():
        context.catalog.get(choice)
    context.guard  # noqa: B018  # making it is the check


def require_sandboxes(context: RunContext, options: Options) -> None:
    if options.no_sandbox:
        return
    for name, domain in context.domains.items():
        tasks = context.splits[name].by_key.values() if context.traits[name].runs_agent else []
        runs_code = domain.needs_sandbox() or context.config.domains[name].isolate
        if runs_code or any(runs_commands(task.data) for task in tasks):
            require_sandbox(f"the domain {name} runs code that a model wrote")
    if context.config.proposer.isolate:
        require_sandbox('the proposer has "isolate"')


def context_warnings(context: RunContext) -> list[str]:
    """What the user should know before any kind of run."""
    config = context.config
    warnings = [*context.task_warnings, *isolation_warnings(context)]
    warnings += [warning for domain in context.domains.values() for warning in domain.warnings()]
    warnings += [f'the "locked" passage {text[:60]!r} is not in the target' for text in context.guard.unused_locks]
    for name, traits in context.traits.items():
        if traits.runs_agent and not traits.is_routing:
            warnings += [f"{name}: {warning}" for warning in task_warnings(list(context.splits[name].by_key.values()))]
    writers = {role.model for role in (*config.domains.values(), config.proposer)}
    if (judge := config.judge.model) and judge in writers:
        warnings.append(f'{judge} judges work that the same model wrote, and may favour it. Give "judge" another.')
    return warnings


def files_read_by(context: RunContext, name: str) -> list[str]:
    """Those that a domain reads, apart from this run's targets and the tasks."""
    domain = context.config.domains[name]
    files = {file_of(part) for part in context.views[name].baseline}
    files.update(fingerprints.domain_files(context.store.repo, name, domain))
    files.update(kind_of(domain).input_files(domain, context.store.root, context.splits[name].by_key.values()))
    return sorted(files - context.target_files)


def _fixed_files(context: RunContext) -> list[str]:
    """Those that may not change while the run goes on."""
    root = context.store.root
    test_files = _test_files(context)
    inside = [normalize(root, file) for file in test_files if (root / file).resolve().is_relative_to(root)]
    for part in context.snapshot.baseline:
        if part in inside and not key_of(part):
            raise InputError(
                f"the target includes {part}, which is part of the test. A variant could then mark itself."
            )
    return sorted({*test_files, *(file for name in context.config.domains for file in files_read_by(context, name))})


def _test_files(context: RunContext) -> list[str]:
    root = context.store.root
    config = context.config
    files = [CONFIG_PATH, *listed(config.proposer.instructions)]
    commands = [config.proposer.command, fingerprints.check_words(root, config.bar.check_argv, context.target_files)]
    for domain in config.domains.values():
        commands += [domain.harness, domain.reporter, domain.scoring_module or None]
        files += [path for path in listed(domain.tests) if (root / path).is_file()]
        for file in (*domain.task_files.values(), *listed(domain.corrections)):
            files += files_under(context.store.repo, file) if (root / file).is_dir() else [file]
    for name, domain in config.domains.items():
        if domain.tests:
            files += kind_of(domain).input_files(domain, root, context.splits[name].by_key.values())
    for command in commands:
        files += fingerprints.script_files(root, command)
    if config.reviewers and config.bar.review != "default":
        files += listed(config.bar.review)
    return files
