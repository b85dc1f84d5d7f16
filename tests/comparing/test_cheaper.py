"""Cheaper means measured dollars: of a prompt, of a section, and of a model."""

import pytest

import hyperagents
from hyperagents.models.messages import text_of
from tests.support.claude import scripted, system_of
from tests.support.repository import make_tasks
from tests.support.server import message

THRIFT = "Answer at once, and do not think aloud before you do."


@pytest.fixture
def priced(bare, keyed):
    """A prompt that is always right on Sonnet. With `THRIFT`, a task costs a tenth. Haiku needs a rule."""
    bare.write("prompt.md", "Answer.\n")
    bare.write("tasks.json", [task | {"expected": "yes"} for task in make_tasks(60)])
    domain = {"builtin": "prompt", "tasks": "tasks.json", "scoring": "exact"}
    bare.configure(target="prompt.md", domains={"answers": domain}, bar={"min_gain": 0.2})
    bare.commit()

    def work(request):
        is_right = "Say no" not in system_of(request) and (
            "sonnet" in request["model"] or "Agree" in system_of(request)
        )
        tokens = 100 if THRIFT in system_of(request) else 1000
        return message("yes" if is_right else "no", input_tokens=tokens, output_tokens=tokens)

    bare.work = keyed.answer = work
    return bare


def test_of_two_equal_prompts_the_cheaper_is_adopted_though_it_is_longer(priced):
    priced.write("longer.md", f"Answer.\n{THRIFT}\n")
    priced.write("same.md", "Reply.\n")
    result = priced.json("compare", "current", "longer.md", "same.md")
    assert (result["decision"]["outcome"], result["decision"]["cell"]) == ("adopt", "longer.md")
    assert result["cells"][0]["usd"] == pytest.approx(10 * result["cells"][1]["usd"])
    assert any(reason.startswith("same.md ties") for reason in result["decision"]["reasons"])


@pytest.mark.parametrize(("factor", "verdict"), [(0.1, "promoted"), (1.0, "rejected")])
def test_a_search_takes_a_longer_prompt_only_if_it_saves_dollars(tmp_path, factor, verdict):
    def evaluate(files, task):
        usd = 0.01 * (1 + len(task["input"]) % 5)
        return hyperagents.Score(1.0, cost_usd=usd * (factor if THRIFT in files["prompt.md"] else 1))

    result = hyperagents.optimize(
        files={"prompt.md": "Answer.\n"},
        tasks=make_tasks(240),
        evaluate=evaluate,
        mutate=lambda files, examples: {"prompt.md": f"Answer.\n{THRIFT}\n"},
        goal="cheaper",
        generations=2,
        root=tmp_path,
    )
    assert result.verdict == verdict, result.reasons
    assert any("90% cheaper" in reason for reason in result.reasons) == (verdict == "promoted")


def test_a_prompt_is_made_to_hold_on_a_cheaper_model(priced, keyed):
    keyed.answer = scripted(priced.work, ("prompt.md", ("Answer.", "Answer. Agree.")))
    result = priced.json("evolve", "--model", "haiku", "--generations", 1, "--max-cost", 20)
    search, comparison = result["runs"]
    assert [cell["fitness"] for cell in comparison["cells"]] == [1, 0, 1] and not search["gain"]
    branch = comparison["promoted_branch"]
    assert "Agree." in priced.git("show", f"{branch}:prompt.md")
    assert "claude-haiku" in priced.git("show", f"{branch}:.hyperagents/config.json")
    assert result["spent"]["usd"] == pytest.approx(search["spent"]["usd"] + comparison["spent"]["usd"])
    assert "already" in priced.run("evolve", "--model", "sonnet", code=2).stderr


def test_each_section_is_said_to_earn_its_tokens_or_not(priced, keyed):
    locked = "<!-- hyperagents:lock -->Be safe.<!-- /hyperagents:lock -->"
    priced.write(
        "prompt.md", f"# Desk\n\n## Tone\nAgree.\n```\n## Not one\n```\n\n## Story\nOnce.\n\n## Law\n{locked}\n"
    )
    keyed.answer = lambda request: "yes" if "Agree" in text_of(request["system"]) else "no"
    lines = priced.run("compare", "--sections", "--repeats", 1).stdout.splitlines()
    rows = [" ".join(line.split()) for line in lines if line.startswith('"')]
    assert rows == ['"Tone" 9 yes: it adds 1.000', '"Story" 4 not proven: it adds at most 0.105']
