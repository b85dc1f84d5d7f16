"""`.hyperagents/config.json`: its schema, and errors that name the key at fault."""

from __future__ import annotations

import difflib
import math
import re
import shlex
from collections.abc import Mapping
from pathlib import PurePosixPath
from typing import Annotated, Any, Literal, Self, TypeVar, get_args

from pydantic import BaseModel, ConfigDict, Field, ValidationError, field_validator, model_validator

from hyperagents.errors import InputError
from hyperagents.spec.scorers import Scoring

CONFIG_PATH = ".hyperagents/config.json"
DEFAULT_SPLITS = ["train", "val", "test"]
_SPLITS_BY_ROLE = (
    ("train", "training", "learn"),
    ("val", "valid", "validation", "dev", "select"),
    ("test", "sealed", "holdout"),
)
_SPLIT_ORDER = {name: place for place, names in enumerate(_SPLITS_BY_ROLE) for name in names}
_SELECT = _SPLIT_ORDER["select"]
_SEALED = _SPLIT_ORDER["sealed"]
SCRIPT_SUFFIXES = (".py", ".sh", ".js", ".mjs", ".ts", ".rb")
INPUT = "{input}"
_OF_A_REQUEST = ("temperature", "top_p", "tool_choice", "response_format", "seed", "stop")
DEFAULT_MAX_TOKENS = 1024
FUNCTION = re.compile(r"[^:]+:[\w.]+")
DOMAIN_NAME = re.compile(r"\w[\w.-]*")

Text = Annotated[str, Field(min_length=1)]
OneOrMore = Text | Annotated[list[Text], Field(min_length=1)]
Command = OneOrMore
Effort = Literal["low", "medium", "high", "xhigh", "max"]
CodeCheck = Literal["tests", "lint", "types", "complexity"]


def listed(value: str | list[str] | None) -> list[str]:
    """A setting that may be one string or several, as a list."""
    return [value] if isinstance(value, str) else list(value or [])


def with_lower_case_keys(data: dict[str, Any]) -> dict[str, Any]:
    """Letter case makes no key another. A key stays as it is where its lower-case form is given too."""
    lowered = {}
    for key, value in data.items():
        plain = key.strip().lower()
        lowered[key if plain in data else plain] = value
    return lowered


class Section(BaseModel):
    """The base of every object that a user writes. It refuses an unknown key, and suggests the nearest."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True, allow_inf_nan=False, defer_build=True)

    @model_validator(mode="before")
    @classmethod
    def _known_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        data = with_lower_case_keys(data)
        for key in data:
            if key in _OF_A_REQUEST and "request" in cls.model_fields:
                raise ValueError(f'"{key}" goes under "request", as in "request": {{"{key}": ...}}')
            if key not in cls.model_fields:
                (nearest,) = difflib.get_close_matches(key.lower(), cls.model_fields, n=1, cutoff=0)
                raise ValueError(f'unknown key "{key}". Did you mean "{nearest}"?')
        return data


class ModelChoice(Section):
    """Which model to call, and how to reach it."""

    model: Text | None = None
    effort: Effort | None = None
    api: Literal["messages", "openai", "claude-code"] | None = None
    base_url: Annotated[str, Field(pattern="^https?://.")] | None = None
    api_key_env: Text | None = None

    @model_validator(mode="after")
    def _has_endpoint(self) -> Self:
        if self.api == "openai" and not self.base_url:
            raise ValueError(
                '"api": "openai" needs "base_url", such as "http://localhost:11434/v1". For OpenAI itself, leave it '
                'out and give "model": "openai/NAME"'
            )
        if self.api == "claude-code" and (self.base_url or self.api_key_env):
            raise ValueError('"api": "claude-code" uses your Claude Code login, not "base_url" or "api_key_env"')
        return self

    @property
    def by_login(self) -> bool:
        """Whether calls go through the user's Claude Code login, and not an API key."""
        return self.api == "claude-code"


