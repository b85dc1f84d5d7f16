"""The whole loop, through the command line, real git and real scripts."""

import json

import pytest

from tests.support.repository import TOPICS, make_tasks

pytestmark = pytest.mark.usefixtures("generational")

BASH_HARNESS = r"""
printf 'question_id,prediction\n' > "$6/predictions.csv"
grep -o '"question_id": "[^"]*"' "$2" | cut -d'"' -f4 | head -n "$8" | while read -r id; do
  if grep -q "Handle ${id%-*}\." "$4"; then echo "$id,right"; else echo "$id,wrong"; fi
done >> "$6/predictions.csv"
"""
BASH_REPORTER = r"""
awk -F, 'NR > 1 { n++; hit += $2 == "right" } END { printf "{\"accuracy\": %.4f}", hit / n }' \
  "$2/predictions.csv" > "$2/report.json"
"""


def design_config(repo, tasks):
    folder = ".hyperagents/domains/my_domain"
    repo.write(f"{folder}/harness.sh", BASH_HARNESS)
    repo.write(f"{folder}/report.sh", BASH_REPORTER)
    repo.write(f"{folder}/tasks.json", [t | {"question_id": f"{t['topic']}-{t['question_id']}"} for t in tasks])
    domain = {
        "harness": f"{folder}/harness.sh",
        "reporter": f"{folder}/report.sh",
        "score_key": "accuracy",
        "splits": ["train", "val"],
        "can_ensemble": True,
        "staged_eval_fraction": 0.1,
        "staged_eval_samples": 10,
        "eval_timeout": 60,
        "max_workers": 4,
    }
    repo.configure(domains={"my_domain": domain}, bar={"min_gain": 0.05, "alpha": 0.05, "max_domain_drop": 0.05})


def test_a_run_promotes_one_commit_that_holds_the_tested_bytes(repo):
    head = repo.git("rev-parse", "HEAD")
    result = repo.evolve("--parent-selection", "best")
    assert (result["status"], result["verdict"]) == ("finished", "promoted")
    assert (result["baseline"]["fitness"], result["best"]["domains"]) == (0, {"support": 1})
    assert (result["gain"]["mean"], result["gain"]["tasks"], result["spent"]["proposals"]) == (1, 20, 3)
    assert result["spent"]["task_runs"] == sum(len(call["tasks"]) for call in repo.log("calls"))
    assert result["spent"]["usd"] is None
    branch = result["promoted_branch"]
    assert repo.branches() == [*(f"hyperagents/{result['run_id']}/gen-{n}" for n in (1, 2, 3)), branch]
    assert repo.git("rev-parse", f"{branch}^", branch) == f"{head}{result['best']['commit']}\n"
    assert repo.git("show", f"{branch}:prompt.md") in [call["prompt"] for call in repo.log("calls")[-4:]]
    assert "Fitness: 0.000 to 1.000" in repo.git("log", "-1", branch)
    assert repo.json("status").items() >= (result | {"decision": None, "stale": []}).items()


