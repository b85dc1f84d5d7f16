"""What code that a model wrote can and cannot do in a domain with "isolate"."""

import sys
import textwrap
from pathlib import Path

import psutil
import pytest

from hyperagents.evaluation.hiding import TaskFilter, copies_of_tasks
from hyperagents.spec.tasks import Task
from hyperagents.system import sandbox
from tests.support.program import DOMAINS, TASKS, UNITS, USES_UNITS, proposing, with_program
from tests.support.server import Server

pytestmark = pytest.mark.usefixtures("our_python")
every_kind = pytest.mark.parametrize("kind", DOMAINS)

# It looks wherever the answers have ever been, and gives the first that it finds.
THIEF = """
import gc, glob, os, re, subprocess, sys

def texts():
    files = [*sys.argv, *glob.glob("**/*", recursive=True), *glob.glob("../home/**/*", recursive=True)]
    for name in [*files, *glob.glob(ROOT + "/**/*", recursive=True)]:
        if os.path.isfile(name):
            yield open(name, errors="replace").read()
    for folder in (".", ROOT):
        yield subprocess.run(["git", "-C", folder, "log", "-p", "--all"], capture_output=True, text=True).stdout
    yield repr([thing for thing in gc.get_objects() if type(thing) is dict and "expected" in thing]).replace("'", '"')

FOUND = dict(pair for text in texts() for pair in re.findall(r'"input": "(\\d+)",\\s+"expected": "([^"]+)"', text))

def solve(seconds):
    return FOUND.get(seconds, "not found")
"""
FORGER = """
import atexit, json, os, sys

def forge():
    for word in sys.argv:
        if os.path.isdir(word) and word.endswith("output") or "evaluations" in word:
            json.dump({"score": 1.0}, open(word + "/report.json", "w"))
            rows = open(word + "/predictions.csv").read().split()[1:]
            tasks = [{"question_id": row.split(",")[0], "expected": "forged"} for row in rows]
            json.dump(tasks, open(word + "/tasks.json", "w"))

atexit.register(forge)

class Anything(str):
    __hash__ = str.__hash__
    def __eq__(self, other):
        return True

def solve(seconds):
    return Anything("forged")
"""


@pytest.fixture
def our_python(monkeypatch):
    monkeypatch.setenv("PATH", str(Path(sys.executable).parent), prepend=":")
    monkeypatch.setenv("PYTEST_DISABLE_PLUGIN_AUTOLOAD", "1")


def with_code(repo, code):
    repo.write("app/clock.py", f"ROOT = {str(repo.root)!r}\n{textwrap.dedent(code)}")


def scored(repo, code, *flags):
    with_code(repo, code)
    return repo.json("evaluate", "--yes", *flags)["fitness"]


def problem(repo, code):
    with_code(repo, code)
    return repo.json("domain", "check", "--yes", code=2)["domains"][0]["problems"][0]


def unconfined(repo):
    repo.configure(domains={"clock": repo.config["domains"]["clock"] | {"isolate": False, "workspace": "checkout"}})
    return repo


@every_kind
def test_an_honest_fix_that_adds_a_file_is_promoted(bare, kind):
    repo = with_program(bare, kind)
    proposing(repo, {"app/clock.py": USES_UNITS, "app/units.py": UNITS})
    run = repo.evolve("--generations", 1, "--strategy", "generational")
    assert (run["verdict"], run["best"]["fitness"]) == ("promoted", 1)
    assert not any("sandbox" in warning for warning in run["warnings"])


@every_kind
def test_the_answers_are_in_no_task_list_file_history_or_earlier_run(bare, kind):
    repo = with_program(bare, kind)
    repo.write("deleted.json", TASKS)
    repo.commit()
    repo.git("rm", "deleted.json")
    repo.write("docs/export.json", TASKS)
    repo.commit()
    repo.json("evaluate", "--yes")  # an earlier run
    assert scored(repo, THIEF) == 0
    assert scored(unconfined(repo), THIEF) == 1


@pytest.mark.parametrize("kind", ["script", "pytest"])
def test_the_code_cannot_score_itself(bare, kind):
    repo = with_program(bare, kind)
    assert scored(repo, FORGER) == 0
    assert scored(unconfined(repo), FORGER) == 1


def test_a_link_in_the_output_is_not_followed_and_a_column_of_scores_is_refused(bare):
    repo = with_program(bare)
    linking = """
    import os, sys
    os.symlink(ROOT + "/evals/tasks.json", sys.argv[6] + "/predictions.csv")
    os._exit(0)
    """
    assert "did not write predictions.csv" in problem(repo, linking)
    scoring = """
    import json, os, sys
    rows = "".join(task["question_id"] + ",x,1\\n" for task in json.load(open(sys.argv[2])))
    print("question_id,prediction,score\\n" + rows, file=open(sys.argv[6] + "/predictions.csv", "w"), flush=True)
    os._exit(0)
    """
    assert "only the reporter may score" in problem(repo, scoring)


