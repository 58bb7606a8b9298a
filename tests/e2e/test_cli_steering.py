"""The commands that steer and explain, against a real cluster."""

import json
import shlex

JOIN = "tasks: [{name: a, join: true}]"


def resource(kind, name, spec, version="tidemill.dev/v1"):
    return {"apiVersion": version, "kind": kind, "metadata": {"name": name}, "spec": spec}


def chain(ns, *arguments):
    """The subjects along the last branch of `why`."""
    cause, subjects = json.loads(ns.tidemill("why", *arguments, "-o", "json").stdout), []
    while cause:
        subjects.append(f"{cause['kind']} {cause['name']}".strip())
        cause = cause["causes"] and cause["causes"][-1]
    return subjects


def test_one_failed_instance_is_explained_and_rerun(ns):
    ns.workflow(
        "fan",
        """
        defaults: {image: "busybox:1.36"}
        groups: [{name: get}]
        tasks:
          - {name: list, group: get, shell: "printf listed; seq 2000 > $TIDEMILL_OUTPUT"}
          - name: load
            dependsOn: [get]
            forEach: [a, b]
            shell: "echo {{ item }}{{ attempt }} | tee $TIDEMILL_OUTPUT; [ {{ item }}{{ attempt }} != b1 ]"
          - {name: middle, dependsOn: [load], join: true}
          - {name: last, dependsOn: [middle], join: true}
        """,
    )
    run = ns.start("fan")
    followed = ns.tidemill("logs", run, "-f").stdout
    assert followed == "==> list <==\nlisted\n==> load[0] <==\na1\n==> load[1] <==\nb1\n"
    ns.finished(run)
    assert chain(ns, run, "last") == [f"run {run}", "task last", "task load", "task load[1]"]
    assert ns.tidemill("output", run, "list").stdout.split() == [str(number + 1) for number in range(2000)]
    ns.tidemill("rerun", run, "load[1]", "--watch")
    assert json.loads(ns.tidemill("output", run, "load").stdout) == ["a1", "b2"]
    assert ns.tidemill("logs", run, "load[1]", "--attempt", "1").stdout == "b1\n"
    assert "no task has failed" in ns.tidemill("rerun", run, check=False).stderr


def test_approve_reject_and_mark(ns):
    ns.workflow("ship", "tasks: [{name: ask, wait: {approval: {}}}, {name: go, dependsOn: [ask], join: true}]")
    first, second = ns.start("ship"), ns.start("ship")
    for run in (first, second):
        ns.reaches(run, "ask", "Waiting")
    assert "several runs" in ns.tidemill("approve", "ship", check=False).stderr
    ns.tidemill("reject", second, "ask")
    ns.tidemill("approve", "ship")
    assert [ns.finished(run)["status"]["phase"] for run in (first, second)] == ["Succeeded", "Failed"]
    ns.tidemill("mark", second, "ask", "Succeeded")
    ns.reaches(second, "go", "Succeeded")


def test_backfill_emit_suspend_and_resume(ns):
    ns.apply(resource("Dataset", "orders", {}))
    ns.workflow(
        "daily", '{tags: [etl], schedule: {cron: "0 6 1 1 *"}, tasks: [{name: a, join: true, outlets: [orders]}]}'
    )
    ns.workflow("report", f"{{schedule: {{datasets: {{all: [orders]}}}}, {JOIN}}}")
    ns.wait(lambda: ns.get("datasets", "orders").get("status", {}).keys() >= {"producers", "consumers"})
    ns.tidemill("suspend", "daily")
    ns.wait(lambda: ns.get("workflows", "daily").get("status", {}).get("reason") == "Suspended")
    assert chain(ns, "report") == ["workflow report", "dataset orders", "workflow daily"]
    assert ns.tidemill("resume", "daily").stdout == "daily is resumed\n"

    ns.tidemill("backfill", "daily", "--from", "2020-01-01", "--to", "2021-01-01", "--no-emit")
    dry = ns.tidemill("backfill", "daily", "--from", "2020-01-01", "--to", "2022-02-01", "--dry-run", "-o", "json")
    assert [each["action"] for each in json.loads(dry.stdout)["intervals"]] == ["pass", "pass", "run"]

    emit = ("emit", "orders", "--key", "k", "--logical-date", "2024-03-05", "--output", '{"rows": 3}')
    event = json.loads(ns.tidemill(*emit, "-o", "json").stdout)
    assert (event["sequence"], event["output"]) == (1, {"rows": 3})
    assert "already has k" in ns.tidemill(*emit).stdout
    listed = json.loads(ns.tidemill("list", "runs", "--tag", "ETL", "-o", "json").stdout)["items"]
    assert [each["spec"]["workflow"] for each in listed] == ["daily", "daily"]


