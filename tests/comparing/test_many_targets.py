"""Several targets under one cap, and versions of a folder that differ in their files."""

import pytest

from tests.support.repository import make_tasks


@pytest.fixture
def two(bare):
    for name in ("one", "two"):
        bare.write(f"{name}.md", "You are a support agent.\n")
        bare.add_domain(name, tasks=make_tasks(60, name, ["refunds"]), target=f"{name}.md", max_task_cost_usd=0.01)
    bare.set_proposer()
    bare.commit()
    return bare


def test_searches_share_one_cap_and_one_summary(two):
    plan = two.json("evolve", "--all", "--max-cost", 4, "--dry-run")
    assert [run["options"]["max_cost_usd"] for run in plan["runs"]] == [2, 2]
    result = two.json("evolve", "--domain", "one", "--domain", "two", "--max-cost", 4)
    assert [(run["targets"], run["verdict"]) for run in result["runs"]] == [
        (["one.md"], "promoted"),
        (["two.md"], "promoted"),
    ]
    first, second = (two.events(run["run_id"])[0]["options"]["max_cost_usd"] for run in result["runs"])
    assert first == 2 and second == pytest.approx(4 - result["runs"][0]["spent"]["usd"], abs=0.01)
    assert result["spent"]["usd"] <= 4
    assert "too small to search" in two.run("evolve", "--all", "--max-cost", 0.1, code=2).stderr


def test_a_gate_on_all_targets_passes_over_the_new_and_the_unchanged(two):
    two.write("one.md", "Handle refunds.\n")
    two.commit()
    two.write("one.md", "Handle nothing.\n")
    two.write("new.md", "Be new.\n")
    two.add_domain("new", tasks=3, target="new.md")
    two.commit()
    done = two.run("compare", "HEAD~1", "HEAD", "--all", "--fail-on-regression", code=1)
    assert "one.md: worse than HEAD~1" in done.stderr
    assert "Not measured: two.md: the versions are the same" in done.stdout
    assert "Not measured: new.md: new.md does not exist at HEAD~1" in done.stdout


def test_a_version_is_scored_with_its_own_files_and_no_others(bare):
    bare.write("skill/SKILL.md", "Help.\n")
    bare.write("skill/old.md", "Handle refunds.\n")
    read_all = """
        folder = os.environ["HYPERAGENTS_VARIANT_DIR"] + "/skill"
        prompt = "".join(open(f"{folder}/{name}").read() for name in os.listdir(folder))
    """
    bare.add_domain("help", tasks=make_tasks(9, topics=["refunds", "refunds", "shipping"]), before=read_all)
    harness = bare.read("help/harness.py").replace('open(sys.argv[4], encoding="utf-8").read()', '""')
    bare.write("help/harness.py", harness)
    bare.configure(target="skill", domains={"help": bare.config["domains"]["help"] | {"workspace": "checkout"}})
    bare.commit()
    bare.git("rm", "-q", "skill/old.md")
    bare.write("skill/new.md", "Handle shipping.\n")
    bare.commit()
    cells = bare.json("compare", "HEAD~1", "HEAD", "--repeats", 1)["cells"]
    assert [cell["fitness"] for cell in cells] == pytest.approx([2 / 3, 1 / 3])


def test_a_domain_with_no_target_still_joins_the_run_of_another(two):
    two.add_domain("any", tasks=3)
    plan = two.json("evolve", "--domain", "one", "--domain", "any", "--dry-run")
    assert (plan["targets"], list(plan["domains"])) == (["one.md"], ["one", "any"])


def test_comparisons_share_a_cap_on_runs_by_their_sizes(two):
    two.add_domain("two", tasks=2, target="two.md")
    two.commit()
    for name in ("one.md", "two.md"):
        two.write(name, "Changed.\n")
    plan = two.json("compare", "HEAD", "--all", "--max-task-runs", 132, "--dry-run")
    assert [run["options"]["max_task_runs"] for run in plan["runs"]] == [120, 12]
