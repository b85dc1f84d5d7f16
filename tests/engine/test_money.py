"""One cap over every role, held however many workers there are."""

import threading
import time
from random import Random

import pytest

import hyperagents as ha
from hyperagents.engine.budget import Budget, BudgetLimits
from hyperagents.errors import Unscored
from hyperagents.models.prices import Pricing
from hyperagents.spec.config import ModelChoice
from hyperagents.spec.cost import Cost
from hyperagents.spec.events import Checkpoint, Started
from hyperagents.spec.jobs import CheckJob
from hyperagents.spec.options import Options
from tests.support.hosted import MODEL, TASK_USD, agent, use_gateway, use_prompt_domain
from tests.support.repository import make_tasks, wait_until
from tests.support.server import message

PRICED = 'report["cost_usd"] = 0.01 * len(rows)'


def bill(server):
    """Each call may cost next to nothing, or all that it can. Returns the dollars of each call."""
    rng, calls = Random(0), []

    def answer(request):
        reply = agent(request)
        text, dear = (
            reply if isinstance(reply, str) else reply["content"][0]["text"],
            len(calls) > 5 and rng.random() < 0.3,
        )
        tokens = (1000, request["max_tokens"]) if dear else (10, 1)
        calls.append((2 * tokens[0] + 10 * tokens[1]) / 1e6)
        time.sleep(0.01)
        return message(text, input_tokens=tokens[0], output_tokens=tokens[1])

    server.answer = answer
    return calls


@pytest.mark.parametrize(("use", "cap"), [(use_prompt_domain, 0.05), (use_prompt_domain, 0.15), (use_gateway, 0.06)])
def test_with_32_workers_model_calls_never_pass_the_cap(repo, server, use, cap):
    use(repo, server, **({"batch_size": 2} if use is use_gateway else {}))
    calls = bill(server)
    result = repo.evolve("--max-cost", cap, "--workers", 32, "--strategy", "pooled")
    assert cap / 5 < sum(calls) <= cap and result["spent"]["usd"] == pytest.approx(sum(calls))


@pytest.mark.parametrize("seed", range(3))
def test_with_32_workers_declared_bounds_make_the_cap_hard(tmp_path, seed):
    rng, calls, lock = Random(seed), [], threading.Lock()

    def charge(most):
        with lock:  # cheap at first, so that nothing can be learned from the first calls
            calls.append(usd := most * rng.choice([0.1, 1.0 if len(calls) > 40 else 0.1]))
        time.sleep(0.005)
        return usd

    result = ha.optimize(
        files={"p": "Be kind.\n"},
        tasks=make_tasks(90, topics=[f"topic{n}" for n in range(9)]),
        evaluate=lambda files, task: ha.Score(float(task["topic"] in files["p"]), cost_usd=charge(0.02)),
        mutate=lambda files, shown: ha.Proposal({"p": f"{files['p']}Mind {shown[0].task['topic']}.\n"}, charge(0.3)),
        max_cost_usd=4,
        max_task_cost_usd=0.02,
        max_proposal_cost_usd=0.3,
        workers=32,
        root=tmp_path,
    )
    assert 2 < sum(calls) <= 4 and result.summary["spent"]["usd"] == pytest.approx(sum(calls))
    assert result.summary["gain"]["tasks"] >= 20


def test_a_cap_of_1_lets_three_calls_bounded_at_030_start(repo):
    repo.add_domain("support", max_task_cost_usd=0.3)
    assert "budget ran out" in repo.run("evaluate", "--max-cost", 1, "--workers", 10, code=1).stderr
    assert sum(len(call["tasks"]) for call in repo.log("calls")) == 3


def test_a_declared_cost_gets_the_default_cap_and_is_charged_if_unreported(repo):
    repo.add_domain("support", max_task_cost_usd=0.01)
    repo.configure(proposer={"command": "propose.py", "max_proposal_cost_usd": 0.5})
    assert repo.evolve("--dry-run")["options"]["max_cost_usd"] == 10
    spent = repo.evolve("--generations", 1)["spent"]
    assert spent["usd"] == spent["assumed_usd"] == pytest.approx(spent["task_runs"] / 100 + 0.5)


def test_runs_of_unknown_cost_are_capped_and_it_is_said(repo):
    log = str(repo.root.parent / "calls.log")
    repo.add_domain("support", before=f"assert len(open({log!r}).readlines()) % 3 == 0")
    most = repo.evolve("--dry-run", "--generations", 1)["options"]["max_unpriced_runs"]
    assert (
        f"is unknown. Task runs that report none are capped at {most}"
        in repo.run("evolve", "--dry-run", "--generations", 1).stdout
    )
    spent = repo.evolve("--generations", 1, "--workers", 1)["spent"]
    assert spent["usd"] is None and most / 2 < sum(len(call["tasks"]) for call in repo.log("calls")) <= most


def test_a_bound_that_was_wrong_is_reported(repo):
    repo.add_domain("support", after=PRICED, max_task_cost_usd=0.001)
    assert "the cap is not hard" in repo.json("evaluate")["warnings"][0]


def test_a_cap_too_small_to_search_is_refused_with_the_minimum(repo, server):
    repo.add_domain("support", max_task_cost_usd=0.01)
    assert "The minimum is about $0.80" in repo.run("evolve", "--max-cost", 0.3, code=2).stderr
    use_prompt_domain(repo, server)
    assert "too small to search" in repo.run("evolve", "--max-cost", 0.0001, code=2).stderr
    assert not repo.log("calls") and not server.requests


