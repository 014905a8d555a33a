import shutil

import pytest
from playwright.sync_api import sync_playwright

QUIET = [
    "--disable-background-networking",
    "--disable-component-update",
    "--disable-gpu",
    "--disable-quic",
    "--disable-sync",
    "--no-first-run",
]
AS_USERS_HAVE_IT = ["--disable-back-forward-cache"]


@pytest.fixture(scope="module")
def browser():
    if not (path := shutil.which("chromium") or shutil.which("chromium-browser")):
        pytest.skip("Chromium is not on PATH")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(
            executable_path=path, args=QUIET, ignore_default_args=AS_USERS_HAVE_IT
        )


@pytest.fixture
def page(browser, server):
    """Fails its test on a script's error, or on a request to another site."""
    faults = []
    with browser.new_context(
        base_url=server.url, permissions=["clipboard-read", "clipboard-write"]
    ) as context:
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error))
        page.on("dialog", lambda dialog: faults.append(dialog.message))
        page.on("console", lambda line: "Security Policy" in line.text and faults.append(line.text))
        own = (server.url, "data:", "file:")
        page.on("request", lambda each: each.url.startswith(own) or faults.append(each.url))
        yield page
    assert faults == []
