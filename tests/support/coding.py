"""A small project whose history adds one tested function at a time, and a coding agent that CLAUDE.md can steer."""

import re

from tests.support.claude import asked, everything, results
from tests.support.server import calls

RULE = "Put each new function in numbers_/__init__.py."


def function(number):
    return f"def times_{number}(value):\n    return {number} * value\n"


def add_commit(repo, number):
    module = repo.root / "numbers_/__init__.py"
    repo.write("numbers_/__init__.py", (module.read_text() if module.exists() else "") + function(number))
    test = f"import numbers_\n\n\ndef test_times_{number}():\n    assert numbers_.times_{number}(1) == {number}\n"
    repo.write(f"tests/test_times_{number}.py", test)
    repo.git("add", "-A")
    repo.git("commit", "-qm", f"Add a function that multiplies by {number}\n\nSigned-off-by: A B <a@example.com>")


def shell(*commands):
    """An agent that runs these commands, and reports what they gave."""

    def work(request):
        given = results(request)
        return "\n".join(["Saw:", *given]) if given else calls(*(("Bash", {"command": line}) for line in commands))

    return work


def coder(request):
    """It writes the function that it is asked for, but in the right file only if its instructions say which."""
    number = re.search(r"`times_(\d+)`", asked(request))[1]
    file = "numbers_/__init__.py" if RULE in everything(request) else "numbers_/new.py"
    return shell(f"cat >> {file} <<'END'\n{function(number)}END")(request)
