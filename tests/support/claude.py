"""A scripted model for the real Claude Code to talk to. What it does depends on the prompts that it is sent."""

import json
import re

from hyperagents.models.messages import text_of
from tests.support.server import calls, edits

PENALTIES = ("invented-paths", "unasked-advice", "refusal", "bloat", "verbosity", "over-templating")


def agent_file(name="finder", description="Finds things.", body="You look things up.", **fields):
    lines = "".join(f"{key}: {value}\n" for key, value in ({"tools": "Read, Grep"} | fields).items())
    return f"---\nname: {name}\ndescription: {description}\n{lines}---\n\n{body}\n"


def system_of(request):
    return text_of(request.get("system"))


def everything(request):
    return "\n".join([system_of(request), *(text_of(turn["content"]) for turn in request["messages"])])


def asked(request):
    text = "\n".join(text_of(turn["content"]) for turn in request["messages"] if turn["role"] == "user")
    return re.sub(r"<system-reminder>.*?</system-reminder>", "", text, flags=re.DOTALL).strip()


def results(request):
    blocks = [block for turn in request["messages"] if isinstance(turn["content"], list) for block in turn["content"]]
    return [text_of(block["content"]) for block in blocks if block["type"] == "tool_result"]


def offers(request, tool):
    return any(own["name"] == tool for own in request.get("tools") or [])


def parts(request):
    """Those of a question to a judge."""
    return {found[1]: found[3] for found in re.finditer(r"<(\w+)-(\w{8})>\n(.*?)\n</\1-\2>", asked(request), re.DOTALL)}


def is_judging(request):
    return "statements" in parts(request)


def structured(request, value):
    return calls(("StructuredOutput", value)) if offers(request, "StructuredOutput") else json.dumps(value)


def judgement(request, holds=None):
    own = parts(request)
    work = own.get("report") or own.get("description") or ""
    holds = holds or (lambda name, work: "Not for" in work if name == "scope-clarity" else name not in PENALTIES)
    names = [line.partition(":")[0] for line in own["statements"].split("\n")]
    verdicts = [
        {"id": name, "reason": "So it seems.", "quote": work[:20], "verdict": "PASS" if holds(name, work) else "FAIL"}
        for name in names
    ]
    return structured(request, {"verdicts": verdicts})


def routing(request):
    """Chooses the agent or skill that is named, or else whose description has the request's first word."""
    question, agents = asked(request), offers(request, "Agent")
    listed = re.findall(r"^- (finder|explainer|release-notes): (.*)", everything(request), re.MULTILINE)
    word = question.split()[0].lower()
    chosen = [name for name, _ in listed if name in question] or [n for n, text in listed if word in text.lower()]
    if not chosen or results(request):
        return "I can do that myself."
    given = {"description": "A task", "prompt": question, "subagent_type": chosen[-1]}
    return calls(("Agent", given) if agents else ("Skill", {"skill": chosen[-1]}))


def scripted(work=lambda request: "Done.", proposal=None):
    """`proposal` is a path, and the edits to make to it."""

    def answer(request):
        if is_judging(request):
            return judgement(request)
        if "You improve a prompt" in system_of(request):
            return structured(request, json.loads(edits(*proposal[1:], path=proposal[0])) | {"memory": ""})
        is_routing = (offers(request, "Agent") or offers(request, "Skill")) and not offers(request, "Write")
        return routing(request) if is_routing else work(request)

    return answer


def steps(*tools):
    """An agent that makes these calls in turn, and reports what they gave."""

    def work(request):
        given = results(request)
        return calls(tools[len(given)]) if len(given) < len(tools) else "\n".join(["Saw:", *given])

    return work
