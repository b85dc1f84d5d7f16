import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

from tests.support.service import serving


@pytest.fixture
def client(repo):
    with serving(repo) as running:
        yield running


@pytest.fixture(scope="module")
def chromium():
    if not shutil.which("chromium"):
        pytest.skip("it needs Chromium on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def page(chromium):
    """A test fails if a script of the page does, or if a user's text is ever taken for markup."""
    faults = []
    with chromium.new_context() as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(str(error)))
        page.on("console", lambda message: "Content Security Policy" in message.text and faults.append(message.text))
        page.on("response", lambda reply: reply.status >= 500 and faults.append(reply.url))
        page.on("dialog", lambda dialog: dialog.accept() if dialog.type == "confirm" else faults.append(dialog.message))
        page.press_on = lambda role, name: page.get_by_role(role, name=name, exact=True).first.press("Enter")
        page.shows = lambda text: expect(page.locator("body")).to_contain_text(text)
        expect.set_options(timeout=60_000)
        page.set_default_timeout(60_000)
        yield page
    assert faults == []
