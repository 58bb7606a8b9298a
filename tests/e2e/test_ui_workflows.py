"""The web UI's pages about workflows, and what it shows to whom."""

import re

import yaml
from playwright.sync_api import expect

from dev.shell import KUBECONFIG
from tests.e2e import ui
from tests.e2e.test_dates import NIGHTLY
from tests.pages import confirm, node, press, run_is, tab

browser, visit = ui.browser, ui.visit
JOIN = [{"name": "a", "join": True}]
MARKUP = "<img src=x onerror=alert(1)><b id=planted>x</b>"


def test_a_link_works_in_a_new_tab_and_the_cookie_alone_changes_nothing(unwatched, visit):
    unwatched.workflow("orders", {"tasks": JOIN})
    page = visit("--namespace", unwatched.name)
    expect(page.locator("a.name")).to_have_text(["orders"])
    assert "token" not in page.url
    other = page.context.new_page()
    other.goto(f"/workflows/{unwatched.name}/orders")
    expect(other.get_by_role("heading", level=1)).to_have_text("orders")
    address = other.url
    other.goto(f'data:text/html,<a href="{address}">Dashboard</a>')
    other.get_by_role("link", name="Dashboard").click()
    other.get_by_role("link", name="Open this page in Tidemill").click()
    expect(other.get_by_role("heading", level=1)).to_have_text("orders")
    subject, origin = {"namespace": unwatched.name, "name": "orders"}, {"Origin": page.url.rstrip("/")}
    assert page.request.post("/do/suspend", params=subject, headers=origin, data={}).status == 401
    assert page.request.get("/live/session").status == 401


def test_search_filters_keys_and_suspending(ns, unwatched, visit):
    ns.workflow("orders", {"owner": "ann", "tags": ["sales"], "tasks": JOIN})
    ns.workflow("clicks", {"owner": "bob", "tasks": JOIN})
    unwatched.workflow("orders", {"tasks": JOIN})
    page = visit()
    names = page.locator("a.name")
    page.get_by_label("Filter by namespace").select_option(unwatched.name)
    expect(page.locator("tbody tr")).to_have_text([re.compile("orders.*No operator yet")])
    page.get_by_label("Filter by namespace").select_option(ns.name)
    expect(names).to_have_text(["clicks", "orders"])
    for name, value, left in (("tag", "sales", "orders"), ("owner", "bob", "clicks")):
        page.get_by_label(f"Filter by {name}").select_option(value)
        expect(names).to_have_text([left])
        page.get_by_label(f"Filter by {name}").select_option("")

    page.keyboard.press("Escape")
    page.get_by_role("heading").click()
    page.keyboard.type("/ord")
    expect(names).to_have_text(["orders"])
    ns.workflow("orders-eu", {"tasks": JOIN})
    expect(names).to_have_text(["orders", "orders-eu"])
    expect(page.get_by_label("Search workflows")).to_be_focused()
    page.reload()
    expect(names).to_have_text(["orders", "orders-eu"])
    page.keyboard.type("jj\n")
    expect(page.get_by_role("heading", level=1)).to_have_text("orders-eu")

    page.get_by_role("switch").click()
    confirm(page, "Suspend")
    expect(page.get_by_role("switch")).not_to_be_checked()
    assert ns.get("workflow", "orders-eu")["metadata"]["annotations"]["tidemill.dev/suspended"] == "true"
    page.get_by_role("switch").click()
    confirm(page, "Resume")
    expect(page.get_by_role("switch")).to_be_checked()


def test_a_backfill_of_whole_days_hides_no_later_failure(ns, visit):
    ns.workflow("w", NIGHTLY)
    page = visit("-n", ns.name)
    page.goto(f"/workflows/{ns.name}/w/backfill")
    page.locator("[name=from]").fill("2024-01-01")
    page.locator("[name=to]").fill("2024-01-02")
    press(page, "Preview backfill")
    expect(page.get_by_role("dialog")).to_contain_text("Runs 2 of 2 intervals")
    confirm(page, "Start backfill")
    expect(page.get_by_role("row").last).to_contain_text("Succeeded")
    page.goto("/?state=failing")
    expect(page.locator("tbody tr")).to_have_text([re.compile("Failed")])


