"""Forms keep and send what was typed, and the page never passes an old picture for a live one."""

import re

from playwright.sync_api import expect

from tests.pages import confirm, press
from tidemill.api import kinds

SQL = "select 1 -- first\nfrom t\nwhere a"


def test_the_run_form_sends_what_it_shows(world):
    params = {
        "a_list": {"type": "array", "default": [1]},
        "count": {"type": "integer", "default": 5},
        "day": {"default": "monday"},
    }
    params |= {f"more{at}": {"default": "x"} for at in range(12)} | {"sql": {"default": "select"}}
    world.workflow("w", [{"name": "a", "join": True}], params=params)
    page = world.visit("/workflows/default/w")
    press(page, "Run w")

    def field(name):
        return page.locator(f"[name='params.{name}']")

    field("sql").fill(SQL)
    field("count").fill("")
    field("a_list").fill("")
    world.patch(kinds.WORKFLOW, "w", {"spec": {"params": {"sql": {"default": "new"}, "day": {"default": "friday"}}}})
    expect(field("day")).to_have_value("friday")
    expect(field("sql")).to_have_value(SQL)
    field("sql").scroll_into_view_if_needed()
    expect(field("count")).not_to_be_in_viewport()
    press(page, "Start run")
    expect(page.get_by_text("count: needs a value")).to_be_in_viewport()
    expect(field("count")).to_be_focused()
    field("count").fill("18446744073709551615")
    field("a_list").fill("a, b")
    press(page, "Start run")
    expect(page.locator(".fault")).to_have_text([re.compile(r'as JSON: \["a", "b"\]'), re.compile("more digits")])
    field("a_list").fill("")
    field("count").fill("0")
    confirm(page, "Start run")
    [run] = world.objects(kinds.RUN)
    assert run["spec"]["params"] == {"a_list": [], "count": 0, "sql": SQL}


def test_a_filter_follows_the_address_while_it_has_focus(world):
    world.define("w", "{tags: [sales], owner: ann, tasks: [{name: a, join: true}]}")
    page = world.visit("/")
    page.get_by_role("link", name="sales").click()
    chosen = page.get_by_label("Filter by owner")
    chosen.focus()
    chosen.select_option("ann")
    page.go_back()
    expect(chosen).to_have_value("")
    expect(chosen).to_be_focused()


def test_a_fault_is_marked_at_its_line_of_the_yaml(world):
    tasks = [{"name": f"t{at}", "shell": "{{ nope }}" if at == 27 else "true"} for at in range(60)]
    world.workflow("w", tasks)
    page = world.visit("/workflows/default/w")
    page.get_by_role("link", name="Show it in the YAML").click()
    expect(page.locator(".source .marked.bad")).to_contain_text("{{ nope }}")
    expect(page.locator(".source .marked.bad")).to_be_in_viewport()
    assert "nope" in page.locator(".source .marked.bad").get_attribute("data-message")


def test_a_hung_connection_is_told_within_seconds(world):
    page, hung = world.page, []

    def pass_on(socket):
        socket.connect_to_server().on_message(lambda message: hung or socket.send(message))

    page.route_web_socket("**/live/**", pass_on)
    page.clock.install()
    world.visit("/")
    expect(page.get_by_text("No workflows yet")).to_be_visible()
    hung.append(True)
    page.clock.fast_forward(10_000)
    expect(page.locator(".stale")).to_contain_text("not live", timeout=5000)
    hung.clear()
    expect(page.locator(".stale")).to_have_count(0)


def test_a_browser_keeps_only_the_files_of_the_servers_own_version(world):
    page = world.visit("/")
    expect(page.locator("header.top")).to_be_visible()
    own = page.locator("script").get_attribute("src")
    answers = [page.request.get(path) for path in (own, "/static/@older/main.js", "/static/main.js", "/")]
    assert [(each.status, each.headers["cache-control"] == "no-store") for each in answers] == [
        (200, False),
        *[(200, True)] * 3,
    ]
    assert page.request.get(own.replace("main.js", "%2e%2e%2fserver.py")).status == 404