class Price(Section):
    """US dollars per million tokens."""

    input: float = Field(ge=0)
    output: float = Field(ge=0)
    cache_read: float | None = Field(default=None, ge=0)
    cache_write: float | None = Field(default=None, ge=0)


class Criterion(Section):
    """One line of a rubric. With a negative weight, it is a penalty."""

    name: Text
    weight: float
    text: Text | None = None  # none to change only the weight of a line that the rubric has


class JudgeConfig(ModelChoice):
    """The model that judges outputs, and how many opinions are asked of it."""

    count: int | None = Field(default=None, ge=1, le=9)
    timeout: float = Field(default=300.0, gt=0, le=86_400)
    max_tokens: int = Field(default=4000, ge=1)


class Reviewer(ModelChoice):
    """One member of the review team, who reads a finalist's change from one perspective."""

    name: Text
    perspective: Text

    @property
    def role(self) -> str:
        return f"the reviewer {self.name}"


class TeamFile(Section):
    """The file that the bar's `review` names."""

    version: Literal[1] = 1
    reviewers: list[Reviewer] = Field(min_length=1)

    @model_validator(mode="after")
    def _distinct(self) -> Self:
        if len({reviewer.name for reviewer in self.reviewers}) < len(self.reviewers):
            raise ValueError("two reviewers have the same name")
        return self


class Isolation(Section):
    """The limits on code that runs in the sandbox, and what it may see. `"isolate": true` stands for the defaults."""

    memory_mb: int = Field(default=4096, ge=16)
    output_mb: int = Field(default=256, ge=1)  # of files that it writes
    hide: list[Text] = []  # files and folders, beyond those that are known to hold answers
    task_keys: list[Text] | None = None  # those that it is given. By default, all that do not look like answers.
    env: list[Text] = []  # variables that it inherits


class Isolable(ModelChoice):
    """The settings of something that runs a program, which may be confined."""

    isolate: bool | Isolation | None = None

    @property
    def isolation(self) -> Isolation | None:
        return Isolation() if self.isolate is True else self.isolate or None


