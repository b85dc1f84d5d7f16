"""Everything that is fixed when a run begins. Making it checks all that can be checked without spending."""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hyperagents.agents.claude_code import program
from hyperagents.builtin.callback import CallbackDomain, Evaluate, Mutate
from hyperagents.builtin.registry import domain_for
from hyperagents.engine import fingerprints
from hyperagents.engine.budget import PROPOSER
from hyperagents.errors import InputError
from hyperagents.evaluation import splits as splitting
from hyperagents.evaluation.domain import Domain, Probed
from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.formats.definitions import Definition
from hyperagents.formats.files import read_bytes
from hyperagents.formats.tasks import attachments
from hyperagents.models.catalog import Catalog, payer
from hyperagents.models.local import is_local
from hyperagents.models.prices import Pricing
from hyperagents.proposing.guard import Guard
from hyperagents.spec.cells import Matrix
from hyperagents.spec.config import CONFIG_PATH, Config, Effort, ModelChoice, listed
from hyperagents.spec.events import RunStarted
from hyperagents.spec.options import Options
from hyperagents.spec.targets import covers, file_of, key_of
from hyperagents.spec.tasks import Splits
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.snapshot import Snapshot, files_under, normalize
from hyperagents.store.upgrades import stored_config
from hyperagents.system.process import argv_of
from hyperagents.system.sandbox import require_sandbox
from hyperagents.util.masking import Secrets

JUDGE = "the judge"


