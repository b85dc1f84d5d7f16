import csv
import json
import re

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.errors import InputError, Refused
from hyperagents.formats.results import read_predictions, read_report
from hyperagents.formats.strings import read_string, write_string
from hyperagents.formats.tasks import read_tasks

AWKWARD = st.text(st.sampled_from("ab \"'\\\n\r\t{}#:,-é日\u2028"), max_size=20)
HOSTS = [
    ("a.py", "X", 'X = "old"  # note\nY = 2\n'),
    ("a.py", "X", "X = '''\\\nold\n'''.strip()\r\nY = 2\r\n"),
    ("a.py", "C.X", 'class C:\n    X: str = (\n        "o"\n        "ld"\n    )\nY = 2\n'),
    ("a.py", "X.k", 'X = {"é": 1, "k": r"""old"""}\nY = 2\n'),
    ("a.json", "a.1.b", '\ufeff{"a": ["x", {"b": "old"}],  "Y": 2}\n'),
    ("a.yaml", "a.b", "a:\n  b: |\n    old\n\nY: 2\n"),
    ("a.yaml", "a", "a: old # note\nY: 2\n"),
    ("a.yaml", "a", "a: >-\n  old\n  text\nY: 2\n"),
]


@given(st.sampled_from(HOSTS), AWKWARD)
def test_a_string_is_written_back_exactly_and_its_neighbours_stay(host, value):
    path, key, source = host
    written = write_string(path, source.encode(), key, value)
    assert read_string(path, written, key) == value
    assert written.startswith(source[:3].encode()) and written.endswith(source[source.index("Y") - 1 :].encode())


def test_an_f_string_cannot_gain_code():
    source = b'X = f"Hi {name}"\n'
    assert write_string("a.py", source, "X", "Hello {name}") == b'X = f"Hello {name}"\n'
    with pytest.raises(Refused):
        write_string("a.py", source, "X", "Hi {name} {exit()}")


def test_a_missing_string_lists_those_there_are():
    with pytest.raises(InputError, match="It has: SYSTEM"):
        read_string("a.py", b'SYSTEM = "hi"', "PROMPT")


@given(answers=st.lists(AWKWARD.map(lambda text: text.lstrip(" ")), min_size=1, max_size=4))
def test_predictions_round_trip(tmp_path_factory, answers):
    path = tmp_path_factory.getbasetemp() / "predictions.csv"
    with path.open("w", newline="", encoding="utf-8-sig") as file:
        csv.writer(file).writerows([("question_id", "prediction"), *enumerate(answers)])
    assert [row.cells["prediction"] for row in read_predictions(path).rows.values()] == answers


@pytest.mark.parametrize("value", ["NaN", "Infinity", "true", "85", '"0.5"', "-0.1", "[1]"])
def test_a_score_that_is_not_a_number_in_range_is_named(tmp_path, value):
    (tmp_path / "r").write_text(f'{{"score": {value}}}')
    with pytest.raises(InputError, match=r'report\.json: "score"'):
        read_report(tmp_path / "r", "score", [0, 1])


def test_another_range_is_scaled_and_may_run_downwards(tmp_path):
    (tmp_path / "r").write_text('{"errors": 2}')
    assert read_report(tmp_path / "r", "errors", [10, 0]).score == 0.8


@pytest.mark.parametrize(
    ("content", "why"),
    [
        ("", "empty"),
        ("[]", "no tasks"),
        ("[{", "line 1, column 3"),
        ('{"things": []}', "expected a list"),
        ('[{"input": "x"}, {"question_id": 2}]', 'task 1 needs a "question_id"'),
        ('[{"question_id": 1}, {"question_id": "1"}]', "tasks 1 and 2"),
        ('[{"question_id": 1, "input": "a", "input": "b"}]', "appears twice"),
        ('[{"question_id": 1, "must_pass": "a"}]', "neither true nor false"),
    ],
)
def test_a_bad_task_file_is_named_with_its_cause(tmp_path, content, why):
    (tmp_path / "t").write_text(content)
    with pytest.raises(InputError, match=f"^tasks.json: .*{re.escape(why)}"):
        read_tasks(tmp_path / "t", "tasks.json")


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_tasks_keep_every_key_in_any_unicode_encoding(tmp_path, encoding):
    tasks = [{"question_id": 7, "input": "日本語", "mine": {"a": [1]}}]
    (tmp_path / "t").write_text(json.dumps(tasks, ensure_ascii=False), encoding=encoding)
    assert read_tasks(tmp_path / "t", "t") == tasks
