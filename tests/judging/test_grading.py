import json

import pytest

from hyperagents.judging import rubric
from hyperagents.judging.assertions import assertions_of, invented
from hyperagents.spec.tasks import Task
from tests.support.claude import is_judging, judgement, parts, results
from tests.support.hosted import use_prompt_domain
from tests.support.server import REAL_REPLIES, calls


@pytest.mark.parametrize(
    ("holding", "score"),
    [
        ("completion tool-use grounding scope stop-discipline output-contract", 1),
        ("completion", 2 / 9),
        ("completion tool-use grounding scope bloat", 6.5 / 9),
        ("completion tool-use invented-paths", 2.5 / 9),
        ("scope unasked-advice refusal", 0),
        ("", 0),
    ],
)
def test_the_rubrics_arithmetic(holding, score):
    verdicts = {line.name: line.name in holding.split() for line in rubric.AGENT}
    assert rubric.score(rubric.AGENT, verdicts) == pytest.approx(score)


@pytest.mark.parametrize(
    ("kind", "value", "passes"),
    [
        ("contains", "Two", True),
        ("contains", "two", False),
        ("icontains", "two", True),
        ("not-contains", "Two", False),
        ("contains-any", ["x", "One"], True),
        ("regex", "^## Two$", True),
        ("structure", ["One", "## two"], True),
        ("structure", ["Two", "One"], False),
        ("is-json", None, False),
    ],
)
def test_checks_in_code(kind, value, passes):
    (own,) = assertions_of(Task(key="", cluster="", data={"assertions": [{"type": kind, "value": value}]}))
    assert own.check("# One\n## Two") == passes


@pytest.mark.parametrize(
    ("report", "made_up"),
    [
        ("See `src/a.py:2`, a.py:1-2 and ./src/a.py#L1.", []),
        ("See src/a.py:3 and src/b.py:1.", ["src/a.py:3", "src/b.py:1"]),
        ("See src/a.py:1-9 and src/a.py:2-1", ["src/a.py:1-9", "src/a.py:2-1"]),
        ("## Artifacts\n- src/a.py\n- `out/c.md`: notes\n## Next\n- d.md", ["out/c.md"]),
        ("At 12:30, on db.prod:5432 and http://a.b/c.js:1, with no gone.py:4", []),
    ],
)
def test_invented_paths(tmp_path, report, made_up):
    (tmp_path / "src").mkdir()
    (tmp_path / "src/a.py").write_text("1\n2\n")
    assert invented(report, "Look at gone.py:4", [tmp_path]) == made_up


PROSE = [{"input": "Where is ONE?", "assertions": ["It says where"]}]


def test_an_invented_path_fails_whatever_the_judge_says(finder, keyed):
    keyed.answer = lambda request: judgement(request) if is_judging(request) else "In code.py:7."
    measures = finder(PROSE).json("evaluate")["measures"]["finder"]
    assert (measures["correctness"], measures["quality"]) == (0, pytest.approx(7.5 / 9))


def test_a_pass_whose_quotation_is_not_in_the_output_does_not_count(finder, keyed):
    keyed.answer = lambda request: (
        judgement(request).replace("In code", "In main") if is_judging(request) else "In code"
    )
    assert finder(PROSE).json("evaluate")["fitness"] == 0


def test_a_judge_can_read_the_workspace_but_not_the_candidate(finder, keyed):
    repo = finder(PROSE)
    paths = ["code.py", ".claude/agents/finder.md", str(repo.root / "evals.json")]
    looks = calls(*(("read_file", {"path": path}) for path in paths), ("search", {"text": "look things up"}))
    keyed.answer = lambda r: (judgement(r) if results(r) else looks) if is_judging(r) else "I, Finder, on Claude Haiku"
    assert repo.json("evaluate")["fitness"] == 1
    code, *others = results(keyed.requests[-1])
    assert "2: TWO = 2" in code and others == ["There is no such file in the project."] * 2 + ["Nothing."]
    assert parts(keyed.requests[-1])["report"] == "I, [withheld], on [withheld]"


@pytest.mark.parametrize("real", REAL_REPLIES["verdicts"], ids=lambda real: real["answer"][:30])
def test_a_real_judges_replies_are_read(repo, server, real):
    use_prompt_domain(repo, server).configure(judge={"model": "judge", "base_url": server.url})
    repo.configure(domains={"p": repo.config["domains"]["p"] | {"scoring": "judge"}})
    repo.write("tasks.json", [{"question_id": 1, "input": "Where is it?", "assertions": ["It says so."]}])
    server.answers(real["answer"], real["reply"])
    assert repo.json("evaluate")["fitness"] == real["holds"]


@pytest.mark.parametrize(("second", "score"), [("reach you on Monday", 1), ("will arrive", 0)])
def test_a_pass_with_a_false_quotation_gets_one_chance_to_quote(repo, server, second, score):
    use_prompt_domain(repo, server).configure(judge={"model": "judge", "base_url": server.url})
    repo.configure(domains={"p": repo.config["domains"]["p"] | {"scoring": "judge"}})
    repo.write("tasks.json", [{"question_id": 1, "input": "When?", "assertions": ["It will arrive on Monday."]}])
    verdicts = ({"verdicts": [{"id": "a1", "quote": quote, "verdict": "PASS"}]} for quote in ("will arrive", second))
    server.answers("It should reach you on Monday.", *map(json.dumps, verdicts))
    assert (repo.json("evaluate")["fitness"], len(server.requests)) == (score, 3)
