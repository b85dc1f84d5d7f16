"""The pages, in Chromium, used by keyboard."""

import itertools
import json
import re
import socket

from playwright.sync_api import expect

from hyperagents.service.views import words
from tests.support.claude import asked
from tests.support.repository import make_tasks, wait_until
from tests.support.server import edits
from tests.support.service import ended, serving

MARKUP = "<img src=x onerror=alert(1)><b>bold</b>"
TWO_TOPICS = 'text += "\\nHandle refunds.\\nHandle shipping."'


def run_ids(repo):
    return sorted(path.name for path in repo.root.glob("runs/*"))


def reviewing(repo, client, page):
    """The review of two hunks, added to a target that has no final newline."""
    repo.write("prompt.md", "You are a support agent.")
    repo.set_proposer(TWO_TOPICS)
    repo.commit()
    run = repo.evolve("--generations", 1)["run_id"]
    page.goto(client.link)
    page.goto(f"{client.base_url}/runs/{run}/review")
    return run


def test_from_a_repository_with_no_config_to_the_commit(bare, keyed, page):
    bare.write("prompts/system.md", f"Help. {MARKUP}\n")
    bare.write(
        "evals/tasks.json", [{"input": f"{task['input']} {MARKUP}", "expected": MARKUP} for task in make_tasks(66)]
    )
    bare.commit()
    keyed.answer = lambda request: (
        edits(("", "Be bold."), path="prompts/system.md")
        if "<file" in asked(request)
        else MARKUP
        if "Be bold." in str(request["system"])
        else "no"
    )
    with serving(bare) as client:
        foreign = []
        page.on("request", lambda request: request.url.startswith(str(client.base_url)) or foreign.append(request.url))
        page.goto(client.link)
        page.press_on("link", "Set this repository up")
        page.press_on("button", "Set it up")
        page.press_on("button", "Run three tasks")
        expect(page.get_by_text("scored 0")).to_have_count(3)
        page.press_on("link", "Runs")
        page.press_on("link", "Launch a run")
        page.press_on("link", "Choose the models and the proposer")
        page.get_by_label("The model for every role").fill("haiku")
        page.get_by_label("The proposer's model").fill("opus")
        page.press_on("button", "Save")
        page.shows("Saved.")
        page.goto(f"{client.base_url}/launch")
        page.get_by_label("Most proposals").fill("1")
        page.press_on("button", "Show the estimate")
        page.shows("The proposer is claude-opus")
        assert not run_ids(bare)
        page.press_on("button", "Launch")
        page.press_on("link", "Review the change")
        expect(page.locator(".lead")).to_contain_text("tasks that the search never saw")
        expect(page.locator("details")).to_have_count(0)
        page.press_on("button", "Open the sealed tasks")
        page.locator("summary").first.press("Enter")
        for shown in ("summary", "details pre >> nth=1", ".hunk pre"):
            expect(page.locator(shown).first).to_contain_text(MARKUP)
        page.get_by_label("What should it do").fill(f"Be brief {MARKUP}")
        page.press_on("button", "Leave the note")
        expect(page.locator("blockquote")).to_have_text(f"Be brief {MARKUP}")
        page.press_on("button", "Accept and commit")
        page.shows("You accepted this change")
        assert not foreign and not page.locator("img, b").count()
    assert "Be bold." in bare.git("show", "HEAD:prompts/system.md")