class DomainConfig(Isolable):
    """The keys of any domain. Which of them go together is for its `DomainKind` to say."""

    harness: Command | None = None
    reporter: Command | None = None
    builtin: Text | None = None  # the name of its kind. Without one, it is made of scripts.
    target: OneOrMore | None = None
    tasks: Text | dict[str, Text] | None = None
    more_tasks: list[Text] = []
    corrections: Text | None = None  # a file of answers that take the place of the task files'
    splits: Annotated[list[Text], Field(min_length=1)] | None = None
    score_key: Text = "score"
    score_range: list[float] = Field(default=[0.0, 1.0], min_length=2, max_length=2)
    can_ensemble: bool = False
    must_pass: bool = False
    staged_eval_fraction: float | None = Field(default=None, gt=0, le=1)
    staged_eval_samples: int | None = Field(default=None, ge=1)
    eval_timeout: float = Field(default=120.0, gt=0, le=86_400)
    max_workers: int | None = Field(default=None, ge=1)
    max_task_cost_usd: float | None = Field(default=None, ge=0)
    batch_size: int = Field(default=20, ge=1)
    block_size: int | None = Field(default=None, ge=2)
    workspace: Literal["repo", "checkout"] = "repo"
    carry: list[Text] = []
    depends_on: list[Text] = []
    ok_exit_codes: list[int] = Field(default=[0], min_length=1)
    gateway: bool = False
    scoring: Text | None = None  # a scorer's name, or the user's function
    extract: Text | None = None  # a pattern for the answer, in the reply and in "expected"
    fields: dict[Literal["rows", "question_id", "input", "expected", "choices", "split"], Text] = {}
    max_tasks: int | None = Field(default=None, ge=1)
    run: Text | None = None  # the user's function, which makes the call in our place
    tests: OneOrMore | None = None  # pytest's arguments
    template: Literal["jinja", "promptfoo", "format", "replace", "dollar", "none"] | None = None
    role: Literal["system", "user"] | None = None
    vars: dict[str, Any] = {}  # values for placeholders, the same in every task
    request: dict[str, Any] = {}  # fields of each request, as the application gives them to its SDK
    input_template: str = INPUT
    max_tokens: int = Field(default=DEFAULT_MAX_TOKENS, ge=1)
    triggers: Text | None = None
    surface: Literal["execution", "routing"] | None = None
    tools: list[Text] | None = None
    recorded_tools: list[Text] | None = None  # web tools and MCP servers
    hooks: bool | None = None  # whether the project's own run
    max_turns: int | None = Field(default=None, ge=1)
    parent_model: Text | None = None
    deciding_kinds: list[Text] = []
    judged: bool = True
    rubric: list[Criterion] = []
    settings: Text | dict[str, Any] | None = None  # a hook's file of settings, or a plug-in's own keys
    target_seconds: float | None = Field(default=None, gt=0)  # a slower hook loses part of its score
    commands: dict[CodeCheck, Annotated[list[Text], Field(min_length=1)]] = {}
    weights: dict[CodeCheck, Annotated[float, Field(ge=0)]] = {}

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.builtin and (self.harness or self.reporter):
            raise ValueError('give "builtin", or "harness" and "reporter", but not both')
        if not self.builtin and not (self.harness and self.reporter):
            raise ValueError('needs both "harness" and "reporter", or "builtin"')
        if self.score_range[0] == self.score_range[1]:
            raise ValueError('"score_range" needs two different ends: the worst score, then the best')
        if len(set(self.split_names)) < len(self.split_names):
            raise ValueError('"splits" names a split twice')
        if isinstance(self.tasks, dict):
            if missing := [name for name in self.split_names if name not in self.tasks]:
                raise ValueError(f'"tasks" has no file for the split "{missing[0]}"')
            places = [_SPLIT_ORDER.get(name.lower()) for name in self.tasks]
            if not self.splits and _SEALED in places and None in places[places.index(_SEALED) :]:
                raise ValueError(
                    '"tasks" leaves it unclear which split is to be sealed. List them in "splits", that one last'
                )
        if "{" not in self.input_template:
            raise ValueError(f'"input_template" must hold {INPUT}, where each task\'s input goes')
        return self

    @field_validator("scoring")
    @classmethod
    def _is_a_scorer(cls, scoring: str | None) -> str | None:
        if scoring and scoring not in get_args(Scoring) and not FUNCTION.fullmatch(scoring):
            raise ValueError(f"should be one of {', '.join(get_args(Scoring))}, or FILE.py:FUNCTION, not {scoring!r}")
        return scoring

    @field_validator("run")
    @classmethod
    def _is_a_function(cls, run: str | None) -> str | None:
        if run and not FUNCTION.fullmatch(run):
            raise ValueError(f"should be MODULE:FUNCTION, such as app.bot:route, not {run!r}")
        return run

    @field_validator("extract")
    @classmethod
    def _is_a_pattern(cls, extract: str | None) -> str | None:
        try:
            re.compile(extract or "")
        except re.error as error:
            raise ValueError(f"is not a regular expression: {error}") from None
        return extract

    @property
    def field_map(self) -> dict[str, str]:
        return {str(ours): theirs for ours, theirs in self.fields.items()}

    @property
    def scoring_function(self) -> str | None:
        return self.scoring if FUNCTION.fullmatch(self.scoring or "") else None

    @property
    def scoring_module(self) -> str:
        """The file or module of `scoring_function`. It is empty if there is none."""
        return (self.scoring_function or "").rpartition(":")[0]

    def harness_folder(self) -> PurePosixPath | None:
        """The folder of the harness. In an argument list, that is the last argument that looks like a script."""
        if isinstance(self.harness, str):
            return PurePosixPath(self.harness).parent
        paths = [PurePosixPath(argument) for argument in self.harness or [] if not argument.startswith("-")]
        scripts = [path for path in paths if path.suffix in SCRIPT_SUFFIXES]
        if scripts:
            return scripts[-1].parent
        if paths and paths[0].parent.name:
            return paths[0].parent
        return None

    @property
    def kind_name(self) -> str:
        return self.builtin or "scripts"

    @property
    def split_names(self) -> list[str]:
        """The domain's splits in order, with the one to be sealed last."""
        if self.splits or not isinstance(self.tasks, dict):
            return self.splits or DEFAULT_SPLITS
        return sorted(self.tasks, key=lambda name: _SPLIT_ORDER.get(name.lower(), _SELECT))

    @property
    def task_files(self) -> dict[str | None, str]:
        """Split name to file. A name that is none of `split_names` stands for a file that we split ourselves."""
        more: dict[str | None, str] = {f"more {place}": file for place, file in enumerate(self.more_tasks)}
        if isinstance(self.tasks, dict) and self.tasks:
            return {**{name: self.tasks[name] for name in self.split_names}, **more}
        if self.builtin and not self.tasks:
            return {None: self.triggers, **more} if self.triggers else {}
        return {None: str(self.tasks or f"{self.harness_folder()}/tasks.json"), **more}

    def staged_size(self, available: int) -> int:
        """How many of the available tasks are in the staged sample."""
        share = self.staged_eval_fraction and math.ceil(round(self.staged_eval_fraction * available, 6))
        return min(available, int(self.staged_eval_samples or share or 10))


