"""The seam check: what changed in the user's repository, outside the targets, while a run went on."""

from __future__ import annotations

import re
from collections.abc import Sequence

from hyperagents.builtin.claude.subjects import roster
from hyperagents.evaluation.project_copy import claude_files
from hyperagents.spec.events import RepoChanges, RepoState
from hyperagents.spec.targets import covers, file_of
from hyperagents.system.git import OUR_EMAIL, Repo
from hyperagents.util.text import one_line


def repo_state(repo: Repo) -> RepoState:
    names = {*repo.uncommitted(), *claude_files(repo.root)}
    return RepoState(
        head=repo.resolve("HEAD"), files={name: _stamp(repo, name) for name in names}, agents=sorted(roster(repo.root))
    )


def changes_since(repo: Repo, then: RepoState, targets: Sequence[str]) -> RepoChanges:
    now = repo_state(repo)
    moved = now.head and now.head != then.head
    commits = repo.log(then.head, now.head) if now.head and moved else []
    committed = set(repo.changed_between(then.head, now.head)) if then.head and now.head and moved else set()
    touched = {name for name in {*then.files, *now.files} if then.files.get(name) != _stamp(repo, name)}
    touched -= committed - set(repo.uncommitted()) if committed else set()
    lines: dict[bool, list[str]] = {True: [], False: []}
    for commit, email, message in commits:
        ours = email == OUR_EMAIL or bool(re.search(r"^Verdict: \w+\nRun: \d{8}-", message, re.MULTILINE))
        lines[ours].append(f"{commit[:8]} {one_line(message.partition(chr(10))[0], 60)}")

    def outside(names: set[str]) -> list[str]:
        return sorted(name for name in names if not any(covers(file_of(target), name) for target in targets))

    return RepoChanges(
        changed=outside(touched),
        committed=outside(committed),
        your_commits=lines[False],
        our_commits=lines[True],
        agents_added=[name for name in now.agents if name not in then.agents],
        agents_removed=[name for name in then.agents if name not in now.agents],
    )


def _stamp(repo: Repo, name: str) -> str:
    try:
        status = (repo.root / name).stat()
    except OSError:
        return ""
    return f"{status.st_size} {status.st_mtime_ns}"
