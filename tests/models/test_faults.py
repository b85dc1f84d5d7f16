"""A provider that fails must change what a run takes, and never what it finds."""

import threading
import time
from random import Random

import pytest

from hyperagents.models import gateway, throttle
from hyperagents.models.faults import fault_of
from tests.support.hosted import TASK_USD, agent, use_gateway, use_prompt_domain
from tests.support.server import Fault, edits


def failing(share, seed=0):
    rng, faults = Random(seed), [Fault(429), Fault(529), Fault("reset"), Fault("midway")]

    def answer(request):
        if rng.random() < share:
            return rng.choice(faults)
        return edits(("", "Handle refunds.")) if "output_config" in request else agent(request)

    return answer


@pytest.mark.parametrize("use", [use_prompt_domain, use_gateway])
def test_with_30_percent_of_calls_failing_the_scores_are_those_of_a_clean_run(repo, server, use):
    use(repo, server)
    results, calls = [], []
    for share in (0, 0.3):
        server.answer, server.requests = failing(share), []
        result = repo.evolve("--generations", 1, "--workers", 4, "--no-cache", "--strategy", "generational")
        results.append([result[key] for key in ("verdict", "baseline")] + [result["best"]["fitness"]])
        calls.append(len(server.requests))
        assert not repo.events(result["run_id"], "failed")
        (repo.root / ".git/hyperagents/ledger.jsonl").unlink()  # so that both are a first look
    assert results[0] == results[1] and results[0][0] == "promoted" and calls[1] > 1.2 * calls[0]


def test_an_outage_that_a_script_swallows_is_never_a_score(repo, server):
    use_gateway(repo, server, 3)
    server.answers(529)
    result = repo.evolve("--patience", 0.01, code=3)
    assert "529" in result["reasons"][0] and not repo.events(result["run_id"], "finished")
    assert len({str(request["messages"]) for request in server.requests}) == 1  # nothing more was bought for it
    assert "a-beta" in server.headers[0] and "betas" not in server.requests[0]


def test_a_script_that_stops_waiting_during_an_outage_is_run_again(repo, server):
    repo.write("prompt.md", "Handle refunds.\n")
    use_gateway(repo, server, 1, patience=1.5)
    server.answers(Fault(529, {"retry-after": "3"}), "see refunds desk")
    result = repo.json("evaluate")
    assert (result["fitness"], repo.events(result["run_id"], "failed")[0]["failure"]["kind"]) == (1, "outage")


def test_waiting_out_an_outage_does_not_use_up_a_tasks_time(repo, server):
    use_gateway(repo, server, 1, eval_timeout=3)
    server.answers(Fault(429, {"retry-after": "4"}), "see refunds desk")
    result = repo.json("evaluate")
    assert (result["fitness"], repo.events(result["run_id"], "failed")) == (1, [])


def test_retry_after_has_a_ceiling(repo, server, monkeypatch):
    for module in ("throttle", "meter"):
        monkeypatch.setattr(f"hyperagents.models.{module}.LONGEST_WAIT", 0.05)
    use_prompt_domain(repo, server, 1)
    server.answers(Fault(429, {"retry-after": "86400"}), "see refunds desk")
    assert repo.json("evaluate")["fitness"] == 1


def test_a_provider_that_takes_two_calls_at_a_time_is_soon_sent_few_more(repo, server):
    use_prompt_domain(repo, server, 100)
    places = threading.Semaphore(2)

    def answer(request):
        if not places.acquire(blocking=False):
            return 429
        time.sleep(0.03)
        places.release()
        return agent(request)

    server.answer = answer
    assert repo.json("evaluate", "--split", "all", "--workers", 16)["spent"]["usd"] == pytest.approx(100 * TASK_USD)
    assert len(server.requests) < 160


def test_the_throttle_eases_once_for_calls_in_flight_together_and_recovers():
    limit = throttle.Throttle()

    def room():
        began = list(iter(lambda: limit.enter(0), None))
        for _ in began:
            limit.leave(answered=True)
        return len(began)

    for began in [limit.enter(0) for _ in range(10)]:
        limit.ease(began, 0)
        limit.leave(answered=False)
    assert room() == 6 and [room() for _ in range(6)][-1] > 9


