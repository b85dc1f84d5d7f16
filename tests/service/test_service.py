import fcntl
import json
from concurrent.futures import ThreadPoolExecutor

import httpx2

from hyperagents.commands.queue import wait_for_turn
from hyperagents.store.project import ProjectStore
from hyperagents.store.run_state import find_run
from tests.support.repository import wait_until
from tests.support.service import ended, serving


def test_what_is_refused(repo, client, tmp_path):
    with httpx2.Client(base_url=client.base_url, trust_env=False) as stranger:
        assert stranger.get("/healthz").status_code == 200
        routes = [(method, path) for path, own in client.get("/openapi.json").json()["paths"].items() for method in own]
        routes += [("get", path) for path in ("/", "/openapi.json", "/static/page.js", "/login?token=wrong")]
        assert {stranger.request(*route).status_code for route in routes if route[1] != "/healthz"} == {401}
        assert "<h1>" in stranger.get("/", headers={"accept": "text/html"}).text
        stranger.get(client.link)
        assert (stranger.get("/").status_code, stranger.post("/api/runs/estimate", json={}).status_code) == (200, 401)
    for headers in ({"host": "other.example"}, {"origin": "http://other.example"}, {"origin": "http://127.0.0.1:1"}):
        assert client.get("/api/runs", headers=headers).status_code == 403
    (outside := tmp_path / "outside.sh").write_text("true")
    (repo.root / "link.sh").symlink_to(outside)
    for path in (str(outside), "../outside.sh", "link.sh"):
        domain = {"name": "x", "harness": "support/harness.py", "reporter": "support/report.py"}
        replies = [client.post("/api/domains", json=domain | {key: path}) for key in ("harness", "reporter", "tasks")]
        replies.append(client.post("/api/runs", json={"targets": [path]}))
        assert all(reply.status_code == 400 and "outside the repository" in reply.text for reply in replies)
    for body in (
        {"run": "os:system"},
        {"scoring": "os:system"},
        {"tests": "--pdb"},
        {"base_url": "http://x"},
        {"isolate": None},
    ):
        assert client.patch("/api/domains/support", json=body).status_code == 400
    assert client.patch("/api/settings", json={"proposer_command": str(outside)}).status_code == 400
    assert client.post("/api/init", json={"tasks": str(outside)}).status_code == 400
    assert client.post("/api/runs", json={"mutator": str(tmp_path)}).status_code == 400
    assert client.post("/api/domains", json=domain | {"harness": ["sh", "-c", "true"]}).status_code == 400
    assert client.post("/api/runs", json={"targets": ["x" * 100_000]}).status_code == 413
    assert client.get("/api/runs/..%2F..").status_code == 404
    assert "default-src 'none'" in client.get("/").headers["content-security-policy"]


def test_runs_queue_stop_resume_and_outlive_the_server(repo, tmp_path):
    repo.add_domain("support", before=f"while not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.05)")
    with serving(repo) as client:
        first, second = (client.post("/api/runs", json={"generations": 1}).json()["run_id"] for _ in range(2))
        wait_until(lambda: repo.log("calls"))
        assert [own["status"] for own in client.get("/api/runs").json()["runs"]] == ["queued", "running"]
        assert repo.json("status", second) == client.get(f"/api/runs/{second}").json()
        assert client.post(f"/api/runs/{first}/resume").status_code == 409
        assert "is queued" in repo.run("evolve", "--resume", second, code=1).stderr
        assert "Next:" not in repo.run("status", second).stdout
        client.post(f"/api/runs/{second}/stop")
        assert ended(client, second)["reasons"] == ["it was stopped before it began"]
        assert client.post(f"/api/runs/{second}/resume").status_code == 202
        domain = {"name": "x", "harness": "support/harness.py", "reporter": "support/report.py"}
        assert client.post("/api/domains", json=domain).status_code == 201
        assert client.patch("/api/domains/support", json={"eval_timeout": 5}).status_code == 409
        client.post(f"/api/runs/{first}/stop")
        assert ended(client, first)["status"] == "interrupted"
        assert client.post(f"/api/runs/{first}/resume").status_code == 202
    (tmp_path / "go").touch()
    with serving(repo) as client, client.stream("GET", f"/api/runs/{first}/events") as stream:
        last = [json.loads(line[5:]) for line in stream.iter_lines() if line][-1]
        assert (last["status"], ended(client, second)["status"]) == ("finished", "finished")


