"""What every variant must keep from the baseline. It is checked before anything is spent on the variant."""

from __future__ import annotations

import json
import re
import string
from collections import Counter
from collections.abc import Collection, Iterable, Mapping

from hyperagents.errors import InputError, Refused
from hyperagents.evaluation.registry import traits_of
from hyperagents.evaluation.splits import spare_tasks
from hyperagents.formats import front_matter
from hyperagents.formats.definitions import Definition
from hyperagents.formats.hooks import EVENTS_THAT_BLOCK, Handler, is_hook_file, read_hooks
from hyperagents.proposing import file_rules, placeholders
from hyperagents.proposing.leaks import Leaks
from hyperagents.proposing.syntax import parse_error
from hyperagents.spec.config import CONFIG_PATH, Config, listed
from hyperagents.spec.targets import covers, file_of, is_code, is_prose, key_of
from hyperagents.spec.tasks import Splits
from hyperagents.spec.variant import Variant
from hyperagents.store.snapshot import Snapshot

ROOM_TO_GROW = 6000  # characters, by default. A long target may grow by half.
LOCK = "<!-- hyperagents:lock -->"
UNLOCK = "<!-- /hyperagents:lock -->"
FIXED_FIELDS = (
    *("name", "tools", "allowed-tools", "disallowedTools", "permissionMode", "hooks", "mcpServers", "skills"),
    *("model", "effort", "maxTurns", "context", "agent", "memory", "isolation", "disable-model-invocation"),
)
_RUN_ON_LOAD = re.compile(r"!`[^`]+`|```!.*?```|(?<!\S)@(?:~|\.\.)?/\S+", re.DOTALL)
_SPACES = string.whitespace.encode()
_MARKER = re.compile(r"^[ \t]*(<!--.*?-->)[ \t]*\r?$", re.MULTILINE)


