"""Who acted, as the pages ask for it and show it, and where the links of alerts lead."""

import re

import yaml
from playwright.sync_api import expect

from dev.alerts import generated
from dev.grafana import OWN_UI
from dev.sim import Behaviour
from tests.pages import confirm, press, run_is, tab

MARKUP = "<b>für</b> Monday"


def noted(page, verb, note):
    page.get_by_role("dialog").get_by_label("Note").fill(note)
    confirm(page, verb)


def record_is(part, *acts):
    """Latest first."""
    lines = [re.compile(rf"^ann {re.escape(what)} · [-\d: ]+ {re.escape(note)}") for what, note in acts]
    expect(part.locator("div.acts, .acts summary, .acts li")).to_have_text(lines)


def test_each_dialog_takes_a_note_and_the_page_shows_who_acted(world):
    world.define("w", "{schedule: {cron: '0 0 1 1 *'}, tasks: [{name: gate, wait: {approval: {users: [ann]}}}]}")
    page = world.visit("/workflows/default/w")
    for verb in ("Suspend", "Resume"):
        page.get_by_role("switch").click()
        noted(page, verb, verb.lower())
        expect(page.locator(".acts")).to_contain_text(verb.lower())
    record_is(page, ("resumed", "resume"), ("suspended", "suspend"))

    press(page, "Run w")
    page.get_by_label("Note").fill("x" * 501)
    press(page, "Start run")
    expect(page.get_by_role("alert")).to_have_text("Note: has 501 characters, and the limit is 500")
    noted(page, "Start run", MARKUP)
    record_is(page, ("started", MARKUP))
    expect(page.locator(".approvals")).to_contain_text("Only ann may answer")
    press(page, "Reject")
    noted(page, "Reject", "not today")
    run_is(page, "Failed")
    record_is(page, ("rejected gate", "not today"), ("started", MARKUP))

    world.visit("/workflows/default/w/backfill?from=2020-01-01&to=2024-01-01")
    page.get_by_label("Runs at once").fill("1")
    press(page, "Preview backfill")
    noted(page, "Start backfill", "old data")
    page.get_by_role("row").get_by_role("link").click()
    expect(page.locator(".card .acts")).to_be_visible()
    page.get_by_role("button", name="Stop").click()
    noted(page, "Stop backfill", "enough")
    record_is(page.locator(".card"), ("cancelled", "enough"), ("asked for the backfill", "old data"))


def test_an_alerts_link_leads_to_the_run_or_the_log(world):
    rules = [rule for group in yaml.safe_load(generated())["groups"] for rule in group["rules"]]
    links = {rule["alert"]: rule["annotations"]["url"] for rule in rules if "url" in rule["annotations"]}

    def follow(alert):
        path = links[f"Tidemill{alert}"].removeprefix(OWN_UI)
        return world.visit(path.replace("{{ $labels.namespace }}", "default").replace("{{ $labels.workflow }}", "w"))

    world.define("w", "{alertAfter: 1m, tasks: [{name: a, shell: x}]}")
    page = follow("RunLate")
    expect(page.get_by_text("No run is late any more")).to_be_visible()
    tab(page, "Runs")

    for behaviour in (Behaviour(1, log="older\n"), Behaviour(1, log="broken\n"), Behaviour()):
        world.behaviours["a"] = behaviour
        world.finish(world.start_run("w"))
        world.run_for(2)
    expect(follow("RunFailed").get_by_role("log")).to_have_text("broken")

    world.behaviours["a"] = Behaviour(duration=500)
    slow = world.start_run("w")
    world.run_for(5)
    world.behaviours["a"] = Behaviour(start_delay=500)
    held = world.start_run("w")
    world.run_for(120)
    expect(follow("RunLate")).to_have_url(re.compile(f"/runs/default/{slow}$"))
    expect(follow("TaskStuckStarting")).to_have_url(re.compile(rf"/runs/default/{held}\?task=a$"))
    expect(follow("WritesRefused").get_by_role("link", name="w", exact=True)).to_be_visible()
