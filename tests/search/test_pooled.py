"""The pooled strategy, on small made-up problems, through the library."""

import json
from random import Random

import pytest

import hyperagents as ha
from tests.support.repository import TOPICS, make_tasks

RULES = [f"Handle {topic}.\n" for topic in TOPICS]


def by_topic(files, task):
    return float(f"Handle {task['topic']}." in files["p.md"] and "Wreck" not in files["p.md"])


def in_turn(*additions):
    queue = list(additions)
    return lambda files, examples: {"p.md": files["p.md"] + (queue.pop(0) if queue else "")}


def events(result, kind):
    journal = result.repository / "runs" / result.summary["run_id"] / "journal.jsonl"
    return [event for event in map(json.loads, journal.read_text().splitlines()[1:]) if event["event"] == kind]


@pytest.fixture
def run(tmp_path):
    def run(evaluate, mutate, seed_text="Be kind.\n", tasks=90, **options):
        files = {"p.md": seed_text}
        return ha.optimize(
            files=files, tasks=make_tasks(tasks), evaluate=evaluate, mutate=mutate, root=tmp_path, **options
        )

    return run


def test_of_three_hunks_only_the_one_that_matters_is_promoted(run):
    result = run(by_topic, in_turn("Smile.\nHandle refunds.\nWave.\n"), generations=3)
    assert (result.verdict, result.best.files) == ("promoted", {"p.md": "Be kind.\nHandle refunds.\n"})
    ((effect,),) = list(events(result, "search_ended")[0]["effects"].values())[:1]
    assert effect["new"] == "Handle refunds." and 0 < effect["low"] < effect["mean"] < effect["high"]
    assert effect["fixed"] and not effect["broken"]


def test_a_good_line_outlives_the_bad_line_beside_it(run):
    def evaluate(files, task):
        return by_topic(files, task) and not ("Forget" in files["p.md"] and task["topic"] == "shipping")

    result = run(evaluate, in_turn("Handle refunds.\nForget shipping.\n"), "Handle shipping.\n", generations=4)
    assert (result.verdict, result.best.files["p.md"]) == ("promoted", "Handle shipping.\nHandle refunds.\n")


def test_a_wrecking_proposal_is_dropped_at_its_staged_check_and_never_mixed(run):
    seen = []

    def evaluate(files, task):
        seen.append(files["p.md"])
        return by_topic(files, task)

    result = run(evaluate, in_turn("Wreck it.\n", RULES[2]), RULES[0] + RULES[1])
    assert (result.verdict, result.summary["search"]["stopped"]) == ("promoted", "perfect")
    assert 0 < sum("Wreck" in text for text in seen) <= 15


def test_small_differences_in_graded_scores_are_found(run):
    def evaluate(files, task):
        worth = {"A.": 0.06, "B.": -0.06, "C.": 0.06}
        return (
            0.3
            + Random(task["input"]).random() / 3
            + sum(gain for line, gain in worth.items() if line in files["p.md"])
        )

    result = run(evaluate, in_turn("A.\nB.\n", "C.\n"), generations=5)
    assert (result.verdict, sorted(result.best.files["p.md"].split()[2:])) == ("promoted", ["A.", "C."])


def test_where_a_prompt_acts_as_a_whole_a_good_whole_is_found(run):
    def quality(text):
        return 0.4 if text == "Be kind.\n" else Random(str(sorted(text.split()))).uniform(0.1, 0.8)

    def evaluate(files, task):
        return float(Random(task["input"]).random() < quality(files["p.md"]))

    result = run(evaluate, in_turn(*(f"Rule {n}.\n" for n in range(40))), tasks=150, max_task_runs=900)
    assert result.verdict == "promoted" and quality(result.best.files["p.md"]) > 0.7


def test_every_mix_passes_the_guard(run):
    """Each line helps, and fits under the size cap alone. No two do."""
    lines, sizes = [rule.strip() + " " + "x" * 3200 + ".\n" for rule in RULES], []

    def evaluate(files, task):
        sizes.append(len(files["p.md"]))
        return by_topic(files, task)

    result = run(evaluate, lambda files, examples: {"p.md": "Be kind.\n" + lines.pop()}, generations=3)
    assert result.verdict == "promoted" and max(sizes) < 6010


def test_a_search_that_believes_in_nothing_uses_no_sealed_task(run):
    result = run(by_topic, in_turn("Smile.\n", "Wave.\n"), RULES[0], generations=2)
    assert (result.verdict, result.best.files, events(result, "claimed")) == ("rejected", result.baseline.files, [])


@pytest.mark.parametrize(("tasks", "verdict"), [(300, "promoted"), (90, "inconclusive"), (21, "provisional")])
def test_the_cheaper_goal_cuts_what_is_not_needed_and_proves_it(run, tasks, verdict):
    filler = "".join(f"Remember at all times the company value number {n}.\n" for n in range(3))
    result = run(by_topic, in_turn(), "".join(RULES) + filler, tasks, goal="cheaper", max_task_runs=1200)
    assert (result.verdict, result.best.files["p.md"]) == (verdict, "".join(RULES))
    assert any("could not prove" in warning for warning in result.summary["warnings"]) == (tasks == 90)


