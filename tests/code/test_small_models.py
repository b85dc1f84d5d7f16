"""A model that cannot write edits is asked for a function."""

import pytest

from hyperagents.errors import Refused
from hyperagents.proposing.splicing import falling_back, spliced
from hyperagents.spec.variant import Variant
from tests.support.program import UNITS, with_program

FILE = '''"""Times."""


class Clock:
    @staticmethod
    def read(text):
        return 0


def solve(text):
    return text
'''


def splice(code, text=FILE):
    return spliced(Variant({}).with_texts({"a.py": text}), ["a.py"], code).texts["a.py"]


def test_a_function_takes_its_namesakes_place_with_what_it_needs_and_no_more():
    code = "import os\nimport re\nUNIT = 60\ntest = 5\n"
    code += "def solve(text):\n    return re.sub('', '', text) * UNIT\ntext = solve('x')\nprint(text)\n"
    wanted = FILE.replace('."""\n', '."""\n\nimport re\n').replace("def solve", "UNIT = 60\n\n\ndef solve")
    wanted = wanted.replace("return text", "return re.sub('', '', text) * UNIT")
    assert splice(code) == wanted
    assert splice(code, "\ufeff" + FILE.replace("\n", "\r\n")) == "\ufeff" + wanted.replace("\n", "\r\n")


def test_a_method_is_indented_to_its_class():
    assert splice("@staticmethod\ndef read(text):\n    return 1\n") == FILE.replace("0", "1")


def test_a_function_that_gives_up_can_fall_back_on_its_old_body():
    before = Variant({}).with_texts({"a.py": FILE})
    new_case = "def solve(text):\n  if not text:\n    return 1\n  return None\n"
    both = falling_back(before, spliced(before, ["a.py"], new_case))
    assert both.texts["a.py"].endswith("def solve(text):\n  if not text:\n    return 1\n  return text\n")
    whole = spliced(before, ["a.py"], "def solve(text):\n    text += '!'\n    return text\n")
    assert falling_back(before, whole) == whole
    long_text = before.with_texts({"a.py": FILE.replace("return text", "return '''a\nb'''")})
    assert falling_back(long_text, after := spliced(long_text, ["a.py"], new_case)) == after


@pytest.mark.parametrize("code", ["def solve(text):\n    return text", "def other():\n    pass", "Sorry, I cannot."])
def test_code_that_changes_nothing_is_refused(code):
    with pytest.raises(Refused):
        splice(code)


def test_a_reply_that_cannot_be_used_is_objected_to_and_one_that_fixes_nothing_is_forgotten(bare, keyed):
    repo = with_program(bare)
    repo.configure(proposer={"plain": True})
    keyed.answers(
        "I see.",
        "```python\ndef solve(seconds):\n    return 'soon'\n",
        f"Here it is:\n```python\n{UNITS.replace('spoken', 'solve')}```\nIt divides by 60.",
    )
    assert repo.evolve("--generations", 1)["verdict"] == "promoted"
    told, afresh = (request["messages"] for request in keyed.requests[-2:])
    assert "That cannot be used" in told[-1]["content"]
    assert [turn["content"].count("Right output:") for turn in afresh] == [1]
