"""A user's repository, and every command on it."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any

from hyperagents.api.run import Run
from hyperagents.commands.listing import Listing
from hyperagents.commands.requests import CompareRequest, EvaluateRequest, EvolveRequest, FunctionRequest, RunRequest
from hyperagents.commands.results.checks import AddedTasks, ConfigChange, DomainInfo, MinedTasks
from hyperagents.commands.results.runs import DamagedRun, RunStatus, SearchStatus, SearchSummary
from hyperagents.errors import NotFound
from hyperagents.spec.config import Config
from hyperagents.spec.written import Written
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import find_run
from hyperagents.store.state_cache import RunStateCache

if TYPE_CHECKING:
    from hyperagents.authoring.new_agent import NewAgent
    from hyperagents.commands.batch import PreparedBatch
    from hyperagents.commands.check import PreparedCheck
    from hyperagents.commands.compare import PreparedComparison
    from hyperagents.commands.doctor import PreparedDoctor
    from hyperagents.commands.evaluate import PreparedEvaluation
    from hyperagents.commands.evolve import PreparedSearch
    from hyperagents.commands.execution import Execution
    from hyperagents.commands.git_mining import PreparedGitMining
    from hyperagents.commands.history import History
    from hyperagents.commands.model_change import PreparedModelChange
    from hyperagents.commands.task_review import TaskReview
    from hyperagents.commands.tasks import PreparedDrafting

    PreparedRuns = PreparedBatch | PreparedModelChange


class Project:
    """A `prepare` method spends nothing. It returns the work with its terms, for a front end to show before it runs it.

    Each method imports its command, so that none loads more than it needs.
    """

    def __init__(self, store: ProjectStore) -> None:
        self.root = store.root
        self._store = store
        self._states = RunStateCache()
        self._history: History | None = None  # the last that was read

    @classmethod
    def open(cls, path: Path) -> Project:
        """The repository that holds this folder."""
        return cls(ProjectStore.find(path))

    @classmethod
    def for_functions(cls, request: FunctionRequest) -> tuple[Project, Execution[SearchSummary]]:
        """The repository in which a search on Python functions is recorded, and that search."""
        from hyperagents.commands.optimize import prepare_with_functions

        store, execution = prepare_with_functions(request)
        return cls(store), execution

    @property
    def has_config(self) -> bool:
        return self._store.has_config

    def config(self) -> Config:
        from hyperagents.engine.configuration import read_config

        return read_config(self._store)

    # Runs

    def prepare_search(self, request: EvolveRequest) -> PreparedSearch:
        from hyperagents.commands.evolve import PreparedSearch

        return PreparedSearch.of(self._store, request)

    def prepare_comparison(self, request: CompareRequest) -> PreparedComparison:
        from hyperagents.commands.compare import PreparedComparison

        return PreparedComparison(self._store, request)

    def is_batch(self, request: RunRequest) -> bool:
        """Whether the domains that it names have different targets."""
        from hyperagents.commands.batch import is_batch

        return is_batch(self._store, request)

    def prepare_batch(self, request: EvolveRequest | CompareRequest) -> PreparedBatch:
        """One run for each target of the domains that it names, or else of all."""
        from hyperagents.commands.batch import PreparedBatch

        return PreparedBatch(self._store, request)

    def prepare_model_change(self, request: EvolveRequest) -> PreparedRuns:
        """A search on the request's `model`, and a comparison of its finalist with what runs today."""
        from hyperagents.commands.model_change import PreparedModelChange

        return PreparedModelChange(self._store, request)

    def prepare_evaluation(self, request: EvaluateRequest) -> PreparedEvaluation:
        from hyperagents.commands.evaluate import PreparedEvaluation

        return PreparedEvaluation(self._store, request)

    def prepare_doctor(self, request: RunRequest) -> PreparedDoctor:
        from hyperagents.commands.doctor import PreparedDoctor

        return PreparedDoctor(self._store, request)

    def get_run(self, run_id: str) -> Run:
        """By its exact id. Callers share one reading of its journal, so that watching does not slow it."""
        for folder in self._store.runs():
            if folder.id == run_id:
                return Run(self._store, folder, self._states.read(folder))
        raise NotFound(f'there is no run "{run_id}"')

    def history(self, run_id: str) -> History:
        """The run's jobs and results."""
        run = self.get_run(run_id)
        history = self._history
        if not history or history.state is not run.state:
            history = self._history = run.history()
        return history

    def find_run(
        self, name: str | None = None, *, commands: Sequence[str] = ("evolve",), unfinished: bool = False
    ) -> Run:
        """By the start or the end of its id, or else the latest of these commands, `unfinished` ones first."""
        return Run(self._store, *find_run(self._store, name, unfinished, commands))

    def list_runs(self, newest: int | None = None, skipped: int = 0) -> list[RunStatus | DamagedRun]:
        """Searches and comparisons, the oldest first: all, or so many before the `skipped` newest."""
        return Listing(self._store, self._states.read).statuses(newest, skipped)

    def followers(self, run_id: str) -> list[SearchStatus]:
        """The runs that tested this one's finalist further, whole or in part."""
        return Listing(self._store, self._states.read).followers(run_id)

    def collect_garbage(self, *, dry_run: bool) -> list[str]:
        from hyperagents.commands.gc import collect_garbage

        return list(collect_garbage(self._store, dry_run))

    # Domains. Paths are looked for in `folder`, and then from the root.

    def init(self, folder: Path, targets: Sequence[str], tasks: str | None, model: str | None) -> Written:
        from hyperagents.authoring.init import init

        return init(self._store, folder, targets, tasks, model)

    def list_domains(self) -> list[DomainInfo]:
        from hyperagents.commands.domains import domain_listing

        return domain_listing(self._store)

    def add_domain(self, folder: Path, name: str, targets: Sequence[str], keys: Mapping[str, Any]) -> Written:
        """Scripts and tasks that are not given are scaffolded."""
        from hyperagents.authoring.scaffold import add_domain
        from hyperagents.commands.config_edits import stranded_by_new_domain

        notes = stranded_by_new_domain(self._store)
        written = add_domain(self._store, folder, name, targets, dict(keys))
        written.notes += notes
        return written

    def register_domain(self, name: str, targets: Sequence[str], keys: Mapping[str, Any]) -> Written:
        """As `add_domain`, for a caller who may name only what is already in the repository."""
        from hyperagents.commands.config_edits import require_no_scaffolding

        require_no_scaffolding(keys)
        return self.add_domain(self.root, name, targets, self.inside_only(keys))

    def inside_only(self, keys: Mapping[str, Any]) -> dict[str, Any]:
        """These config keys, once it is sure that they name only what is in the repository."""
        from hyperagents.commands.config_edits import inside_only

        return inside_only(self._store, keys)

    def written_config(self) -> Any:
        """As the user wrote it, valid or not."""
        return self._store.raw_config()

    def edit_domain(self, folder: Path, name: str, changes: Mapping[str, Any]) -> ConfigChange:
        """A value that is none takes its key away."""
        from hyperagents.commands.config_edits import edit_domain

        return edit_domain(self._store, folder, name, changes)

    def remove_domain(self, name: str) -> ConfigChange:
        from hyperagents.commands.config_edits import remove_domain

        return remove_domain(self._store, name)

    def edit_settings(self, changes: Mapping[str, Any]) -> ConfigChange:
        """As `edit_domain`, for the config's other keys. One inside a section has a dot, as `proposer.model` does."""
        from hyperagents.commands.config_edits import edit_settings

        return edit_settings(self._store, changes)

    def review_tasks(self, name: str) -> TaskReview:
        from hyperagents.commands.task_review import TaskReview

        return TaskReview(self._store, name)

    def likely_targets(self) -> dict[str, str]:
        from hyperagents.store.likely_targets import likely_targets

        return likely_targets(self._store.repo)

    def prepare_check(self, request: RunRequest) -> PreparedCheck:
        from hyperagents.commands.check import PreparedCheck

        return PreparedCheck(self._store, request)

    def prepare_agent(self, name: str, purpose: str, tools: str, model: str | None, cap: float | None) -> NewAgent:
        from hyperagents.authoring.new_agent import NewAgent

        return NewAgent(self._store, name, purpose, tools, model, cap)

    # Tasks. `name` is a domain, an agent, a skill or a file, and may be left out where there is only one.

    def import_tasks(self, folder: Path, name: str | None, file: Path) -> AddedTasks:
        from hyperagents.commands.tasks import import_file

        return import_file(self._store, file, name, folder)

    def mine_tasks(self, folder: Path, name: str | None, transcripts: Path | None, most: int) -> MinedTasks:
        from hyperagents.authoring.tasks.writer import TaskWriter
        from hyperagents.commands.tasks import mine_tasks

        return mine_tasks(TaskWriter(self._store, name, folder), transcripts, most)

    def add_calls(self, folder: Path, name: str | None, mined: MinedTasks) -> AddedTasks:
        from hyperagents.authoring.tasks.writer import TaskWriter
        from hyperagents.commands.tasks import add_calls

        return add_calls(TaskWriter(self._store, name, folder), mined)

    def prepare_git_mining(self, folder: Path, name: str | None) -> PreparedGitMining:
        from hyperagents.commands.git_mining import PreparedGitMining

        return PreparedGitMining(self._store, name, folder)

    def prepare_drafting(
        self, folder: Path, name: str | None, model: str | None, cap: float | None
    ) -> PreparedDrafting:
        from hyperagents.authoring.tasks.writer import TaskWriter
        from hyperagents.commands.tasks import PreparedDrafting

        return PreparedDrafting(TaskWriter(self._store, name, folder), model, cap)

    def install_harvest_hook(self) -> tuple[str, bool]:
        """The settings file, and whether the hook is new there."""
        from hyperagents.authoring.tasks import mining
        from hyperagents.formats.hooks import LOCAL_SETTINGS

        return LOCAL_SETTINGS, mining.install_hook(self._store)

    def harvest(self, event: dict[str, str]) -> None:
        from hyperagents.authoring.tasks import mining

        mining.harvest(self._store, event)
