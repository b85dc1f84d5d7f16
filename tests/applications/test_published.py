"""Files in the shapes in which benchmarks are published. The rows are our own."""

import gzip
import json

import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.builtin.scoring import SCORERS
from hyperagents.errors import InputError
from hyperagents.evaluation import splits
from hyperagents.formats.tasks import read_tasks
from hyperagents.judging.criteria import is_quoted
from hyperagents.spec.config import DomainConfig
from tests.support.server import completion


def lines(rows):
    return "".join(json.dumps(row) + "\n" for row in rows).encode()


def worked(a, b):
    question = f"A shelf holds {a} jars. How many are on {b} shelves?"
    row = {"question": question, "answer": f"There are {a}*{b}=<<{a}*{b}={a * b}>>{a * b} jars.\n#### {a * b}"}
    return row, question, f"Each has {a}. So there are {a * b:,} jars.", f"It is {a}, {b}, {a + b} or {a * b}."


def chosen(question, target, right, wrong):
    return {"input": question, "target": target}, question, right, wrong


def program(name, body, test):
    prompt = f'def {name}(x):\n    """The {name} of x."""\n'
    row = {
        "task_id": f"Own/{name}",
        "prompt": prompt,
        "canonical_solution": f"    return {body}\n",
        "entry_point": name,
    }
    row["test"] = f"\nMETADATA = {{}}\n\ndef check(candidate):\n    assert {test}\n"
    right = f"First I think.\n```python\ndef {name}(x):\n    return {body}\n```\nUse it so:\n```python\n{name}(1)\n```"
    return row, name, right, f"```python\nimport sys\ndef {name}(x):\n    sys.exit(0)\n```"


def instructed(key, prompt, words):
    row = {"key": key, "prompt": prompt, "instruction_id_list": ["length:words"], "kwargs": [{"num_words": words}]}
    return row, prompt, "word " * words, "either this or that or the other one"


OPTIONS = "Which is a tree?\nOptions:\n(A) rose\n(B) fern\n(C) oak"
BENCHMARKS = {
    "test.jsonl": [worked(6, 7), worked(250, 40), worked(8, 3)],
    "task.json": [
        chosen(
            OPTIONS, "(C)", "(A) is a flower, and (B) is not one. So the answer is (C).", "(A) rose\n(B) fern\n(C) oak"
        ),
        chosen(
            "not False is", "True", "not False is not False. So the answer is True.", "The answer is True or False."
        ),
        chosen("Sort: pear fig", "fig pear", "f comes first. So the answer is fig pear.", "fig pear, or pear fig"),
        chosen("Four twos make", "8", "2 + 2 is 4, so the answer is 8.", "The answer is 18."),
    ],
    "Own.jsonl.gz": [program("double", "2 * x", "candidate(4) == 8"), program("negative", "-x", "candidate(4) == -4")],
    "input_data.jsonl": [instructed(1000, "Say three words.", 3), instructed(1001, "Greet me in two words.", 2)],
}


@pytest.mark.parametrize("file", BENCHMARKS)
def test_a_model_that_is_right_aloud_scores_1_and_one_that_lists_the_options_scores_0(bare, providers, file):
    rows = [row for row, *_ in BENCHMARKS[file]]
    data = json.dumps({"canary": "x", "examples": rows}).encode() if file == "task.json" else lines(rows)
    bare.write(file, "").write_bytes(gzip.compress(data) if file.endswith(".gz") else data)
    bare.write("prompt.txt", "Solve it.")
    if file == "input_data.jsonl":
        bare.write(
            "checks.py", "def score(response, kwargs):\n    return len(response.split()) == kwargs[0]['num_words']\n"
        )
    bare.commit()
    bare.run("init", "--tasks", file, "--model", "gpt-4o-mini")
    for place, fitness in ((0, 1), (1, 0)):
        replies = {asked: replies[place] for _, asked, *replies in BENCHMARKS[file]}
        providers.answer = lambda request, replies=replies: completion(
            next(reply for asked, reply in replies.items() if asked in request["messages"][-1]["content"])
        )
        assert bare.json("evaluate", "--split", "all", "--yes")["fitness"] == fitness


