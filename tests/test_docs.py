"""The manual: its command reference is current, and its links lead somewhere."""

import re
import runpy
from collections import Counter
from pathlib import Path
from urllib.parse import unquote

import pytest

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def prose(page):
    return re.sub(r"(?ms)^ *```.*?^ *```$", "", page.read_text(encoding="utf-8"))


def anchors(page):
    """As GitHub makes them from headings. One that is repeated gets a number."""
    names = Counter(
        re.sub(r"[^\w -]", "", re.sub(r"\]\(.*?\)", "", heading).lower()).replace(" ", "-")
        for heading in re.findall(r"(?m)^#+ +(.*?) *$", prose(page))
    )
    return {f"{name}-{place}" if place else name for name, count in names.items() for place in range(count)}


def broken_links(page):
    for link in re.findall(r"\]\(([^)\s]+)[^)]*\)", re.sub(r"`[^`\n]*`", "", prose(page))):
        if not re.match(r"\w+:", link):
            path, _, anchor = unquote(link).partition("#")
            target = page.parent / path if path else page
            if not target.exists() or (anchor and target.suffix == ".md" and anchor not in anchors(target)):
                yield link


def test_the_command_reference_is_up_to_date():
    script = runpy.run_path(str(ROOT / "docs/make_commands.py"))
    assert script["PAGE"].read_text(encoding="utf-8") == script["render"](), (
        "docs/commands.md is out of date. To regenerate it, run: python docs/make_commands.py"
    )


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_every_link_leads_somewhere(page):
    assert list(broken_links(page)) == []


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_no_placeholder_is_left(page):
    assert re.findall(r"\b[A-Z]+_[A-Z_]+\b", re.sub(r"`[^`]*`", "", prose(page))) == []


def test_a_missing_page_and_a_missing_anchor_are_found(tmp_path):
    page = tmp_path / "page.md"
    page.write_text(
        "## The `prompt` domain\n```sh\n# comment\n```\n"
        "[a](#the-prompt-domain) [`b`](gone.md) [c](page.md#comment) [d](https://example.com) `[e](code)`\n"
    )
    assert list(broken_links(page)) == ["gone.md", "page.md#comment"]