@pytest.mark.parametrize(("noise", "repeats"), [(0.0, 1), (1.0, 3)])
def test_the_verdict_is_sized_by_the_measured_noise(run, noise, repeats):
    rng = Random(0)

    def evaluate(files, task):
        return by_topic(files, task) or float(rng.random() < noise / 2)

    result = run(evaluate, in_turn(*RULES), max_task_runs=900)
    trials = [event["job"] for event in events(result, "started") if event["job"].get("purpose") == "verdict"]
    assert sum(len(trial["tasks"]) for trial in trials) == 2 * result.summary["gain"]["tasks"] * repeats


def test_a_long_search_retires_hunks_and_keeps_the_good_ones(run, monkeypatch):
    monkeypatch.setattr("hyperagents.search.pooled.pool.MAX_HUNKS", 8)
    monkeypatch.setattr("hyperagents.search.pooled.pool.MAX_PROMPTS", 30)
    monkeypatch.setattr("hyperagents.search.pooled.posterior.MAX_RESULTS", 300)
    result = run(
        by_topic, in_turn(RULES[0], *(f"Noise {n}.\nMore {n}.\n" for n in range(12)), RULES[1]), max_task_runs=1000
    )
    assert (
        result.verdict == "promoted" and RULES[0] in result.best.files["p.md"] and RULES[1] in result.best.files["p.md"]
    )


def test_a_lone_hunks_effect_is_the_whole_gain(run):
    result = run(lambda files, task: float("ISO" in files["p.md"]), in_turn("Use ISO.\n"))
    (ended,) = events(result, "search_ended")
    ((effect,),) = ended["effects"].values()
    assert effect["mean"] > 0.8 and float(ended["tried"][0].split()[-1]) > 0.8


def test_a_flat_search_on_few_cheap_tasks_ends(run):
    mutate = in_turn(*(f"Rule {n}.\n" for n in range(100)))
    result = run(lambda files, task: ha.Score(0, cost_usd=0.0001), mutate, tasks=3, max_cost_usd=10)
    assert (result.verdict, result.summary["spent"]["proposals"]) == ("rejected", 20)


def test_a_perfect_mix_ends_the_search_and_sheds_its_many_idle_hunks(run):
    def mutate(files, examples):
        fixes = [f"Handle {example.task['topic']}.\n" for example in examples if example.score < 1]
        return {
            "p.md": files["p.md"] + f"Smile {len(files['p.md'])}.\nWave {len(files['p.md'])}.\n" + "".join(fixes[:1])
        }

    result = run(by_topic, mutate, max_task_runs=900)
    assert sorted(result.best.files["p.md"].splitlines(keepends=True)[1:]) == sorted(RULES)
    assert result.summary["spent"]["proposals"] <= 6


@pytest.mark.parametrize("seed", range(6))
def test_a_proposer_that_rewords_back_and_forth_never_gives_one_text_two_names(run, seed):
    rng = Random(seed)

    def mutate(files, examples):
        lines = files["p.md"].splitlines(keepends=True)
        lines[rng.randrange(2)] = f"Be {rng.choice(['kind', 'brief', 'clear'])}.\n"
        return {"p.md": "".join(lines) + rng.choice(["", *RULES[:2]])}

    result = run(by_topic, mutate, "Be kind.\nBe brief.\n", max_task_runs=600, seed=seed)
    named = events(result, "chosen") + [event for event in events(result, "proposed") if event["hunks"]]
    assert len({event["variant"] for event in named}) == len({(e["variant"], *e["hunks"]) for e in named})


def steps_of(size):
    def evaluate(files, task):
        return 0.3 + Random(task["input"]).random() / 5 + size * files["p.md"].count("Step")

    return evaluate, in_turn(*(f"Step {n}.\n" for n in range(20)))


@pytest.mark.parametrize(
    ("tasks", "size", "verdict"),
    [(1, 0.004, "provisional"), (1, 0.002, "rejected"), (1, 1e-7, "inconclusive"), (90, 0.004, "promoted")],
)
def test_every_small_exact_step_is_taken(run, tasks, size, verdict):
    result = run(*steps_of(size), tasks=tasks)
    assert (result.verdict, result.best.files["p.md"].count("Step")) == (verdict, 20)
    assert result.summary["more_tasks"] is None


def test_under_a_tight_cap_the_baseline_is_run_on_a_sample_and_the_money_goes_to_edits(tmp_path):
    topics = [f"topic{n}" for n in range(30)]

    def mutate(files, examples):
        fixes = {f"Handle {example.task['topic']}.\n" for example in examples if example.score < 1}
        return ha.Proposal({"p.md": files["p.md"] + "".join(sorted(fixes))}, cost_usd=0.1)

    result = ha.optimize(
        files={"p.md": "Be kind.\n"},
        tasks=make_tasks(300, topics=topics),
        evaluate=lambda files, task: ha.Score(by_topic(files, task), cost_usd=0.01),
        mutate=mutate,
        max_cost_usd=3,
        root=tmp_path,
    )
    assert events(result, "evaluated")[0]["standing"]["tasks"] <= 15
    assert result.verdict == "promoted" and result.best.files["p.md"].count("Handle") >= 20
    assert result.summary["spent"]["usd"] <= 3