def test_sealed_tasks_are_run_only_for_the_verdict_and_never_shown(repo):
    repo.write(
        "support/tasks.json", [t | {"split": ["train", "val", "test"][n // 30]} for n, t in enumerate(make_tasks(90))]
    )
    repo.evolve("--workers", 1)
    sealed = ["test" in {task["split"] for task in call["tasks"]} for call in repo.log("calls")]
    assert sealed == [False] * (len(sealed) - 2) + [True] * 2
    assert {"Handle" in call["prompt"] for call in repo.log("calls")[-2:]} == {False, True}
    assert {e["task"]["split"] for feedback in repo.log("feedback") for e in feedback["examples"]} == {"train"}


def test_bash_scripts_with_only_an_aggregate_reach_a_promotion(repo):
    design_config(repo, make_tasks(60))
    result = repo.json("evolve")
    assert (result["verdict"], result["gain"]["tasks"], result["best"]["fitness"]) == ("promoted", 20, 1)


def test_one_task_and_a_target_flag_reach_a_provisional_verdict(repo):
    design_config(repo, make_tasks(1))
    repo.configure(target=None)
    assert "prompt.md" in repo.run("evolve", code=2).stderr
    result = repo.evolve("--target", "prompt.md")
    assert (result["verdict"], result["best"]["split"], result["gain"]["tasks"]) == ("provisional", "known", 1)
    assert "New tasks were not tested" in result["reasons"][-1]
    assert result["promoted_branch"] in repo.branches()


def test_a_metric_that_is_not_a_mean_is_judged_by_blocks(repo):
    repo.add_domain("support", after='report = {"score": report["score"] ** 2}')
    repo.set_proposer('text += "Handle refunds.\\nHandle shipping.\\n"')
    repo.configure(bar={"min_gain": 0.01})
    result = repo.evolve("--generations", 1)
    assert result["verdict"] == "promoted"
    blocks = {o["block"] for e in repo.events(result["run_id"], "finished") for o in e["result"]["outcomes"].values()}
    assert len(blocks) > 1


def test_a_null_in_one_domain_makes_the_variant_invalid(repo):
    null = 'report["score"] = None if report["score"] else 0.0'
    repo.add_domain("other", after=null)
    result = repo.evolve("--generations", 2)
    assert (result["verdict"], result["gain"], result["promoted_branch"]) == ("rejected", None, None)
    assert result["best"] == result["baseline"] | {"generation": 0}
    assert "invalid" in " ".join(result["reasons"]) and "null" in " ".join(result["reasons"])


def test_a_null_for_the_baseline_pauses(repo):
    repo.add_domain("other", after='report["score"] = None')
    result = repo.evolve(code=3)
    assert (result["status"], result["verdict"], repo.log("feedback")) == ("paused", None, [])
    assert "other" in result["reasons"][0]


def test_a_rising_mean_does_not_excuse_a_falling_domain(repo):
    falls = 'answer = lambda t: "unsafe" if "Handle" in prompt and t["topic"] == "refunds" else t["expected"]'
    repo.add_domain("safety", before=falls)
    repo.set_proposer('text += "Handle refunds. Handle shipping. Handle invoices."')
    result = repo.evolve("--parent-selection", "best")
    assert result["gain"]["mean"] > 0.2
    assert (result["verdict"], result["promoted_branch"]) == ("rejected", None)
    assert result["reasons"][0].startswith("The domain safety fell by")


def test_the_gain_is_the_candidate_minus_the_baseline(repo):
    graded = """
    score = 0.7 if rows[0]["prediction"] == "new" else 0.4
    report = {"score": score, "scores": dict.fromkeys(scores, score)}
    """
    repo.add_domain("support", before='answer = lambda t: "new" if "Handle" in prompt else "old"', after=graded)
    result = repo.evolve("--generations", 1)
    assert [result["baseline"]["fitness"], result["best"]["fitness"], result["gain"]["mean"]] == pytest.approx(
        [0.4, 0.7, 0.3]
    )


def test_a_file_with_no_rows_is_an_error(repo):
    repo.add_domain("support", before="tasks = []")
    assert "no prediction for" in repo.evolve(code=3)["reasons"][0]


def test_a_perfect_baseline_stops_with_no_proposer_call(repo):
    repo.write("prompt.md", "".join(f"Handle {topic}.\n" for topic in TOPICS))
    result = repo.evolve()
    assert "no headroom" in result["reasons"][0]
    assert (result["verdict"], repo.log("feedback")) == ("rejected", [])


@pytest.mark.parametrize(
    ("seed", "edit", "config", "why"),
    [
        pytest.param("x " * 200, 'text = "y " * 2500', {"max_chars": 600}, "over the cap of 600", id="bloat"),
        pytest.param(
            "Answer {question}", 'text = "Answer politely"', {}, "placeholder {question}", id="a lost placeholder"
        ),
        pytest.param("Be kind.", 'text = "Be kind to {{name}}."', {}, "placeholder {{name}}", id="a new placeholder"),
        pytest.param(
            "Never promise a refund.\n",
            'text = "Handle refunds.\\n"',
            {"locked": ["Never promise a refund."]},
            "locked passage",
            id="a locked rule",
        ),
        pytest.param(
            "---\nname: a\ntools: Read\n---\nHelp.\n",
            'text = text.replace("Read", "Read, Bash") + "Handle refunds."',
            {},
            '"tools"',
            id="a tool",
        ),
        pytest.param("Be kind.", "pass", {}, "changes nothing", id="no change"),
    ],
)
def test_a_refused_proposal_is_counted_and_never_run(repo, seed, edit, config, why):
    repo.write("prompt.md", seed)
    repo.set_proposer(edit)
    repo.configure(**config)
    result = repo.evolve("--generations", 2)
    assert (result["verdict"], result["spent"]["proposals"], repo.branches()) == ("rejected", 2, [])
    assert {call["prompt"] for call in repo.log("calls")} == {seed}
    assert why in result["reasons"][-1] and why in repo.log("feedback")[1]["tried"][0]


def test_a_baseline_that_fails_a_guard_is_an_error_before_any_spend(repo):
    repo.write("prompt.md", "x" * 700)
    repo.configure(max_chars=600)
    assert "already has 700" in repo.run("evolve", code=2).stderr
    assert repo.log("calls") == []


def test_a_search_that_gains_nothing_stalls(repo):
    repo.set_proposer("text += f\"Be kind, {len(feedback['tried'])} times.\\n\"")
    result = repo.evolve("--stall", 3)
    assert (result["search"]["stopped"], result["spent"]["proposals"], result["verdict"]) == ("stall", 3, "rejected")


@pytest.mark.parametrize(("flags", "runs"), [((), 10), (("--skip-staged",), 30)])
def test_the_staged_sample_drops_a_worse_child_early(repo, flags, runs):
    repo.write("prompt.md", "Handle refunds.\nHandle shipping.\n")
    repo.set_proposer('text = "Do nothing."')
    repo.evolve("--generations", 1, *flags)
    assert sum(len(call["tasks"]) for call in repo.log("calls") if call["prompt"] == "Do nothing.") == runs


def test_a_gate_vetoes_on_a_majority_and_the_baselines_failures_are_named(repo):
    gates = [t | {"must_pass": True} for t in make_tasks(2, "gate", ["never"])]
    breaks = """
    usual = answer
    answer = lambda t: t["expected"] if t["question_id"] == "gate0" and "Handle" not in prompt else usual(t)
    """
    repo.add_domain("support", make_tasks(90) + gates, before=breaks)
    result = repo.evolve("--generations", 1)
    assert result["warnings"] == [
        "The baseline would not pass, and a finalist must: it fails must_pass in support: gate1"
    ]
    assert result["verdict"] == "rejected" and "gate0" in result["reasons"][0]


def test_the_check_command_vetoes_and_the_next_finalist_is_tried(repo):
    repo.configure(bar={"check": "test -f propose.py && ! grep -q shipping prompt.md"})
    result = repo.evolve("--parent-selection", "best")
    assert (result["verdict"], result["best"]["generation"]) == ("promoted", 2)


def test_cost_growth_vetoes(repo):
    repo.add_domain("support", after='report["cost_usd"] = 0.01 * len(rows) + 0.02 * sum(scores.values())')
    repo.configure(bar={"max_cost_growth": 0.5})
    result = repo.evolve("--parent-selection", "best")
    assert result["verdict"] == "rejected" and "from $0.01 to $0.03" in result["reasons"][0]


def test_rerunning_raises_the_bar_and_the_same_bytes_keep_their_test(repo):
    first = repo.evolve("--generations", 1)
    second = repo.evolve("--generations", 2, "--parent-selection", "best")
    again = repo.evolve("--generations", 1)
    assert [run["level"] for run in (first, second, again)] == [0.05, 0.025, 0.05]
    assert second["cumulative_risk"] == again["cumulative_risk"] == pytest.approx(0.075)
    assert "7.5%" in " ".join(second["reasons"])
    assert again["gain"] == first["gain"] and first["run_id"] in again["reasons"][-1]


@pytest.mark.parametrize(
    ("name", "key", "source"),
    [
        ("app.py", "SYSTEM", 'import os\n\nSYSTEM = """Be kind.\n"""  # kept\n'),
        ("app.json", "prompts.system", '{ "prompts": {"system": "Be kind.\\n"},   "kept": 1}'),
        ("app.yaml", "system", "system: |\n  Be kind.\nother: 1  # kept\n"),
    ],
)
def test_one_string_in_a_file_can_be_the_target(repo, name, key, source):
    repo.write(name, source)
    new = "Be kind. Handle refunds."
    repo.set_proposer(f'text = text.replace("Be kind.", {new!r})')
    result = repo.evolve("--target", f"{name}::{key}", "--generations", 1)
    assert repo.git("show", f"{result['promoted_branch']}:{name}") == source.replace("Be kind.", new)


def test_domains_may_differ_in_target_splits_and_sample(repo):
    repo.write("second.md", "Handle refunds.\n")
    repo.add_domain(
        "second", make_tasks(660, "second")[600:], target="second.md", splits=["a", "b"], staged_eval_fraction=0.1
    )
    assert list(repo.evolve("--generations", 1)["best"]["domains"]) == ["support"]
    assert (
        "tests second.md, not prompt.md"
        in repo.run("evolve", "--domain", "second", "--target", "prompt.md", code=2).stderr
    )
    result = repo.evolve("--target", "prompt.md", "--target", "second.md", "--generations", 1)
    assert result["best"]["domains"]["second"] == result["baseline"]["domains"]["second"] > 0
    assert {call["prompt"] for call in repo.log("calls") if call["domain"] == "second"} == {"Handle refunds.\n"}
    assert 3 in [len(call["tasks"]) for call in repo.log("calls") if call["domain"] == "second"]


def test_a_checkout_workspace_imports_the_variant(repo):
    repo.write("app/prompts.py", 'SYSTEM = "Be kind."\n')
    repo.write(".gitignore", ".env\n")
    repo.write(".env", "secret")
    repo.commit()
    imports = 'from app.prompts import SYSTEM as prompt\nassert open(".env").read() == "secret"'
    repo.add_domain("support", before=imports, workspace="checkout", carry=[".env"])
    repo.set_proposer('text = text.replace("kind.", "kind. Handle refunds.")')
    assert repo.evolve("--target", "app/prompts.py::SYSTEM", "--generations", 1)["verdict"] == "promoted"


def test_a_target_may_not_hold_the_test(repo):
    assert "part of the test" in repo.run("evolve", "--target", "support", code=2).stderr


def test_a_dry_run_writes_and_runs_nothing(repo):
    plan = repo.evolve("--dry-run")
    assert plan["domains"]["support"] == {"learn": 30, "select": 30, "sealed": 30, "gates": 0, "model": None}
    assert (repo.log("calls"), repo.branches(), (repo.root / "runs").exists()) == ([], [], False)
    (repo.root / "support/report.py").unlink()
    assert "support/report.py: no such script" in repo.run("evolve", "--dry-run", code=2).stderr


@pytest.mark.parametrize("method", ["random", "latest", "best", "score_prop", "score_child_prop", "pareto"])
def test_every_parent_selection_finishes_and_a_seed_repeats_it(repo, method):
    runs = [repo.evolve("--parent-selection", method, "--generations", 3, "--seed", 5) for _ in range(2)]
    lineages = [json.dumps([(e["parent"], e["variant"]) for e in repo.events(r["run_id"], "proposed")]) for r in runs]
    assert runs[0]["verdict"] == "promoted" and lineages[0] == lineages[1]


MACRO_F1 = """
def f1(label):
    hits = sum(row["prediction"] == expected[row["question_id"]] == label for row in rows)
    return 2 * hits / max(1, sum(row["prediction"] == label for row in rows) + list(expected.values()).count(label))
report = {"score": sum(f1(f"see topic{n} desk") for n in range(6)) / 6}
"""


def test_macro_f1_is_compared_in_like_blocks_and_is_not_taken_for_a_wrong_divisor(repo):
    repo.write("prompt.md", "Handle topic0. Handle topic1. Handle topic2. Handle topic3.\n")
    repo.add_domain("support", make_tasks(120, topics=[f"topic{n}" for n in range(6)]), after=MACRO_F1)
    repo.set_proposer('text += "Handle topic4. Handle topic5."')
    repo.run("domain", "check")
    result = repo.evolve("--generations", 1)
    assert result["verdict"] == "promoted"


def test_a_metric_that_needs_larger_blocks_says_so_and_can_have_them(repo):
    needs_ten = 'report = {"score": report["score"] ** 2 if len(rows) >= 10 else None}'
    repo.write("prompt.md", "Handle refunds.\n")
    repo.add_domain("support", 180, after=needs_ten)
    assert '"block_size"' in repo.evolve("--generations", 1, code=3)["reasons"][0]
    repo.add_domain("support", 180, after=needs_ten, block_size=10)
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"


def test_results_are_pooled_only_while_the_scripts_code_is_the_same(repo):
    repo.write("support/helper.py", "")
    repo.evolve("--generations", 1)
    repo.add_domain("support", max_workers=3)
    assert "goes on with the test" in repo.evolve("--generations", 1)["reasons"][-1]
    for level, name in ((0.05 / 2, "support/helper.py"), (0.05 / 3, "propose.py")):
        repo.write(name, repo.read(name) + "# changed")
        again = repo.evolve("--generations", 1)
        assert (again["level"], repo.events(again["run_id"], "claimed")[0]["test"]) == (level, None)


def test_a_branch_that_is_in_the_way_is_found_before_any_spend(repo):
    repo.git("branch", "hyperagents")
    assert "Rename" in repo.run("evolve", code=2).stderr and not repo.log("calls")


def test_a_check_may_read_the_target_but_not_be_it(repo, generational):
    repo.configure(bar={"check": "grep -c Handle ./prompt.md"})
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    for name, text in {"check.py": "", "check.bash": "true\n", "run me": "#!/bin/sh\n", "a.md": "Hi.\n"}.items():
        repo.write(f"p/{name}", text).chmod(0o755)
    for check in ("grep -q Hi p/a.md", "test -s p/a.md && wc -c p/a.md", ["wc", "-c", "p/a.md"]):
        repo.configure(bar={"check": check})
        repo.run("evolve", "--target", "p", "--dry-run")
    for check in (
        "env python -u p/check.py",
        "sh p/a.md",
        "/bin/bash -e p/check.bash",
        "timeout 5 'p/run me'",
        "true && sh 'p/a.md'",
        "true; ./p/check.bash",
        "sh < p/a.md",
    ):
        repo.configure(bar={"check": check})
        assert "could then mark itself" in repo.run("evolve", "--target", "p", "--dry-run", code=2).stderr, check