class ProposerConfig(Isolable):
    """What proposes changes: a model or the user's command, and its limits."""

    command: Command | None = None
    operators: Annotated[list[Text], Field(min_length=1)] | None = None
    instructions: Text | None = None
    plain: bool | None = None  # whether `reflect` asks for a sentence, not for edits. By default, of a small model.
    timeout: float = Field(default=600.0, gt=0, le=86_400)
    max_tokens: int = Field(default=8000, ge=1)
    max_proposal_cost_usd: float | None = Field(default=None, ge=0)
    mutator: Text | None = None  # its folder of instructions, notes and tools
    self_improve: bool = False  # whether it rewrites that folder as the search goes
    by_gain: bool = False  # whether operators and models are chosen by their gain for the dollar, and not by chance
    other_models: list[Text] = []  # to choose among, beside "model"

    @property
    def is_adaptive(self) -> bool:
        return self.self_improve or self.by_gain or bool(self.other_models)

    def on_model(self, name: str | None) -> Self:
        return self.model_copy(update={"model": name or self.model})

    @model_validator(mode="after")
    def _consistent(self) -> Self:
        if self.command and self.model and not self.isolate:
            raise ValueError('give "model" or "command", but not both. Only a command with "isolate" takes a model')
        if self.mutator and self.instructions:
            raise ValueError('give "mutator" or "instructions", but not both. A mutator has its own instructions.md')
        if self.isolate and not self.command:
            raise ValueError('"isolate" is for a "command". The other operators are always confined')
        if "command" in (self.operators or []) and not self.command:
            raise ValueError('the "command" operator needs "command"')
        return self


class Bar(Section):
    """What a finalist must clear to be promoted."""

    min_gain: float = Field(default=0.05, ge=0, le=1)
    alpha: float = Field(default=0.05, gt=0, le=0.5)
    max_domain_drop: float = Field(default=0.05, ge=0, le=1)
    max_cost_growth: float | None = Field(default=None, ge=0)
    review: Text | None = None
    check: Command | None = None
    check_timeout: float = Field(default=1800.0, gt=0, le=86_400)

    @field_validator("check")
    @classmethod
    def _splits_into_words(cls, check: Command | None) -> Command | None:
        if isinstance(check, str) and not shlex.split(check):
            raise ValueError("is blank")
        return check

    @property
    def check_argv(self) -> list[str]:
        """The check as an argument list.

        Unlike a script, the check may be a line such as `make check`. One with shell syntax goes to `sh`.
        """
        if not isinstance(self.check, str):
            return self.check or []
        if re.search(r"[|&;<>$*`\n]|^(\w+=|! )", self.check):
            return ["sh", "-c", self.check]
        return shlex.split(self.check)