@pytest.mark.parametrize(
    ("reply", "expected", "score"),
    [
        ("6 x 7 = 42. The answer is 42 (6 times 7).", 42, 1),
        ("The answer is 6 * 7 = 42.", 42, 1),
        ("**Final answer:** $1,250.00", "x\n#### 1250", 1),
        ("So \\boxed{\\frac{1}{2}}", "thus $\\boxed{\\dfrac{1}{2}}$.", 1),
        ("The answer is 41. No, I slipped in the last step. The answer is 42.", 42, 1),
        ("The answer is 41. The answer is 42.", 42, 0),
        ("41\n42", 42, 0),
        ("The answer is 42 or 41.", 42, 0),
        ("\\boxed{41} \\boxed{42}", 42, 0),
        ("B", "(B)", 1),
        ("The answer is B, because A is too small.", "B", 1),
        ("I would pick A since B is too big.", "A", 1),
        ("The answer is (A), (B) or (C).", "(A)", 0),
        ("The answer is A. The answer is B.", "B", 0),
        ("not True is False", "True", 0),
        ("not True is False", "False", 1),
        ("Yes, no, maybe", "no", 0),
        ("The answer is not valid.", "invalid", 1),
        ("The answer is ] ).", "] )", 1),
        ("The answer is:\n(A)\n(B)\n(C)", "(A)", 0),
        ("Answer:\n- 18\n- 19", 18, 0),
        ("The answer is 18. Or 19. Or 20.", 18, 0),
        ("The answer is (A) or B or C.", "(A)", 0),
        ("\\boxed{17}\nor\n\\boxed{18}", 18, 0),
        ("The answer is not (B).", "(B)", 0),
        ("It is not a valid argument.", "valid", 0),
        ("It isn't valid.", "invalid", 1),
        ("I have no idea.", "no", 0),
        ("\\boxed{\\frac{3}{4}}", 4, 0),
        ("\\boxed{3\\pi}", 3, 0),
        ("The answer is 2^10", 2, 0),
        ("Since 9 * 2 = 18, she makes 18 dollars.", 18, 1),
        ("**Final Answer:**\n\nShe sells 9 eggs and makes $18.", 18, 1),
        ("The answer is:\n\\[\n18\n\\]", 18, 1),
        ("\\boxed{\\$70,\\!000}", 70000, 1),
        ("\\boxed{\\text{Paris}}", "Paris", 1),
        ("The answer is St. Louis.", "St. Louis", 1),
        ("The total is **18**.\n\nLet me know if you need more help!", 18, 1),
        ("Yes, there is no problem.", "yes", 1),
    ],
)
def test_the_answer_at_which_a_reply_arrives(reply, expected, score):
    assert SCORERS["answer"](reply, expected, {})[0] == score


@pytest.mark.parametrize("expected", [1, "1", "B", "oak tree"])
def test_a_choice_is_known_by_its_place_its_letter_or_its_text(expected):
    task = {"choices": ["oak", "oak tree", "fern"]}
    replies = ["It is (B).", "Answer: oak tree", "Answer: oak", "oak tree or fern"]
    assert [SCORERS["answer"](reply, expected, task)[0] for reply in replies] == [1, 1, 0, 0]


@given(st.text(max_size=80), st.sampled_from(["(B)", "42", "True", "some words"]))
def test_any_reply_can_be_scored(reply, expected):
    assert SCORERS["answer"](reply, expected, {})[0] in (0, 1)


@pytest.mark.parametrize(
    ("reply", "expected", "score"),
    [
        ("1,000", 1000, 1),
        ("$18.00", "18", 1),
        ("7", "007", 0),
        ("cafe\u0301", "caf\xe9", 1),
        ("it\u2019s \uff21", "it's a", 1),
        ("x\xb2", "x2", 0),
    ],
)
def test_equal_things_are_exactly_equal(reply, expected, score):
    assert SCORERS["exact"](reply, expected, {})[0] == score


def test_a_judge_may_straighten_quotation_marks():
    assert is_quoted("it's cafe\u0301", ["So it\u2019s caf\xe9."])


@pytest.mark.parametrize(
    ("made", "score"),
    [
        ([{"name": "find", "arguments": {"city": "Oslo", "days": 2, "more": 1}}], 1),
        ([{"name": "find", "arguments": {"city": "Oslo", "days": 3}}], 0.5),
        ([{"name": "find", "arguments": {"city": "Oslo", "days": 2}}, {"name": "book"}], 0.5),
        ([{"name": "book", "arguments": {"city": "Oslo", "days": 2}}], 0),
        ([], 0),
    ],
)
def test_a_call_is_scored_by_its_name_and_its_arguments(made, score):
    expected = [{"type": "function", "function": {"name": "find", "arguments": '{"city": "Oslo", "days": 2}'}}]
    assert SCORERS["tool"](json.dumps(made), expected, {})[0] == score
    assert SCORERS["tool"](json.dumps(made), "none", {})[0] == (not made)


ASKED = {"role": "user", "content": "Q"}


