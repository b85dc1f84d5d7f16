import pytest

from hyperagents.masking import Secrets
from hyperagents.process import OUTPUT_BYTES, Children
from tests.support.repository import is_running, wait_until


@pytest.mark.parametrize(("ending", "timed_out"), [("wait", True), ("exit 0", False)])
def test_no_child_outlives_its_script(tmp_path, ending, timed_out):
    done = Children(Secrets()).run(["sh", "-c", f"sleep 999 & echo $!; {ending}"], tmp_path, 1 if timed_out else 60)
    assert done.timed_out == timed_out
    wait_until(lambda: not is_running(int(done.output.split()[0])))


def test_output_is_capped_stdin_is_closed_and_secrets_are_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-very-secret-value")
    script = "cat; head -c 5000000 /dev/zero; echo $MY_TOKEN"
    done = Children(Secrets()).run(["sh", "-c", script], tmp_path, 60)
    assert len(done.output) <= OUTPUT_BYTES and done.output.endswith("[MY_TOKEN]\n")
