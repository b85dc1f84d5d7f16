"""The request for one task under one variant, as the application would make it."""

from __future__ import annotations

import itertools
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Any

from hyperagents.builtin import request_fields
from hyperagents.builtin.answers import lettered, options_of
from hyperagents.builtin.task_values import input_names, values_of
from hyperagents.errors import InputError
from hyperagents.formats import templates
from hyperagents.formats.conversations import Turn, image_block, is_content, is_conversation, is_image, turns_in
from hyperagents.formats.evals import PROMPTS
from hyperagents.formats.fields import keys_in
from hyperagents.formats.files import read_bytes
from hyperagents.formats.front_matter import body_start
from hyperagents.formats.tasks import attached, find_files, load
from hyperagents.formats.templates import Syntax
from hyperagents.models.messages import Body, blocks_of, cached_system, text_of
from hyperagents.spec.config import INPUT, DomainConfig
from hyperagents.spec.targets import covers, file_of, key_of
from hyperagents.spec.tasks import Task, as_text
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot


@dataclass
class Built:
    """A request, with what went into it."""

    request: Body = field(default_factory=dict)
    used: set[str] = field(default_factory=set)  # the task's keys that it holds
    lacking: list[str] = field(default_factory=list)  # placeholders that had no value
    unfilled: list[str] = field(default_factory=list)  # texts that are no template for this task, and go as they are
    shares_system: bool = True  # whether other tasks have the same system prompt, so that it is worth caching


class RequestBuilder:
    """Fills in a variant's texts from a task, and makes them the turns of a request.

    A text that has a place for what the task asks is the user's turn. Any other is the system prompt. Which kind of
    template a text is, is told from the baseline, so that an edit cannot change it.
    """

    def __init__(self, config: DomainConfig, root: Path, view: Snapshot) -> None:
        self._config = config
        self._root = root
        self._view = view
        self._baseline = self._prompts(view.baseline)

    def build(self, variant: Variant, task: Task, max_tokens: int) -> Built:
        """Raises `ValueError` or `InputError` if there can be no request."""
        built = Built()
        try:
            turns = self._turns(variant, task, built)
            built.request = self._request(variant, task, turns, max_tokens, is_shared=built.shares_system)
        except (KeyError, TypeError, AttributeError) as error:
            raise ValueError(f"its turns or its request are not in the shape of either SDK: {error!r}") from None
        return built

    def _prompts(self, variant: Variant) -> dict[str, str | list[Turn]]:
        """Each prompt in the targets, in their order. Descriptions of tools are no prompts."""
        held_apart = request_fields.references(self._config.request)
        prompts: dict[str, str | list[Turn]] = {}
        for target in self._view.targets:
            for part, text in variant.texts.items():
                if not covers(target, part) or any(covers(reference, part) for reference in held_apart):
                    continue
                if re.fullmatch(r"\d+\.content", key_of(part)):  # one turn of a file of them
                    turns = turns_in(self._view.files(variant)[file_of(part)].decode("utf-8-sig"))
                    prompts[file_of(part)] = turns or text
                    continue
                body = (text if key_of(part) else text[body_start(text) :]).lstrip("\ufeff")
                if self._config.template == "promptfoo" and file_of(part).endswith(".txt"):
                    body = body.strip()
                prompts[part] = (self._config.template != "none" and turns_in(body)) or body
        return prompts

    def _syntax(self, text: object, values: Mapping[str, Any]) -> Syntax:
        """A name for the input makes a text a template only if the task files use that name."""
        keys = values.keys() - self._unused_names
        return self._config.template or templates.syntax_of("\n".join(templates.strings_in(text)), keys)

    @cached_property
    def _unused_names(self) -> set[str]:
        files = self._config.task_files.values()
        used = set().union(*(keys_in(load(self._root / file, file, None, self._config.field_map)) for file in files))
        return set(PROMPTS) - used - self._config.vars.keys() - {"input"}

    def _turns(self, variant: Variant, task: Task, built: Built) -> list[Turn]:
        values = values_of(task, self._config)
        asked = input_names(task, self._config)
        given = task.data.get("input")
        history, question = _history_and_question(task)
        if is_conversation(given) or is_content(given):
            values |= {name: text_of(question) for name in asked if values.get(name) == given}
        written = self._filled(variant, values, asked, built)
        has_asked = built.used & asked and any(turn["role"] == "user" for turn in written)
        if question is not None and not has_asked:
            written.append({"role": "user", "content": self._user_turn(question, task, values, built)})
        elif isinstance(question, list):
            written[-1] = _with_parts(written[-1], [part for part in question if part["type"] != "text"])
        turns = self._in_order(history, written)
        if images := self._images(task):
            turns[-1] = _with_parts(turns[-1], images)
        if images and len(images) == len(attached(task.data)):
            built.used.add("files")
        options = task.data.get("options")
        if "vars" in task.data and isinstance(options, dict) and isinstance(turns[-1]["content"], str):
            turns[-1]["content"] = options.get("prefix", "") + turns[-1]["content"] + options.get("suffix", "")
        return turns

    def _filled(self, variant: Variant, values: dict[str, Any], asked: set[str], built: Built) -> list[Turn]:
        """The variant's prompts as turns. `asked` has the names under which a template gets the task's input."""
        config = self._config
        turns: list[Turn] = []
        for part, prompt in self._prompts(variant).items():
            syntax = self._syntax(self._baseline.get(part, prompt), values)
            names = {name for text in templates.strings_in(prompt) for name in _names_in(text, syntax, part)}
            filled = templates.fill_strings(prompt, syntax, values, built.lacking)
            built.used |= names
            if syntax == "none" and not config.template:
                built.unfilled += templates.strings_in(prompt)
            role = config.role or ("user" if names & asked and config.input_template == INPUT else "system")
            turns += filled if isinstance(filled, list) else [{"role": role, "content": filled}]
            if names - config.vars.keys() and (role == "system" or isinstance(filled, list)):
                built.shares_system = False
        return turns

    def _user_turn(self, question: str | list[Body], task: Task, values: dict[str, Any], built: Built) -> Any:
        template = self._config.input_template
        if template == INPUT or not isinstance(question, str):
            built.used.add("input")
            return question
        values = {name: values[name] for name in values.keys() - self._unused_names} | {"input": question}
        syntax: Syntax = "jinja" if templates.syntax_of(template, values) == "jinja" else "replace"
        if syntax == "replace" and (options := options_of(task.data)):
            values |= {key: lettered(options) for key in ("choices", "options") if key in values}
        built.used |= _names_in(template, syntax, '"input_template"')
        if not built.used & input_names(task, self._config):
            raise ValueError(f'"input_template" must hold {INPUT}, where each task\'s input goes')
        filled = templates.fill(template, syntax, values)
        built.unfilled += [f"{{{name}}}" for name in filled.lacking]
        return filled.text

    def _in_order(self, history: list[Turn], written: list[Turn]) -> list[Turn]:
        """A task's own system turn stays, unless it is the baseline's prompt, whose place the variant takes."""
        replaced = {prompt.strip() for prompt in self._baseline.values() if isinstance(prompt, str)}
        kept = [turn for turn in history if not _is_system(turn) or text_of(turn["content"]).strip() not in replaced]
        system = "\n\n".join(text_of(turn["content"]) for turn in written if _is_system(turn))
        turns: list[Turn] = [{"role": "system", "content": system}] if system.strip() else []
        turns += map(dict, kept)
        for turn in itertools.filterfalse(_is_system, written):
            if turns and all(each["role"] == "user" and isinstance(each["content"], str) for each in (turns[-1], turn)):
                turns[-1]["content"] = f"{turns[-1]['content'].rstrip()}\n\n{turn['content']}"
            else:
                turns.append(turn)
        return turns

    def _images(self, task: Task) -> list[Body]:
        paths = image_files([task], self._config, self._root)
        return [image_block(name, read_bytes(path, name)) for name, path in paths.items()]

    def _request(self, variant: Variant, task: Task, turns: list[Turn], max_tokens: int, *, is_shared: bool) -> Body:
        def read(name: str) -> bytes:
            return self._view.files(variant).get(name) or read_bytes(self._root / name, name)

        fields = request_fields.fields_of(self._config.request, read)
        if isinstance(tools := task.data.get("tools"), list) and {type(tool) for tool in tools} == {dict}:
            fields = {"tools": tools} | fields
        if request_fields.is_for_openai(fields, turns):
            return request_fields.as_chat_request(fields, turns, max_tokens)
        request = {"max_tokens": max_tokens, **fields}
        system = "\n\n".join(text_of(turn["content"]) for turn in turns if _is_system(turn))
        if system.strip():
            request["system"] = cached_system(system) if is_shared else system
        messages = [turn for turn in turns if not _is_system(turn)]
        return request | {"messages": [{"role": turn["role"], "content": turn["content"]} for turn in messages]}