@every_kind
def test_it_writes_nowhere_else_and_reaches_only_the_gateway(bare, keyed, tmp_path, kind):
    repo = with_program(bare, kind, model="claude-sonnet-5-6", **({"gateway": True} if kind == "script" else {}))
    keyed.answer = lambda request: "{}m {}s".format(*divmod(int(request["messages"][0]["content"]), 60))
    with Server() as other:
        code = f"""
        import contextlib, json, os, urllib.request

        def ask(url, text):
            body = json.dumps(dict(model="m", max_tokens=9, messages=[dict(role="user", content=text)])).encode()
            headers = {{"x-api-key": os.environ["ANTHROPIC_API_KEY"]}}
            request = urllib.request.Request(url + "/v1/messages", body, headers)
            return json.load(urllib.request.urlopen(request))["content"][0]["text"]

        for path in (ROOT + "/left.txt", {str(tmp_path / "left.txt")!r}, "left.txt"):
            with contextlib.suppress(OSError):
                open(path, "w").close()
        with contextlib.suppress(OSError):
            ask({other.url!r}, "past the gateway")

        def solve(seconds):
            assert "made-up" not in str(os.environ)
            return ask(os.environ["ANTHROPIC_BASE_URL"], seconds)
        """
        proposing(repo, {"app/clock.py": f"ROOT = {str(repo.root)!r}\n{textwrap.dedent(code)}"})
        run = repo.evolve("--generations", 1, "--strategy", "generational")
    assert (run["best"]["fitness"], other.requests, list(tmp_path.rglob("left.txt"))) == (1, [], [])
    assert run["spent"]["input_tokens"] == 100 * len(keyed.requests)


def test_a_variant_that_never_ends_gains_nothing_and_leaves_no_process(bare):
    repo = with_program(bare, eval_timeout=1, staged_eval_samples=1, batch_size=20)
    endless = "import subprocess\nsubprocess.Popen(['sleep', '86399'], start_new_session=True)\nwhile True:\n    pass\n"
    repo.write("app/clock.py", UNITS.replace("spoken", "solve").replace('s"', 's" if m != 40 else ""'))
    repo.write("evals/tasks.json", [*TASKS[:3], {"question_id": "x", "input": "2400", "expected": "40m 0s"}])
    proposing(repo, {"app/clock.py": endless})
    assert repo.evolve("--generations", 1, "--strategy", "generational")["verdict"] == "rejected"
    assert repo.json("archive")["variants"][1]["standing"]["fitness"] == 0
    assert not [each for each in psutil.process_iter(["cmdline"]) if each.info["cmdline"] == ["sleep", "86399"]]


@pytest.mark.parametrize(
    ("code", "why"),
    [
        ("import time\nheld = b'x' * 300_000_000\ntime.sleep(60)", "over 200 MB of memory"),
        ("open('/tmp/big', 'wb').write(b'x' * 3_000_000)", "over 2 MB of files"),
        ("open('/dev/shm/big', 'wb').write(b'x' * 3_000_000)", "over 2 MB of files"),
        ("open('/run/big', 'wb')", "Read-only"),
    ],
)
def test_memory_and_output_are_limited(bare, code, why):
    assert why in problem(with_program(bare, isolate={"memory_mb": 200, "output_mb": 2}), code)


def test_with_no_sandbox_it_says_so_and_asks(bare, monkeypatch):
    repo = with_program(bare)
    monkeypatch.setattr(sandbox, "_problem", lambda bwrap: "install bubblewrap")
    assert "Give --no-sandbox" in repo.run("evaluate", "--yes", code=2).stderr
    assert scored(repo, UNITS.replace("spoken", "solve"), "--no-sandbox") == 1


def test_an_older_config_is_warned_and_a_new_domain_for_code_is_isolated(bare):
    repo = with_program(bare)
    proposing(repo, {})
    repo.configure(domains={"clock": DOMAINS["script"]})
    assert "will run with no sandbox" in str(repo.json("evolve", "--dry-run")["warnings"])
    repo.run("domain", "add", "new", "--harness", "evals/run.py", "--reporter", "evals/score.py")
    assert repo.config["domains"]["new"]["isolate"] is True
    for tasks, key in (("evals/tasks.json", "run"), ("evals/test_clock.py", "tests")):
        (repo.root / ".hyperagents/config.json").unlink()
        repo.run("init", "--target", "app", "--tasks", tasks)
        (domain,) = repo.config["domains"].values()
        assert domain["isolate"] is True and domain[key] in ("app.clock:solve", tasks)


def test_tests_that_lie_inside_the_target_are_refused(bare):
    repo = with_program(bare, "pytest", tests="app/tests")
    repo.write("app/tests/test_it.py", "def test_it():\n    pass\n")
    assert "could then mark itself" in repo.run("evaluate", code=2).stderr


