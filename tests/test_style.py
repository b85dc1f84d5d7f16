import subprocess
import sys

import pytest

from tests.support.repository import SOURCE


@pytest.mark.parametrize(
    ("line", "is_refused"),
    [
        ("names = [own.name for own in cells]", True),
        ('word = "task" + "s" * (count != 1)', True),
        ('changed += ["domain"] * bool(domains)', True),
        ('text = f", {count} more" * count', True),
        ("size = 3 * run.is_capped", True),
        ('rule = "-" * width', False),
        ("judges = (count or 1) * price", False),
    ],
)
def test_the_style_check(tmp_path, line, is_refused):
    (tmp_path / "module.py").write_text(f"\n{line}\n")
    done = subprocess.run([sys.executable, SOURCE / ".ci/style.py", tmp_path], capture_output=True, text=True)
    assert (done.returncode, "module.py:2: " in done.stderr) == (int(is_refused), is_refused)
