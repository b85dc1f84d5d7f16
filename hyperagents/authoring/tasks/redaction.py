"""Taking secrets and personal details out of text that is about to be committed as a task."""

from __future__ import annotations

import re
from collections.abc import Iterable
from pathlib import Path

from hyperagents.util.masking import Secrets

_SECRET_NAME = r"(?:password|passwd|_pass|secret|token|(?:api|access|private|secret)[_-]?key)"
_PATTERNS = {
    r"-----BEGIN [A-Z ]*PRIVATE KEY-----(?s:.*?)(?:-----END [A-Z ]*PRIVATE KEY-----|\Z)": "[key]",
    r"(?<=://)[^\s/:@]*:[^\s/@]+(?=@)": "[login]",
    r"\b(?:gh[pousr]_|github_pat_|glpat-|xox[a-z]-|[srp]k[-_]|AKIA|ASIA|AIza|hf_|npm_)[\w-]{16,}": "[key]",
    r"\beyJ[\w-]{8,}\.[\w-]{8,}\.[\w-]+": "[key]",
    r"(?i)\b(bearer|basic) (?=\S*[\d=])[\w.+/=-]{12,}": r"\1 [key]",
    rf"""(?i)({_SECRET_NAME}["']?(?: *[:=] *| is (?=\S*\d))|--{_SECRET_NAME} +)"""
    r"""(?:"[^"\n]+"|'[^'\n]+'|(?![\w.]+\()[^\s"',;]{6,})""": r"\1[secret]",
    r"(?<![\w:])(?:[0-9a-f]{1,4}:){2,7}(?::?[0-9a-f]{1,4}){1,5}(?<=[a-f:\d]{12})(?![\w:])": "[address]",
    # 40 characters of base64, as AWS's secrets are
    r"(?<![\w/+.-])(?=(?:[a-z\d/+]*[A-Z]){8})(?=(?:[A-Z\d/+]*[a-z]){8})[A-Za-z\d/+]{40}(?![\w/+-]|\.\w)": "[key]",
    r"(?<![\w/.])(?=[a-zA-Z]{0,40}\d)(?=[a-z\d]{0,40}[A-Z])(?=[A-Z\d]{0,40}[a-z])[A-Za-z\d]{32,}": "[key]",
    r"(?<![\w.+-])(?!git@)[\w.+-]+@(?!\dx\.)[\w-]+(?:\.[\w-]+)*\.[A-Za-z]{2,}": "[email]",
    r"(?<![\w-])(?:\d{4}[ -]?){3}\d{3,4}(?![\w-])|\b\d{3}-\d{2}-\d{4}\b": "[number]",
    r"(?<![\w.])(?:\+\d[\d ().-]{8,16}\d|\(?\d{3}\)?[ .-]\d{3,4}[ .-]\d{4})\b": "[phone]",
    r"(?<![\w.])(?!127\.|0\.)(?:\d{1,3}\.){3}\d{1,3}(?!\.?\w)": "[address]",
    r"(?<![\w.])(?:/home|/Users|[A-Z]:\\Users)[/\\][^\s/\\]+": "~",
}


def redact(text: str, root: Path, names: Iterable[str]) -> str:
    """Replace secrets and personal details with stand-ins.

    Paths in the project become relative. A name is found only if it is one of `names`.
    """
    text = re.sub(rf"{re.escape(str(root))}(/|(?![\w-]))", lambda match: "" if match[1] else ".", text)
    text = Secrets().mask(text)
    for pattern, stand_in in _PATTERNS.items():
        text = re.sub(pattern, stand_in, text)
    for name in names:
        if " " in name:
            text = re.sub(rf"\b{re.escape(name)}\b", "[name]", text, flags=re.IGNORECASE)
    return text
