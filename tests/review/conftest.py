import shutil

import pytest
from playwright.sync_api import expect, sync_playwright

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=shutil.which("chromium"))


@pytest.fixture
def new_page(browser):
    """Fails the test on a script's error, a breach of the page's policy, or a request that leaves this machine."""
    problems, pages = [], []

    def open_page():
        pages.append(page := browser.new_page())
        page.set_default_timeout(60_000)
        page.on("pageerror", lambda error: problems.append(error))
        page.on("console", lambda line: "Content Security Policy" in line.text and problems.append(line.text))
        page.on("request", lambda one: one.url.startswith(("http://127.0.0.1:", "file:")) or problems.append(one.url))
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []


@pytest.fixture
def page(new_page):
    return new_page()
