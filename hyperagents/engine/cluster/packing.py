"""What a worker needs to run a domain's scripts, packed by content."""

from __future__ import annotations

import io
import os
import stat
import zipfile
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path

from hyperagents.errors import InputError
from hyperagents.spec.config import Config, DomainConfig, listed
from hyperagents.spec.records import Record
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant, digest
from hyperagents.store.snapshot import Snapshot, clear_path
from hyperagents.system.git import Repo
from hyperagents.util import limits


class Kit(Record):
    """All that is the same in every trial of one domain. Content is named by its digest."""

    name: str
    config: DomainConfig
    targets: list[str]
    baseline: dict[str, str]
    hosts: dict[str, str]
    tree: str


class Order(Record):
    tag: str  # the run's
    attempt: str
    kit: Kit
    variant: dict[str, str]
    tasks: list[Task]
    as_block: bool
    removed: list[str]


class Kits:
    def __init__(self) -> None:
        self.by_domain: dict[str, Kit] = {}
        self.contents: dict[str, bytes] = {}

    def add(self, data: bytes) -> str:
        self.contents[name := digest(data)] = data
        return name

    def add_parts(self, variant: Variant) -> dict[str, str]:
        return {part: self.add(data) for part, data in variant.items()}


def kits_for(
    repo: Repo, config: Config, views: Mapping[str, Snapshot], fixed: Collection[str], checkout: Path | None
) -> Kits:
    kits = Kits()
    trees = {}
    files = files_to_send(repo, config, fixed)
    for name, domain in _scripted(config).items():
        if domain.workspace not in trees:
            whole = checkout if domain.workspace == "checkout" else None
            trees[domain.workspace] = kits.add(pack(whole, files_in(whole)) if whole else pack(repo.root, files))
        view = views[name]
        baseline = kits.add_parts(view.baseline)
        hosts = kits.add_parts(view.hosts)
        tree = trees[domain.workspace]
        kits.by_domain[name] = Kit(
            name=name, config=domain, targets=list(view.targets), baseline=baseline, hosts=hosts, tree=tree
        )
    return kits


def files_to_send(repo: Repo, config: Config, fixed: Collection[str]) -> list[str]:
    """As they are on disk. Raises `InputError` for a domain that could not run on another machine."""
    if not (domains := _scripted(config)):
        raise InputError("--cluster runs scripts, and this run has none. A built-in domain needs only more --workers.")
    for name, domain in domains.items():
        if problem := _cannot_travel(repo.root, domain):
            raise InputError(f"the domain {name} cannot run on a cluster: {problem}")
    files = {*fixed, *(file for target in listed(config.target) for file in repo.files(file_of(target)))}
    if not all(domain.depends_on for domain in domains.values()):
        files |= {*repo.tracked(), *repo.files(".hyperagents")}
    names = sorted({os.path.normpath(name) for name in files if _is_inside(name)})
    _require_small(repo.root, names)
    return names


def files_in(folder: Path) -> list[str]:
    return sorted(str(path.relative_to(folder)) for path in folder.rglob("*") if path.is_symlink() or path.is_file())


def pack(root: Path, names: Collection[str]) -> bytes:
    """The same files give the same bytes. A link is kept if it is relative and stays inside, and is else followed."""
    _require_small(root, names)
    packed = io.BytesIO()
    with zipfile.ZipFile(packed, "w") as archive:
        for name in names:
            path = root / name
            entry = zipfile.ZipInfo(os.fsencode(name).decode("latin-1"))
            if path.is_symlink() and _is_inside(str(Path(name).parent / path.readlink())):
                entry.external_attr = stat.S_IFLNK << 16
                data = os.fsencode(path.readlink())
            elif path.is_file():
                entry.external_attr = path.stat().st_mode << 16
                data = path.read_bytes()
            else:
                continue
            archive.writestr(entry, data, zipfile.ZIP_DEFLATED, 1)
    return packed.getvalue()


def unpack(packed: bytes, folder: Path) -> None:
    with zipfile.ZipFile(io.BytesIO(packed)) as archive:
        for entry in archive.infolist():
            if _is_inside(name := os.fsdecode(entry.filename.encode("latin-1"))):
                path = clear_path(folder, os.path.normpath(name))
                mode = entry.external_attr >> 16
                if stat.S_ISLNK(mode):
                    path.symlink_to(os.fsdecode(archive.read(entry)))
                else:
                    path.write_bytes(archive.read(entry))
                    path.chmod(0o755 if mode & stat.S_IXUSR else 0o644)


def _scripted(config: Config) -> dict[str, DomainConfig]:
    return {name: domain for name, domain in config.domains.items() if domain.harness}


def _cannot_travel(root: Path, domain: DomainConfig) -> str | None:
    if domain.isolate:
        return '"isolate" works only on this machine'
    if domain.gateway:
        return 'its "gateway" listens only on this machine. Run it without --cluster, or give the workers their own key'
    if domain.carry:
        return 'what "carry" names stays on this machine. Install it on the workers, and leave that key out'
    scripts = [script for script in (domain.harness, domain.reporter) if isinstance(script, str)]
    words = [word for script in (domain.harness, domain.reporter) for word in listed(script)]
    paths = [*scripts, *domain.task_files.values(), *domain.depends_on, *(w for w in words if w.startswith(f"{root}/"))]
    outside = [path for path in paths if not _is_inside(path)]
    return f"{outside[0]} must be a relative path inside the repository" if outside else None


def _is_inside(name: str) -> bool:
    path = Path(os.path.normpath(name))
    return not path.is_absolute() and path.parts[:1] not in ((), ("..",))


def _require_small(root: Path, names: Iterable[str]) -> None:
    sizes = {name: (root / name).stat().st_size for name in names if (root / name).is_file()}
    if sum(sizes.values()) > limits.CLUSTER_BYTES:
        raise InputError(
            f"the files for the cluster are over the limit of {limits.CLUSTER_BYTES // limits.MB} MB. The largest is "
            f'{max(sizes, key=sizes.__getitem__)}. Give each domain a "depends_on", so that only those files are sent.'
        )
