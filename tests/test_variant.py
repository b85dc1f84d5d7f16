import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.errors import Refused
from hyperagents.variant import Variant, apply, diff

contents = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"c\r\n", b"\xff", b"d"]), max_size=8).map(b"".join)


def one(text):
    return Variant({"p": text})


@given(contents, contents)
def test_a_diff_applies_and_a_dump_loads(old, new):
    assert apply(one(old), diff(one(old), one(new))) == one(new)
    assert Variant.load(one(new).dump()).digest == one(new).digest


def test_a_hunks_id_does_not_depend_on_edits_elsewhere():
    baseline = one(b"a\nb\nc\n")
    (alone,) = diff(baseline, one(b"a\nb\nc\nnew\n"))
    assert alone.id == diff(baseline, one(b"top\na\nb\nc\nnew\n"))[1].id


def test_two_changes_to_one_line_conflict():
    baseline = one(b"a\nb\n")
    with pytest.raises(Refused, match="conflict"):
        apply(baseline, diff(baseline, one(b"x\nb\n")) + diff(baseline, one(b"y\nb\n")))
