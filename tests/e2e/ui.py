"""Fixtures for the tests that drive the web UI in Chromium."""

from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from dev.browser import open_browser, serve_ui
from tests.e2e.namespace import TIMEOUT

expect.set_options(timeout=TIMEOUT * 1000)


@pytest.fixture(scope="module")
def browser():
    with open_browser() as browser:
        yield browser


@pytest.fixture
def visit(browser):
    """Starts `tidemill ui` with these arguments and gives its home page. A script's error fails the test."""
    errors = []
    with ExitStack() as stack:

        def start(*arguments, **options):
            url = stack.enter_context(serve_ui(*arguments, **options))
            context = stack.enter_context(browser.new_context(base_url=url, timezone_id="UTC"))
            context.set_default_timeout(TIMEOUT * 1000)
            page = context.new_page()
            page.on("pageerror", lambda error: errors.append(error.stack))
            page.goto(url)
            return page

        yield start
    assert not errors
