import pytest

from hyperagents.errors import InputError
from hyperagents.spec.events import Ended, Event
from hyperagents.store.blobs import Blobs
from hyperagents.store.journal import Journal


def test_a_write_torn_at_any_byte_loses_only_itself(tmp_path):
    journal = Journal(tmp_path / "j", Event)
    journal.append(Ended(status="failed"))
    first = len(journal.path.read_bytes())
    journal.append(Ended(status="paused", reason="日本語\n\u2028"))
    whole = journal.path.read_bytes()
    for size in range(len(whole)):
        journal.path.write_bytes(whole[:size])
        journal.append(Ended(status="finished"))
        assert [event.status for event in journal.read()] == ["failed"] * (size >= first) + ["finished"]


@pytest.mark.parametrize(
    ("content", "why"), [('{"format": 99}\n', "newer hyperagents"), ('{"format": 1}\n{}\n', "line 2 is damaged")]
)
def test_a_journal_that_cannot_be_read_says_why(tmp_path, content, why):
    (tmp_path / "j").write_text(content)
    with pytest.raises(InputError, match=why):
        Journal(tmp_path / "j", Event).read()


def test_a_damaged_blob_is_never_used(tmp_path):
    name = Blobs(tmp_path).put(b"tested")
    (tmp_path / name).write_bytes(b"edited")
    with pytest.raises(InputError, match="damaged"):
        Blobs(tmp_path).get(name)
