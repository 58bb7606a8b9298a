"""A request does what its dialog says, and the page tells what became of it."""

import re

from playwright.sync_api import expect

from dev.sim import Behaviour
from tests.pages import confirm, node, press, run_is, tab
from tidemill.api import kinds
from tidemill.engine.task import for_each

FAILS = Behaviour(exit_code=2, duration=3, log="broken\n")


def opened(world, spec, query="", seconds=60):
    run = world.start_run(world.define("w", spec))
    world.run_for(seconds)
    return run, world.visit(f"/runs/default/{run}{query}")


def test_a_rerun_lists_what_it_repeats(world):
    world.behaviours["load"] = lambda job: FAILS if job.env["ITEM"] != "a" and job.attempt == 1 else Behaviour()
    spec = """
        tasks:
          - {name: load, forEach: [a, b, c], env: {ITEM: "{{ item }}"}, shell: old}
          - {name: review, dependsOn: [load], shell: x}
          - {name: ship, dependsOn: [review], join: true}
    """
    run, page = opened(world, spec, "?task=ship")
    dialog, panel = page.get_by_role("dialog"), page.locator(".panel")
    expect(page.locator(".facts .task-link")).to_have_text(["load[1]", "load[2]"])
    expect(panel.locator(".message")).to_contain_text("review failed")
    press(panel, "Rerun")
    expect(dialog.get_by_role("alert")).to_contain_text("ship cannot run, since load failed")
    expect(dialog.get_by_role("button", name="Rerun")).to_be_disabled()
    press(dialog, "Close")

    node(page, "load").click()
    expect(panel.locator("tbody tr")).to_have_count(3)
    panel.get_by_role("link", name="Failed 2").click()
    expect(panel.locator("tbody .value")).to_have_text(['"b"', '"c"'])
    panel.get_by_label("Search the items").fill('"c')
    expect(panel.locator("tbody .value")).to_have_text(['"c"'])
    panel.locator("tbody a").click()
    expect(panel.locator(".facts .value")).to_have_text('"c"')

    node(page, "load").click()
    expect(panel.get_by_role("heading")).to_have_text("load")
    press(panel, "Rerun")
    expect(dialog.get_by_role("listitem")).to_have_text(["load 2 of 3 items: [1], [2]", "review", "ship"])
    dialog.get_by_label("Only the items that failed").uncheck()
    expect(dialog.get_by_role("listitem").first).to_have_text("load all 3 items")
    dialog.get_by_label("Only the items that failed").check()
    expect(dialog.locator(".notice")).to_have_count(0)
    world.define("w", spec.replace("old", "new"))
    expect(dialog.locator(".notice")).to_contain_text("has changed since this run began, in load")
    confirm(page, "Rerun")
    run_is(page, "Succeeded")
    load = world.status(kinds.RUN, run)["tasks"]["load"]
    assert [each["attempt"] for each in for_each.unpack(load)] == [1, 2, 2]


def test_each_approval_is_asked_and_a_request_shows_until_it_is_answered(world):
    spec = "tasks: [{name: gate, forEach: [a, b, c, d, e, f], wait: {approval: {message: 'Ship {{ item }}?'}}}]"
    run, page = opened(world, spec, "?task=gate", seconds=5)
    dialog, asked = page.get_by_role("dialog"), page.locator(".approvals .notice-body")
    expect(asked).to_have_text([f"gate[{at}] Ship {item}?" for at, item in enumerate("abcdef")])
    press(page.locator(".approvals"), "Approve")
    expect(dialog.get_by_role("listitem")).to_have_text(["gate[0] Ship a?"])
    confirm(page, "Approve")
    expect(asked).to_have_count(5)
    press(page.locator(".panel"), "Approve")
    expect(dialog.get_by_role("listitem")).to_have_count(5)
    press(dialog, "Close")

    world.stop_operator()
    press(page.locator(".approvals"), "Reject")
    press(dialog, "Reject")
    expect(page.locator(".pending")).to_be_attached()
    page.reload()
    expect(page.locator(".pending")).to_contain_text("Reject gate[1] is pending")
    expect(page.get_by_text("The operator is down")).to_be_visible()
    expect(asked).to_have_count(4)
    world.request(run, "Approve", tasks=["gate[1]"])
    world.resume_operator()
    expect(page.locator(".refused")).to_contain_text("Approve gate[1] was refused: gate[1] is not waiting")
    expect(page.locator(".pending")).to_have_count(0)
    expect(page.get_by_text("The operator is down")).to_have_count(0)
    press(page, "Dismiss")
    expect(page.locator(".refused")).to_have_count(0)


def test_an_attempt_keeps_its_own_result_and_a_rerun_leads_to_the_next(world):
    world.behaviours["once"] = world.behaviours["again"] = lambda job: Behaviour(2, 3, log=f"try {job.attempt}\n")
    spec = "tasks: [{name: once, shell: x}, {name: again, shell: x, retries: 1, retryDelay: 1h}]"
    _, page = opened(world, spec, "?task=once&show=attempts", seconds=240)
    panel, cells = page.locator(".panel"), page.locator(".panel tbody td:not(:nth-child(3))")
    press(panel, "Mark succeeded")
    confirm(page, "Mark succeeded")
    expect(panel.locator(".panel-head .badge")).to_have_text("Succeeded")
    took = re.compile("^[2-4]s$")
    expect(cells).to_have_text(["Attempt 1", "Failed", took, "2"])
    press(page, "Cancel run")
    confirm(page, "Cancel run")
    node(page, "again").click()
    expect(panel.locator(".panel-head .badge")).to_have_text("Cancelled")
    expect(cells).to_have_text(["Attempt 1", "Failed", took, "2"])

    page.goto(page.url + "&attempt=1")
    tab(page, "Log")
    expect(page.get_by_role("log")).to_have_text("try 1")
    press(panel, "Rerun")
    confirm(page, "Rerun")
    expect(page.get_by_role("log")).to_have_text("try 2")
