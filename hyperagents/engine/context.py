"""Everything that is fixed when a run begins."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

from hyperagents.builtin.callback import CallbackDomain, Functions
from hyperagents.errors import InputError
from hyperagents.evaluation.domain import Domain
from hyperagents.evaluation.registry import kind_of, traits_of
from hyperagents.evaluation.tracker import BatchLimits
from hyperagents.formats.files import read_bytes
from hyperagents.models.catalog import Catalog
from hyperagents.models.prices import Pricing
from hyperagents.proposing.file_rules import require_room
from hyperagents.proposing.guard import Guard
from hyperagents.proposing.operator import Operator
from hyperagents.proposing.registry import OPERATORS
from hyperagents.spec.cells import Matrix
from hyperagents.spec.config import Config, ModelChoice, listed, plugin_settings
from hyperagents.spec.events import RunStarted
from hyperagents.spec.targets import covers, file_of
from hyperagents.spec.tasks import Splits
from hyperagents.spec.traits import DomainTraits
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_folder import RunFolder
from hyperagents.store.snapshot import Snapshot
from hyperagents.store.upgrades import stored_config
from hyperagents.util.masking import Secrets


@dataclass(frozen=True)
class RunContext:
    """`engine.preparing` makes one for a new run, and `restore` for a stored one."""

    store: ProjectStore
    config: Config  # resolved: see `engine.choices`
    snapshot: Snapshot
    splits: Mapping[str, Splits]
    fingerprints: Mapping[str, str]
    task_warnings: Sequence[str] = ()
    catalog: Catalog = field(default_factory=Catalog)
    functions: Functions | None = None  # a library run's
    matrix: Matrix | None = None  # a comparison's
    mutator: Variant | None = None  # its first version

    @classmethod
    def restore(cls, store: ProjectStore, run: RunFolder, started: RunStarted) -> RunContext:
        """It loads no plug-in until a domain, a trait or an operator is asked for."""
        snapshot = Snapshot(started.targets, run.blobs.variant(started.baseline), run.blobs.variant(started.hosts))
        splits = {name: Splits.model_validate_json(run.blobs.get(blob)) for name, blob in started.splits.items()}
        config = stored_config(started, run.journal.path)
        mutator = run.blobs.variant(started.mutator) if started.mutator else None
        return cls(store, config, snapshot, splits, started.fingerprints, matrix=started.matrix, mutator=mutator)

    @cached_property
    def guard(self) -> Guard:
        return Guard(self.snapshot, self.splits, self.config)

    def check_proposal(self, parent: Variant, seen: Collection[str], variant: Variant) -> None:
        """Raise `Refused` unless it passes the guard, and its new files could be written to the repository."""
        self.guard.check(variant, parent, seen)
        require_room(variant, self.snapshot, self.store.repo)

    @cached_property
    def traits(self) -> Mapping[str, DomainTraits]:
        return {name: traits_of(domain) for name, domain in self.config.domains.items()}

    @cached_property
    def domains(self) -> Mapping[str, Domain[Any]]:
        configs = self.config.domains.items()
        if self.functions:
            return {name: CallbackDomain(self.functions.evaluate, config, self.store.root) for name, config in configs}
        return {
            name: kind_of(config).build(name, config, self.store.root, self.views[name]) for name, config in configs
        }

    @cached_property
    def operators(self) -> Mapping[str, Operator]:
        return {name: OPERATORS.get(name) for name in self.config.proposer.operators or []}

    @cached_property
    def proposal_runs(self) -> int:
        """The most task runs that one proposal may make for itself."""
        settings = {
            name: plugin_settings(operator.settings, name, self.config) for name, operator in self.operators.items()
        }
        return max(
            (
                operator.task_runs(self.config.proposer, self.snapshot.baseline, settings[name])
                for name, operator in self.operators.items()
            ),
            default=0,
        )

    @cached_property
    def batch_limits(self) -> Mapping[str, BatchLimits]:
        limits = {}
        for name, domain in self.domains.items():
            config = self.config.domains[name]
            ids = {key: task.id for key, task in self.splits[name].by_key.items()}
            ids_repeat = len(set(ids.values())) < len(ids)
            limits[name] = BatchLimits(
                domain.batch_size,
                config.max_workers,
                ids if ids_repeat else None,
                config.block_size,
                domain.new_mix_runs,
            )
        return limits

    @cached_property
    def views(self) -> Mapping[str, Snapshot]:
        """Each domain's targets. Those that this run does not change come with every variant, as they are on disk."""
        views = {}
        for name, domain in self.config.domains.items():
            named = listed(domain.target)
            unchanged = [target for target in named if not any(covers(ours, target) for ours in self.snapshot.targets)]
            extra = Snapshot.take(self.store.repo, unchanged)
            baseline = Variant({**extra.baseline, **self.snapshot.baseline})
            for target in named:
                if not any(covers(target, part) for part in baseline):
                    raise InputError(f"the target {target} of the domain {name} does not exist")
            views[name] = Snapshot(named, baseline, Variant({**extra.hosts, **self.snapshot.hosts}))
        return views

    @property
    def target_files(self) -> set[str]:
        return {file_of(part) for part in self.snapshot.baseline}

    @cached_property
    def secrets(self) -> Secrets:
        config = self.config
        roles = [*config.domains.values(), config.proposer, config.judge, *config.reviewers, config.model]
        return Secrets(role.api_key_env for role in roles if role.api_key_env)

    @cached_property
    def instructions(self) -> str | None:
        """The user's own, for the proposer."""
        name = self.config.proposer.instructions
        return read_bytes(self.store.root / name, name).decode("utf-8-sig", "replace") if name else None

    def pricing(self, choice: ModelChoice) -> Pricing:
        return Pricing(choice, self.config.prices)
