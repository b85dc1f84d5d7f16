"""`accept --pr`: the result goes to a remote as a branch, and the user's own files and branch stay as they are."""

from __future__ import annotations

from hyperagents.commands.decide import record, require_acceptable, require_fresh
from hyperagents.commands.report import pull_request_body
from hyperagents.commands.results.reviews import PullRequest
from hyperagents.commands.review import Review
from hyperagents.engine import commits
from hyperagents.errors import Conflict, HyperagentsError, InputError
from hyperagents.system import github
from hyperagents.system.git import Repo
from hyperagents.util.text import count, shortened

_BODY_CHARS = 60_000  # GitHub takes 65,536


def open_pull_request(
    review: Review, remote: str | None, base: str | None, *, even_if_stale: bool, unproven: bool
) -> PullRequest:
    """By default, into the branch that is checked out, at its remote."""
    state = review.state
    repo = review.store.repo
    require_acceptable(review, unproven=unproven)
    if not state.result or not repo.resolve(state.result.commit):
        raise Conflict(f"the run {state.id} has no branch with its result")
    if not even_if_stale:
        require_fresh(review)
    remote, base = _destination(repo, remote, base)
    _require_published(repo, state.started.baseline_commit, f"{remote}/{base}")
    branch = state.result.branch
    title = commits.evidence(state).partition("\n")[0]
    body = shortened(pull_request_body(review), _BODY_CHARS)
    github.push(repo.root, remote, state.result.commit, branch)
    url = problem = None
    try:
        url = github.open_pull_request(repo.root, branch, base, title, body)
        record(review, "noted", pull_request=url)
    except HyperagentsError as error:
        problem = str(error)
    return PullRequest(
        run_id=state.id, remote=remote, branch=branch, base=base, title=title, body=body, url=url, problem=problem
    )


def _destination(repo: Repo, remote: str | None, base: str | None) -> tuple[str, str]:
    remotes = repo.remotes()
    if not remotes:
        raise InputError("the repository has no remote to push to. Add one with `git remote add`")
    if not (base := base or repo.branch()):
        raise InputError("no branch is checked out. Name the one to merge into, with --base")
    remote = remote or repo.setting(f"branch.{repo.branch()}.remote") or (remotes[0] if len(remotes) == 1 else "origin")
    if remote not in remotes:
        raise InputError(f'there is no remote "{remote}". Choose one with --remote: {", ".join(remotes)}')
    return remote, base


def _require_published(repo: Repo, baseline: str, base: str) -> None:
    """A push takes all the commits under the result with it. It must publish nothing else of the user's."""
    if not (tip := repo.resolve(f"refs/remotes/{base}")):
        raise Conflict(f"git knows no branch {base}. Push it or fetch it, or name another with --base")
    if extra := repo.log(tip, baseline):
        if any(message.startswith(commits.BASELINE_SUBJECT) for _, _, message in extra):
            raise Conflict(
                "the run began on changes to the target that were not committed, and a pull request would publish "
                "them. Accept it here, and push your own branch"
            )
        raise Conflict(f"the run began on {count(len(extra), 'commit')} that {base} lacks. Push your branch first")