def test_why_follows_a_child_run_and_a_pool_to_a_quota(ns):
    ns.apply([resource("Pool", "one", {"slots": 1}), resource("ResourceQuota", "none", {"hard": {"pods": "0"}}, "v1")])
    ns.wait(lambda: ns.get("resourcequotas", "none").get("status", {}).get("used"))
    ns.workflow("work", 'tasks: [{name: a, image: "busybox:1.36", pool: one, shell: date}]')
    ns.workflow("parent", "tasks: [{name: start, run: {workflow: work}}]")
    holder = ns.start("work")
    ns.wait(lambda: "quota" in ns.status(holder).get("tasks", {}).get("a", {}).get("message", ""))
    parent = ns.start("parent")
    ns.wait(lambda: ns.get("pools", "one").get("status", {}).get("waiting"))
    child = ns.status(parent)["tasks"]["start"]["childRun"]
    expected = ["task start", f"run {child}", "task a", "pool one", f"run {holder}", "task a", "quota none"]
    assert chain(ns, parent)[1:] == expected


def test_why_notices_that_no_operator_runs(unwatched):
    unwatched.workflow("idle", JOIN)
    assert chain(unwatched, "workflow/idle") == ["workflow idle", "operator"]
    assert chain(unwatched, unwatched.start("idle"))[-1] == "operator"


def test_why_follows_an_awaited_workflow_and_the_past(ns):
    ns.workflow("first", "tasks: [{name: ask, dependsOnPast: true, wait: {approval: {}}}]")
    ns.workflow("second", "tasks: [{name: look, wait: {workflow: {name: first}}}]")
    runs = []
    for workflow, date, task in [("first", 1, "ask"), ("first", 2, "ask"), ("second", 2, "look")]:
        runs.append(ns.tidemill("run", workflow, "--logical-date", f"2024-03-0{date}").stdout.strip())
        ns.reaches(runs[-1], task, "Waiting")
    expected = ["task look", "workflow first", f"run {runs[1]}", "task ask", f"run {runs[0]}", "task ask"]
    assert chain(ns, runs[2])[1:] == expected


def test_resume_releases_a_restored_workflow_but_not_spec_suspend(ns):
    restored = resource("Workflow", "old", {"tasks": [{"name": "a", "join": True}]})
    restored["metadata"]["annotations"] = {"tidemill.dev/uid": "from-another-cluster"}
    ns.apply(restored)
    ns.wait(lambda: ns.get("workflows", "old").get("status", {}).get("reason") == "Restored")
    assert "is released" in ns.tidemill("resume", "old").stdout
    ns.wait(lambda: "reason" not in ns.get("workflows", "old")["status"])
    ns.workflow("off", f"{{suspend: true, {JOIN}}}")
    assert "spec.suspend" in ns.tidemill("resume", "off", check=False).stderr


def test_why_says_at_once_that_the_operator_has_stopped(ns, operator):
    ns.workflow("calm", JOIN)
    ns.wait(lambda: ns.get("workflows", "calm")["status"]["conditions"])
    assert chain(ns, "calm") == ["workflow calm"]
    operator.stop()
    try:
        assert "no operator is running" in ns.tidemill("why", "calm").stdout
    finally:
        operator.start()


def test_the_cure_that_why_gives_ends_a_wait_for_one_date(ns):
    ns.apply(resource("Dataset", "orders", {}))
    ns.workflow("source", JOIN)
    ns.workflow(
        "reader",
        """
        tasks:
          - {name: data, wait: {dataset: {name: orders, logicalDate: "2024-03-05 20:29"}}}
          - {name: work, wait: {workflow: {name: source}}}
        """,
    )
    run = ns.tidemill("run", "reader", "--logical-date", "2024-03-01").stdout.strip()
    for task in ("data", "work"):
        ns.reaches(run, task, "Waiting")
        root = json.loads(ns.tidemill("why", run, task, "-o", "json").stdout)["causes"][0]["causes"][0]
        ns.tidemill(*shlex.split(root["cure"])[1:])
        ns.reaches(run, task, "Succeeded")
