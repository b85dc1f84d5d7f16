from random import Random

import pytest

from hyperagents.errors import Refused
from hyperagents.proposing.edits import Edit, apply_edits
from hyperagents.proposing.mechanical import add_example, delete
from hyperagents.proposing.request import ProposalRequest, ScoredExample
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task
from hyperagents.spec.variant import Variant


def edited(text, *changes):
    return apply_edits(Variant({"p": text.encode()}), [Edit("p", old, new) for old, new in changes]).texts["p"]


@pytest.mark.parametrize(
    ("text", "changes", "why"),
    [
        ("a\nb\n", [("a", "x"), ("c", "y")], "edit 2.* 0 times"),
        ("aaa", [("aa", "x")], "2 times"),
        ("abc", [("ab", "x"), ("bc", "y")], "overlap"),
        ("abc", [], "0 edits"),
        ("abc", [("", "x")] * 7, "7 edits"),
        ("a b c b", [("a[...]b", "x")], "2 times"),
        ("a b", [("[...]", "[...] c")], "in full"),
        ("a b", [("b[...]a", "x")], "0 times"),
    ],
)
def test_edits_apply_together_or_not_at_all(text, changes, why):
    with pytest.raises(Refused, match=why):
        edited(text, *changes)


def test_inserting_twice_before_a_marker_leaves_the_rest_alone():
    text = "top \n<!-- START -->\n<!-- END -->\nbottom\t"
    for line in ("one", "two"):
        text = edited(text, ("<!-- END -->", f"{line}\n<!-- END -->"))
    assert edited(text, ("", "last")) == "top \n<!-- START -->\none\ntwo\n<!-- END -->\nbottom\t\nlast"


@pytest.mark.parametrize(
    ("old", "result"),
    [("Be [...] kind.", "# A\nx\n# B\n"), ("[...]", "x\n"), ("Be very\nvery   kind.", "# A\nx\n# B\n")],
)
def test_a_section_or_a_file_is_rewritten_without_quoting_it_and_spacing_may_differ(old, result):
    assert edited("# A\nBe very very\nkind.\n# B\n", (old, "x")) == result


def test_line_ends_follow_the_file():
    assert edited("→ a\r\n日本語\r\nc\r\n", ("a\n日本語", "x\ny"), ("", "z")) == "→ x\r\ny\r\nc\r\nz\r\n"


def brief(text, seed=0, question="2 + 2?"):
    task = Task(key="k", cluster="c", data={"question_id": 1, "input": question, "expected": 4})
    shown = [ScoredExample("d", task, Outcome(score=0))]
    return ProposalRequest(Variant({"p.md": text.encode()}), shown, [], [], [], lambda variant: None, Random(seed))


def test_an_example_is_added_or_takes_the_place_of_another():
    first = add_example(brief("Add up.\n")).variant.texts["p.md"]
    assert first == "Add up.\n\nExamples:\n\nInput: 2 + 2?\nOutput: 4\n"
    assert add_example(brief(first)) is None
    later = {add_example(brief(first, seed, "3 + 1?")).variant.texts["p.md"] for seed in range(20)}
    assert later == {first.replace("2 + 2", "3 + 1"), first + "\nInput: 3 + 1?\nOutput: 4\n"}


def test_delete_takes_a_whole_line_block_or_example_and_never_front_matter():
    head, parts = "---\nname: a\n---\n", ["One.\n", "```\na\n\nb\n```\n", "\nInput: x\nOutput: y\n"]
    results = {delete(brief(head + "".join(parts), seed)).variant.texts["p.md"] for seed in range(30)}
    assert results == {head + "".join(part for part in parts if part is not gone) for gone in parts}
