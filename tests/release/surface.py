"""What a program can depend on, read from whichever hyperagents is imported. `fixtures/` has the release's answers."""

import dataclasses
import inspect
import json
from pathlib import Path

import click

import hyperagents
from hyperagents import library
from hyperagents.cli import cli
from hyperagents.engine.choices import resolve_config
from hyperagents.engine.conditions import conditions_of
from hyperagents.engine.preparing import prepare_context
from hyperagents.search.pooled.hunk_index import HunkIndex
from hyperagents.spec.variant import Variant
from hyperagents.store.project import ProjectStore
from tests.release import scenarios
from tests.support.service import serving


def commands(command=cli, name="hyperagents"):
    found = {name: {parameter.name: _parameter(parameter) for parameter in command.params}}
    found[name] = {spelling: facts for facts in found[name].values() for spelling in facts.pop("spellings")}
    for child_name, child in getattr(command, "commands", {}).items():
        found |= commands(child, f"{name} {child_name}")
    return found


def _parameter(parameter):
    is_option = isinstance(parameter, click.Option)
    return {
        "spellings": parameter.opts if is_option else [parameter.name.upper()],
        "required": parameter.required,
        "is_flag": is_option and parameter.is_flag,
        "repeats": parameter.multiple or parameter.nargs == -1,
        "default": parameter.default if isinstance(parameter.default, str | int | float) else None,
        "choices": dict.fromkeys(getattr(parameter.type, "choices", ()), True),
    }


def python():
    exported = {name: getattr(hyperagents, name) for name in hyperagents.__all__} | {"Candidate": library.Candidate}
    found = {name: {"module": value.__module__} for name, value in exported.items()}
    for name, value in exported.items():
        if dataclasses.is_dataclass(value) or inspect.isfunction(value):
            parameters = inspect.signature(value).parameters.values()
            found[name]["parameters"] = {
                parameter.name: {
                    "place": None if parameter.kind is parameter.KEYWORD_ONLY else place,
                    "default": "required" if parameter.default is parameter.empty else repr(parameter.default),
                }
                for place, parameter in enumerate(parameters)
            }
        else:
            found[name] |= {"exit_code": value.exit_code, "bases": {base.__name__: True for base in value.__mro__}}
    return found


def digests(folder):
    """All that is computed again when a run is resumed or repeated, and must come out the same."""
    baseline = Variant({"p.md": "# Rules\r\nBe kind. Café\r\n\r\n- One\r\n- Two\r\n".encode(), "logo": b"\xff\x00"})
    children = [
        "# Rules\r\nBe very kind. Café\r\n\r\n- One\r\n- Two\r\n- Three\r\n",
        "# Rules\r\nBe kind. Café\r\n\r\n- Two\r\n\r\n## Examples\r\n\r\nIn: a\r\nOut: b\r\n\r\nIn: c\r\nOut: d\r\n",
        "Something else\r\naltogether.",
    ]
    hunk_index = HunkIndex(baseline)
    found = {
        "variant": baseline.digest,
        "hunks": [sorted(hunk_index.absorb([], baseline.with_texts({"p.md": text}))) for text in children],
    }
    for make in (scenarios.script_project, scenarios.model_project):
        repo = make(folder / make.__name__)
        if make is scenarios.model_project:
            repo.configure(model={"model": "claude-sonnet-5-6", "base_url": "http://localhost:8000"})
        project = ProjectStore.find(repo.root)
        context = prepare_context(project, resolve_config(project, (), (), None, "better"))
        (splits,) = context.splits.values()
        tasks = {role: [f"{task.id} {task.key} {task.cluster}" for task in listed] for role, listed in splits}
        found[make.__name__] = {"conditions": conditions_of(context), "tasks": tasks}
    return found


def outputs(repo):
    """The keys of each command's JSON and of each route's, in a project that has a promoted run."""
    run_id = repo.json("status")["run_id"]
    repo.write("better.md", "Handle refunds.\n")
    repo.write("more.json", [task | {"input": f"Another {task['input']}"} for task in scenarios.tasks()[:2]])
    repo.write("finder.md", "---\nname: finder\ndescription: Finds things.\n---\nLook.\n")
    found = {}
    with serving(repo) as client:
        found["openapi"] = client.get("/openapi.json").json()
        reads = ["runs", "runs/{run}", "domains", "promotions", "promotions/{run}"]
        for route in reads:
            found[f"GET {route}"] = keys(client.get("/api/" + route.format(run=run_id)).json())
        writes = {
            "runs/estimate": {},
            "domains/support/check": None,
            "promotions/{run}/sealed": None,
            "promotions/{run}/notes": {"note": "Good."},
        }
        for route, body in writes.items():
            found[f"POST {route}"] = keys(client.post("/api/" + route.format(run=run_id), json=body).json())
    for line in (
        *("status", "status --all", "archive", "diff", "report", "domain list", "domain check", "inspect finder.md"),
        *("doctor", "evaluate", "evolve --dry-run", "ensemble --top 3", "compare better.md --dry-run"),
        *("compare better.md --repeats 1", f"accept {run_id} --yes", f"revert {run_id}", "evolve --generations 1"),
        *("reject", "gc --dry-run", "domain add other", "tasks import more.json other"),
    ):
        found[line.replace(run_id, "RUN")] = keys(repo.json(*line.split()))
    return found


def keys(value):
    """A JSON value's keys, at every depth. A list stands for all its items, and digests are not keys."""
    if isinstance(value, dict):
        return {key: keys(item) for key, item in value.items() if len(key) != 32}
    merged = {}
    for item in value if isinstance(value, list) else ():
        merged |= {key: inner for key, inner in keys(item).items() if inner or key not in merged}
    return merged


def lost(then, now, path=""):
    """The places where `now` lacks or differs from what `then` had. It may have more keys."""
    if isinstance(then, dict) and isinstance(now, dict):
        missing = [f"{path}/{key}" for key in then if key not in now]
        return missing + [place for key in then if key in now for place in lost(then[key], now[key], f"{path}/{key}")]
    if path.endswith("/builtin/anyOf/0/enum") and set(then) <= set(now):  # there may be more kinds of domain
        return []
    if isinstance(then, list) and isinstance(now, list) and len(then) == len(now):
        pairs = enumerate(zip(then, now, strict=True))
        return [place for number, pair in pairs for place in lost(*pair, f"{path}/{number}")]
    return [] if then == now else [f"{path}: {then!r:.80} became {now!r:.80}"]


FIXTURES = Path(__file__).parent / "fixtures"


def recorded(name):
    return json.loads((FIXTURES / f"{name}.json").read_bytes())