def test_a_cost_that_shows_only_in_the_first_job_stops_the_run_there(repo):
    repo.add_domain("support", after=PRICED, batch_size=2)
    assert "over $0.80" in repo.evolve("--max-cost", 0.7)["reasons"][0] and len(repo.log("calls")) == 1


def test_a_dry_run_estimates_dollars_and_time_from_what_it_can_know(repo, server):
    repo.add_domain("support", after=PRICED)
    assert [repo.evolve("--dry-run")["estimate"][key] for key in ("usd", "seconds")] == [None, None]
    repo.run("domain", "check")
    plan = repo.evolve("--dry-run")
    assert plan["estimate"]["usd"] == pytest.approx(plan["task_runs"]["most"] / 100) and plan["estimate"]["seconds"] > 0
    use_prompt_domain(repo, server)
    assert "from a guess at token counts" in repo.run("evolve", "--dry-run").stdout
    repo.run("domain", "check")
    assert repo.evolve("--dry-run")["estimate"]["rates"]["p"]["usd"] == pytest.approx(TASK_USD)


def test_what_a_killed_job_spent_through_the_gateway_still_counts(repo, server):
    use_gateway(repo, server, before="[answer(task) for task in tasks]; time.sleep(300)")
    process = repo.spawn("evolve", "--workers", "1", "--max-cost", "1")
    wait_until(lambda: len(server.requests) == 20)
    process.kill()
    process.communicate()
    spent = repo.json("status")["spent"]
    assert 20 * TASK_USD <= spent["usd"] < 22 * TASK_USD and server.requests[0]["model"] == MODEL
    repo.write("support/tasks.json", "[]")
    repo.evolve("--resume", code=3)  # which ends the script


def test_an_outage_is_waited_out_with_one_task_and_does_not_use_up_the_cap(repo):
    down, log = repo.root.parent / "down", str(repo.root.parent / "calls.log")
    down.touch()
    outage = f"sys.exit(75) if os.path.exists({str(down)!r}) and len(open({log!r}).readlines()) > 2 else None"
    repo.add_domain("support", before=outage, max_task_cost_usd=0.01)
    repo.evolve("--max-cost", 2, "--patience", 0.05, "--workers", 1, code=3)
    assert [len(call["tasks"]) for call in repo.log("calls")[3:]] == [1] * 6
    down.unlink()
    assert repo.evolve("--resume")["verdict"] == "promoted"


def test_a_free_operator_does_not_make_a_commands_cost_known(repo):
    repo.write("prompt.md", "".join(f"Rule number {n}.\n" for n in range(9)))
    repo.configure(proposer={"command": "propose.py", "operators": ["command", "delete"]})
    spent = repo.evolve("--goal", "cheaper", "--generations", 6, "--workers", 1, "--seed", 1)["spent"]
    assert 1 < spent["unpriced"] - spent["task_runs"] == len(repo.log("feedback")) < 6


def test_a_tally_does_not_free_a_hold():
    budget, job = Budget(Options(max_cost_usd=1), BudgetLimits()), CheckJob(variant="v")
    budget.tell(Started(id=0, job=job, reserved=Cost()))
    budget.hold(0, 0.9)
    budget.tell(Checkpoint(spent=Cost(), open={0: Cost()}, warnings=[], in_blocks=False, refused_call=None))
    budget.release(0, 0.9, 0.9)
    budget.lose(0)
    budget.tell(Started(id=1, job=job, reserved=Cost()))
    with pytest.raises(Unscored, match="no room"):
        budget.hold(1, 0.9)


def test_a_call_does_not_wait_for_room_from_a_job_that_is_queued_behind_it():
    budget = Budget(Options(max_cost_usd=1), BudgetLimits())
    for number in (0, 1):
        budget.tell(Started(id=number, job=CheckJob(variant="v"), reserved=Cost()))
    with budget.queued(1), pytest.raises(Unscored, match="no room"):
        budget.hold(0, 2)


def test_web_searches_are_charged_and_bounded():
    pricing, request = Pricing(ModelChoice(model=MODEL), {}), {"max_tokens": 1, "messages": []}
    assert pricing.of({"server_tool_use": {"web_search_requests": 3}}) == pytest.approx(0.03)
    few, many = (pricing.bound(request | {"tools": [{"type": "web_search_1", "max_uses": n}]}) for n in (1, 9))
    assert many - few == pytest.approx(0.08)


def test_a_large_cap_is_not_estimated_to_buy_more_proposals_than_a_search_makes(repo, server):
    estimate = use_prompt_domain(repo, server).json("evolve", "--max-cost", 500, "--dry-run")["estimate"]
    assert estimate["proposals"] == 3 * 20 and estimate["usd"] < 500


def test_a_cap_too_small_to_be_useful_is_named_with_the_least_that_would_do(repo):
    repo.add_domain("support", after=PRICED)
    repo.run("domain", "check")
    shown = repo.run("evolve", "--dry-run", "--max-cost", 0.9).stdout
    assert "It takes about $1.00" in shown and "in order" not in shown
    assert "in order" in repo.run("evolve", "--dry-run", "--max-cost", 1).stdout