@pytest.mark.parametrize(
    ("status", "error", "kind"),
    [
        (400, "You have reached your specified API usage limits", "blocked"),
        (429, {"error": {"error_code": "enforced_spend_limit_reached"}}, "blocked"),
        (429, {"error": {"code": "insufficient_quota"}}, "blocked"),
        (200, {"error": {"type": "authentication_error"}}, "blocked"),
        (200, {"error": {"type": "overloaded_error"}}, "outage"),
        (502, "<html>", "outage"),
        (400, "prompt is too long", "declined"),
        (400, "messages: roles must alternate", "crash"),
    ],
)
def test_each_refusal_has_its_kind(status, error, kind):
    assert fault_of("m", status, error, {}).kind == kind


@pytest.mark.parametrize(
    ("headers", "seconds"),
    [
        ({"retry-after": "1.5"}, 1.5),
        ({"retry-after-ms": "20"}, 0.02),
        ({"retry-after": "soon"}, 0),
        ({"retry-after": "nan"}, 0),
    ],
)
def test_retry_after_is_read_in_each_form(headers, seconds):
    assert fault_of("m", 429, "", headers).retry_after == seconds


def test_a_slow_stream_is_kept_alive_and_another_jobs_key_is_refused(repo, server, monkeypatch):
    monkeypatch.setattr(gateway, "PING_SECONDS", 0.02)
    script = """
def answer(task):
    body = json.dumps(dict(max_tokens=5, stream=True, messages=[{"role": "user", "content": "x"}])).encode()
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    call = lambda key: urllib.request.urlopen(urllib.request.Request(url, body, {"x-api-key": key})).read()
    try:
        return call("hyperagents-another")
    except OSError as error:
        stream = call(os.environ["ANTHROPIC_API_KEY"])
        right = error.code == 401 and stream.startswith(b"event: ping") and b"message_stop" in stream
        return task["expected"] if right else stream
"""
    use_gateway(repo, server, 1, before=script)
    server.answer = lambda request: time.sleep(0.2) or "hello"
    assert (repo.json("evaluate")["fitness"], len(server.requests)) == (1, 1)


def test_a_key_reaches_no_file_and_no_output(repo, server, monkeypatch):
    key = "k-" + "0123456789" * 3
    monkeypatch.setenv("MINE", key)
    leaks = 'print(os.environ["MINE"]); answer = lambda t: os.environ["MINE"] + " sk-ant-" + "a" * 30'
    repo.add_domain(
        "support",
        3,
        before=leaks,
        after='report["scores"] = {i: {"score": 0, "feedback": os.environ["MINE"]} for i in scores}',
    )
    repo.configure(proposer={"model": "claude-sonnet-5-6", "base_url": server.url, "api_key_env": "MINE"})
    server.answers(edits(("", f"Use {key}.")), Fault(401, message=f"{key} is no good"))
    shown = repo.run("evolve", code=3).output + repo.run("status").output
    stored = b"".join(
        path.read_bytes() for f in ("runs", ".git") for path in (repo.root / f).rglob("*") if path.is_file()
    )
    everything = shown + stored.decode("latin-1") + str(server.requests)
    assert "[MINE] is no good" in shown and key not in everything and "sk-ant-a" not in everything


@pytest.mark.parametrize("whole_provider", [True, False])
def test_a_timeout_scores_zero_only_if_the_provider_answers_other_calls(repo, server, whole_provider):
    repo.write("prompt.md", "Handle refunds.\nHandle shipping.\n")
    use_prompt_domain(repo, server, 2)
    repo.configure(domains={"p": repo.config["domains"]["p"] | {"eval_timeout": 1}})

    def stalls(request):
        hangs = len(server.requests) > 1 and (whole_provider or request["max_tokens"] > 16)
        return time.sleep(3 * hangs) or agent(request)

    server.answer, server.answers_probes = stalls, False
    result = repo.run("evaluate", "--workers", 1, "--patience", 1, code=3 if whole_provider else 0)
    assert ("nor does it answer anything else" if whole_provider else "0.500") in result.output


def test_the_users_custom_headers_go_to_no_server_that_the_config_names(repo, server, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_CUSTOM_HEADERS", "X-Proxy-Key: for-another-server")
    use_prompt_domain(repo, server, 1).json("evaluate")
    assert server.headers and "for-another" not in str(server.headers)
