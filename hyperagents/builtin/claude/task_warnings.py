"""Ways in which an agent's tasks may measure something else than their writer meant."""

from __future__ import annotations

import difflib
from collections.abc import Iterator, Sequence

from hyperagents.evaluation.verification import deciding_scripts, is_test
from hyperagents.spec.coding import verify_of
from hyperagents.spec.tasks import Task

_ORACLES = ("expected", "assertions", "outcome", "verify")
_WORK_KEYS = ("setup", "verify", "turns")


def task_warnings(tasks: Sequence[Task]) -> Iterator[str]:
    if bare := sum(not any(task.data.get(key) for key in _ORACLES) for task in tasks):
        yield (
            f'{bare} of {len(tasks)} tasks have no "expected", "assertions" or "verify", so correctness is not '
            "measured there. They are scored by the general rubric alone."
        )
    for key in sorted({key for task in tasks for key in task.data} - set(_WORK_KEYS)):
        for meant in difflib.get_close_matches(key.lower(), _WORK_KEYS, n=1, cutoff=0.8):
            yield f'the tasks\' key "{key}" has no effect. Did you mean "{meant}"?'
    scripts = set()
    for verify in filter(None, (verify_of(task.data) for task in tasks)):
        scripts |= deciding_scripts(verify) - {*verify.sources, *verify.editable}
    if held := sorted(path for path in scripts if not is_test(path) and "bin/" not in path):
        yield (
            f'"verify" runs {", ".join(held)}, so any change to that is undone first. If it is what a task should '
            'change, list it under "editable".'
        )
