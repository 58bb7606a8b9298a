"""Steps that the tests of the web UI share."""

from playwright.sync_api import expect


def press(page, name):
    page.get_by_role("button", name=name, exact=True).first.click()


def confirm(page, name):
    press(page.get_by_role("dialog"), name)
    expect(page.get_by_role("dialog")).to_have_count(0)


def run_is(page, phase):
    expect(page.locator(".heading .badge")).to_have_text(phase)


def node(page, name):
    return page.locator(".node", has=page.get_by_text(name, exact=True))


def tab(page, name):
    page.locator(".tabs").get_by_role("link", name=name, exact=True).click()
