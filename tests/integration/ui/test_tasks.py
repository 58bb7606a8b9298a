"""What the page of a run tells of its tasks: cures, logs, child runs, workers and groups."""

from dataclasses import replace

from playwright.sync_api import expect

from dev.sim import Behaviour
from tests.pages import node, press, run_is
from tests.simulation.airflow_pods import DAG, not_yet, settings_of, wrapped
from tidemill.api import kinds
from tidemill.engine.cluster.task_pages import pages_named


def test_a_task_that_waits_or_fails_has_its_cure(world):
    world.behaviours |= {
        "pull": Behaviour(start_delay=10**6, waiting="ImagePullBackOff"),
        "hungry": Behaviour(out_of_memory=True),
        "inner": Behaviour(exit_code=1),
    }
    world.create(kinds.DATASET, "orders", {})
    world.define("child", "tasks: [{name: inner, shell: x}]")
    world.define("good", "tasks: [{name: a, join: true}]")
    spec = """
        groups: [{name: subs}]
        tasks:
          - {name: pull, shell: x}
          - {name: hungry, shell: x}
          - {name: pooled, shell: x, pool: db}
          - {name: data, wait: {dataset: {name: orders}}}
          - {name: bad, group: subs, run: {workflow: child}}
          - {name: fine, group: subs, run: {workflow: good}}
    """
    run = world.start_run(world.define("w", spec))
    world.run_for(20)
    page = world.visit(f"/runs/default/{run}")
    panel = page.locator(".panel")
    expect(node(page, "pull")).to_contain_text("Cannot start")
    page.locator(".stuck").get_by_role("link", name="pull").click()
    expect(panel.locator(".notice.warn")).to_contain_text("Check the image's name and the pull secret.")
    expect(panel.locator(".notice.warn")).to_contain_text("The attempt fails unless it has started by")
    cures = {"hungry": "Raise the memory", "pooled": "Create the Pool", "data": "tidemill emit -n default orders"}
    for task, cure in cures.items():
        node(page, task).click()
        expect(panel.locator(".notice")).to_contain_text(cure)

    page.locator(".box").get_by_role("button", name="subs").click()
    expect(page.locator(".box")).to_have_count(0)
    for task, child, phase in (("bad", "child-", "Failed"), ("fine", "good-", "Succeeded")):
        world.visit(f"/runs/default/{run}?task={task}")
        panel.locator(".facts").get_by_role("link", name=child).click()
        run_is(page, phase)


def test_a_log_points_out_errors_and_is_searched_as_it_reads(world):
    lines = [f"step {number}" for number in range(1, 3001)]
    lines[99], lines[2649], lines[2999] = "FATAL: early", "\x1b[31mERROR\x1b[0m: coloured", "0 errors"
    world.behaviours["a"] = Behaviour(log="\n".join(lines) + "\n")
    run = world.start_run(world.define("w", "tasks: [{name: a, shell: x}]"))
    world.finish(run)
    page = world.visit(f"/runs/default/{run}?task=a")
    shown, search = page.locator(".log .line"), page.get_by_label("Search the whole log")

    def numbers(selector):
        return page.locator(selector).evaluate_all("links => links.map(link => Number(link.dataset.number))")

    expect(shown.last).to_have_text("0 errors")
    expect(page.locator(".log .bad")).to_have_text(["ERROR: coloured"])
    expect(page.locator(".log .bad")).not_to_be_in_viewport()
    press(page.locator(".log-error"), "Show")
    expect(page.locator(".log .bad")).to_be_in_viewport()

    search.fill("error: coloured")
    expect(shown).to_have_text(["step 2648", "step 2649", "ERROR: coloured", "step 2651", "step 2652"])
    assert numbers(".match .number") == [2650]
    search.fill("[31m")
    expect(page.get_by_text("No line matches", exact=True)).to_be_visible()
    search.fill("")
    page.get_by_role("link", name="Errors").click()
    expect(page.locator(".log .match")).to_have_text(["FATAL: early", "ERROR: coloured"])
    page.get_by_role("link", name="Show line 100 in its place").click()
    expect(shown).to_have_count(300)
    expect(page.locator(".log .match")).to_be_in_viewport()


def test_a_deferred_task_says_so_and_has_the_log_of_all_its_pods(world):
    def defer(job):
        done = settings_of(job).get("state", 0)
        return replace(not_yet(world, job, 3600 if done else 5, state=done + 1), log=f"pod {done}\n")

    world.behaviours["waits"] = defer
    world.workflow("w", [wrapped("waits")], airflow=DAG)
    run = world.start_run("w")
    world.run_for(30)
    page = world.visit(f"/runs/default/{run}?task=waits")
    expect(node(page, "waits")).to_contain_text("Deferred")
    expect(page.locator(".panel .facts")).to_contain_text("Next pod")
    expect(page.locator(".panel .notice")).to_contain_text("the export is not there", ignore_case=True)
    expect(page.locator(".log .line")).to_have_text(["pod 0", "pod 1"])


def test_a_large_run_on_workers_shows_whole_while_it_goes_on(world):
    world.behaviours |= {"held": Behaviour(duration=10**6), "done": Behaviour(log="on a worker\n")}
    tasks = [{"name": f"t{at}", "join": True, "group": "many"} for at in range(320)]
    # An idle worker goes, and with no store so does its log. So the only one stays busy.
    on_worker = {"shell": "x", "workers": 1}
    tasks += [{"name": "done", **on_worker}, {"name": "held", "dependsOn": ["done"], **on_worker}]
    world.workflow("w", tasks, groups=[{"name": "many"}])
    run = world.start_run("w")
    world.run_until(lambda: pages_named(world.store.get(kinds.RUN, "default", run).get("status", {})), within=60)
    world.run_for(10)
    page = world.visit(f"/runs/default/{run}?task=held")
    expect(node(page, "many")).to_contain_text("320/320 tasks")
    expect(page.locator(".panel .facts")).to_contain_text("Worker")
    expect(page.locator(".log-state")).to_have_text("Following")
    node(page, "done").click()
    expect(page.get_by_role("log")).to_have_text("on a worker")
    expect(page.locator(".log-state")).not_to_have_text("Following")
