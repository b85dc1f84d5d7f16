"""Ordinary mistakes that must not prove anything."""

import shutil
from random import Random

import pytest

from hyperagents.evaluation import splits
from hyperagents.evaluation.past import Past
from hyperagents.spec.config import DomainConfig
from hyperagents.spec.tasks import PastTask, Task
from tests.support.repository import make_tasks

MESSAGES = [
    "My card was declined at the till this morning",
    "Please send my parcel to another address",
    "Why was I charged twice for one order",
    "I cannot log in since the update",
    "The screen arrived cracked and I want a refund",
    "Cancel my plan before it renews",
]
NAMES = ["Ada", "Bo", "Cy", "Di", "Eve", "Flo", "Gus"]


def made_up(count):
    rng = Random(0)
    inputs = (" ".join("".join(rng.choices("abcdefghij", k=6)) for _ in range(3)) for _ in range(count))
    return [task | {"input": text} for task, text in zip(make_tasks(count), inputs, strict=True)]


def clusters_of(tasks):
    config = DomainConfig(harness="h", reporter="r")
    listed = [task | {"question_id": number} for number, task in enumerate(tasks)]
    resolved = splits.resolve({"d": splits.assign(config, {None: ("tasks", listed)})})["d"]
    return {task.cluster for task in resolved.by_key.values()}


@pytest.mark.parametrize("copies", [2, 8, 9, 15, 200])
@pytest.mark.parametrize(
    "form",
    [
        "Ticket {n}: {text}",
        "{text} (order A{n}X)",
        "{text}. Regards, {name}, case {n}",
        "2024-03-05 10:22:{n}.5 +01:00 #{n}: {text}",
    ],
)
def test_any_number_of_near_copies_is_one_unit(form, copies):
    tasks = [
        {"input": form.format(n=1000 * place + n, text=text, name=NAMES[n % 7 if copies > 8 else 0]), "expected": place}
        for place, text in enumerate(MESSAGES)
        for n in range(copies)
    ]
    assert len(clusters_of(tasks)) == 6


def test_many_copies_of_a_short_message_are_one_unit():
    texts = ["reset password", "cancel plan", "parcel lost"]
    assert len(clusters_of([{"input": f"Ticket {n}: {texts[n % 3]}", "expected": n % 3} for n in range(45)])) == 3


@pytest.mark.parametrize(
    "new_input",
    [
        "Ticket 71 order 9: my card was declined at the till today",
        "Ticket 15 order 4: my card got refused at the till today",
    ],
)
def test_a_seen_task_is_known_with_other_numbers_or_a_few_other_words(new_input):
    before = "Ticket 15 order 4: my card was declined at the till today"
    inputs = [before, *MESSAGES[1:]]
    past = Past([[PastTask(id=text, input=text, expected="cards", cluster=text, seen=True) for text in inputs]])
    tasks = [
        Task(key=text, cluster=text, data={"question_id": text, "input": text, "expected": "cards"})
        for text in (new_input, "Where is the new card", "How do I top up")
    ]
    assert past.seen_clusters(tasks) == {new_input}


def test_the_risk_adds_up_the_levels_that_were_used_and_outlives_a_rename(repo):
    repo.configure(bar={"alpha": 0.1})
    repo.evolve("--generations", 1)
    repo.git("mv", "prompt.md", "system.md")
    repo.configure(bar={"alpha": 0.01}, target="system.md")
    repo.commit()
    again = repo.evolve("--generations", 1)
    assert (again["level"], again["cumulative_risk"]) == (0.005, pytest.approx(0.105))


def test_tasks_of_one_template_with_answers_of_their_own_are_not_copies():
    forms = ["How many apples are left if you eat {} of a hundred", "What is the square of the whole number {}"]
    assert len(clusters_of([{"input": form.format(n), "expected": n} for form in forms for n in range(40)])) == 80


def test_a_run_on_copies_warns_and_proves_nothing(repo):
    tasks = [task | {"input": f"Ticket {n}: {MESSAGES[n % 6]}"} for n, task in enumerate(make_tasks(90))]
    repo.add_domain("support", tasks)
    result = repo.evolve()
    assert result["verdict"] != "promoted" and "near-copies of only 2" in result["warnings"][0]


