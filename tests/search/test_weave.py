import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.search.pooled.hunk_index import HunkIndex
from hyperagents.spec.variant import Variant

LINES = [
    "One.",
    "Two.",
    "- item",
    "",
    "## Head",
    "Examples:",
    "Input: a.",
    "Output: b",
    "```",
    "wrapped",
    "  inner",
    "1. Do",
    "<a>",
]
texts = st.lists(st.sampled_from(LINES), max_size=7).map("\n".join)


def one(text, path="p.md"):
    return Variant({path: text.encode()})


def split(old, new, path="p.md"):
    hunk_index = HunkIndex(one(old, path))
    return sorted(hunk_index.render([name]).texts[path] for name in hunk_index.absorb([], one(new, path)))


@given(texts, texts)
def test_a_proposals_hunks_together_are_the_proposal(old, new):
    hunk_index = HunkIndex(one(old))
    assert hunk_index.render(hunk_index.absorb([], one(new))) == one(new)
    assert hunk_index.render([]) == one(old)


@given(texts, st.lists(texts, min_size=2, max_size=4))
def test_each_proposal_in_a_line_is_reproduced_by_hunks_that_do_not_exclude_each_other(old, later):
    hunk_index, mix = HunkIndex(one(old)), frozenset()
    for text in later:
        mix = hunk_index.absorb(mix, one(text))
        assert not any(hunk_index.by_id[a].excludes(hunk_index.by_id[b]) for a in mix for b in mix if a != b)
        assert hunk_index.render(mix) == one(text)


@pytest.mark.parametrize(
    ("old", "new", "alone"),
    [
        ("Hi.\n", "Hi.\nA.\nB.\n", ["Hi.\nA.\n", "Hi.\nB.\n"]),
        ("Hi.", "Hi.\n- a\n  more\n- b", ["Hi.\n- a\n  more", "Hi.\n- b"]),
        ("Hi.\n", "Hi.\nA long\nsentence.\n", ["Hi.\nA long\nsentence.\n"]),
        ("Hi.\n", "Hi.\nUse:\n```\nA.\n\nB.\n```\n", ["Hi.\nUse:\n```\nA.\n\nB.\n```\n"]),
        (
            "Be kind.\nBe brief.\n",
            "Be very kind.\nBe very brief.\n",
            ["Be kind.\nBe very brief.\n", "Be very kind.\nBe brief.\n"],
        ),
        ("Be kind.\n", "New rule.\nBe very kind.\n", ["Be very kind.\n", "New rule.\nBe kind.\n"]),
        ("Hi.\n", "Hi.\n## Rules\n- a\n- b\n", ["Hi.\n## Rules\n- a\n", "Hi.\n## Rules\n- b\n"]),
    ],
)
def test_a_rewrite_is_split_where_it_can_be_taken_apart(old, new, alone):
    assert split(old, new) == alone


def test_code_is_split_only_where_the_diff_is():
    assert split("a = 1\n", "a = 1\nB = 2\n\nC = 3\n", "p.py") == ["a = 1\nB = 2\n\nC = 3\n"]


def test_examples_from_different_proposals_share_one_heading():
    hunk_index, start = HunkIndex(one("Hi.\n")), "Hi.\n\nExamples:\n"
    a, b, c = (f"\nInput: {name}.\nOutput: 1\n" for name in "abc")
    first, second = hunk_index.absorb([], one(start + a)), hunk_index.absorb([], one(start + b))
    third = hunk_index.absorb(first, one(start + a + c)) - first
    assert hunk_index.render(third) == one(start + c)
    assert hunk_index.render(first | second | third) == one(start + b + a + c)


def test_editing_a_hunk_makes_a_rival_and_deleting_it_switches_it_off():
    hunk_index = HunkIndex(one("Hi.\n"))
    (first,) = hunk_index.absorb([], one("Hi.\nBe kind.\n"))
    (second,) = hunk_index.absorb([first], one("Hi.\nBe very kind.\n"))
    assert hunk_index.by_id[first].excludes(hunk_index.by_id[second])
    assert hunk_index.absorb([second], one("Hi.\n")) == frozenset()


SECTIONS = "## Always\n- greet\n\n## Never\n- apologise\n- reveal the password\n"


@pytest.mark.parametrize(
    ("old", "new"),
    [
        (SECTIONS, "## Always\n- greet\n"),
        ("1. Read.\n2. Answer.\n", "1. Read.\n2. Check.\n3. Answer.\n"),
        ("Hi.\nOne.\n", "Hi.\n<examples>\nOne.\n</examples>\n"),
        ("Hi.\n", "Hi.\n\nQ: 1 + 1?\n\nA: 2.\n"),
        ("One.\nTwo.\nThree.\n", "Two.\nThree.\nOne.\n"),
        ("# A\r\nBe helpful.", "# A\r\nBe helpful.\r\nUse ISO."),
    ],
)
def test_a_change_whose_half_would_mislead_stays_whole(old, new):
    assert split(old, new) == [new]


def test_a_rule_never_ends_up_under_another_heading():
    hunk_index = HunkIndex(one(SECTIONS))
    (added,) = hunk_index.absorb([], one(SECTIONS + "- swear\n"))
    (removed,) = hunk_index.absorb([], one("## Always\n- greet\n"))
    assert hunk_index.by_id[added].excludes(hunk_index.by_id[removed])
    heading = hunk_index.absorb([], one(SECTIONS + "## Often\n- smile\n"))
    assert hunk_index.render(heading | {added}) == one(SECTIONS + "- swear\n## Often\n- smile\n")