def test_reviewing_a_run_from_a_terminal(repo, client):
    repo.set_proposer('text += f"Handle {failed[len(feedback[\'tried\']) % 2 - 1]}.\\n" if failed else ""')
    repo.commit()
    run = repo.evolve("--generations", 4, "--workers", 1)["run_id"]
    path, before = f"/api/promotions/{run}", repo.read("prompt.md")
    shown = client.get(path).json()
    assert shown["counts"]["fixed"] and not (shown["fixed"] or shown["opened"] or shown["stale"])
    assert len(shown["hunks"]) > 1 and all(len(hunk["effects"]) == 1 for hunk in shown["hunks"])

    retest = client.post(f"{path}/accept", json={"hunks": [0]}).json()["retest"]
    assert (ended(client, retest)["level"], repo.read("prompt.md")) == (0.025, before)
    repo.write(".git/index.lock", "")
    assert client.post(f"/api/promotions/{retest}/accept").status_code == 409 and repo.read("prompt.md") == before
    (repo.root / ".git/index.lock").unlink()
    client.post(f"/api/promotions/{retest}/accept")
    assert client.post(f"/api/promotions/{retest}/reject").status_code == 409 and "stale" in client.get("/").text
    assert repo.read("prompt.md") == before + shown["hunks"][0]["new"]
    assert client.get(path).json()["stale"] == ["prompt.md has changed since the run."]
    assert client.post(f"{path}/accept").status_code == 409
    assert client.post(f"/api/promotions/{retest}/revert").json()["commit"] and repo.read("prompt.md") == before

    assert client.post(f"{path}/sealed").json()["fixed"]
    client.post(f"/api/promotions/{retest}/notes", json={"note": "Say please"})
    assert "may give them away" in repo.evolve("--generations", 1)["warnings"][-1]
    assert "Say please" in repo.log("feedback")[-1]["notes"][0]
    repo.add_domain("support", after="pass", score_range=[0, 2])
    assert len(client.get(path).json()["stale"]) == 2
    assert "stale" in client.post(f"{path}/accept").json()["detail"] and repo.read("prompt.md") == before
    assert client.post(f"{path}/accept", json={"even_if_stale": True}).json()["commit"]
    page = repo.json("report", run, "--html")["html"]
    assert "Handle" in page and not any(word in page for word in ("<script", "<button", 'href="/'))


def test_a_vetoed_finalist_is_still_shown(repo, client, generational):
    repo.configure(bar={"check": "! grep Handle prompt.md"})
    run = repo.evolve("--generations", 1)["run_id"]
    assert "<ins>Handle" in client.get(f"/runs/{run}/review").text and "/review" in client.get(f"/runs/{run}").text


def test_a_launched_run_is_going_until_its_process_has_gone(repo):
    repo.evolve("--generations", 1)
    run, _ = find_run(project := ProjectStore.find(repo.root), None)
    journal = run.journal.path.read_text()
    run.journal.path.write_text(journal.replace('"status":"finished"', '"status":"interrupted"'))
    with run.ticket.open("w") as ticket:
        fcntl.flock(ticket, fcntl.LOCK_EX)
        seen = [repo.json("status")["status"]]
        wait_for_turn(project, run)
        seen.append(repo.json("status")["status"])  # as it starts, and as it exits
    with run.held():  # resumed in a terminal
        seen.append(repo.json("status")["status"])
    assert [*seen, repo.json("status")["status"]] == ["queued", "running", "running", "interrupted"]


def test_viewers_do_not_take_each_other_for_the_run(repo):
    repo.evolve("--generations", 1)
    run, _ = find_run(ProjectStore.find(repo.root), None)
    with ThreadPoolExecutor(8) as viewers:
        assert not any(viewers.map(lambda _: run.is_live, range(2000)))


def test_a_resume_that_cannot_start_says_why(repo, client, keyed, monkeypatch):
    monkeypatch.setenv("ONLY_HERE", "made-up-key")  # the server is already running, and lacks it
    repo.configure(proposer={"model": "haiku", "base_url": keyed.url, "api_key_env": "ONLY_HERE"})
    repo.evolve("--generations", 0)
    run, _ = find_run(ProjectStore.find(repo.root), None)
    run.journal.path.write_text(run.journal.path.read_text().replace('"status":"finished"', '"status":"interrupted"'))
    client.post(f"/api/runs/{run.id}/resume")
    assert "ONLY_HERE" in ended(client, run.id)["reasons"][-1] and "ONLY_HERE" in client.get(f"/runs/{run.id}").text
