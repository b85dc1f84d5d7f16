from hypothesis import given
from hypothesis import strategies as st

from hyperagents.models import streams
from tests.support.server import message

texts = st.text(st.sampled_from('a\n\r\u2028 {"日'), max_size=8)
blocks = st.one_of(
    st.fixed_dictionaries({"type": st.just("text"), "text": texts}),
    st.fixed_dictionaries({"type": st.just("thinking"), "thinking": texts, "signature": texts}),
    st.fixed_dictionaries({"type": st.just("tool_use"), "name": texts, "input": st.dictionaries(texts, texts)}),
)


@given(st.lists(blocks, max_size=4), st.floats(0, 0.999))
def test_a_reply_survives_a_stream_and_a_cut_stream_is_never_whole(content, share):
    reply = message("") | {"content": content}
    data = streams.encode(streams.events_of(reply))
    assert streams.assemble(streams.parse(data)) == reply
    assert streams.assemble(streams.parse(data[: int(share * len(data))]))["stop_reason"] is None
