import csv
import io
import json

import pytest
import yaml
from hypothesis import given
from hypothesis import strategies as st
from openpyxl import Workbook

from hyperagents.errors import InputError
from hyperagents.formats.results import read_predictions, read_report
from hyperagents.formats.tasks import read_tasks
from hyperagents.spec.config import parse_config

CELLS = st.text(st.sampled_from("a0 ,;\t|\"'\né#:-"), min_size=1, max_size=8).map(str.strip).filter(bool)
ROWS = st.lists(st.tuples(CELLS, CELLS | st.sampled_from(["NA", "007", "1.10", "no"])), min_size=1, max_size=4)
ENCODINGS = st.sampled_from(["utf-8", "utf-8-sig", "utf-16", "cp1252"])


@pytest.fixture(scope="module")
def read(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")

    def run(name, data, reader=None):
        (folder / name).write_bytes(data if isinstance(data, bytes) else data.encode())
        return reader(folder / name) if reader else read_tasks(folder / name, name)

    return run


def tasks_of(rows):
    return [{"question_id": f"00{n}", "input": a, "expected": b} for n, (a, b) in enumerate(rows)]


def table(header, rows, separator, end, is_messy):
    text = io.StringIO()
    writer = csv.writer(text, delimiter=separator, lineterminator=end)
    above = [["Tasks"], []] * is_messy
    writer.writerows([*above, [name.title() if is_messy else name for name in header], *rows, *[[""] * 3] * is_messy])
    return text.getvalue()


@given(ROWS, st.sampled_from(",;\t|"), st.sampled_from(["\n", "\r\n"]), ENCODINGS, st.booleans())
def test_a_table_reads_the_same_however_it_was_saved(read, rows, separator, end, encoding, is_messy):
    text = table(["id", "question", "answer"], [task.values() for task in tasks_of(rows)], separator, end, is_messy)
    assert read("tasks.txt", text.encode("utf-8" if "éééé" in text else encoding)) == tasks_of(rows)


@given(ROWS, st.sampled_from(",;\t"), ENCODINGS, st.booleans())
def test_so_do_predictions(read, rows, separator, encoding, is_messy):
    text = table(["question_id", "prediction"], [(n, a) for n, (a, _) in enumerate(rows)], separator, "\r\n", is_messy)
    found = read("p.csv", text.encode("utf-8" if "éééé" in text else encoding), read_predictions)
    assert [row.cells["prediction"] for row in found.rows.values()] == [a for a, _ in rows]


@given(
    ROWS, st.sampled_from(["json", "jsonl", "yaml"]), st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]), st.booleans()
)
def test_json_lines_and_yaml_are_told_by_their_shape(read, rows, kind, encoding, is_named):
    tasks = tasks_of([*rows, ("x", "y")])
    text = {"json": json.dumps(tasks), "jsonl": "\r\n\r\n".join(map(json.dumps, tasks)), "yaml": yaml.safe_dump(tasks)}[
        kind
    ]
    assert read(f"tasks.{kind if is_named else 'txt'}", text.encode(encoding)) == tasks


@given(
    st.binary(max_size=40) | st.text('input,;"\n{}[]:- &*a', max_size=30).map(str.encode),
    st.sampled_from(["json", "csv", "yaml"]),
)
def test_anything_else_is_refused_by_name(read, data, kind):
    try:
        assert all("question_id" in task for task in read(f"t.{kind}", data))
    except InputError as error:
        assert str(error).startswith(f"t.{kind}")


def test_yaml_keeps_what_was_typed(read):
    found = read("t.yaml", "- {id: 007, prompt: 1.10, expected: no, must_pass: true}")
    assert found == [{"question_id": "007", "input": "1.10", "expected": "no", "must_pass": True}]


def workbook(*sheets):
    writer = Workbook()
    for rows in sheets:
        sheet = writer.create_sheet()
        for row in rows:
            sheet.append(row)
        sheet["A4"].number_format = "000"
    writer.save(saved := io.BytesIO())
    return saved.getvalue()


def test_a_workbook(read):
    rows = [["My tasks"], [], ["ID", "Input", "Expected", "Must pass"], [7, "a", "NA", True], [], [8, "b", 2.5]]
    assert read("t.xlsx", workbook([["notes"]], rows)) == [
        {"question_id": "007", "input": "a", "expected": "NA", "must_pass": True},
        {"question_id": "8", "input": "b", "expected": "2.5"},
    ]


@pytest.mark.parametrize(
    ("name", "data", "why"),
    [
        ("t.csv", "id,input\n1,a\n1,b\n", 'same question_id, "1"'),
        ("t.csv", "input,expected\na,b,c\n", "row 2 has more cells"),
        ("t.csv", 'input,expected\n"a,b\nc,d\n', "never closed"),
        ("t.csv", "a,b\nc,d\n", "no row names the columns"),
        ("t.csv", "input,Input\na,b\n", "two columns"),
        ("t.csv", "input\nこんにちは。\n".encode("shift_jis"), "Save the file as UTF-8"),
        ("t.yaml", "- input: a\n  input: b\n", "appears twice"),
        ("t.jsonl", '{"input": "a"}\n{"input": "b"}\n{"input"\n', "line 3"),
        ("t.xlsx", workbook([["input"], ["a"]], [["input"], ["b"]]), "both have tasks"),
        ("t.xlsx", workbook([["input"], ["=1+1"]]), "formula in A2"),
    ],
    ids=lambda value: value[:12] if isinstance(value, str) else "bytes",
)
def test_an_ambiguous_file_gets_its_cause(read, name, data, why):
    with pytest.raises(InputError, match=why):
        read(name, data)