@dataclass
class RunContext:
    store: ProjectStore
    config: Config  # resolved: see `choices`
    snapshot: Snapshot
    splits: dict[str, Splits]
    fingerprints: dict[str, str]
    warnings: list[str] = field(default_factory=list)
    catalog: Catalog = field(default_factory=Catalog)
    evaluate: Evaluate | None = None  # the functions given to `optimize`
    mutate: Mutate | None = None
    matrix: Matrix | None = None  # a comparison's

    @classmethod
    def prepare(cls, store: ProjectStore, config: Config) -> RunContext:
        snapshot = Snapshot.take(store.repo, listed(config.target))
        listings = {name: splitting.load(store.root, domain) for name, domain in config.domains.items()}
        warnings = [warning for listing in listings.values() for warning in listing.warnings]
        context = cls(store, config, snapshot, splitting.resolve(listings), {}, warnings)
        context.fingerprints = fingerprints.take(store.root, context._fixed_files())
        for name, domain in context.domains.items():
            domain.validate(list(context.splits[name].by_key.values()))
            context.warnings += domain.warnings()
        if config.proposer.command:
            argv_of(config.proposer.command, store.root)
        if config.bar.check:
            argv_of(config.bar.check_argv, store.root)
        context.connect()
        context.warnings += [
            f'the "locked" passage {text[:60]!r} is not in the target' for text in context.guard.unused_locks
        ]
        if (judge := config.judge.model) and judge in {
            own.model for own in (*config.domains.values(), config.proposer)
        }:
            context.warnings.append(
                f'{judge} judges work that the same model wrote, and may favour it. Give "judge" another.'
            )
        return context

    @classmethod
    def restore(cls, store: ProjectStore, run: RunFolder, started: RunStarted) -> RunContext:
        snapshot = Snapshot(started.targets, run.blobs.variant(started.baseline), run.blobs.variant(started.hosts))
        splits = {name: Splits.model_validate_json(run.blobs.get(blob)) for name, blob in started.splits.items()}
        config = stored_config(started, run.journal.path)
        return cls(store, config, snapshot, splits, started.fingerprints, started.warnings, matrix=started.matrix)

    @cached_property
    def guard(self) -> Guard:
        return Guard(self.snapshot, self.splits, self.config)

    @cached_property
    def domains(self) -> Mapping[str, Domain[Any]]:
        if self.evaluate:
            return {name: CallbackDomain(self.evaluate, own.batch_size) for name, own in self.config.domains.items()}
        root = self.store.root
        return {name: domain_for(name, own, root, self.views[name]) for name, own in self.config.domains.items()}

    @cached_property
    def batch_limits(self) -> dict[str, BatchLimits]:
        batch_limits = {}
        for name, domain in self.domains.items():
            ids = {key: task.id for key, task in self.splits[name].by_key.items()}
            repeated = max(Counter(ids.values()).values()) > 1
            own = self.config.domains[name]
            batch_limits[name] = BatchLimits(
                domain.batch_size, own.max_workers, ids if repeated else None, own.block_size, domain.new_mix_runs
            )
        return batch_limits

    @cached_property
    def views(self) -> dict[str, Snapshot]:
        """Each domain's targets. Those that this run does not change come with every variant, as they are on disk."""
        views = {}
        for name, domain in self.config.domains.items():
            named = listed(domain.target)
            others = [t for t in named if not any(covers(target, t) for target in self.snapshot.targets)]
            extra = Snapshot.take(self.store.repo, others)
            baseline = Variant({**extra.baseline, **self.snapshot.baseline})
            if missing := [t for t in named if not any(covers(t, part) for part in baseline)]:
                raise InputError(f"the target {missing[0]} of the domain {name} does not exist")
            views[name] = Snapshot(named, baseline, Variant({**extra.hosts, **self.snapshot.hosts}))
        return views

    @property
    def models(self) -> dict[str, ModelChoice]:
        """By the role that calls it."""
        roles: dict[str, ModelChoice] = {
            **self.config.domains,
            PROPOSER: self.config.proposer,
            JUDGE: self.config.judge,
        }
        roles |= {own.role: own for own in self.config.reviewers}
        for name, domain in self.config.domains.items():
            cells = [own.cell for own in self.matrix.entrants] if self.matrix else []
            for own in (domain.for_cell(model, None) for model in (domain.parent_model, *(c.model for c in cells))):
                if own.model != domain.model:
                    roles[f"{name} on {own.model}" if cells else f"the parent of {name}"] = own
        return {role: choice for role, choice in roles.items() if choice.model}

    @cached_property
    def telling_names(self) -> list[str]:
        names = [name for domain in self.domains.values() for name in domain.telling_names()]
        names += [own.model or "" for role, own in self.models.items() if role != JUDGE]
        return [*map(file_of, self.snapshot.baseline), *names]

    def agent_file(self, domain: str) -> str | None:
        """The one agent that the domain runs, if its file is a target."""
        own = self.domains[domain].agent_files()
        return own[0] if len(own) == 1 and own[0] in map(file_of, self.snapshot.baseline) else None

    def as_written(
        self, variant: Variant, model: str | None, effort: Effort | None
    ) -> tuple[str | None, Effort | None]:
        """The model and effort of a version: those given, unless its agent file differs from the baseline's in them."""
        if not (path := next(filter(None, map(self.agent_file, self.domains)), None)):
            return model, effort
        old, new = (
            Definition(path, self.snapshot.files(own)[path].decode("utf-8", "replace"))
            for own in (self.snapshot.baseline, variant)
        )
        return (
            new.model_id or model if new.model_id != old.model_id else model
        ), new.effort if new.effort != old.effort else effort

    @property
    def payers(self) -> dict[str, str]:
        return {role: payer(choice) for role, choice in self.models.items()}

    @property
    def bounds(self) -> dict[str, float]:
        """By role, the most that the user says one task run or proposal costs."""
        bounds = {
            name: 0.0 if domain.runs_code else domain.max_task_cost_usd for name, domain in self.config.domains.items()
        }
        bounds[PROPOSER] = self.config.proposer.max_proposal_cost_usd
        return {role: usd for role, usd in bounds.items() if usd is not None}

    @cached_property
    def secrets(self) -> Secrets:
        roles = [
            *self.config.domains.values(),
            self.config.proposer,
            self.config.judge,
            *self.config.reviewers,
            self.config.model,
        ]
        return Secrets(role.api_key_env for role in roles if role.api_key_env)

    def pricing(self, choice: ModelChoice) -> Pricing:
        return Pricing(choice, self.config.prices)

    @cached_property
    def instructions(self) -> str | None:
        """The user's own, for the `reflect` operator."""
        name = self.config.proposer.instructions
        return read_bytes(self.store.root / name, name).decode("utf-8-sig", "replace") if name else None

    def connect(self) -> None:
        """Raises `InputError` for a missing key or extra."""
        called = any(domain.builtin == "callback" for domain in self.config.domains.values())
        if (called and not self.evaluate) or ("mutate" in (self.config.proposer.operators or []) and not self.mutate):
            raise InputError('"callback" and "mutate" stand for Python functions, which only `optimize` can run')
        if "claude-code" in (self.config.proposer.operators or []):
            program.require()
        for choice in self.models.values():
            self.catalog.get(choice)

    def require_sandbox(self, options: Options) -> None:
        for name, domain in self.domains.items():
            if domain.needs_sandbox() and not options.no_sandbox:
                require_sandbox(name)

    @property
    def probed(self) -> list[str]:
        """The roles that are tried before the baseline. The others show their faults in its first task."""
        roles = {
            (own.model, own.base_url, own.api): role
            for role, own in reversed(self.models.items())
            if role not in self.domains
        }
        called = [role for (model, _, _), role in reversed(roles.items()) if not is_local(model or "")]
        return [*called, *(name for name, domain in self.domains.items() if isinstance(domain, Probed))]

    def files_of(self, name: str) -> list[str]:
        """Those that the domain reads, apart from this run's targets and the tasks."""
        targets = {file_of(part) for part in self.snapshot.baseline}
        beside = {file_of(part) for part in self.views[name].baseline}
        files = fingerprints.domain_files(self.store.repo, name, self.config.domains[name])
        domain, root = self.config.domains[name], self.store.root
        files += listed(domain.settings)
        for task in self.splits[name].by_key.values() if domain.runs_claude else ():
            for path in filter(None, attachments(task.data, domain, root).values()):
                files += [os.path.relpath(file, root) for file in (path, *path.rglob("*")) if file.is_file()]
        return sorted({*files, *beside} - targets)

    def _fixed_files(self) -> list[str]:
        root, config = self.store.root, self.config
        targets = {file_of(part) for part in self.snapshot.baseline}
        commands = [config.proposer.command, fingerprints.check_words(root, config.bar.check_argv, targets)]
        commands += [script for domain in config.domains.values() for script in (domain.harness, domain.reporter)]
        named = [file for domain in config.domains.values() for file in domain.task_files.values()]
        tests = [
            CONFIG_PATH,
            *(
                own
                for file in named
                for own in (files_under(self.store.repo, file) if (root / file).is_dir() else [file])
            ),
        ]
        tests += [file for command in commands for file in fingerprints.script_files(root, command)]
        tests += listed(config.proposer.instructions)
        tests += listed(config.bar.review) if config.reviewers and config.bar.review != "default" else []
        inside = [normalize(root, file) for file in tests if (root / file).resolve().is_relative_to(root)]
        if both := [part for part in self.snapshot.baseline if part in inside and not key_of(part)]:
            raise InputError(
                f"the target includes {both[0]}, which is part of the test. A variant could then mark itself."
            )
        return sorted({*tests, *(file for name in config.domains for file in self.files_of(name))})
