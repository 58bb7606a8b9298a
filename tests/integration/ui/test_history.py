"""The pages about a workflow's past, in a browser that is not in the workflow's zone."""

import re
from datetime import UTC, datetime, timedelta

from playwright.sync_api import expect

from dev.sim import Behaviour
from tests.pages import confirm, press, tab
from tidemill.api import kinds
from tidemill.api.run import FINISHED

WORK = "image: busybox, shell: work"
PHONE = {"width": 390, "height": 800}


def backfill(world, name, first, last, workflow="w"):
    world.create(kinds.BACKFILL, name, {"workflow": workflow, "from": first, "to": last})
    world.run_until(lambda: world._sim.status(kinds.BACKFILL, name).get("phase") in FINISHED)


def ran(world, workflow="w", **spec):
    world.finish(run := world.start_run(workflow, **spec))
    return run


def failing_on(*days):
    return lambda job: Behaviour(exit_code=int(job.attempt == 1 and any(f"-{day}-" in job.run for day in days)))


def ago(**span):
    return datetime.now(UTC) - timedelta(**span)


def day(page, date):
    return page.get_by_role("button", name=f"{date}:")


def fits(page):
    return page.evaluate("document.documentElement.scrollWidth <= innerWidth")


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


def test_the_home_table_fits_and_says_what_resuming_starts(make_world):
    world = make_world(start=ago(hours=13))
    tags = [f"a-rather-long-tag-number-{at}" for at in range(4)]
    hourly = "schedule: {every: 1h, catchup: true}, tasks: [{name: a, join: true}]"
    world.define(
        "n" * 60, f"{{owner: Ann, tags: {tags}, schedule: {{every: 60h30m}}, tasks: [{{name: a, join: true}}]}}"
    )
    world.define("w", f"{{owner: ann, {hourly}}}")
    world.patch(kinds.WORKFLOW, "w", {"metadata": {"annotations": {"tidemill.dev/suspended": "true"}}})
    world.run_for(13 * 3600)
    page = world.visit("/?owner=ANN")
    expect(page.get_by_role("row").nth(1)).to_contain_text("in 1d 23h")
    expect(page.get_by_label("Filter by owner").locator("option")).to_have_text(["Any owner", "Ann"])
    expect(page.get_by_role("button", name="Run w")).to_be_in_viewport(ratio=1)

    page.get_by_label("Scheduling of w").click()
    expect(page.get_by_role("dialog")).to_contain_text("It catches up with 13 runs")
    assert not world.objects(kinds.RUN)
    confirm(page, "Resume")
    expect(page.locator(".marks").last.get_by_role("link", name="Succeeded")).to_have_count(10)
    assert len(world.objects(kinds.RUN)) == 13


def test_the_dataset_graph_shows_what_holds_a_workflow(world):
    world.create(kinds.DATASET, "d", {})
    world.define("maker", "{timezone: Asia/Tokyo, tasks: [{name: a, join: true, outlets: [d]}]}")
    world.define("taker", "{schedule: {datasets: {any: [d]}}, tasks: [{name: a, join: true}]}")
    ran(world, "maker", logicalDate="2024-03-05")
    page = world.visit("/datasets/default/d")
    event = page.get_by_role("row").last
    expect(event).to_contain_text("2024-03-05 00:00 Asia/Tokyo")
    expect(event.locator(".marks a")).to_have_accessible_name(re.compile("Succeeded 2024-03-04 15:00 UTC"))

    world.define("taker", "suspend: true")
    world.delete(kinds.DATASET, "d")
    world.run_for(5)
    world.create(kinds.DATASET, "d", {})
    world.run_for(5)
    ran(world, "maker", logicalDate="2024-03-06")
    expect(event).to_contain_text(re.compile("^1.*2024-03-06"))
    expect(event.locator(".marks a")).to_have_count(0)
    world.define("maker", "tasks: [{name: a, join: true, outlets: [d], dependsOn: [a]}]")
    expect(page.locator(".node.workflow", has_text="maker")).to_contain_text("Not ready")
    expect(page.locator(".node.workflow", has_text="taker")).to_contain_text("Suspended")


