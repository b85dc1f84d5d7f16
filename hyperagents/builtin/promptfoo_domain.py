"""What a promptfoo config gives a `prompt` domain: its tasks and its settings, and where the two differ."""

from __future__ import annotations

from pathlib import Path
from typing import Any

from hyperagents.errors import InputError
from hyperagents.formats.promptfoo_config import Suite, holds_several_prompts
from hyperagents.formats.suites import from_promptfoo, unsupported
from hyperagents.formats.tasks import promptfoo_suite, tasks_in
from hyperagents.models.names import OPENAI_PREFIX, takes_temperature
from hyperagents.spec.config import DomainConfig, listed
from hyperagents.spec.targets import file_of
from hyperagents.spec.tasks import listing


def suite_of(config: DomainConfig, root: Path) -> Suite | None:
    return next(filter(None, (promptfoo_suite(root / file, file) for file in config.task_files.values())), None)


def with_settings(suite: Suite, config: DomainConfig, root: Path) -> DomainConfig:
    """The domain with the provider's settings, and promptfoo's way of filling in its own prompt."""
    usual = {"temperature": 0} if suite.model and takes_temperature(config) and "top_p" not in suite.request else {}
    changes: dict[str, object] = {"request": usual | suite.request | config.request}
    if _evolves_its_prompt(suite, config, root) and not config.template:
        changes["template"] = "promptfoo"
        for target in listed(config.target):
            if holds_several_prompts(root / target):
                raise InputError(f"to promptfoo, {target} holds several prompts. Make one the target, as {target}::0")
    return config.model_copy(update=changes)


def tasks_of(suite: Suite, config: DomainConfig, root: Path) -> list[dict[str, Any]]:
    """Its tests, less what cannot be checked. The reader's warnings name that."""
    tasks = from_promptfoo(suite, None)
    if suite.prompt and _evolves_its_prompt(suite, config, root):  # or each input would hold the baseline's words
        tasks = [task | {"input": listing(task["vars"])} for task in tasks]
    for task in tasks:
        if "assertions" in task:
            task["assertions"] = [check for check in task["assertions"] if not unsupported(check)]
    scorable = [task for task in tasks if task.get("assertions") or _needs_no_assertions(config)]
    if tasks and not scorable:
        raise InputError(
            f"{suite.name}: none of its tests has an assertion that can be checked. "
            f"Run `hyperagents inspect {suite.name}`"
        )
    return tasks_in(scorable, suite.name, None)


def differences(suite: Suite, config: DomainConfig, root: Path) -> list[str]:
    """Warnings of how the domain measures something else than promptfoo would."""
    warnings = []
    if suite.model and suite.model.removeprefix(OPENAI_PREFIX) != (config.model or "").removeprefix(OPENAI_PREFIX):
        warnings.append(f"{suite.name} is for {suite.model}, and is measured on {config.model}.")
    unchecked = sum("assertions" not in task for task in from_promptfoo(suite, None))
    if unchecked and not _needs_no_assertions(config):
        warnings.append(f"{unchecked} of the tests in {suite.name} have no assertion, and are left out.")
    if suite.prompt_file and not _evolves_its_prompt(suite, config, root):
        warnings.append(f"the prompt of {suite.name}, {suite.prompt_file.name}, is not the target, and is not sent.")
    return warnings


def _needs_no_assertions(config: DomainConfig) -> bool:
    return bool(config.rubric or config.scoring_function)


def _evolves_its_prompt(suite: Suite, config: DomainConfig, root: Path) -> bool:
    home = suite.prompt_file or root / suite.name
    return any((root / file_of(target)).resolve() == home.resolve() for target in listed(config.target))