def test_backfill_then_every_tab(ns, visit):
    ns.workflow(
        "daily",
        """
        schedule: {cron: "0 0 * * *"}
        groups: [{name: pull}]
        tasks:
          - {name: eu, group: pull, join: true}
          - {name: us, group: pull, join: true}
          - {name: each, dependsOn: [pull], forEach: [1, 2, 3], wait: {delay: 1s}}
        """,
    )
    page = visit("-n", ns.name)
    page.goto(f"/workflows/{ns.name}/daily/backfill")
    page.locator("[name=from]").fill("2024-03-05")
    page.locator("[name=to]").fill("2024-03-01")
    press(page, "Preview backfill")
    expect(page.get_by_text("To: is before from")).to_be_visible()
    page.locator("[name=to]").fill("2024-03-07")
    press(page, "Preview backfill")
    expect(page.get_by_role("dialog")).to_contain_text("Runs 3 of 3 intervals")
    assert not ns.list("backfills")
    confirm(page, "Start backfill")
    expect(page.get_by_role("row").last).to_contain_text("Succeeded")

    tab(page, "Runs")
    page.get_by_label("Time zone").select_option("Asia/Tokyo")
    date = page.get_by_role("row").last.get_by_text("2024-03-05 00:00")
    expect(date).to_have_attribute("title", "2024-03-05 09:00:00 Asia/Tokyo")
    tab(page, "Durations")
    expect(page.locator(".column")).to_have_count(3)
    tab(page, "YAML")
    assert yaml.safe_load(page.locator(".source").inner_text())["spec"] == ns.get("workflow", "daily")["spec"]
    tab(page, "Graph")
    expect(node(page, "eu")).to_be_visible()
    press(page, "Fold pull")
    expect(page.locator(".node b")).to_have_text(["pull", "each"])
    tab(page, "Grid")
    expect(page.locator(".grid tbody").get_by_role("link", name="Succeeded")).to_have_count(9)
    page.locator(".grid tbody a").last.click()
    expect(node(page, "each")).to_contain_text("3/3 items")
    expect(page.locator(".panel tbody tr")).to_have_count(3)

    ns.workflow("daily", "tasks: [{name: a, join: true, dependsOn: [a]}]")
    page.goto(f"/workflows/{ns.name}/daily")
    expect(page.locator(".notice")).to_contain_text("a -> a")
    ns.delete("workflow", "daily")
    expect(page.get_by_text('There is no Workflow "daily"')).to_be_visible()


def test_a_large_graph_is_drawn_as_it_comes_into_sight(ns, visit):
    chain = [{"name": f"t{at}", "join": True, "dependsOn": [f"t{at - 1}"] if at else []} for at in range(300)]
    run = ns.start(ns.workflow("large", {"tasks": chain}))
    page = visit("-n", ns.name)
    page.goto(f"/runs/{ns.name}/{run}?task=t150")
    expect(node(page, "t150")).to_be_in_viewport()
    expect(node(page, "t299")).to_have_count(0)
    page.get_by_role("group", name="Graph").hover()
    page.mouse.wheel(100_000, 0)
    expect(node(page, "t299")).to_be_in_viewport()


def test_markup_stays_text(ns, visit):
    script = "echo {{ params.p }}; echo {{ params.p }} > $TIDEMILL_OUTPUT"
    tasks = [{"name": "a", "image": "busybox:1.36", "shell": script}]
    words = {"description": MARKUP, "owner": MARKUP, "tags": [MARKUP]}
    ns.workflow("marked", {**words, "params": {"p": {"description": MARKUP}}, "tasks": tasks})
    page = visit("-n", ns.name)

    def shows(selector):
        expect(page.locator(selector).first).to_contain_text(MARKUP)
        assert page.locator("#planted, img[src=x]").count() == 0

    shows(".tag")
    shows(".about")
    press(page, "Run marked")
    shows(".hint")
    page.locator("[name='params.p']").fill(MARKUP)
    confirm(page, "Start run")
    run_is(page, "Succeeded")
    shows(".params")
    node(page, "a").click()
    shows(".log")
    tab(page, "Command")
    shows(".panel .value")
    tab(page, "Output")
    shows(".panel .code")
    page.goto(f"{page.url.partition('?')[0]}?task={MARKUP}")
    shows(".panel h2")


def test_a_reader_of_one_namespace_sees_disabled_buttons(ns, visit, tmp_path):
    run = ns.start(ns.workflow("gated", "{schedule: {cron: '@yearly'}, tasks: [{name: gate, wait: {approval: {}}}]}"))
    ns.kubectl("create", "serviceaccount", "reader")
    kinds = "workflows.tidemill.dev,workflowruns.tidemill.dev"
    ns.kubectl("create", "role", "reader", "--verb=get,list,watch", f"--resource={kinds}")
    ns.kubectl("create", "rolebinding", "reader", "--role=reader", f"--serviceaccount={ns.name}:reader")
    config = yaml.safe_load(ns.kubectl("config", "view", "--flatten", "--minify", f"--kubeconfig={KUBECONFIG}").stdout)
    config["users"][0]["user"] = {"token": ns.kubectl("create", "token", "reader").stdout.strip()}
    config["contexts"][0]["context"]["namespace"] = ns.name
    (tmp_path / "config").write_text(yaml.safe_dump(config))

    page = visit(kubeconfig=tmp_path / "config")
    expect(page.get_by_text(f"Namespace {ns.name}")).to_be_visible()
    expect(page.get_by_role("switch")).to_be_disabled()
    expect(page.get_by_role("button", name="Run gated")).to_be_disabled()
    page.goto(f"/workflows/{ns.name}/gated/backfill?from=2020-01-01&to=2021-01-01")
    press(page, "Preview backfill")
    expect(page.get_by_role("dialog")).to_contain_text("You may not create backfills")
    page.goto(f"/runs/{ns.name}/{run}?task=gate")
    expect(node(page, "gate")).to_contain_text("Needs approval")
    for name in ("Approve", "Reject", "Cancel run", "New run like this"):
        expect(page.get_by_role("button", name=name).first).to_be_disabled()
    page.goto("/datasets")
    expect(page.get_by_text("No permission")).to_be_visible()
