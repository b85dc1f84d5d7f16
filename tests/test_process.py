import sys

import pytest

from hyperagents.system.process import OUTPUT_BYTES, ProcessManager
from hyperagents.util.masking import Secrets
from tests.support.repository import is_running, wait_until


@pytest.mark.parametrize(
    ("script", "timed_out"),
    [
        ("sleep 999 & echo $!; wait", True),
        ("sleep 999 & echo $!", False),
        ("trap '' TERM; ESCAPE env -i sleep 999 & echo $!; wait", True),
        ("ESCAPE sleep 999 & echo $!; sleep 1", False),
    ],
)
def test_no_child_outlives_its_script(tmp_path, script, timed_out):
    escape = f"{sys.executable} -S -c 'import os, sys; os.setsid(); os.execvp(sys.argv[1], sys.argv[1:])'"
    done = ProcessManager(Secrets()).run(
        ["sh", "-c", script.replace("ESCAPE", escape)], tmp_path, 1 if timed_out else 60
    )
    assert done.timed_out == timed_out
    wait_until(lambda: not is_running(int(done.output.split()[0])))


def test_output_is_capped_stdin_is_closed_and_secrets_are_masked(tmp_path, monkeypatch):
    monkeypatch.setenv("MY_TOKEN", "a-very-secret-value")
    script = "cat; head -c 5000000 /dev/zero; echo $MY_TOKEN"
    done = ProcessManager(Secrets()).run(["sh", "-c", script], tmp_path, 60)
    assert len(done.output) <= OUTPUT_BYTES and done.output.endswith("[MY_TOKEN]\n")
