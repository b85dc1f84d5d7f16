"""A pytest plug-in that lists the tests, or runs the chosen ones, and writes a line of JSON for each."""

from __future__ import annotations

import importlib
import inspect
import json
import os
import re
import sys
import time
from collections.abc import Generator
from pathlib import Path
from typing import Any

import pytest

if "HYPERAGENTS_ISOLATED" in os.environ:  # before any conftest.py, so that the variables which that sets are passed on
    importlib.import_module("hyperagents_remote")

_JOB = json.loads(Path(os.environ["HYPERAGENTS_PYTEST_JOB"]).read_bytes())
_running: dict[str, Any] = {}


def _write(entry: dict[str, Any]) -> None:
    with Path(_JOB["results"]).open("a", encoding="utf-8") as results:
        results.write(json.dumps(entry) + "\n")


def _plain(value: Any) -> Any:
    """A parameter as JSON that is the same in every run."""
    if hasattr(value, "_asdict"):
        value = value._asdict()
    elif hasattr(value, "__dataclass_fields__") or hasattr(value, "model_fields_set"):
        value = getattr(value, "__dict__", value)
    if isinstance(value, dict):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, (set, frozenset)):
        return sorted(map(_plain, value), key=str)
    if isinstance(value, (list, tuple)):
        return [_plain(item) for item in value]
    if value is None or isinstance(value, (str, int)) or (isinstance(value, float) and abs(value) < float("inf")):
        return value
    return re.sub(r" at 0x[0-9a-f]+", "", repr(value))


def _is_skipped(item: pytest.Item) -> bool:
    conditions = [mark.args[0] for mark in item.iter_markers("skipif") if mark.args]
    return bool(item.get_closest_marker("skip")) or any(each and not isinstance(each, str) for each in conditions)


@pytest.hookimpl(hookwrapper=True)
def pytest_cmdline_main(config: pytest.Config) -> Generator[None, Any, None]:
    """Run each test once, in this process, and go on after a failure, whatever the project's own options say."""
    for name, value in {"numprocesses": 0, "dist": "no", "maxfail": 0, "reruns": 0, "no_cov": True}.items():
        if hasattr(config.option, name):
            setattr(config.option, name, value)
    yield


def pytest_make_parametrize_id(val: object) -> str | None:
    """A member of an enum that is in the sandbox is named as it was when the tests were listed."""
    remote = sys.modules.get("hyperagents_remote")
    return remote.enum_id(val) if remote else None


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(items: list[Any]) -> None:
    if "chosen" in _JOB:
        items[:] = [item for item in items if item.nodeid in _JOB["chosen"]]
        return
    for item in items:
        parameters = _plain(item.callspec.params) if hasattr(item, "callspec") else {}
        source = inspect.getsource(item.function) if hasattr(item, "function") and not parameters else ""
        _write({"test": item.nodeid, "parameters": parameters, "source": source, "skipped": _is_skipped(item)})


def pytest_runtest_logstart(nodeid: str) -> None:
    _running.clear()
    _running.update(test=nodeid, began=time.time(), outcome="passed", message="")


@pytest.hookimpl(hookwrapper=True)
def pytest_runtest_makereport(call: pytest.CallInfo[None]) -> Generator[None, Any, None]:
    report = (yield).get_result()
    if not call.excinfo or _running["outcome"] != "passed":
        return
    if report.skipped and not hasattr(report, "wasxfail"):
        outcome = "skipped"
    elif call.excinfo.errisinstance((AssertionError, pytest.fail.Exception)):
        outcome = "failed"
    else:
        outcome = "error"
    message = getattr(getattr(report.longrepr, "reprcrash", None), "message", None) or call.excinfo.exconly()
    _running.update(outcome=outcome, message=message)


def pytest_runtest_logfinish() -> None:
    _write({**_running, "ended": time.time()})
