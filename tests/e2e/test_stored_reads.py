"""The command line and the web UI read a run that Kubernetes no longer has."""

import json

from playwright.sync_api import expect

from tests.e2e import ui
from tests.pages import confirm, press, run_is, tab

browser, visit = ui.browser, ui.visit

WORKFLOW = """
timezone: Asia/Tokyo
history: {succeeded: 0, failed: 0}
tasks:
  - {name: extract, image: "busybox:1.36", shell: "seq 1 3000 > $TIDEMILL_OUTPUT"}
  - name: load
    image: busybox:1.36
    retries: 1
    retryDelay: 1s
    shell: echo first; echo {{ ds }} try {{ attempt }}; [ {{ attempt }} = 3 ]
"""


def test_a_pruned_run_is_read_and_repeated(ns, server, visit):
    ns.workflow("orders", WORKFLOW)
    run = ns.start("orders", logicalDate="2024-03-05")
    ns.wait(lambda: not ns.list("workflowruns") + ns.list("pods"), "the run to be stored and pruned")

    assert ns.tidemill("logs", "orders@2024/3/5", "load", "--tail=1").stdout == "2024-03-05 try 2\n"
    assert ns.tidemill("output", "orders", "extract").stdout.split()[-1] == "3000"
    shown = json.loads(ns.tidemill("status", run, "load", "-o", "json", check=False).stdout)["attempts"]
    assert [(each["exitCode"], f"try {each['number']};" in each["command"]) for each in shown] == [(1, True)] * 2
    found = ns.tidemill("logs", "orders", "--grep=try", "--from=2024-03-05", "--to=2024-03-05").stdout
    assert found.splitlines() == [f"{run}:load:{attempt}:2:2024-03-05 try {attempt}" for attempt in (1, 2)]

    page = visit("-n", ns.name)
    page.goto(f"/workflows/{ns.name}/orders/calendar")
    page.get_by_role("button", name="2024-03-05: 1 failed").click()
    press(page, "Preview rerun")
    expect(page.get_by_role("dialog")).to_contain_text("Repeats what failed in 1 of 1 run.")
    confirm(page, "Close")
    page.get_by_role("link", name="Failed runs").click()
    page.locator(".grid tbody").get_by_role("link", name="Failed").click()
    expect(page.get_by_role("log")).to_contain_text("2024-03-05 try 2")
    tab(page, "Command")
    expect(page.locator(".panel .code")).to_contain_text("try 2;")
    press(page, "Rerun failed")
    confirm(page, "Rerun")
    run_is(page, "Succeeded")
    tab(page, "Log")
    expect(page.get_by_role("log")).to_contain_text("2024-03-05 try 3")

    ns.wait(lambda: not ns.list("workflowruns"), "the run to be pruned again")
    ns.delete("workflow", "orders")
    listed = ns.tidemill("list", "runs", "orders", "--phase=succeeded", "--from=2024-03-05", "-o", "json").stdout
    assert [each["metadata"]["name"] for each in json.loads(listed)["items"]] == [run]
