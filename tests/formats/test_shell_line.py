"""Which files a test command runs decides what an agent may not change."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hyperagents.evaluation.verification import deciding_scripts
from hyperagents.formats.shell_line import invocations
from hyperagents.spec.coding import Verify


@pytest.mark.parametrize(
    ("line", "scripts"),
    [
        ("bash run.sh", {"run.sh"}),
        ("python -B check.py calc.py", {"check.py"}),
        ("CI=1 timeout 9 ./ci/check.sh 2>&1", {"ci/check.sh"}),
        ("uv run python 'my check.py' && node b.js\nsh c.sh", {"my check.py", "b.js", "c.sh"}),
        ("python calc.py | grep -x 4", set()),
        ("python -m pytest calc.py; python -c 'import calc'; grep -q a calc.py", set()),
    ],
)
def test_the_scripts_that_decide(line, scripts):
    assert deciding_scripts(Verify(command=line)) == scripts


@given(st.text("ab ./-m'\"|&;()\n=\\", max_size=30))
def test_any_line_gives_programs_that_are_no_separators(line):
    assert not {call.program for call in invocations(line)} & {"|", "&&", ";", "\n"} or set(line) & set("'\"\\")