def test_promptfoo(read):
    read("more.csv", "input\nJune\n")
    config = "prompts: ['On {{ input }}.']\nproviders: [echo]\n"
    config += "defaultTest: {assert: [{type: contains, value: '{{input}}'}]}\n"
    found = read(
        "p.yaml",
        config + "tests:\n- vars: {input: May}\n  assert: [{type: llm-rubric, value: Kind}]\n- file://more.csv\n",
    )
    assert [(task["input"], [own["value"] for own in task["assertions"]]) for task in found] == [
        ("On May.", ["May", "Kind"]),
        ("On June.", ["June"]),
    ]


def test_promptfoos_lists_stand_for_a_test_each(read):
    config = "prompts: ['{{a}} {{b}}']\nproviders: [echo]\ntests:\n- vars: {a: [x, y], b: [p, q]}\n"
    assert [task["input"] for task in read("p.yaml", config)] == ["x p", "x q", "y p", "y q"]
    assert len(read("p.yaml", config + "  options: {disableVarExpansion: true}\n")) == 1
    assert len(read("p.yaml", config.replace("[x, y]", "[{role: user}, {role: assistant}]"))) == 2


def test_plugin_cases(bare):
    bare.write("evals/one/prompt.md", "---\nmax_turns: 3\n---\nDo it.\n")
    bare.write("evals/one/graders/a.md", "---\ntype: llm\n---\nIt is done.\n")
    bare.write(
        "evals/two/case.yaml",
        "execution: {prompt: Go}\ngraders: [{type: regex, pattern: x, flags: i, match: not_contains}]",
    )
    assert read_tasks(bare.root / "evals", "evals") == [
        {"question_id": "one", "input": "Do it.", "assertions": ["It is done."], "as_typed": True, "max_turns": 3},
        {
            "question_id": "two",
            "input": "Go",
            "assertions": [{"type": "not-regex", "value": "(?i)x", "in": "reply"}],
            "as_typed": True,
        },
    ]


def test_letter_case_in_a_config_and_a_report(read):
    assert parse_config({"Domains": {"Mine": {"Builtin": "prompt", "TASKS": "t"}}}).domains["Mine"].tasks == "t"
    assert (
        read("r.json", '{"Accuracy": 0.5}'.encode("utf-16"), lambda path: read_report(path, "accuracy", [0, 1])).score
        == 0.5
    )


def test_a_reporter_gets_single_rows_as_its_harness_wrote_them(repo):
    repo.write("prompt.md", "Handle refunds.")
    repo.add_domain("support", 3, after='del report["scores"]')
    for name, old, new in [
        (
            "harness",
            'newline="") as file:\n    csv.writer(file)',
            'newline="", encoding="utf-16") as file:\n    csv.writer(file, delimiter=";")',
        ),
        ("report", 'newline="")))', 'newline="", encoding="utf-16"), delimiter=";"))'),
    ]:
        repo.write(f"support/{name}.py", repo.read(f"support/{name}.py").replace(old, new))
    assert sorted(task["score"] for task in repo.json("domain", "check")["domains"][0]["tasks"]) == [0, 0, 1]


@pytest.mark.parametrize(
    ("name", "data", "pairs"),
    [
        ("t.csv", "task,question,expected,answer\nSums,2+2?,,4\n", [("Sums\n\n2+2?", "4")]),
        ("t.tsv", 'input\texpected\n"Hi" is what?\tA\n5" nail\tB\n', [('"Hi" is what?', "A"), ('5" nail', "B")]),
        ("t.yaml", "- {query: a, expected: Paris}\n- {query: b, expected: }", [("a", "Paris"), ("b", None)]),
        ("t.json", '[{"question_id": 1, "input": "a", "expected": "b", "vars": {"c": 1}}]', [("a", "b")]),
    ],
)
def test_no_part_of_a_task_is_lost(read, name, data, pairs):
    assert [(task["input"], task.get("expected")) for task in read(name, data)] == pairs


def test_promptfoos_answer_column_is_no_part_of_the_input(read):
    read("tests.csv", "question,__expected\nCapital?,contains: Paris\n")
    (task,) = read("p.yaml", "prompts: [file://p.txt]\nproviders: [echo]\ntests: file://tests.csv")
    assert (task["input"], task["assertions"]) == ("Capital?", [{"type": "contains", "value": "Paris"}])


def test_a_task_with_an_id_keeps_its_criteria_under_any_name(read):
    task = {"question_id": "a", "input": "P", "evaluation_criteria": ["Kind"], "graders": [{"type": "is-json"}]}
    assert read("a.json", json.dumps([task]))[0]["assertions"] == ["Kind", {"type": "is-json"}]
    scripts = task | {"graders": ["first", "second"], "assertions": [{"op": "eq"}]}
    assert read("b.json", json.dumps([scripts]))[0]["assertions"] == [{"op": "eq"}, "Kind"]
