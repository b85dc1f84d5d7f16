"""A mutator that rewrites itself, and proposers that compete."""

import itertools
import json
from collections import Counter
from random import Random

import pytest

import hyperagents
from hyperagents.search.arms import Arm, Bandit, Pull
from tests.support.claude import asked, system_of
from tests.support.repository import TOPICS, make_tasks
from tests.support.server import edits

ADVICE = "Name the topic that failed."
SEARCH = ("--generations", 12, "--workers", 1)


@pytest.fixture
def learner(repo, keyed):
    """A model whose edits are useless until its instructions have the advice, which it adds when it rewrites them."""
    numbers = itertools.count()
    topics = itertools.cycle(TOPICS[:2])

    def answer(request):
        if "<record>" in asked(request):
            return edits(("", ADVICE), path="mutator/instructions.md")
        is_able = ADVICE in system_of(request) or "opus" in request["model"]
        path = "other.md" if 'path="other.md"' in asked(request) else "prompt.md"
        return edits(("", f"Handle {next(topics)}." if is_able else f"Be nice, in way {next(numbers)}."), path=path)

    keyed.answer = answer
    repo.configure(proposer={"model": "sonnet"})
    repo.commit()
    return repo


@pytest.mark.parametrize("strategy", ["pooled", "generational"])
def test_it_evolves_on_branches_and_is_reviewed_accepted_and_used_on_another_target(learner, keyed, strategy):
    repo = learner
    run = repo.evolve(*SEARCH, "--self-improve", "--strategy", strategy)
    assert run["verdict"] == "promoted" and repo.git("status", "--porcelain") == ""
    archive = repo.json("archive")
    assert [(each["version"], each["parent"]) for each in archive["mutators"]][:2] == [(0, None), (1, 0)]
    gains = {arm["name"]: arm["gain"] for arm in archive["proposers"] if arm["kind"] == "mutator"}
    assert gains[str(archive["best_mutator"])] > gains["0"]
    assert f"mutator {archive['best_mutator']}*" in repo.run("archive").stdout
    assert f"+{ADVICE}" in repo.run("mutator", "diff").stdout
    branch = f"hyperagents/{run['run_id']}/mutator-1"
    assert f"+{ADVICE}" in repo.git("diff", f"{branch}~", branch)

    repo.write("other.md", "You are another agent.\n")
    elsewhere = ("--target", "other.md", "--generations", 1)
    for flags, is_advised in (((), False), (("--mutator", run["run_id"]), True)):
        repo.evolve(*elsewhere, *flags)
        assert (ADVICE in system_of(keyed.requests[-1])) is is_advised
    assert repo.json("mutator", "accept", run["run_id"])["commit"]
    assert repo.git("show", "--name-only", "--format=") == ".hyperagents/mutator/instructions.md\n"
    repo.evolve(*elsewhere)
    assert ADVICE in system_of(keyed.requests[-1])

    repo.write(".hyperagents/mutator/instructions.md", "My own words.\n")
    assert "Nothing was written" in repo.run("mutator", "accept", run["run_id"], "--yes", code=1).stderr
    repo.run("gc")
    assert branch not in repo.branches()


def test_a_rewrite_cannot_leave_its_folder_and_a_paused_one_resumes(learner, keyed):
    usual = keyed.answer
    keyed.answer = lambda request: 401 if "<record>" in asked(request) else usual(request)
    learner.run("evolve", *SEARCH, "--self-improve", code=3)
    escape = edits(("", "x"), path="mutator/../support/report.py")
    keyed.answer = lambda request: escape if "<record>" in asked(request) else usual(request)
    assert learner.json("evolve", "--resume")["verdict"] == "rejected"
    assert "not a plain path inside mutator" in learner.json("archive")["mutators"][1]["refusal"]


def test_models_compete_for_proposals(learner):
    learner.configure(proposer={"model": "haiku", "other_models": ["opus"]})
    assert learner.evolve(*SEARCH)["verdict"] == "promoted"
    gains = {
        "opus" in arm["name"]: arm["gain"] for arm in learner.json("archive")["proposers"] if arm["kind"] == "model"
    }
    assert gains[True] > gains[False]


@pytest.mark.parametrize(
    ("flags", "why"),
    [
        (["--self-improve"], "an operator that asks a model"),
        (["--mutator", "support"], "needs an instructions.md"),
        (["--mutator", "x"], "not a mutator"),
    ],
)
def test_a_mutator_that_cannot_be_used_is_refused(repo, flags, why):
    assert why in repo.run("evolve", *flags, code=2).stderr


def test_the_library_takes_a_mutator_and_gives_the_best_back():
    prompts = []

    def model(prompt):
        prompts.append(prompt)
        return json.dumps({"edits": [{"path": "p.md", "old": "", "new": "More."}]})

    mutator = {"instructions.md": "Mine.\n", "notes.md": "Learned.\n"}
    keys = {"files": {"p.md": "Text.\n"}, "tasks": make_tasks(9), "evaluate": lambda files, task: 0.5, "generations": 1}
    assert hyperagents.optimize(**keys, model=model, mutator=mutator).mutator == mutator
    assert prompts[-1].startswith("Mine.\n\nLearned.")


def choices(arms, gain_of, usd_of):
    rng = Random(0)
    pulls = []
    for seed in range(60):
        arm = Bandit(arms, pulls, testing_usd=0.1).choose(seed)
        pulls.append(Pull(arm, max(0.0, rng.gauss(gain_of(arm), 0.01)), usd_of(arm)))
    return Counter(pull.arm for pull in pulls[30:])


def test_the_bandit_turns_to_the_most_gain_for_the_dollar():
    cheap, dear = Arm("reflect", "cheap"), Arm("reflect", "dear")
    gains = {cheap: 0.02, dear: 0.04}
    assert choices([cheap, dear], gains.get, lambda arm: 0.05)[dear] > 25
    assert choices([cheap, dear], gains.get, {cheap: 0.05, dear: 2.0}.get)[cheap] > 25


def test_a_version_is_credited_with_what_its_descendants_gain():
    lines = [(0,), (1, 0), (2, 0), (3, 2, 0), (4, 2, 0)]
    arms = [Arm("reflect", None, line) for line in lines]
    gains = {0: 0.0, 1: 0.02, 3: 0.06, 4: 0.06}  # version 2 has made no proposal itself
    pulls = [Pull(arm, gains[arm.line[0]], 0.0) for _ in range(5) for arm in arms if arm.line[0] in gains]
    bandit = Bandit(arms, pulls, 0.0)
    assert {bandit.version_to_rewrite(seed) for seed in range(20)} <= {2, 3, 4}
    assert bandit.best_version() in (3, 4)
