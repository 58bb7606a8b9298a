"""Where a run's time went, and how the run differs from earlier ones."""

import re

from playwright.sync_api import expect

from dev.sim import Behaviour
from tests.integration.ui.steps import WORK, ago, ran
from tests.pages import press, tab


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


def test_a_timeline_of_days_has_a_waiting_sensor_and_dates_on_its_axis(make_world):
    world = make_world(start=(start := ago(days=2).replace(second=0)))
    run = world.start_run(world.define("w", "tasks: [{name: late, wait: {until: '2999-01-01'}}]"))
    world.run_for(5)
    page = world.visit(f"/runs/default/{run}?view=timeline")
    expect(page.locator("a.lane .bar.wait")).to_be_visible()
    expect(page.locator(".ticks span").first).to_have_text(f"{start:%m-%d %H:%M}")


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