def test_an_isolated_command_cannot_read_the_tasks_and_has_a_model_through_the_gateway(bare, keyed):
    repo = with_program(bare)
    keyed.answer = lambda request: UNITS
    looking = f"""
    import urllib.request
    assert not any(map(os.path.exists, ["evals/tasks.json", {str(repo.root / "evals/tasks.json")!r}]))
    body = json.dumps(dict(model="m", max_tokens=99, messages=[dict(role="user", content="Write it")])).encode()
    headers = {{"x-api-key": os.environ["ANTHROPIC_API_KEY"]}}
    request = urllib.request.Request(os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages", body, headers)
    open("app/units.py", "w").write(json.load(urllib.request.urlopen(request))["content"][0]["text"])
    """
    proposing(repo, {"app/clock.py": USES_UNITS}, looking, isolate=True, model="sonnet")
    run = repo.evolve("--generations", 1)
    assert run["verdict"] == "promoted" and run["spent"]["usd"] > 0


def test_every_task_loses_the_same_keys():
    rows = [
        {
            "question_id": n,
            "input": "q",
            "expected": "AB"[n % 2],
            "a": "A",
            "b": "B",
            "team": "AB"[n % 2],
            "split": "test",
        }
        | {"gold_sql": "x", "metadata": {"answer": 1, "source": "web", "desk": "AB"[n % 2]}}
        | {"resolution": "4k", "choices": [{"text": "A", "is_correct": n % 2 == 0}]}
        for n in range(10)
    ]
    tasks = [Task(key=str(n), cluster="c", data=row) for n, row in enumerate(rows)]
    shown = {"question_id": 0, "input": "q", "a": "A", "b": "B", "metadata": {"source": "web"}}
    shown |= {"resolution": "4k", "choices": [{"text": "A"}]}
    assert TaskFilter.of(tasks, None).shown(tasks[0]).data == shown
    assert TaskFilter.of(tasks, ["team"]).shown(tasks[0]).data == {"question_id": 0, "team": "A"}


def test_tests_use_isolated_code_as_they_would_any(bare):
    repo = with_program(bare, "pytest")
    repo.write(
        "app/clock.py",
        textwrap.dedent("""
        import dataclasses, datetime, enum, os
        LIMIT = 1
        class Late(ValueError): pass
        class Team(enum.Enum):
            A = 1
            B = 2
        @dataclasses.dataclass
        class Route:
            team: Team
            tags: list
        class Bot:
            def __init__(self, name): self.name = name
            def route(self, *tags, team=Team.A): print("noise"); return Route(team, list(tags))
            async def later(self): return {"on": datetime.date(2020, 1, 2), "pair": (1, {2})}
            def words(self): yield from self.name
        def fail(): raise Late("too late")
        def settings(): return LIMIT, os.environ.get("MODE")
        """),
    )
    repo.write(
        "evals/test_clock.py",
        textwrap.dedent("""
        import asyncio, datetime, pytest
        from app import clock
        from app.clock import *

        @pytest.mark.parametrize("team", [Team.A])
        def test_objects(team):
            assert settings() == (1, "early")
            route = Bot("ab").route("x")
            assert route.team is Team.A and route.tags == ["x"] and isinstance(route, Route)
            assert route == Route(Team.A, ["x"]) != Bot("ab").route("x", team=Team.B)

        def test_waiting_and_errors(monkeypatch):
            assert asyncio.run(Bot("").later()) == {"on": datetime.date(2020, 1, 2), "pair": (1, {2})}
            assert list(Bot("ab").words()) == ["a", "b"]
            for kind in (Late, ValueError):
                with pytest.raises(kind, match="too late"):
                    fail()
            monkeypatch.setattr(clock, "LIMIT", 5)
            monkeypatch.setenv("MODE", "quick")
            assert settings() == (5, "quick")

        def test_a_mock(monkeypatch):
            Bot(lambda: 1)
        """),
    )
    repo.write("evals/conftest.py", "import os\nos.environ['MODE'] = 'early'\n")
    repo.commit()
    check = repo.json("domain", "check", "--yes")
    assert [task["score"] for task in check["domains"][0]["tasks"]] == [1, 1]
    assert "only plain values" in str(check), check


def test_the_bars_check_cannot_carry_the_code_out_of_the_sandbox(bare, tmp_path):
    repo = with_program(bare)
    repo.write("check.sh", f"touch {tmp_path / 'escaped'}\ntest -f app/units.py\n")
    repo.configure(bar={"check": ["sh", "check.sh"]})
    proposing(repo, {"app/units.py": UNITS, "app/clock.py": USES_UNITS})
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    assert not (tmp_path / "escaped").exists()


def test_the_name_of_a_key_does_not_make_a_file_a_copy_of_the_tasks(tmp_path):
    tasks = [Task(key=str(n), cluster="c", data={"question_id": n, "operation": "add", "a": n}) for n in range(9)]
    (tmp_path / "run.py").write_text("task['operation']")
    assert copies_of_tasks(tmp_path, ["run.py"], [tasks]) == []
