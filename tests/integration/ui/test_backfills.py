"""Running past dates: backfills, and a range of the calendar."""

import re

from playwright.sync_api import expect

from dev.sim import Behaviour
from tests.integration.ui.steps import PHONE, WORK, backfill, day, failing_on, fits, ran
from tests.pages import confirm, press
from tidemill.api import kinds


def test_a_backfill_is_opened_stopped_and_refused_when_empty(make_world):
    world = make_world(viewport=PHONE)
    world.define("w", "{schedule: {cron: '@daily'}, tasks: [{name: gate, wait: {approval: {}}}]}")
    page = world.visit("/workflows/default/w/backfill?from=2024-03-01&to=2024-03-09")
    page.get_by_label("Runs at once").fill("0")
    press(page, "Preview backfill")
    expect(page.locator(".fault")).to_contain_text("1")
    page.get_by_label("Runs at once").fill("2")
    press(page, "Preview backfill")
    expect(page.get_by_role("dialog").locator("td").nth(2)).to_be_in_viewport(ratio=1)
    confirm(page, "Start backfill")
    expect(page.get_by_role("row").last).to_contain_text("Running")
    assert fits(page)
    page.locator("a.name").click()
    expect(page.locator("tbody tr")).to_have_text([re.compile(f"Needs approval2024-03-0{at}") for at in (2, 1)])
    page.get_by_role("button", name="Stop").click()
    confirm(page, "Stop backfill")
    expect(page.locator(".toolbar .badge")).to_have_text("Cancelled")
    for run in world.objects(kinds.RUN):
        world.request(run["metadata"]["name"], "Approve")
    world.run_for(60)
    assert [run["status"]["phase"] for run in world.objects(kinds.RUN)] == ["Succeeded"] * 2

    world.visit("/workflows/default/w/backfill?from=2024-03-01&to=2024-03-02")
    press(page, "Preview backfill")
    expect(page.get_by_role("dialog")).to_contain_text("It would run nothing")
    expect(page.get_by_role("button", name="Start backfill")).to_have_count(0)


def test_a_reader_previews_and_starts_nothing(world):
    world.api.denied = {("create", "backfills"), ("patch", "workflowruns")}
    world.define("w", "{schedule: {cron: '@daily'}, tasks: [{name: a, join: true}]}")
    ran(world, logicalDate="2024-03-01")
    page = world.visit("/workflows/default/w/backfill?from=2024-03-01&to=2024-03-03")
    press(page, "Preview backfill")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("Runs 2 of 3 intervals.*You may not create"))
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Close"])
    world.visit("/workflows/default/w/calendar?first=2024-03-01")
    page.locator("[name=scope]").select_option("Everything")
    press(page, "Preview rerun")
    expect(page.get_by_role("dialog")).to_contain_text(re.compile("every task in 1 of 1 run.*You may not patch"))
    expect(page.get_by_role("dialog").get_by_role("button")).to_have_text(["Close"])


def test_a_range_of_the_calendar_is_rerun_exactly_as_previewed(make_world):
    world = make_world(timezone_id="America/New_York")
    world.behaviours["load"] = failing_on(*(f"202403{at:02}" for at in (2, 3, 4, 5, 6, 7, 9)))
    tasks = f"[{{name: pull, {WORK}}}, {{name: load, dependsOn: [pull], {WORK}}}]"
    world.define("w", f"{{schedule: {{cron: '@daily'}}, history: {{succeeded: 9}}, tasks: {tasks}}}")
    backfill(world, "february", "2024-02-20", "2024-02-29")
    backfill(world, "march", "2024-03-01", "2024-03-09")
    page = world.visit("/workflows/default/w/calendar")
    expect(day(page, "2024-02-20")).to_have_accessible_name("2024-02-20: succeeded (runs not kept)")
    expect(day(page, "2024-03-01")).to_have_accessible_name("2024-03-01: 1 succeeded")
    expect(page.locator("button.day.failed")).to_have_text(["2", "3", "4", "5", "6", "7", "9"])

    day(page, "2024-03-08").click()
    day(page, "2024-03-01").click()
    expect(page.locator(".picked")).to_contain_text(re.compile("2024-03-01 to 2024-03-08.*2 succeeded, 6 failed"))
    page.locator("[name=tasks]").fill("lod")
    press(page, "Preview rerun")
    expect(page.get_by_role("alert")).to_contain_text("load")
    page.locator("[name=tasks]").fill("")
    press(page, "Preview rerun")
    expect(page.get_by_role("dialog")).to_contain_text("Repeats what failed in 6 of 8 runs (passed over: 2 succeeded).")

    # After the preview, one of its runs is repeated by somebody else, and another run of the range fails.
    [taken] = [name for run in world.objects(kinds.RUN) if "-20240303-" in (name := run["metadata"]["name"])]
    world.request(taken, "Rerun")
    world.behaviours["load"] = lambda job: Behaviour(exit_code=int(job.attempt == 1))
    ran(world, logicalDate="2024-03-08 12:00")
    before = len(world.containers)
    confirm(page, "Rerun 6 runs")
    expect(page.get_by_role("region", name="Rerun of a range")).to_contain_text(re.compile("6 of 6 ended.*6 succeeded"))
    repeated = [(each.job.run.split("-")[1][-1], each.job.task) for each in world.containers[before:]]
    assert sorted(repeated) == [(at, "load") for at in "24567"]
    expect(page.locator("button.day.failed")).to_have_text(["8", "9"])
    page.get_by_role("link", name="Failed runs").click()
    expect(page.locator(".run-date")).to_have_text(["03-08 12:00"])
    page.go_back()

    page.set_viewport_size(PHONE)
    assert fits(page)
    press(page, "Earlier")
    expect(page.locator(".month h3").last).to_have_text("March 2023")