def test_tasks_that_a_search_saw_are_not_sealed_when_more_are_added(repo):
    repo.add_domain("support", made_up(45))
    assert repo.evolve("--generations", 1)["verdict"] == "provisional"
    shutil.rmtree(repo.root / "runs")
    repo.add_domain("support", made_up(60))
    result = repo.evolve("--generations", 1)
    assert result["verdict"] == "provisional" and "could see 45 of these" in result["warnings"][0]
    repo.add_domain("support", made_up(90))
    before = len(repo.log("calls"))
    repo.run("evaluate", "--split", "sealed")
    sealed = {task["question_id"] for call in repo.log("calls")[before:] for task in call["tasks"]}
    assert sealed == {f"t{n}" for n in range(60, 90)}


@pytest.mark.parametrize("form", ["Q: {}", "Please answer this for a customer: {} Thanks!"])
def test_rewording_the_tasks_neither_seals_seen_ones_nor_clears_the_looks(repo, form):
    def sealed():
        before = len(repo.log("calls"))
        repo.run("evaluate", "--split", "sealed")
        return {task["input"] for call in repo.log("calls")[before:] for task in call["tasks"]}

    repo.add_domain("support", made_up(90))
    repo.evolve("--generations", 1)
    before = sealed()
    reworded = [t | {"input": form.format(t["input"]), "question_id": f"new{n}"} for n, t in enumerate(made_up(90))]
    repo.add_domain("support", reworded)
    repo.run("evaluate", "--split", "sealed")
    now = [task["input"] for call in repo.log("calls")[-2:] for task in call["tasks"]]
    assert len(now) == 30 and all(any(old in text for old in before) for text in now)
    assert repo.evolve("--generations", 1)["level"] == 0.025


def test_a_trivial_change_of_the_baseline_clears_no_failed_look(repo):
    repo.add_domain(
        "support", before='answer = lambda t: t["expected"] if "Handle" in prompt and t["split"] != "test" else "no"'
    )
    repo.write(
        "support/tasks.json", [t | {"split": ("train", "val", "test")[n % 3]} for n, t in enumerate(made_up(60))]
    )
    assert repo.evolve("--generations", 1)["verdict"] == "rejected"
    repo.write("prompt.md", repo.read("prompt.md") + "\n")
    again = repo.evolve("--generations", 1)
    assert (again["level"], again["cumulative_risk"]) == (0.025, pytest.approx(0.075))


def test_an_accepted_promotion_does_not_count_against_the_next(repo):
    repo.evolve("--generations", 1)
    repo.run("accept")
    assert repo.evolve("--generations", 1)["level"] == 0.05


FLAKY = """
calls = open(LOG + ".count", "a")
is_down = tasks[0]["split"] == "test" and ("Handle" in prompt) == {side} and calls.tell() < {failures}
calls.write("x" * is_down)
calls.close()
def answer(task):
    if task["split"] != "test":
        return task["expected"] if "Handle" in prompt or task["topic"] == "refunds" else "no"
    return {said!r} if is_down else task["expected"] if int(task["question_id"][1:]) % 10 < 7 else "no"
"""


@pytest.mark.parametrize(
    ("side", "failures", "said", "verdict"),
    [
        (False, 1, "", "rejected"),
        (True, 2, "", "rejected"),
        (False, 1, "Error: timeout", "rejected"),
        (False, 9, "", "inconclusive"),
    ],
)
def test_one_bad_call_is_made_again_or_left_out(repo, tmp_path, side, failures, said, verdict):
    tasks = [task | {"split": ("train", "val", "test")[n // 20]} for n, task in enumerate(made_up(60))]
    flaky = FLAKY.replace("LOG", repr(str(tmp_path / "calls"))).format(side=side, failures=failures, said=said)
    repo.add_domain("support", tasks, before=flaky)
    result = repo.evolve("--generations", 1, "--workers", 1)
    assert result["verdict"] == verdict and "had to be made again" in result["reasons"][-1]
    assert not result["gain"] or result["gain"]["mean"] == 0