def test_ticks_and_notes_survive_and_an_unticked_hunk_is_neither_committed_nor_paid_for_unasked(repo, client, page):
    run = reviewing(repo, client, page)
    second = page.locator("[name=hunks]").nth(1)
    second.uncheck()
    page.get_by_label("What should it do").fill("Half a thought")
    page.press_on("button", "Open the sealed tasks")
    expect(page.locator("details").first).to_be_visible()
    page.press_on("link", "Runs")
    page.shows("Search for a better version, on support")
    page.go_back()
    expect(second).not_to_be_checked()
    expect(page.get_by_label("What should it do")).to_have_value("Half a thought")
    expect(page.get_by_role("button", name="Accept and commit")).to_be_hidden()
    page.evaluate("document.querySelector('#change').requestSubmit()")
    page.press_on("button", "Estimate a retest of these hunks")
    page.shows("up to 60 task runs")
    assert run_ids(repo) == [run] and repo.read("prompt.md") == "You are a support agent."

    page.press_on("button", "Launch")
    page.press_on("link", "Review the change")
    page.press_on("button", "Accept and commit")
    page.shows("You accepted this change")
    assert repo.git("show", "HEAD:prompt.md") == "You are a support agent.\nHandle refunds."
    page.press_on("link", f"the run {run}")
    expect(page.get_by_role("link", name=f"the run {run_ids(repo)[1]}")).to_be_visible()


def test_only_the_run_that_was_estimated_is_launched(repo, client, page):
    page.goto(client.link)
    page.press_on("link", "Launch a run")
    held = []
    page.route("**/estimate", lambda route: held.append(route), times=1)
    page.get_by_label("Most proposals").fill("1")
    with page.expect_request("**/estimate"):
        page.press_on("button", "Show the estimate")
    page.get_by_label("Most proposals").fill("2")
    held[0].continue_()
    page.shows("The form changed meanwhile")
    page.press_on("button", "Show the estimate")
    page.shows("2 proposals")
    repo.configure(bar={"min_gain": 0.2})
    page.press_on("button", "Launch")
    page.shows("has changed since the estimate")
    assert not run_ids(repo)


def test_a_decision_follows_the_files(repo, client, page):
    run = reviewing(repo, client, page)
    page.press_on("button", "Accept and commit")
    page.shows("You accepted this change")
    repo.git("branch", "kept")
    repo.git("revert", "--no-edit", "HEAD")
    page.reload()
    expect(page.locator("h1")).to_contain_text("reverted")
    assert "you reverted it" in client.get("/").text and repo.json("status")["decision"] == "reverted"
    repo.run("revert", run)
    repo.git("switch", "kept")
    page.reload()
    page.shows("You accepted this change")
    assert repo.json("status", "--all")["runs"][0]["decision"] == "accepted"


def test_a_domain_is_registered_corrected_checked_and_removed(repo, client, page):
    repo.write("more/harness.py", repo.read("support/harness.py").replace("task['topic']", "'nothing'"))
    repo.write("support/tasks.json", "[{")
    repo.configure(target=None)
    page.goto(client.link)
    page.press_on("link", "Domains")
    for label, text in {"Name": "more", "Harness": "more/harness.py", "Reporter": "support/report.py"}.items():
        page.get_by_label(label, exact=True).fill(text)
    page.press_on("button", "Register")
    page.shows("so samples were written")
    page.press_on("button", "Run three tasks")  # with no target, and answers that do not vary
    page.shows("so it was checked on prompt.md")
    expect(page.locator(".said.bad")).to_have_count(0)

    page.press_on("link", "Domains")
    page.shows("support/tasks.json")
    expect(page.locator("h2", has_text="more")).to_contain_text("samples")
    page.press_on("link", "support")
    page.get_by_label("Tasks", exact=True).fill("absent.json")
    page.press_on("button", "Save")
    page.shows("absent.json: no such file")
    drafted = [task | {"input": f"{task['input']} {MARKUP}", "labelled_by": "model"} for task in make_tasks(6)]
    repo.write("drafted.json", drafted)
    page.get_by_label("Tasks", exact=True).fill("drafted.json")
    page.press_on("button", "Save")
    page.press_on("link", "Review them")
    for left, button in ((5, "Approve"), (4, "Drop the task"), (3, "Correct the answer")):
        page.get_by_label("The right answer").first.fill("see the manager")
        page.press_on("button", button)
        page.shows(f"drafted {left} tasks")
    assert not page.locator("img, b").count() and json.loads(repo.read("drafted.json")) == drafted
    repo.json("evaluate", "--domain", "support", "--target", "prompt.md", "--yes")
    ran = {task["question_id"]: task["expected"] for task in repo.log("calls")[-1]["tasks"]}
    assert (ran["t0"], "t1" in ran, ran["t2"]) == ("see refunds desk", False, "see the manager")

    page.press_on("button", "Remove the domain")
    page.shows("Its scripts and its tasks are still there")
    assert list(repo.config["domains"]) == ["more"]


