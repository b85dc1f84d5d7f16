"""Checks `hyperagents inspect` against a folder of sample files and its expected.json."""

import contextlib
import json
import sys
from pathlib import Path

from hyperagents.errors import InputError
from hyperagents.formats import strings
from hyperagents.formats.hooks import Handler
from hyperagents.formats.inspection import inspect


def differences(path, wanted):
    try:
        found = inspect(path, path.name)
    except InputError as error:
        refused = wanted["kind"] == "unsupported" and wanted.get("error_mentions", "") in str(error)
        return [] if refused else [str(error)]
    items, handlers = found.get("items", []), found.get("handlers", [])
    found |= {
        "warns": bool(found["warnings"]),
        "tasks": len(items),
        "assertions": [len(item["assertions"]) for item in items],
        "assertion_texts": [[a if isinstance(a, str) else a.get("text") for a in i["assertions"]] for i in items],
        "first_expected": items and items[0]["expected"],
        "first_prompt": items and items[0]["input"],
        "should_trigger": [item.get("should_trigger") for item in items],
        "routes": [item.get("route") for item in items],
        "task_targets": [item.get("agent") for item in items],
        "ids": [own and item["question_id"] for item, own in zip(items, wanted.get("ids", []), strict=False)],
        "files": [[str(Path(*Path(f).parts[-4:])) for f in item.get("attached", [])] for item in items],
    }
    wrong = []
    for key, value in wanted.items():
        text = str(found.get(key.rpartition("_")[0])).replace("\r\n", "\n").strip()
        if key.endswith(("_starts", "_ends")):
            right = text.startswith(value) if key.endswith("_starts") else text.endswith(value)
        elif key == "body_contains":
            right = all(part in text for part in value)
        elif key == "handlers":
            right = len(value) == len(handlers) and all(map(handler_is, handlers, value))
        elif key == "should_trigger_for":
            right = all([route == name for route in found["routes"]] == flags for name, flags in value.items())
        elif key == "files":
            right = [[str(Path(*Path(f).parts[-4:])) for f in own] for own in value] == found[key]
        else:
            right = key == "quirk" or found.get(key) == value
        wrong += [] if right else [key]
    for key in ("description", "body") if path.suffix == ".md" else ():
        with contextlib.suppress(InputError):
            old = strings.read_string(path.name, data := path.read_bytes(), key)
            edited = strings.write_string(path.name, data, key, old + "More")
            wrong += [f"saving {key}"] * (strings.write_string(path.name, data, key, old) != data)
            wrong += [f"editing {key}"] * (strings.read_string(path.name, edited, key) != old + "More")
    return wrong


def handler_is(found, wanted):
    handler = Handler(found["event"], found["matcher"], found)
    same = all(found.get(key) == value for key, value in wanted.items() if key not in ("matches", "misses"))
    return (
        same
        and all(map(handler.matches, wanted.get("matches", [])))
        and not any(map(handler.matches, wanted.get("misses", [])))
    )


if __name__ == "__main__":
    folder = Path(sys.argv[1])
    files = json.loads((folder / "expected.json").read_text())["files"]
    failed = {name: wrong for name, wanted in files.items() if (wrong := differences(folder / name, wanted))}
    print(*(f"{name}: {', '.join(wrong)}" for name, wrong in failed.items()), sep="\n")
    print(f"{len(files) - len(failed)} of {len(files)} files read as expected")
    sys.exit(bool(failed))
