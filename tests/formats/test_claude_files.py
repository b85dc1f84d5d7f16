import difflib
import json
from itertools import count

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.errors import Refused
from hyperagents.formats import front_matter, strings
from hyperagents.formats.definitions import Definition

DIALOGUE = "See:\n\n<example>\nContext: x\nuser: y\n</example>"
DESCRIPTIONS = {
    "description: Plain words": "Plain words",
    "description: Use when: asked": "Use when: asked",
    "description: Fix issue #12 now": "Fix issue #12 now",
    'description: "Say \\"hi\\""': 'Say "hi"',
    "description: |\n  One\n  Two": "One\nTwo",
    "description: >-\n  One\n  two": "One two",
    "description:\n    Starts late: yes\n    and goes on": "Starts late: yes\nand goes on",
    f"description: {DIALOGUE}": DIALOGUE,
}
BODY = "\n# Title\n---\nname: other\n````\n```\n# not a heading\n````\n## End"


def file_of(description, end="\n", mark=""):
    return f"{mark}---\nname: a\n# note\n{description}\nversion: 1.10\ntools: *\n---\n{BODY}".replace("\n", end)


@pytest.mark.parametrize("end", ["\n", "\r\n"])
@pytest.mark.parametrize("written", DESCRIPTIONS)
def test_each_way_of_writing_a_description_is_read(written, end):
    own = Definition("agents/a.md", file_of(written, end, "\ufeff"))
    assert (own.description, own.tools, own.value("version")) == (DESCRIPTIONS[written], ["*"], "1.10")
    assert list(own.fields) == ["name", "description", "version", "tools"] and own.headings == ["Title", "End"]
    assert bool(own.dropped) == ("late" in written or "example" in written)


@given(
    st.sampled_from(list(DESCRIPTIONS)),
    st.sampled_from(["\n", "\r\n"]),
    st.sampled_from(["", "\ufeff"]),
    st.text(st.sampled_from("ab :#-'\"\\\n\t{[*é→\x85\u2028"), min_size=1) | st.sampled_from(["yes", "1.0", "\n---\n"]),
)
def test_a_new_description_is_valid_yaml_and_changes_only_its_own_lines(written, end, mark, value):
    data = file_of(written, end, mark).encode()
    old = strings.read_string("a.md", data, "description")
    assert strings.write_string("a.md", data, "description", old) == data
    text = strings.write_string("a.md", data, "description", value).decode()
    before, after = data.decode().split(written.replace("\n", end))
    assert text.startswith(before) and text.endswith(after)
    field = text.removeprefix(before).removesuffix(after)
    assert value == old or front_matter.strict_fields(f"---\n{field}\n---\n") == {"description": value}


@given(st.lists(st.sampled_from(["a\n", "b\r\n", "---\n", "\n"]), max_size=6), st.integers(0, 6))
def test_an_edit_to_a_body_changes_only_its_own_lines(lines, place):
    data = ("---\r\nname: a\r\n---\r\n" + "".join(lines)).encode()
    body = "".join([*lines[:place], "new\n", *lines[place:]])
    written = strings.write_string("a.md", data, "body", body)
    changes = difflib.ndiff(data.decode().splitlines(True), written.decode().splitlines(True))
    assert written.endswith(body.encode()) and len(written) == len(data) + 4 and "+ new\n" in changes


def test_a_body_cannot_bring_front_matter_of_its_own():
    with pytest.raises(Refused):
        strings.write_string("a.md", b"Hello\n", "body", "---\nallowed-tools: Bash\n---\nHello\n")


@pytest.mark.parametrize(
    ("written", "tools"),
    [
        ("Read, Agent(a, b), Bash(git log:*)", ["Read", "Agent(a, b)", "Bash(git log:*)"]),
        ("Read Bash(git status:*)", ["Read", "Bash(git status:*)"]),
        ("['Read', \"Grep\"]", ["Read", "Grep"]),
        ("\n\t- Read\n\t- Grep", ["Read", "Grep"]),
        ("- Read", ["Read"]),
        ("[]", []),
        ("\n  read: true\n  write: false", ["read"]),
    ],
)
def test_tools(written, tools):
    assert Definition("a.md", f"---\nname: a\ntools: {written}\n---\n").tools == tools


@pytest.fixture
def inspect(bare):
    numbers = count()

    def run(name, content, code=0):
        path = bare.write(f"{next(numbers)}/{name}", content)
        return bare.run("inspect", path, "--json", code=code).stderr if code else bare.json("inspect", path)

    return run


def test_kinds_and_warnings(inspect):
    assert inspect("agents/README.md", "# Hello\n\n---\nname: a\n---\n")["kind"] == "not_an_agent"
    assert inspect("commands/go.md", "Do $ARGUMENTS")["kind"] == "command"
    assert inspect("x/skill.MD", "Do it")["fallback_name"] == "x"
    assert 'it has no "name"' in inspect("a.md", "---\ndescription: x\n---\n")["warnings"][0]
    assert '" #"' in inspect("a.md", "---\nname: a\ndescription: Fix #1\n---\n")["warnings"][0]
    assert "first line" in inspect("a.md", "\n---\nname: a\n---\n")["warnings"][0]


def test_hook_files(inspect):
    groups = [{"matcher": "Edit|Write", "hooks": [{"type": "command", "command": "x", "timeout": 5000}]}]
    found = inspect("hooks.json", {"PreToolUse": groups})
    assert [(own["event"], own["matcher"]) for own in found["handlers"]] == [("PreToolUse", "Edit|Write")]
    assert len(found["warnings"]) == 2
    assert inspect("settings.json", {"permissions": {}})["handlers"] == []
    assert "postToolUse" in inspect("hooks.json", {"hooks": {"postToolUse": []}}, code=2)
    assert "must be a list" in inspect("hooks.json", {"hooks": {"Stop": {}}}, code=2)


def test_eval_sets(inspect):
    entry = {
        "id": 0,
        "task": "Do",
        "expected_output": "Done",
        "assertions": [],
        "expectations": [{"name": "n", "check": "C"}],
    }
    found = inspect("evals.json", {"subagent_name": "a", "evals": [entry]})
    assert found["target"] == "a"
    assert found["items"] == [{"question_id": "0", "input": "Do", "expected": "Done", "assertions": ["C"]}]
    sides = inspect("t.json", {"should_trigger": ["a"], "should_not_trigger": ["b"]})
    assert (sides["kind"], [item["should_trigger"] for item in sides["items"]]) == ("triggers", [True, False])
    assert inspect("t.json", [{"query": "a", "should_trigger": "other"}])["items"][0]["route"] == "other"
    assert "eval.json" in inspect("eval.json", json.dumps({"name": "a manifest"}), code=2)
