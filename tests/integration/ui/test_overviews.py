"""The pages of all workflows, of one, and of datasets say what holds each."""

import re

from playwright.sync_api import expect

from tests.integration.ui.steps import PHONE, ago, fits, ran
from tests.pages import confirm
from tidemill.api import kinds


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


def test_what_holds_a_workflow_a_dataset_or_a_backfill_has_its_cure(world):
    world.create(kinds.DATASET, "d", {"freshness": "1m"})
    world.define("w", "{schedule: {cron: '@daily'}, tasks: [{name: gate, wait: {approval: {}}}]}")
    world.start_run("w", logicalDate="2024-03-01")
    world.run_for(5)
    world.create(kinds.BACKFILL, "b", {"workflow": "w", "from": "2024-03-01", "to": "2024-03-01", "rerun": "All"})
    world.run_for(70)
    page = world.visit("/datasets/default/d")
    expect(page.locator(".notice")).to_have_text("There has been no event for 1m. No workflow has it as an outlet.")
    world.visit("/workflows/default/w/backfill?backfill=b")
    expect(page.locator(".advice")).to_contain_text("Wait for that run, or cancel it.")

    world.stop_operator()
    conditions = [
        {"type": "Refused", "status": "True", "reason": "Refused", "message": "a quota is full"},
        {"type": "Stored", "status": "False", "reason": "WaitingForStore", "message": "the disk is full"},
    ]
    workflow = world.get(kinds.WORKFLOW, "w")
    status = workflow["status"] | {"conditions": conditions, "warnings": ["spec.tasks[0]: a likely mistake"]}
    world.call(world.store.set_status, kinds.WORKFLOW, workflow, status)
    for words in ("quota is full.*Change the role, quota", "disk is full.*tidemill doctor -n default", "mistake.*YAML"):
        expect(page.locator(".notice", has_text=re.compile(words))).to_be_visible()


def test_on_a_phone_no_column_of_a_list_is_out_of_sight(make_world):
    world = make_world(viewport=PHONE)
    ran(world, world.define(name := "n" * 60, "tasks: [{name: a, join: true}]"))
    for path, last in (("/", "Run"), (f"/workflows/default/{name}/runs", "1/1")):
        cell = world.visit(path).locator("tbody td").last
        expect(cell).to_have_text(last)
        assert cell.evaluate("cell => cell.getBoundingClientRect().right <= innerWidth")
        assert fits(world.page)