@pytest.mark.parametrize(
    ("file", "content", "fields", "task_input"),
    [
        ("a.csv", "Text,Label\nQ,A\n", {}, "Q"),
        ("a.csv", "ticket;team\nQ;A\n", {"input": "ticket", "expected": "team"}, "Q"),
        ("a.csv", "tone,note,expected\nQ,R,A\n", {}, "tone: Q\nnote: R"),
        ("a.csv", "input;expected;tolerance\nQ;A;0,1\nTotal;;0,1\n", {}, "Q"),
        ("a.json", [{"one": "Q", "two": "R", "label": 0, "label_text": "A"}], {}, "one: Q\ntwo: R"),
        ("a.csv", "Ticket #,Customer Message,Correct Queue\n7,Q,A\n", {}, "Q"),
        ("a.json", [{"problem": "Q", "solution": "A"}], {}, "Q"),
        ("a.json", [{"input": "Q", "output": "A"}], {}, "Q"),
        ("a.json", [{"instruction": "Q", "input": "", "output": "A"}], {}, "Q"),
        ("a.json", [{"inputs": {"topic": "Q"}, "outputs": {"label": "A"}}], {}, "Q"),
        ("a.json", [{"messages": [ASKED, {"role": "assistant", "content": "A"}]}], {}, [ASKED]),
        (
            "a.json",
            {"v": {"all": [{"q": "Q", "a": {"text": ["A"]}}]}},
            {"rows": "v.all", "input": "q", "expected": "a.text.0"},
            "Q",
        ),
    ],
)
def test_the_usual_names_are_known_and_any_others_can_be_given(bare, file, content, fields, task_input):
    (task,) = read_tasks(bare.write(file, content), file, fields=fields)
    assert (task["input"], task["expected"]) == (task_input, "A")


def test_parquet_is_read(tmp_path):
    pq.write_table(
        pa.Table.from_pylist([{"question": "Q", "choices": ["a", "b"], "answer": 1}]), tmp_path / "a.parquet"
    )
    (task,) = read_tasks(tmp_path / "a.parquet", "a.parquet", fields={})
    assert (task["input"], task["choices"], task["expected"]) == ("Q", ["a", "b"], 1)


@pytest.mark.parametrize(
    ("data", "message"),
    [
        (gzip.compress(b'{"text": "Q"}\n' * 99)[:-12], "a.jsonl: not a readable gzip file"),
        (b"PAR1 and no more", "a.jsonl: not a readable Parquet file"),
        (lines([{"text": "Q", "label": "A"}, {"label": "A"}]), 'a.jsonl: task 2 has nothing under "text"'),
        (lines([{"text": "Q", "response": "R", "category": "A"}]), 'could be "response" or "category"'),
        (lines([{"q": "Q", "a": "A"}]), r'a.jsonl: none of its keys \(q, a\) .* "fields"'),
    ],
)
def test_a_bad_file_is_named_with_the_row_and_the_cause(tmp_path, data, message):
    (tmp_path / "a.jsonl").write_bytes(data)
    with pytest.raises(InputError, match=message):
        read_tasks(tmp_path / "a.jsonl", "a.jsonl", fields={})


def test_a_sample_is_the_same_each_time_and_a_larger_one_includes_it(repo):
    def tasks(size):
        config = DomainConfig(harness="h", reporter="r", tasks="support/tasks.json", max_tasks=size)
        return [task["question_id"] for task, _ in splits.load(repo.root, config).tasks]

    assert len(tasks(30)) == 30
    assert tasks(30) == tasks(60)[:30]


@pytest.mark.parametrize("reply", ["Vitamin C", "Answer: B) Vitamin C", "It is not (A). So it is vitamin C."])
def test_a_letter_in_a_choices_text_is_no_choice(reply):
    task = {"choices": {"label": ["1", "2", "3"], "text": ["X-ray", "Vitamin C", "Iron"]}}
    assert SCORERS["answer"](reply, "2", task)[0] == 1


ADD = "def add(a, b):\n    return a + b\n"
CASE = "import unittest\nclass Sums(unittest.TestCase):\n    def test(self):\n        self.assertEqual(add(1, 2), 3)\n"


@pytest.mark.parametrize("test", [CASE, "if __name__ == '__main__':\n    assert add(1, 2) == 3"])
def test_code_is_found_among_other_blocks_and_every_kind_of_test_is_run(bare, providers, test):
    replies = {
        "after text": f"```text\nA plan\n```\nThen:\n```python\n{ADD}```\n```python\ndef test_add(): ...\n```",
        "with a helper": "```python\nfrom __future__ import annotations\nimport operator\n```\n1. So:\n   ```python\n"
        "   def add(a, b):\n       return operator.add(a, b)\n   ```",
        "wrongly": ADD.replace("+", "-"),
        "not at all": "pass",
    }
    bare.write("tasks.json", [{"text": f"Add, {how}", "test": test} for how in replies])
    bare.write("prompt.txt", "Solve it.")
    bare.commit()
    bare.run("init", "--model", "gpt-4o-mini")
    providers.answer = lambda request: completion(replies[request["messages"][-1]["content"].removeprefix("Add, ")])
    assert bare.json("evaluate", "--split", "all", "--yes")["fitness"] == 0.5
