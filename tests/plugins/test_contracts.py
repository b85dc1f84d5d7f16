"""What every implementation of an interface must do, ours and the example package's alike."""

import threading

import pytest

from hyperagents.agents.interface import AgentRequest
from hyperagents.agents.registry import AGENT_CLIS
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.preparing import prepare_context
from hyperagents.errors import InputError
from hyperagents.evaluation.registry import DOMAIN_KINDS
from hyperagents.models.agent_runs import run_agent
from hyperagents.models.catalog import Catalog
from hyperagents.models.meter import Allowance, Meter, Waiting
from hyperagents.models.prices import Pricing
from hyperagents.proposing.registry import OPERATORS
from hyperagents.search.registry import STRATEGIES
from hyperagents.spec.config import ModelChoice
from hyperagents.store.project import ProjectStore
from hyperagents.system.process import ProcessManager
from hyperagents.util.masking import Secrets
from tests.support.repository import make_tasks

each_strategy = pytest.mark.parametrize("strategy", [*STRATEGIES.built_in, "climb"])


@each_strategy
def test_a_strategy_finds_a_plain_gain_and_runs_no_sealed_task(plugged, strategy):
    result = plugged.evolve("--strategy", strategy, "--generations", 6)
    assert result["verdict"] == "promoted"
    events = plugged.events(result["run_id"])
    kinds = [event["event"] for event in events]
    store = ProjectStore.find(plugged.root)
    splits = prepare_context(store, resolve_config(store, (), (), None, "better")).splits["desk"]
    sealed = {task.key for task in splits.sealed}
    jobs = [event["job"] for event in events[: kinds.index("search_ended")] if event["event"] == "started"]
    searched = {key for job in jobs for key in job.get("tasks", ())}
    assert sealed and searched and not sealed & searched


@each_strategy
def test_a_strategy_keeps_to_its_cap(plugged, strategy):
    result = plugged.evolve("--strategy", strategy, "--max-task-runs", 220)
    assert result["status"] == "finished" and 0 < result["spent"]["task_runs"] <= 220


@each_strategy
def test_a_strategy_resumes_from_the_middle_of_its_journal(plugged, strategy, monkeypatch):
    append = type(OPERATORS.get("append"))
    propose = append.propose

    def interrupted_once(self, request, context):
        if len(request.parent.texts["prompt.md"].splitlines()) > 1 or request.tried:
            monkeypatch.setattr(append, "propose", propose)
            raise KeyboardInterrupt
        return propose(self, request, context)

    monkeypatch.setattr(append, "propose", interrupted_once)
    assert plugged.evolve("--strategy", strategy, "--workers", 1, code=130)["status"] == "interrupted"
    assert plugged.evolve("--resume")["verdict"] == "promoted"


@pytest.mark.parametrize("operator", ["example", "delete", "append"])
def test_a_free_operator_repeats_with_its_seed_and_leaves_the_users_files_alone(plugged, operator):
    plugged.write("prompt.md", "You are a support agent.\nBe kind.\nBe brief.\n")
    plugged.configure(proposer={"operators": [operator]})
    plugged.commit()
    proposals = []
    for _ in range(2):
        result = plugged.evolve("--strategy", "climb", "--generations", 1, "--no-cache")
        (proposed,) = plugged.events(result["run_id"], "proposed")
        assert proposed["summary"] and result["spent"]["usd"] == 0
        proposals.append(proposed["variant"])
    assert proposals[0] and proposals[0] == proposals[1]
    assert plugged.git("status", "--porcelain") == ""


@pytest.mark.parametrize("kind", [*DOMAIN_KINDS.built_in, "mentions"])
def test_a_kind_refuses_a_key_that_is_not_its_own_and_names_the_domain(plugged, kind):
    key = {"weights": {"lint": 1}} if kind != "code-quality" else {"triggers": "tasks.json"}
    tasks = {"tasks": "tasks.json"} if DOMAIN_KINDS.get(kind).sample_tasks else {}
    plugged.configure(domains={"desk": {"builtin": kind, **tasks, **key}})
    assert "domains.desk: " in plugged.run("domain", "list", code=2).stderr


def test_a_plugins_kind_can_be_added_listed_and_checked(plugged):
    plugged.write("more.json", make_tasks(6))
    plugged.run("domain", "add", "more", "--builtin", "mentions", "--tasks", "more.json")
    assert [domain["builtin"] for domain in plugged.json("domain", "list")["domains"]] == ["mentions", "mentions"]
    assert plugged.json("domain", "check", "more")["ok"]


@pytest.mark.parametrize("agent", [*AGENT_CLIS.built_in, "scribe"])
def test_an_agent_answers_through_the_gateway_and_is_metered(site, keyed, agent, tmp_path):
    keyed.answer = lambda request: "Paris."
    choice = ModelChoice(model="claude-sonnet-5-6")
    meter = Meter(Catalog().get(choice), None, Pricing(choice, {}), Allowance(1.0), Waiting(60, 0, threading.Event()))
    request = AgentRequest("The capital of France?", tmp_path, "claude-sonnet-5-6", timeout=120, max_tokens=100)
    assert AGENT_CLIS.get(agent).version()
    assert run_agent(agent, request, ProcessManager(Secrets()), meter).text == "Paris."
    assert meter.cost.usd > 0


@pytest.mark.parametrize("registry", [AGENT_CLIS, DOMAIN_KINDS, OPERATORS, STRATEGIES])
def test_every_name_loads_and_an_unknown_one_lists_them(site, registry):
    assert len({type(registry.get(name)) for name in registry.names()}) > len(registry.built_in)
    with pytest.raises(InputError, match=registry.names()[-1]):
        registry.get("missing")
