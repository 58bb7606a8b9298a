"""Starting, reading and steering runs in the web UI."""

from playwright.sync_api import expect

from tests.e2e import ui
from tests.pages import confirm, node, press, run_is, tab

# With no server, a log goes with its pod.
STORE = None
browser, visit = ui.browser, ui.visit


def test_start_a_run_watch_it_fail_read_the_log_and_rerun_it(ns, visit):
    page = visit("-n", ns.name, "--log-url", "https://logs.example/?q={run}/{task}/{attempt}")
    expect(page.get_by_text("No workflows yet")).to_be_visible()
    ns.workflow(
        "orders",
        """
        params: {rows: {type: integer}, mode: {default: a, enum: [a, b]}}
        tasks:
          - name: load
            image: busybox:1.36
            shell: echo rows {{ params.rows }} try {{ attempt }}; [ {{ attempt }} = 2 ]; echo 7 > $TIDEMILL_OUTPUT
          - {name: after, dependsOn: [load], join: true}
        """,
    )
    press(page, "Run orders")
    page.get_by_label("rows").fill("many")
    press(page, "Start run")
    expect(page.get_by_text("rows: should be of type integer")).to_be_visible()
    page.get_by_label("rows").fill("12")
    confirm(page, "Start run")
    run_is(page, "Failed")
    expect(node(page, "after")).to_contain_text("Upstream failed")
    [run] = ns.list("workflowruns")
    assert run["spec"]["params"] == {"rows": 12}

    page.goto("/")
    page.get_by_role("link", name="Log of load").click()
    expect(page.get_by_role("log")).to_have_text("rows 12 try 1")
    tab(page, "Command")
    expect(page.locator(".panel .code")).to_contain_text("echo rows 12 try 1;")

    press(page, "Rerun failed")
    assert "requests" not in ns.get("workflowrun", run["metadata"]["name"])["spec"]
    confirm(page, "Rerun")
    run_is(page, "Succeeded")
    tab(page, "Output")
    expect(page.locator(".panel .code")).to_have_text("7")
    tab(page, "Log")
    expect(page.get_by_role("log")).to_have_text("rows 12 try 2")

    [job] = ns.list("jobs", "tidemill.dev/attempt=1")
    ns.delete("job", job["metadata"]["name"])
    ns.wait(lambda: len(ns.pods(run)) == 1)
    page.get_by_role("link", name="Attempt 1").click()
    expect(page.get_by_text("is gone")).to_be_visible()
    link = f"https://logs.example/?q={run['metadata']['name']}/load/1"
    expect(page.get_by_role("link", name="Open in your logging system")).to_have_attribute("href", link)


def test_a_long_log_streams_from_its_end_and_is_searched_whole(ns, visit):
    script = "trap 'echo stopped; exit' TERM; seq 5000; sleep 600 & wait"
    run = ns.start(ns.workflow("long", {"tasks": [{"name": "a", "image": "busybox:1.36", "shell": script}]}))
    ns.reaches(run, "a", "Running")
    ns.wait(lambda: ns.logs(run, "a").endswith("5000\n"))
    page = visit("-n", ns.name)
    page.goto(f"/runs/{ns.name}/{run}?task=a")
    lines = page.locator(".log .line")
    expect(lines.last).to_have_text("5000")
    expect(lines.last).to_be_in_viewport()
    expect(lines.first).to_have_text("3001")
    with page.expect_download() as download:
        page.get_by_role("link", name="Download").click()
    assert download.value.path().read_text().split() == [str(n + 1) for n in range(5000)]
    page.get_by_label("Search the whole log").fill("123")
    expect(page.locator(".log .match").first).to_have_text("123")
    page.get_by_label("Search the whole log").fill("")
    expect(lines.first).to_have_text("3001")

    lines.first.scroll_into_view_if_needed()
    press(page, "Cancel run")
    confirm(page, "Cancel run")
    expect(lines.last).to_have_text("stopped")
    run_is(page, "Cancelled")
    expect(lines).to_have_count(2001)
    expect(lines.first).to_be_in_viewport()


def test_approve_a_gate_and_follow_its_dataset(ns, visit):
    ns.apply("{apiVersion: tidemill.dev/v1, kind: Dataset, metadata: {name: model}, spec: {freshness: 1h}}")
    ns.workflow("serve", "{schedule: {datasets: {all: [model]}}, tasks: [{name: a, join: true}]}")
    ns.workflow(
        "train",
        """
        tasks:
          - {name: gate, wait: {approval: {message: Ship it}}}
          - {name: ship, dependsOn: [gate], join: true, outlets: [model]}
        """,
    )
    ns.start("train")
    page = visit("-n", ns.name)
    page.get_by_role("row").get_by_role("link", name="Needs approval", exact=True).click()
    node(page, "ship").click()
    expect(page.locator(".panel .causes")).to_contain_text("Ship it")
    press(page, "Approve")
    confirm(page, "Approve")
    run_is(page, "Succeeded")

    page.locator(".panel").get_by_role("link", name="model").click()
    expect(page.locator(".heading .badge")).to_have_text("Fresh")
    expect(page.locator(".node b")).to_have_text(["model", "train", "serve"])
    page.get_by_role("row").get_by_role("link", name="serve-").click()
    run_is(page, "Succeeded")
    expect(page.locator(".facts")).to_contain_text("dataset")


def test_reject_and_mark(ns, visit):
    run = ns.start(ns.workflow("gated", "tasks: [{name: gate, wait: {approval: {}}}]"))
    page = visit("-n", ns.name)
    page.goto(f"/runs/{ns.name}/{run}?task=gate&view=timeline")
    press(page, "Reject")
    confirm(page, "Reject")
    run_is(page, "Failed")
    press(page, "Mark succeeded")
    confirm(page, "Mark succeeded")
    run_is(page, "Succeeded")
    expect(page.locator("a.lane").get_by_role("img")).to_have_accessible_name("Succeeded")