class Config(Section):
    """The whole of `.hyperagents/config.json`."""

    version: Literal[1] = 1
    target: OneOrMore | None = None
    objective: Text | None = None
    background: Text | None = None
    domains: dict[str, DomainConfig]
    model: ModelChoice = ModelChoice()
    proposer: ProposerConfig = ProposerConfig()
    judge: JudgeConfig = JudgeConfig()
    bar: Bar = Bar()
    reviewers: list[Reviewer] = []  # read from the bar's `review` when a run begins
    max_chars: int | None = Field(default=None, ge=1)
    locked: list[Text] = []
    prices: dict[str, Price] = {}
    settings: dict[str, dict[str, Any]] | None = None  # by name, those of plug-in operators and strategies

    @property
    def purpose(self) -> dict[str, str]:
        """What the user has said that the target is for."""
        return self.model_dump(include={"objective", "background"}, exclude_none=True)

    @field_validator("model", mode="before")
    @classmethod
    def _name_alone(cls, model: object) -> object:
        return {"model": model} if isinstance(model, str | None) else model

    @field_validator("domains")
    @classmethod
    def _plain_names(cls, domains: dict[str, DomainConfig]) -> dict[str, DomainConfig]:
        for name in domains:
            if not DOMAIN_NAME.fullmatch(name):
                raise ValueError(f'"{name}" cannot name a domain: use letters, digits, "_", "-" and "."')
        return domains


Parsed = TypeVar("Parsed", bound=BaseModel)


def parse_config(data: object, source: str = CONFIG_PATH) -> Config:
    """Read a config from JSON data, or raise `InputError`.

    It checks the form alone, so that a stored config can be read without the plug-ins that it names.
    """
    if not isinstance(data, dict):
        raise InputError(f'{source}: expected an object with a "domains" key')
    return parse_section(Config, data, source)


def parse_section(kind: type[Parsed], data: object, source: str) -> Parsed:
    """Read `data` as a `kind`, or raise an `InputError` with a line for each key at fault."""
    try:
        return kind.model_validate(data)
    except ValidationError as error:
        problems: dict[str, str] = {}
        for problem in error.errors():
            # A union reports once for each member, under a made-up key such as `list[str]`.
            keys = [
                str(key)
                for key in problem["loc"]
                if not re.search(r"\[|^constrained-|^(str|bool|Isolation)$", str(key))
            ]
            if problem["loc"][-1:] != ("bool",) or not isinstance(problem["input"], dict):
                problems.setdefault(".".join(keys), _describe(problem))
        lines = [f"{source}: {key}: {message}" if key else f"{source}: {message}" for key, message in problems.items()]
        raise InputError("\n".join(lines)) from None


def plugin_settings(kind: type[BaseModel] | None, name: str, config: Config) -> BaseModel | None:
    """The settings of an operator or a strategy, if it takes any."""
    if not kind:
        return None
    return parse_section(kind, (config.settings or {}).get(name, {}), f"{CONFIG_PATH}: settings.{name}")


def _describe(problem: Mapping[str, Any]) -> str:
    """One of pydantic's validation errors, in the user's terms."""
    if problem["type"] == "missing":
        return "is required"
    if problem["type"] == "value_error":
        return str(problem["ctx"]["error"])
    expected = "should be an object" if problem["type"] == "model_type" else problem["msg"].removeprefix("Input ")
    return f"{expected}, not {problem['input']!r:.60}"
