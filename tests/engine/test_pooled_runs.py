"""The pooled strategy through the command line, with real scripts."""

import pytest

from tests.support.repository import make_tasks

POOLED = "--strategy", "pooled"


@pytest.mark.parametrize("workers", [1, 8])
def test_every_proposal_has_a_branch_and_the_finalist_was_run_whole(repo, workers):
    repo.add_domain("second", 60)
    result = repo.evolve(*POOLED, "--workers", workers)
    assert (result["verdict"], result["best"]["fitness"]) == ("promoted", 1)
    variants = repo.json("archive")["variants"]
    assert all(v["branch"] in repo.branches() for v in variants[1:] if v["variant"])
    finalist = variants[result["best"]["generation"]]
    assert (finalist["standing"]["tasks"], "/mix-" in finalist["branch"]) == (50, True)
    hunks = [hunk["new"] for hunk in repo.json("diff")["hunks"]]
    assert sorted(hunks) == ["Handle invoices.", "Handle refunds.", "Handle shipping."]


def test_the_proposer_sees_only_learn_and_the_search_never_runs_sealed(repo):
    tasks = [task | {"split": ["train", "val", "test"][n // 30]} for n, task in enumerate(make_tasks(90))]
    repo.write("support/tasks.json", tasks)
    repo.evolve(*POOLED, "--workers", 1)
    sealed = ["test" in {task["split"] for task in call["tasks"]} for call in repo.log("calls")]
    assert sealed == [False] * (len(sealed) - 2) + [True] * 2
    assert {e["task"]["split"] for feedback in repo.log("feedback") for e in feedback["examples"]} == {"train"}


def test_a_resumed_search_makes_the_same_choices(repo):
    whole = repo.evolve(*POOLED, "--workers", 1, "--generations", 2)
    path = repo.root / f"runs/{whole['run_id']}/journal.jsonl"
    lines, chosen = path.read_text().splitlines(keepends=True), repo.events(whole["run_id"], "chosen")
    for kept in range(len(lines) - 3, 2, -9):
        path.write_text("".join(lines[:kept]))
        for branch in repo.branches():
            repo.git("branch", "-D", branch)
        assert repo.evolve("--resume")["gain"] == whole["gain"]
        assert [e["tasks"] for e in repo.events(whole["run_id"], "chosen")] == [e["tasks"] for e in chosen]


def test_one_task_reaches_a_provisional_verdict(repo):
    repo.add_domain("support", 1)
    assert repo.evolve(*POOLED)["verdict"] == "provisional"


def test_a_variant_that_cannot_be_scored_is_never_mixed(repo):
    repo.add_domain("support", before='assert "shipping" not in prompt')
    result = repo.evolve(*POOLED, "--generations", 6)
    assert result["verdict"] == "promoted"
    assert "shipping" not in repo.git("show", f"{result['promoted_branch']}:prompt.md")


@pytest.mark.parametrize("seed", range(3))
def test_a_hunk_that_sinks_one_domain_is_left_out(repo, seed):
    falls = 'answer = lambda t: "unsafe" if "Handle refunds" in prompt and t["topic"] == "refunds" else t["expected"]'
    repo.add_domain("support", make_tasks(120, topics=["refunds", "refunds", "refunds", "shipping"]))
    repo.add_domain("safety", before=falls)
    repo.set_proposer('text += "Handle refunds.\\nHandle shipping.\\n" * ("Handle" not in text)')
    result = repo.evolve(*POOLED, "--generations", 4, "--workers", 1, "--seed", seed)
    assert (result["verdict"], result["best"]["domains"]["safety"]) == ("promoted", 1)


def test_a_metric_that_is_not_a_mean_falls_back_and_says_so(repo):
    repo.write("prompt.md", "Handle refunds.\n")
    repo.add_domain("support", after='report = {"score": report["score"] ** 2}')
    result = repo.evolve(*POOLED, "--generations", 2)
    assert result["verdict"] == "promoted" and "generational" in result["warnings"][0]


def test_parent_selection_belongs_to_generational(repo):
    assert "generational" in repo.run("evolve", *POOLED, "--parent-selection", "best", code=2).stderr


def test_a_commands_notes_and_what_it_tried_carry_to_the_next_run(repo):
    repo.set_proposer(
        'text += "Handle refunds.\\n"\nfeedback["memory"] = open(os.environ["HYPERAGENTS_MEMORY"]).read()\n'
        'open(os.environ["HYPERAGENTS_MEMORY"], "w").write(feedback["memory"] + "x")'
    )
    repo.evolve(*POOLED, "--generations", 1)
    result = repo.evolve(*POOLED, "--generations", 1)
    assert repo.events(result["run_id"], "search_ended")[0]["memory"] == "xx"
    assert repo.log("feedback")[-1]["tried"][0].startswith(
        'In an earlier run: add "Handle refunds.": fitness changed by about +'
    )