def test_a_crash_shows_its_whole_log_and_a_new_domain_does_not_strand_the_run(repo, client, page, tmp_path):
    crash = f"if not os.path.exists({str(tmp_path / 'mended')!r}): sys.exit('THE CAUSE {MARKUP}' + '\\nnoise' * 30_000)"
    repo.add_domain("support", before=crash)
    repo.run("evolve", "--generations", 1, "--workers", 1, code=3)
    assert "THE CAUSE" in repo.run("log").stdout
    page.goto(client.link)
    page.press_on("link", "Domains")
    page.press_on("button", "Run three tasks")
    page.shows(f"THE CAUSE {MARKUP}")
    page.goto(f"{client.base_url}/runs/{run_ids(repo)[0]}")
    page.press_on("link", "See the jobs that failed")
    page.press_on("link", "job 0")
    page.shows(f"THE CAUSE {MARKUP}")
    new = {"name": "new", "harness": "support/harness.py", "reporter": "support/report.py"}
    assert client.post("/api/domains", json=new).status_code == 201
    (tmp_path / "mended").touch()
    page.press_on("link", f"Run {run_ids(repo)[0]}")
    page.press_on("button", "Resume")
    page.shows("Review the change. Then accept it")


def test_a_run_can_be_understood_and_a_note_on_an_output_reaches_the_proposer(repo, client, page):
    repo.write("prompt.md", "Handle refunds.\nHandle shipping.\n")
    repo.add_domain("support", [task | {"input": f"{task['input']} {MARKUP}"} for task in make_tasks(90)])
    repo.set_proposer(f"print('thinking {MARKUP}'); text = 'Say nothing. {MARKUP}'")
    run = repo.evolve("--generations", 1, "--strategy", "generational")["run_id"]
    page.goto(client.link)
    page.goto(f"{client.base_url}/runs/{run}")
    page.shows("Look at why each variant was dropped")
    page.press_on("link", "gen 1")
    for words_shown in (
        "below its parent on the staged sample",
        f"+Say nothing. {MARKUP}",
        f"thinking {MARKUP}",
        '"examples"',
    ):
        page.shows(words_shown)
    assert not page.locator("img, b").count()
    page.press_on("link", "See each task")
    page.shows(MARKUP)
    assert not page.locator("img, b").count()
    page.locator("td.fail a").first.press("Enter")
    expect(page.locator(".columns h2")).to_have_text(["Gen 0: 1.000", "Gen 1: 0.000"])
    assert not page.locator("img, b").count()
    page.get_by_label("A note on this output").last.fill("Never give up")
    page.get_by_role("button", name="Leave the note").last.press("Enter")
    page.shows("Saved.")
    repo.evolve("--generations", 1)
    assert re.search('question.*it gave "no idea". Never give up', repo.log("feedback")[-1]["notes"][0])


