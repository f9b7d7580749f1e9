import os
import shutil

import pytest


def _unavailable(reason):
    if os.environ.get("CROWDSIFT_REQUIRE_DATA"):
        pytest.fail(reason)
    pytest.skip(reason)


# Not for the session: while Playwright runs, its event loop stops other tests starting theirs.
@pytest.fixture(scope="module")
def browser():
    chromium = shutil.which("chromium") or shutil.which("chromium-browser")
    if chromium is None:
        _unavailable("no chromium on PATH: install it to test the reports in a browser")
    try:
        from playwright.sync_api import sync_playwright
    except ImportError:
        _unavailable("no playwright: install it to test the reports in a browser")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium)


@pytest.fixture
def visit(browser, tmp_path):
    """Open a report from disk. Any console message, error or request fails the test."""
    pages, problems = [], []

    def open_page(html, width=1200, **options):
        path = tmp_path / f"report-{len(pages)}.html"
        path.write_text(html, encoding="utf-8")
        page = browser.new_page(viewport={"width": width, "height": 800}, offline=True, **options)
        pages.append(page)
        page.set_default_timeout(15_000)
        page.on("console", lambda message: problems.append(message.text))
        page.on("pageerror", problems.append)
        page.on("request", lambda sent: sent.url == path.as_uri() or problems.append(sent.url))
        page.goto(path.as_uri())
        page.evaluate(
            "new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)))"
        )
        return page

    yield open_page
    for page in pages:
        page.close()
    assert problems == []
