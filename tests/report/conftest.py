import shutil

import pytest

import fastrel

DESKTOP = {"viewport": {"width": 1280, "height": 800}}


@pytest.fixture(scope="package")
def browser():
    api = pytest.importorskip("playwright.sync_api", reason="the browser tests need Playwright")
    chromium = shutil.which("chromium") or pytest.skip("the browser tests need chromium on PATH")
    api.expect.set_options(timeout=10_000)
    with api.sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=chromium, args=["--disable-gpu", "--disable-quic"])


@pytest.fixture
def without_pictures(monkeypatch):
    """The fixed pictures take most of a small page's time."""
    monkeypatch.setattr("fastrel.report.page.pictures", lambda *_: {})


@pytest.fixture
def visit(browser, tmp_path, without_pictures):
    """Opens a model's page, or some HTML, from a file. Any error or request in the page fails the test."""
    contexts, faults = [], []

    def visit(model, device=DESKTOP, **options):
        path = tmp_path / f"page-{len(contexts)}.html"
        if isinstance(model, str):
            path.write_text(model, encoding="utf-8")
        else:
            fastrel.write_report(model, path, **options)
        contexts.append(browser.new_context(reduced_motion="reduce", offline=True, **device))
        page = contexts[-1].new_page()
        page.on("pageerror", faults.append)
        page.on("console", lambda message: message.type == "error" and faults.append(message.text))
        page.on(
            "request", lambda request: request.url.startswith(path.as_uri()) or faults.append(request.url)
        )
        page.goto(path.as_uri())
        return page

    yield visit
    for context in contexts:
        context.close()
    assert faults == []