def test_a_regression_is_the_headline_everywhere(repo, client, page):
    repo.write("prompt.md", "Handle refunds.\nHandle shipping.\n")
    repo.write(f"worse{MARKUP.replace('/', '')}.md", "Nothing.\n")
    name = f"worse{MARKUP.replace('/', '')}.md"
    headline = f"Regression: {name} is worse than"
    assert headline in repo.run("compare", "current", name, "--yes").stdout
    assert "**Regression: worse\\<img" in repo.run("report", "--markdown").stdout
    page.goto(client.link)
    expect(page.locator(".badge")).to_have_text("regression")
    page.press_on("link", "prompt.md")
    expect(page.locator(".lead").first).to_contain_text(headline)
    boxes = [text.bounding_box() for text in page.locator("svg text").all()]
    for a, b in itertools.combinations(boxes, 2):
        assert any(
            a[at] + a[size] <= b[at] or b[at] + b[size] <= a[at] for at, size in (("x", "width"), ("y", "height"))
        )
    page.goto(f"file://{repo.json('report', '--html')['file']}")
    page.shows(headline)
    assert not page.locator("img, b, script, button, a").count()


def test_a_page_says_when_it_loses_the_server_and_finds_it_again(repo, page, tmp_path, monkeypatch):
    repo.add_domain("support", before=f"while not os.path.exists({str(tmp_path / 'go')!r}): time.sleep(0.05)")
    monkeypatch.setenv("HYPERAGENTS_TOKEN", "the-same-token")
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    with serving(repo, port, "the-same-token") as client:
        run = client.post("/api/runs", json={"generations": 1}).json()["run_id"]
        page.goto(client.link)
        page.goto(f"{client.base_url}/runs/{run}")
    page.shows("Contact with the server is lost")
    (tmp_path / "go").touch()
    with serving(repo, port, "the-same-token"):
        page.shows("Review the change")
        expect(page.locator("#banner")).to_be_empty()


def test_many_targets_an_unproven_result_and_the_mutator_have_their_places(repo, keyed, page):
    numbers = itertools.count()

    def answer(request):
        if "<record>" in asked(request):
            return edits(("", f"Be wise. {MARKUP}"), path="mutator/instructions.md")
        return edits(("", f"Handle refunds. {next(numbers)}"), path=re.search('path="(.*?)"', asked(request))[1])

    keyed.answer = answer
    repo.write("other.md", "Another.\n")
    repo.add_domain("support", make_tasks(60, topics=["refunds", *"abcdef"]), target="prompt.md")
    repo.add_domain("other", 9, target="other.md")
    repo.configure(target=None, proposer={"model": "sonnet"})
    repo.commit()
    with serving(repo) as client:
        page.goto(client.link)
        page.press_on("link", "Launch a run")
        page.get_by_label("Most proposals").fill("7")
        page.get_by_label("Let the mutator rewrite").check()
        page.press_on("button", "Estimate a run for every target")
        page.shows("In all, the cap is $10")
        page.press_on("button", "Launch")
        wait_until(lambda: len(run_ids(repo)) == 2)
        expect(page.locator("tbody tr")).to_have_count(2)
        first, _ = (ended(client, run) for run in run_ids(repo))
        assert first["verdict"] == "inconclusive"
        page.goto(f"{client.base_url}/runs/{first['run_id']}")
        page.shows("A new run would seal only about a third")
        page.press_on("link", "mutator 1")
        page.shows(f"+Be wise. {MARKUP}")
        assert not page.locator("img, b").count()
        page.press_on("button", "Accept and commit")
        page.shows("Saved.")
    assert "Be wise." in repo.git("show", "HEAD:.hyperagents/mutator/instructions.md")


def test_a_long_paragraph_has_a_word_diff():
    old = " ".join(f"The customer number {n} waits." for n in range(300))
    assert {text.strip() for tag, text in words(old, old.replace("customer", "client")) if tag == "ins"} == {"client"}
    for gap in (". ", " "):
        old = gap.join(f"word{n} and more" for n in range(3000))
        new = old.replace("word100 ", "first ").replace("word2900 ", "second ")
        parts = list(words(old, new))
        assert [text.strip() for tag, text in parts if tag == "ins"] == ["first", "second"]
        assert "".join(text for tag, text in parts if tag != "ins") == old
        assert "".join(text for tag, text in parts if tag != "del") == new
