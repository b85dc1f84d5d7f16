"""The places in a prompt that a program fills in, told apart from JSON, LaTeX, regular expressions and prices."""

from __future__ import annotations

import re
from collections import Counter

from hyperagents.errors import Refused
from hyperagents.formats import templates

_NAMED = re.compile(
    r"""\{\{(?![^{}]*["']\s*:)[^{}]*[^{}\s][^{}]*\}\}  # Jinja, Handlebars and Go, but not JSON with doubled braces
    | \{%.*?%\}
    | \$\{\w[^{}\n]*\} | \$ARGUMENTS\b
    | \{[^\W\d][\w.\[\]-]*(?:![rsa])?(?::[^{}\s"']*)?\}  # str.format
    | %\(\w+\)[sdrf]""",
    re.VERBOSE | re.DOTALL,
)
_LATEX = re.compile(r"(?:\\[A-Za-z]{2,}|(?<=\w)\^|(?<=\b\w)_)(?:\{[^{}\n]*\})+")
# These are as often plain text. So they count only where the baseline has one of the kind.
_DOLLAR_NAME = re.compile(r"(?<![\w$])\$[A-Za-z_]\w+")
_NUMBERED = re.compile(r"(?<![\])])(?<!\\\w)\{\d\}")
_ARGUMENT = re.compile(r"(?<![\w$])\$\d(?![\d.,]?\d)")
_IN_ORDER = re.compile(r"\{\}|%s\b")


def named(text: str) -> set[str]:
    """The placeholders in a text that have a name, such as `{user}`, without any spaces in them."""
    if "{" in text:
        text = _LATEX.sub("", text)
    return {"".join(placeholder.split()) for placeholder in _NAMED.findall(text)}


def check(part: str, old: str, new: str) -> None:
    """Raise `Refused` if the new text of a part drops a placeholder, or adds one.

    `$5` is a placeholder only in a Claude Code command or skill.
    """
    if not any(mark in text for mark in "{$%" for text in (old, new)):
        return
    takes_arguments = "commands/" in part or part.lower().removesuffix("::body").endswith("skill.md")
    before = Counter(named(old))
    after = Counter(named(new))
    kinds = [_DOLLAR_NAME, _NUMBERED]
    if takes_arguments:
        kinds.append(_ARGUMENT)
    for kind in kinds:
        if kind.search(old):
            before |= Counter(set(kind.findall(old)))
            after |= Counter(set(kind.findall(new)))
    for name in set(_IN_ORDER.findall(old)):
        before[name] = _IN_ORDER.findall(old).count(name)
        after[name] = _IN_ORDER.findall(new).count(name)
    if lost := sorted(before - after):
        raise Refused(f"it drops the placeholder {lost[0]} from {part}")
    if invented := sorted(after - before):
        raise Refused(f"it adds the placeholder {invented[0]} to {part}, and nothing would fill it")
    syntax = _strict_syntax(old)
    if syntax and (error := templates.parse_error(new, syntax)):
        raise Refused(f"{part} would no longer be a {syntax} template: {error}")


def _strict_syntax(text: str) -> templates.Syntax | None:
    """The kind of template that a text is, if it is one that a stray brace would break."""
    syntax = templates.syntax_of(text, re.findall(r"\w+", " ".join(named(text))))
    return syntax if syntax in ("jinja", "format") and not templates.parse_error(text, syntax) else None


def needs_doubled_braces(text: str) -> bool:
    return _strict_syntax(text) == "format"
