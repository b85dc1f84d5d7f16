import json

import pytest

from hyperagents.formats.files import decode
from hyperagents.formats.inspection import inspect
from hyperagents.formats.results import read_predictions

POLISH = "id,input,expected\n1,Jak się masz?,Dobrze\n2,Ile to jest?,Dwa\n".encode("cp1250")
WARNING = "tasks.csv is not UTF-8, and was read as cp1252. If letters look wrong, save it as UTF-8."


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252"])
@pytest.mark.parametrize("cell", ["é", "£5 ± ½ °C", "déjà été créé", "“5 €…”", "#:é:é|::éé:", "charset=cp1252 é"])
def test_a_short_file_keeps_its_text_and_can_be_written_back(cell, encoding):
    text = f"input,expected\r\n{cell},a\r\n"
    decoded = decode(text.encode(encoding), "t")
    assert (decoded.text, decoded.encoding) == (text, encoding)


@pytest.mark.parametrize("cell", ["a\u200bb\xa0", "\x1b[31mé\x1b[0m", "Ã©", "ÀÉÎÕÜ", "─┼─ ≤ ∑"])
def test_utf_8_that_looks_odd_is_still_utf_8(cell):
    text = json.dumps([{"input": cell}], ensure_ascii=False)
    assert decode(text.encode(), "t").text == text


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize("title", ["# → evals", "# ✨ x", "✅ a,b", "N°;Q", "€5 ±2 a,b"])
def test_signs_at_the_start_of_a_file_do_not_change_its_encoding(title, encoding):
    text = f"{title}\n- input: café\n"
    decoded = decode(text.encode(encoding), "t")
    assert (decoded.text, decoded.encoding) == (text, encoding)


@pytest.mark.parametrize(("encoding", "named"), [("utf-8", []), ("utf-8-sig", []), ("utf-16", ["utf-16"])])
def test_inspect_names_any_encoding_but_utf_8(tmp_path, encoding, named):
    (tmp_path / "tasks.csv").write_text("input\nJak się masz?\n", encoding=encoding)
    warnings = inspect(tmp_path / "tasks.csv", "tasks.csv")["warnings"]
    assert warnings == [WARNING.replace("cp1252", name) for name in named]


@pytest.mark.parametrize("text", ["input\nжизнь\n", "input,expected\nжизнь,шли\n"])
def test_another_code_page_is_warned_of_wherever_its_letters_start(tmp_path, text):
    (tmp_path / "tasks.csv").write_text(text, encoding="cp1251")
    assert inspect(tmp_path / "tasks.csv", "tasks.csv")["warnings"] == [WARNING]


def test_an_included_file_is_named_once(tmp_path):
    (tmp_path / "tasks.csv").write_bytes(POLISH)
    (tmp_path / "p.yaml").write_text("prompts: [a]\nproviders: [echo]\ntests: [file://tasks.csv, file://tasks.csv]")
    assert inspect(tmp_path / "p.yaml", "p.yaml")["warnings"] == [WARNING]


def test_each_command_says_which_encoding_it_took(repo):
    repo.write("prompt.md", "Handle refunds.")
    repo.add_domain("support", 3)
    (repo.root / "tasks.csv").write_bytes(POLISH)
    assert repo.json("inspect", "tasks.csv")["warnings"] == [WARNING]
    assert WARNING in repo.json("tasks", "import", "tasks.csv", "support")["notes"]
    config = json.loads(repo.read(".hyperagents/config.json"))
    config["domains"]["support"]["more_tasks"] = ["tasks.csv"]
    repo.write(".hyperagents/config.json", json.dumps(config))
    assert WARNING in repo.json("domain", "check")["domains"][0]["notes"]
    assert WARNING in repo.json("evolve", "--dry-run")["warnings"]


def test_an_answer_that_was_cut_inside_a_character_spoils_no_other(tmp_path):
    (tmp_path / "p.csv").write_bytes("question_id,prediction\na,“café”\nb,café".encode()[:-1])
    rows = read_predictions(tmp_path / "p.csv").rows
    assert [row.cells["prediction"] for row in rows.values()] == ["“café”", "caf\ufffd"]