def test_the_timeline_has_what_waits_earlier_attempts_and_the_critical_path(make_world):
    world = make_world(start=ago(minutes=4))
    world.behaviours["flaky"] = lambda job: Behaviour(exit_code=int(job.attempt < 3), duration=10)
    world.define(
        "w",
        f"""
        tasks:
          - {{name: gate, wait: {{approval: {{}}}}}}
          - {{name: quick, dependsOn: [gate], {WORK}}}
          - {{name: flaky, dependsOn: [gate], retries: 2, retryDelay: 5s, {WORK}}}
          - {{name: last, dependsOn: [quick, flaky], {WORK}}}
        """,
    )
    run = world.start_run("w")
    world.run_for(120)
    page = world.visit(f"/runs/default/{run}?view=timeline")
    expect(page.locator("a.lane").get_by_role("img")).to_have_accessible_name("Needs approval")
    expect(page.locator("a.lane .bar.wait")).to_be_visible()
    world.request(run, "Approve")
    world.finish(run)
    expect(page.locator(".lane.critical .clip")).to_have_text(["gate", "flaky", "last"])
    expect(page.locator(".bar.earlier")).to_have_count(2)
    expect(page.locator(".bar.earlier").last).to_have_attribute("title", re.compile("Attempt 2, Failed.*for 1.s"))
    page.get_by_label("Only these").check()
    expect(page.locator("a.lane")).to_have_count(3)


def test_a_message_has_the_workflows_dates_and_keeps_a_names_case(make_world):
    world = make_world(timezone_id="America/New_York")
    world.behaviours["load"] = Behaviour(log="0 errors\n")
    tasks = f"[{{name: review, wait: {{until: '2999-01-01'}}}}, {{name: load, {WORK}}}]"
    run = world.start_run(world.define("w", f"{{timezone: Asia/Tokyo, tasks: {tasks}}}"))
    world.run_for(10)
    page = world.visit(f"/runs/default/{run}?task=review")
    expect(page.locator(".panel")).to_contain_text("Waiting until 2999-01-01 00:00:00 Asia/Tokyo")
    said = page.evaluate("import('/static/lib/format.js').then(({ sentence }) => sentence('review has no log'))")
    assert said == "review has no log"
    world.visit(f"/runs/default/{run}?task=load")
    expect(page.get_by_role("log")).to_contain_text("0 errors")
    expect(page.get_by_role("log").locator(".bad")).to_have_count(0)


def test_a_task_that_became_slower_and_what_changed(world):
    slow = ", ".join(f"{{name: t{at}, {WORK}}}" for at in range(26))
    world.behaviours |= {f"t{at}": Behaviour(duration=40) for at in range(26)} | {"load": Behaviour(duration=1)}
    world.define("w", f"{{params: {{n: {{default: 1}}}}, tasks: [{slow}, {{name: load, {WORK}}}]}}")
    good = [ran(world) for _ in range(4)][-1]
    world.behaviours |= {"load": Behaviour(duration=30), "check": Behaviour(exit_code=1)}
    world.define("w", f"tasks: [{slow}, {{name: load, image: busybox, shell: <b>more</b>}}, {{name: check, {WORK}}}]")
    bad = ran(world, params={"n": 2})

    page = world.visit("/workflows/default/w/durations")
    expect(page.locator("tbody tr").first).to_have_text(re.compile(r"^load.*Slower: \ds to 3\ds"))
    expect(page.get_by_text("Slower:")).to_have_count(1)
    press(page, "Show more")
    expect(page.locator("tbody tr")).to_have_count(27)

    world.visit(f"/runs/default/{bad}")
    tab(page, "Changes")
    definition = page.get_by_role("region", name="Definition")
    expect(definition.locator("summary")).to_have_text(["task load changed", "task check added"])
    expect(definition.locator(".diff").first.locator(".good, .bad")).to_have_text(
        ["-shell: work", "+shell: <b>more</b>"]
    )
    expect(page.get_by_role("region", name="Parameters").locator(".good")).to_contain_text("2")
    expect(page.locator(".changes")).to_contain_text(re.compile(f"{good}.*loadSlower"))


def test_a_backfill_is_opened_stopped_and_refused_when_empty(make_world):
    world = make_world(viewport=PHONE)
    world.define("w", "{schedule: {cron: '@daily'}, tasks: [{name: gate, wait: {approval: {}}}]}")
    page = world.visit("/workflows/default/w/backfill?from=2024-03-01&to=2024-03-09")
    page.get_by_label("Runs at once").fill("0")
    press(page, "Preview backfill")
    expect(page.locator(".fault")).to_contain_text("1")
    page.get_by_label("Runs at once").fill("2")
    press(page, "Preview backfill")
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
