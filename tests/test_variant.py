from hypothesis import given
from hypothesis import strategies as st

from hyperagents.spec.variant import Variant, diff

contents = st.lists(st.sampled_from([b"a\n", b"b\n", b"\n", b"c\r\n", b"\xff", b"d"]), max_size=8).map(b"".join)


def one(text):
    return Variant({"p": text})


@given(contents, contents)
def test_a_diff_accounts_for_every_byte_and_a_dump_loads(old, new):
    changes = diff(one(old), one(new))
    assert sum(len("".join(c.new)) - len("".join(c.old)) for c in changes) == len(new) - len(old)
    assert bool(changes) == (old != new)
    assert Variant.load(one(new).dump()).digest == one(new).digest
