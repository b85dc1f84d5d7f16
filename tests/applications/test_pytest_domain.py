"""How tests become tasks, and results become scores."""

import pytest

from hyperagents.proposing.causes import Cause, cause_of
from hyperagents.proposing.request import ScoredExample
from hyperagents.spec.scores import Outcome
from hyperagents.spec.tasks import Task

TESTS = """
import pytest
PROMPT = open("prompt.md").read()

@pytest.mark.parametrize("case", [{"word": "kind", "expected": True}, {"word": "rude", "expected": True}])
def test_has(case):
    assert case["word"] in PROMPT, f"It lacks {case['word']}"

@pytest.mark.xfail
def test_known_fault():
    assert False

@pytest.mark.skip
def test_never():
    pass

def test_skips_itself():
    pytest.skip("No data")
"""


@pytest.fixture
def tested(bare, providers):
    bare.write("prompt.md", "Be kind.")
    bare.write("test_prompt.py", TESTS)
    bare.write("pytest.ini", "[pytest]\naddopts = -x -m 'nothing'\n")
    bare.commit()
    bare.run("init", "--tasks", "test_prompt.py")
    return bare


def test_each_test_scores_as_it_fares_whatever_the_projects_options(tested):
    result = tested.json("evaluate", "--split", "all", "--yes")
    assert (result["fitness"], result["tasks"]) == (pytest.approx(1 / 3), 3)
    assert "It lacks rude" in str(tested.events(result["run_id"], "finished"))
    assert any("no call to a model reached the gateway" in warning for warning in result["warnings"])


def test_a_changed_test_is_run_as_it_is_and_other_uncommitted_code_is_named(tested):
    tested.write("test_prompt.py", TESTS + "\ndef test_we_added():\n    pass\n")
    tested.write("helper.py", "")
    output = tested.run("domain", "check").output
    assert "test_we_added: scored 1.00" in output
    assert "test_skips_itself has no score" in output
    assert "lacks your changes to helper.py." in output


def test_a_message_that_only_compares_the_reply_with_the_answer_hides_no_cause():
    reply = "The billing team should get the customer's ticket. They need to look into the pending charge"
    message = f"AssertionError: assert 'the billing ...ending charge' == 'billing'\n- billing\n+ {reply.lower()}"
    task = Task(key="k", cluster="c", data={"question_id": "a", "input": "Why?", "expected": "billing"})
    assert cause_of(ScoredExample("d", task, Outcome(score=0, output=reply, feedback=message))) is Cause.EXTRA_WORDS
