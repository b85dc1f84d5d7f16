"""A run leaves the user's working tree, index, HEAD and stash as they were."""

from pathlib import Path

import pytest

from tests.support.repository import Repository


def footprint(repo):
    index = Path(repo.root, repo.git("rev-parse", "--git-path", "index").strip())
    status = repo.git("--no-optional-locks", "status", "--porcelain=v2", "--branch", "--untracked-files=all")
    return status, index.exists() and index.read_bytes(), repo.git("stash", "list"), repo.read("prompt.md")


@pytest.mark.parametrize("linked", [False, True])
def test_nothing_of_the_users_changes(repo, linked, monkeypatch):
    for hook in ("pre-commit", "commit-msg", "post-checkout", "reference-transaction", "post-index-change"):
        repo.write(f".git/hooks/{hook}.off", f"#!/bin/sh\ntouch '{repo.root.parent}/hook ran'\nexit 1\n").chmod(0o755)
    hooks = list((repo.root / ".git/hooks").glob("*.off"))
    if linked:
        repo.git("worktree", "add", "-q", "-b", "side", str(repo.root.parent / "linked tree"))
        repo = Repository(repo.root.parent / "linked tree")
    repo.write("prompt.md", "stashed\n")
    repo.git("stash")
    repo.write("staged.txt", "staged")
    repo.git("add", "staged.txt")
    repo.write("notes/untracked.txt", "mine")
    repo.write("prompt.md", "An edit that is not committed.\n")
    repo.git("config", "commit.gpgSign", "true")
    repo.git("config", "user.useConfigOnly", "true")
    before = footprint(repo)
    for hook in hooks:
        hook.rename(hook.with_suffix(""))
    monkeypatch.chdir(repo.root / "notes")
    with monkeypatch.context() as inherited:
        inherited.setenv("GIT_INDEX_FILE", str(repo.root / "stray index"))
        result = repo.evolve("--generations", 1)
    assert not (repo.root.parent / "hook ran").exists()
    assert footprint(repo) == before
    branch = result["promoted_branch"]
    assert repo.git("show", f"{branch}:prompt.md").startswith("An edit that is not committed.\nHandle")
    assert repo.git("diff", "--name-only", "HEAD", branch) == "prompt.md\n"


def test_a_repository_with_no_commit_works(bare):
    bare.write("prompt.md", "Be kind.\n")
    bare.add_domain("support")
    bare.set_proposer()
    before = footprint(bare)
    assert bare.evolve("--target", "prompt.md", "--generations", 1)["verdict"] == "promoted"
    assert footprint(bare) == before


def test_a_harness_that_writes_to_its_copy_of_a_linked_target_harms_nothing(repo):
    (repo.root / "link.md").symlink_to("prompt.md")
    repo.add_domain("support", before='open(sys.argv[4], "w").write("ruined")')
    before = footprint(repo)
    result = repo.evolve("--target", "link.md", "--generations", 1)
    assert (result["verdict"], result["targets"], footprint(repo)) == ("promoted", ["prompt.md"], before)
