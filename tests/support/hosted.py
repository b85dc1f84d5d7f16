"""A repository whose tasks and proposals go to the loopback server."""

from tests.support.repository import make_tasks
from tests.support.server import completion, edits, message

MODEL = "claude-sonnet-5-6"
OPENAI = {"api": "openai", "model": "llama3.1"}
TASK_USD = 0.0021
# Like many real ones, this harness takes any error for a wrong answer.
PLAIN_HARNESS = """
import urllib.request
def answer(task):
    body = dict(model="any", max_tokens=20, system=prompt, messages=[{"role": "user", "content": task["input"]}])
    headers = {"x-api-key": os.environ["ANTHROPIC_API_KEY"], "anthropic-beta": "a-beta"}
    url = os.environ["ANTHROPIC_BASE_URL"] + "/v1/messages"
    request = urllib.request.Request(url, json.dumps(body).encode(), headers)
    try:
        return json.load(urllib.request.urlopen(request, timeout=PATIENCE))["content"][0]["text"]
    except OSError:
        return "swallowed"
"""


def agent(request):
    system = str(request.get("system"))
    if "You improve a prompt" in system:
        return edits(("", f"Handle refunds. {len(str(request))}"))
    topic = request["messages"][0]["content"].split()[-1]
    return message(f"see {topic} desk" if f"Handle {topic}." in system else "no idea", input_tokens=1000)


def chat_agent(request):
    if "response_format" in request:
        return completion(edits(("", "Handle refunds.")))
    system, user = (turn["content"] for turn in request["messages"])
    topic = user.split()[-1]
    return completion(f"see {topic} desk" if f"Handle {topic}." in system else "no idea")


def use_prompt_domain(repo, server, tasks=60, **fields):
    server.answer = agent
    repo.write("tasks.json", [{key: task[key] for key in task if key != "topic"} for task in make_tasks(tasks)])
    hosted = {"model": MODEL, "base_url": server.url, **fields}
    domain = {"builtin": "prompt", "tasks": "tasks.json", "max_tokens": 20, **hosted}
    repo.configure(domains={"p": domain}, proposer=hosted | {"max_tokens": 200})
    return repo


def use_gateway(repo, server, tasks=60, patience=60, before="", **fields):
    server.answer = agent
    harness = PLAIN_HARNESS.replace("PATIENCE", str(patience)) + before
    repo.add_domain("support", tasks, before=harness, gateway=True, model=MODEL, base_url=server.url, **fields)
    return repo
