"""JUnit XML, the report that most test runners can write."""

from __future__ import annotations

from pathlib import Path
from xml.etree import ElementTree

from hyperagents.util import limits


def results(path: Path) -> dict[str, bool]:
    """Whether each test passed, by `classname::name`. A skipped one did not. There are none without a whole report."""
    if path.is_symlink() or not path.is_file() or path.stat().st_size > limits.FILE_BYTES:
        return {}
    try:
        cases = ElementTree.parse(path).iter("testcase")
    except ElementTree.ParseError:
        return {}
    passed: dict[str, bool] = {}
    for case in cases:
        name = f"{case.get('classname', '')}::{case.get('name', '')}"
        has_fault = any(child.tag in ("failure", "error", "skipped") for child in case)
        passed[name] = passed.get(name, True) and not has_fault
    return passed