def image_files(tasks: Sequence[Task], config: DomainConfig, root: Path) -> dict[str, Path]:
    """Where the images among the tasks' `files` are, by name."""
    names = [name for task in tasks for name in attached(task.data).values() if is_image(name)]
    paths = {name: find_files([name], config, root)[name] for name in names}
    if absent := [name for name, path in paths.items() if not path]:
        raise InputError(f"a task names the image {absent[0]}, which does not exist")
    return {name: path for name, path in paths.items() if path}


def shown_values(task: Task, built: Built, config: DomainConfig) -> str:
    """What the model was given of a task beside its input, for the proposer to read."""
    names = (built.used & task.data.keys()) - input_names(task, config)
    return "\n".join(f"{name}: {as_text(task.data[name])}" for name in sorted(names))


def _names_in(text: str, syntax: Syntax, name: str) -> set[str]:
    if error := templates.parse_error(text, syntax):
        raise ValueError(
            f'{name} is not a valid {syntax} template: {error}. To send it as it is, set "template": "none"'
        )
    return set(templates.names_in(text, syntax))


def _with_parts(turn: Turn, parts: list[Body]) -> Turn:
    return turn | {"content": [*blocks_of(turn["content"]), *parts]} if parts else turn


def _history_and_question(task: Task) -> tuple[list[Turn], Any]:
    """A task's earlier turns, and the content of its last if that is the user's."""
    given = task.data.get("input")
    if not is_conversation(given):
        return [], given if is_content(given) else task.input
    *earlier, last = task.data["input"]
    return (earlier, last["content"]) if last["role"] == "user" else ([*earlier, last], None)


def _is_system(turn: Turn) -> bool:
    return turn["role"] in ("system", "developer")
