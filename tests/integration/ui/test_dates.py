"""Dates are the workflow's, in a browser that is not in its zone."""

import re

from playwright.sync_api import expect

from dev.sim import Behaviour
from tests.integration.ui.steps import WORK, backfill, day, failing_on
from tests.pages import press, tab


def test_dates_are_the_workflows_and_a_backfill_hides_no_failure(make_world):
    world = make_world(timezone_id="America/New_York")
    world.behaviours |= {"fatal": failing_on("20241224"), "minor": Behaviour(exit_code=1, duration=20)}
    tasks = f"[{{name: fatal, {WORK}}}, {{name: minor, allowFailure: true, {WORK}}}]"
    world.define("w", f"{{schedule: {{cron: '@daily'}}, history: {{succeeded: 40}}, tasks: {tasks}}}")
    backfill(world, "night", "2024-12-24", "2024-12-24")
    backfill(world, "old", "2023-06-01", "2023-06-30")

    page = world.visit("/?state=failing")
    expect(page.locator(".marks a").last).to_have_accessible_name(re.compile("Failed 2024-12-24 00:00 UTC"))
    page.get_by_role("link", name="Log of fatal").click()
    expect(page.locator(".facts").first).to_contain_text("2024-12-24 00:00 UTC")

    world.visit("/workflows/default/w")
    expect(page.locator(".facts")).to_contain_text("Failed")
    expect(page.locator(".run-date").last).to_have_text("12-24 00:00")
    expect(page.locator(".corner")).to_contain_text("Logical date (UTC)2023 to 2024")
    expect(page.locator(".cell-time").last).to_have_text(re.compile(r"2\ds"))
    press(page, "Older")
    expect(page.locator(".run-date")).to_have_text(["06-01 00:00"])
    tab(page, "Runs")
    expect(page.get_by_role("row").nth(1)).to_contain_text("2024-12-24 00:00")
    tab(page, "Durations")
    expect(page.locator(".dates span")).to_have_text(["2023-06-01 00:00 UTC", "2024-12-24 00:00 UTC"])


def test_a_message_has_the_workflows_dates_and_keeps_a_names_case(make_world):
    world = make_world(timezone_id="America/New_York")
    world.behaviours["load"] = Behaviour(log="0 errors\n")
    tasks = f"[{{name: review, wait: {{until: '2999-01-01'}}}}, {{name: load, {WORK}}}]"
    run = world.start_run(world.define("w", f"{{timezone: Asia/Tokyo, tasks: {tasks}}}"))
    world.run_for(10)
    page = world.visit(f"/runs/default/{run}?task=review")
    expect(page.locator(".panel")).to_contain_text("Waiting until 2999-01-01 00:00:00 Asia/Tokyo")
    said = page.evaluate("import('/static/lib/messages.js').then(({ sentence }) => sentence('review has no log'))")
    assert said == "review has no log"
    world.visit(f"/runs/default/{run}?task=load")
    expect(page.get_by_role("log")).to_contain_text("0 errors")
    expect(page.get_by_role("log").locator(".bad")).to_have_count(0)


def test_the_hour_that_comes_twice_is_told_apart_and_a_command_stays_fit_to_run(world):
    world.define("w", "{timezone: Europe/Berlin, schedule: {cron: '0 * * * *'}, tasks: [{name: a, join: true}]}")
    backfill(world, "night", "2024-10-27 01:00", "2024-10-27 03:00")
    page = world.visit("/workflows/default/w")
    hours = ["01:00", "02:00 +02:00", "02:00 +01:00", "03:00"]
    expect(page.locator(".run-date")).to_have_text([f"10-27 {hour}" for hour in hours])
    tab(page, "Calendar")
    expect(day(page, "2024-10-27")).to_have_accessible_name("2024-10-27: 4 succeeded")

    world.define("taker", "{timezone: Asia/Tokyo, tasks: [{name: a, wait: {workflow: {name: w}}}]}")
    run = world.start_run("taker", logicalDate="2024-03-05 09:00")
    world.run_for(10)
    world.visit(f"/runs/default/{run}?task=a")
    expect(page.locator(".panel .notice")).to_contain_text("2024-03-05 09:00:00 Asia/Tokyo")
    expect(page.locator(".panel .notice > div > .message")).to_contain_text(
        re.compile(r"backfill -n default w .*--from 2024-03-04T23:00:00Z")
    )
