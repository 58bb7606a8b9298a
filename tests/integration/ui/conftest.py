from contextlib import ExitStack

import pytest
from playwright.sync_api import expect

from dev.browser import open_browser
from tests.integration.ui.world import open_world

_PATIENCE_MS = 30_000


@pytest.fixture(scope="package")
def browser():
    expect.set_options(timeout=_PATIENCE_MS)
    with open_browser() as browser:
        yield browser


@pytest.fixture
def make_world(browser):
    """Takes the simulation's `start`, and options of the browser's context. A script's error fails the test."""
    errors = []
    with ExitStack() as stack:

        def make(start=None, **options):
            world = stack.enter_context(open_world(start))
            context = stack.enter_context(browser.new_context(base_url=world.url, **{"timezone_id": "UTC"} | options))
            context.set_default_timeout(_PATIENCE_MS)
            world.page = context.new_page()
            world.page.on("pageerror", lambda error: errors.append(error.stack))
            return world

        yield make
    assert not errors


@pytest.fixture
def world(make_world):
    return make_world()