class Guard:
    """Refuses a variant that breaks a rule. Making one raises `InputError` if the baseline itself could not pass."""

    def __init__(
        self, snapshot: Snapshot, splits: Mapping[str, Splits], config: Config, *, is_filled: bool = True
    ) -> None:
        """`is_filled` is false for text in which nothing would ever fill a placeholder."""
        self._snapshot = snapshot
        self._baseline = snapshot.baseline
        chars = self._baseline.chars
        texts = self._baseline.texts
        self._max_chars = config.max_chars or max(chars * 3 // 2, chars + ROOM_TO_GROW)
        if chars > self._max_chars:
            raise InputError(f'{CONFIG_PATH}: "max_chars" is {self._max_chars}, but the target already has {chars}')
        self._locked = {part: _locked_in(part, text, config.locked) for part, text in texts.items()}
        spare = {name: spare_tasks(domain, splits[name]) for name, domain in config.domains.items() if name in splits}
        self._leaks = Leaks("\n".join(texts.values()), splits, spare)
        traits = [traits_of(domain) for domain in config.domains.values()]
        self._is_code = any(domain.runs_code for domain in traits)
        self._is_always_loaded = {domain.is_always_loaded for domain in traits} == {True}
        self._has_templates = is_filled and not self._is_always_loaded
        self._named = {file_of(target) for domain in config.domains.values() for target in listed(domain.target)}
        # Nothing would show what a change to the other half of an agent or a skill did.
        untested = {domain.untested_part for domain in traits}
        self._untested = untested.pop() if len(untested) == 1 else None
        self._unsealed = any(domain.select and not domain.sealed for domain in splits.values())
        self._all_locked = [passage for passages in self._locked.values() for passage in passages]
        self.unused_locks = [passage for passage in config.locked if _plain(passage) not in self._all_locked]

    @property
    def rules(self) -> list[str]:
        """The rules in words, for a proposer to read."""
        texts = [text for part, text in self._baseline.texts.items() if self._is_template(part)]
        names = sorted({name for text in texts for name in placeholders.named(text)})
        rules = [f"All files together may have at most {self._max_chars} characters."]
        if folders := self._snapshot.folders:
            rules.append(f"You may add, delete and rename files inside {' and '.join(folders)}, but no hidden ones.")
        if any(map(is_code, self._baseline)):
            rules.append("Code must parse. Change all that depends on what you change, in the same proposal.")
        elif names:
            rules.append(f"Keep the placeholders {', '.join(names)}, and add none.")
        elif texts:
            rules.append("Add no placeholders.")
        if any(map(placeholders.needs_doubled_braces, texts)):
            rules.append("The text is filled in by str.format, so write {{ and }} for any brace that is only text.")
        rules += [f"Keep this passage exactly: {passage}" for passage in self._all_locked]
        if any(map(front_matter.body_start, texts)):
            rules.append(f"In front matter, leave these keys as they are: {', '.join(FIXED_FIELDS)}.")
        if self._untested:
            rules.append(f"Leave the {self._untested} as it is: no task tests it.")
        rules.append("Copy no address and no long number from a task.")
        if self._unsealed:
            rules.append("Copy no task and no answer: write no worked examples from them.")
        return rules

    def keeps_locks(self, part: str, text: str) -> bool:
        return all(passage in _plain(text) for passage in self._locked.get(part, ()))

    def check(self, variant: Variant, parent: Variant, seen: Collection[str] = ()) -> None:
        """Raise `Refused` if the variant breaks a rule. `seen` has the digests of the variants already tried."""
        for other, refusal in ((parent, "it changes nothing"), (self._baseline, "it restores the baseline")):
            if variant.keys() == other.keys() and all(_alike(part, variant[part], other[part]) for part in variant):
                raise Refused(refusal)
        if variant.digest in seen:
            raise Refused("the same text was already tried")
        if variant.chars > self._max_chars:
            raise Refused(f"it has {variant.chars} characters, over the cap of {self._max_chars}")
        changed = variant.differs_in(self._baseline)
        for part in changed:
            if any(part in side and part not in side.texts for side in (variant, self._baseline)):
                raise Refused(f"it changes {part} from or to something that is not UTF-8 text")
            if part not in self._baseline:
                file_rules.check_added(part, variant, self._snapshot)
            if part in variant:
                self._check_part(part, variant)
            else:
                self._check_deleted(part, variant)
            self._check_placeholders(part, variant, has_new_code=any(map(is_code, changed)))
        self._leaks.check("\n".join(variant.texts.get(part, "") for part in changed))
        self._snapshot.files(variant)

    def _is_template(self, part: str) -> bool:
        """Whether braces in it may be filled in. In code, and in a session's instructions, they are only text."""
        return self._has_templates and not is_code(part) and (is_prose(part) or not self._is_code)

    def _check_placeholders(self, part: str, variant: Variant, *, has_new_code: bool) -> None:
        """Nothing fills a new file but new code. That may also fill a prompt in a new way, unless Claude Code does."""
        old = self._baseline.texts.get(part)
        if old is None or not self._is_template(part) or (has_new_code and not front_matter.body_start(old)):
            return
        is_renamed = part not in variant and old in variant.texts.values()
        if not is_renamed:
            placeholders.check(part, old, variant.texts.get(part, ""))

    def _check_deleted(self, part: str, variant: Variant) -> None:
        file_rules.check_deleted(part, self._snapshot, self._named)
        if self._locked[part]:
            raise Refused(f"it deletes {part}, which has a locked passage")
        if self._untested == "body":
            raise Refused(f"it deletes {part}, which no task tests")
        if not any(
            covers(top, other) for top in self._snapshot.folders if covers(top, part) for other in variant.texts
        ):
            raise Refused("it deletes all the text of a target")

    def _check_part(self, part: str, variant: Variant) -> None:
        old = self._baseline.texts.get(part, "")
        new = variant.texts[part]
        if not new.strip() and part in self._baseline:
            raise Refused(f"it leaves {part} empty")
        if self._untested and _half(part, old, self._untested) != _half(part, new, self._untested):
            raise Refused(f"it changes the {self._untested} of {part}, which no task tests")
        if self._is_always_loaded or Definition(file_of(part), old or new).kind in ("skill", "command"):
            added = set(_RUN_ON_LOAD.findall(new)) - set(_RUN_ON_LOAD.findall(old))
            if added:
                raise Refused(f"it adds {min(added)[:60]} to {part}, which Claude Code would run or read on loading it")
        for passage in self._locked.get(part, ()):
            if passage not in _plain(new):
                raise Refused(f"it changes a locked passage of {part}: {passage[:80]!r}")
        for marker in _MARKER.findall(old):
            if _times_joined(marker, new) > _times_joined(marker, old):
                raise Refused(f"it joins the marker {marker} of {part} to other text. A marker keeps its own line")
        if not key_of(part):
            _check_front_matter(part, old, new)
            _check_still_parses(part, old, new)
        if file_of(part).endswith(".json") and part in self._baseline:
            name = file_of(part)
            _check_hooks(name, self._snapshot.files(self._baseline)[name], self._snapshot.files(variant)[name])


def _half(part: str, text: str, half: str) -> object:
    """What a part holds of the "body" or of the "description". A skill's other files belong to its body."""
    definition = Definition(part, text)
    if key_of(part):
        return text if (key_of(part) == "body") == (half == "body") else None
    return definition.body if half == "body" else (definition.description, definition.value("when_to_use"))


def _times_joined(marker: str, text: str) -> int:
    """How often a marker shares its line with other text."""
    return text.count(marker) - _MARKER.findall(text).count(marker)


def _plain(text: str) -> str:
    return text.replace("\r\n", "\n")


def _alike(part: str, one: bytes, other: bytes) -> bool:
    """Whether two texts of a part are the same. Spacing alone is no change to a prompt. In code and data it may be."""
    if one == other:
        return True
    if not is_prose(part):
        return False
    return one.translate(None, _SPACES) == other.translate(None, _SPACES) and one.split() == other.split()


def _locked_in(part: str, text: str, configured: list[str]) -> list[str]:
    """The locked passages of a text: those between markers, and those that the config lists."""
    text = _plain(text)
    regions = re.findall(f"{LOCK}.*?{UNLOCK}", text, re.DOTALL)
    if not len(regions) == text.count(LOCK) == text.count(UNLOCK):
        raise InputError(f"{part}: each {LOCK} needs one {UNLOCK} after it")
    return regions + [passage for passage in map(_plain, configured) if passage in text]


def _check_front_matter(part: str, old: str, new: str) -> None:
    if front_matter.body_start(old) and not front_matter.body_start(new):
        raise Refused(f"it breaks the front matter of {part}")
    before = front_matter.strict_fields(old)
    after = front_matter.strict_fields(new)
    if before is not None and after is None:
        raise Refused(f"the front matter of {part} is no longer valid YAML")
    was = Definition(part, old)
    now = Definition(part, new)
    old_counts = Counter(field.name for field in front_matter.fields_of(old))
    new_counts = Counter(field.name for field in front_matter.fields_of(new))
    if twice := [name for name in new_counts - old_counts if new_counts[name] > 1]:
        raise Refused(f'it gives "{min(twice)}" twice in the front matter of {part}')
    for name in FIXED_FIELDS:
        is_rewritten = _as_written(was, name) != _as_written(now, name)
        if is_rewritten or (before is not None and after is not None and before.get(name) != after.get(name)):
            raise Refused(f'it changes "{name}" in the front matter of {part}')
    if was.kind != "not_an_agent":
        for warning in now.warnings:
            if warning not in was.warnings:
                raise Refused(f"{part}: {warning.removesuffix('.')}")


def _as_written(definition: Definition, name: str) -> object:
    """A field of the front matter as it stands in the file, or none if it is not there."""
    return definition.fields[name].written if name in definition.fields else None


def _check_hooks(part: str, old: bytes, new: bytes) -> None:
    """Raise `Refused` if a file of hooks changes in anything but the hooks that can be tested.

    In a settings file, permissions and all else beside the hooks are not ours to change.
    """
    try:
        data = json.loads(old)
        if not is_hook_file(part, data):
            return
        before = read_hooks(part, data)
    except (ValueError, InputError):
        return
    try:
        after = read_hooks(part, json.loads(new))
    except (ValueError, InputError) as error:
        raise Refused(str(error)) from None
    if before.others != after.others:
        raise Refused(f"it changes {part} outside its hooks")
    if _untestable(before.handlers) != _untestable(after.handlers):
        raise Refused(f"it changes a hook of {part} that cannot be tested")


def _untestable(handlers: Iterable[Handler]) -> list[Handler]:
    return [handler for handler in handlers if handler.type != "command" or handler.event not in EVENTS_THAT_BLOCK]


def _check_still_parses(part: str, old: str, new: str) -> None:
    """A file that did not parse before may be in a dialect that we cannot read."""
    if (error := parse_error(part, new)) and not (old and parse_error(part, old)):
        raise Refused(error)
