"""Tasks that fail, and what the status tells their author."""

from datetime import datetime, timedelta

from tests.e2e.namespace import FINISHED, also_on_workers


def phases(status):
    return {name: task["phase"] for name, task in status["tasks"].items()}


@also_on_workers()
def test_retries_skips_and_allowed_failures_leave_a_run_successful(ns):
    ns.workflow(
        "mild",
        """
        defaults: {image: "busybox:1.36"}
        tasks:
          - {name: flaky, retries: 2, retryDelay: 3s, shell: "echo try {{ attempt }}; [ $TIDEMILL_ATTEMPT = 2 ]"}
          - {name: nothing-new, shell: exit 99, skipExitCodes: [99], retries: 1}
          - {name: load, dependsOn: [nothing-new], shell: echo never}
          - {name: optional, shell: exit 3, allowFailure: true}
          - {name: alert, dependsOn: [optional], triggerRule: one_failed, join: true}
          - {name: end, dependsOn: [flaky, load], triggerRule: none_failed_min_one_success, join: true}
        """,
    )
    with ns.watch("workflowruns") as events:
        run = ns.start("mild")
        states = (found.get("status", {}).get("tasks", {}).get("flaky", {}) for _, found in events)
        waiting = next(state for state in states if state.get("phase") == "Retrying")
    due = datetime.fromisoformat(waiting["retryAt"])
    assert due - datetime.fromisoformat(waiting["finishedAt"]) == timedelta(seconds=3)
    status = ns.finished(run)["status"]
    assert status["phase"] == "Succeeded"
    assert phases(status) == {
        "flaky": "Succeeded",
        "nothing-new": "Skipped",
        "load": "Skipped",
        "optional": "Failed",
        "alert": "Succeeded",
        "end": "Succeeded",
    }
    assert (status["tasks"]["flaky"]["attempt"], status["tasks"]["nothing-new"]["attempt"]) == (2, 1)
    assert [ns.logs(run, "flaky", attempt) for attempt in (1, 2)] == ["try 1\n", "try 2\n"]
    assert datetime.fromisoformat(status["tasks"]["flaky"]["startedAt"]) >= due.replace(microsecond=0)
    assert not ns.pods(run, "load")


@also_on_workers()
def test_a_failure_shows_its_log_and_is_reported(ns, operator):
    ns.workflow(
        "broken",
        """
        defaults: {image: "busybox:1.36"}
        tasks:
          - name: load
            retries: 1
            retryDelay: 0
            shell: echo partial > "$TIDEMILL_OUTPUT"; seq 500; echo no such table; exit 7
          - {name: report, dependsOn: [load], shell: echo never}
          - {name: tidy, dependsOn: [report], triggerRule: all_done, join: true}
        """,
    )
    run = ns.start("broken")
    status = ns.finished(run)["status"]
    assert phases(status) == {"load": "Failed", "report": "UpstreamFailed", "tidy": "Succeeded"}
    assert status["phase"] == "Failed"
    assert "load" in status["message"]
    load = status["tasks"]["load"]
    assert (load["attempt"], load["exitCode"]) == (2, 7)
    assert load["message"].endswith("499\n500\nno such table")
    assert "output" not in load
    assert {each["type"]: each["status"] for each in status["conditions"]} == {"Succeeded": "False", "Finished": "True"}

    def warnings():
        ours = [event for event in ns.list("events") if event["involvedObject"]["name"] == run]
        return {event["reason"] for event in ours if event["type"] == "Warning"}

    ns.wait(lambda: warnings() >= {"TaskRetrying", "TaskFailed", "RunFailed"}, "the Events")
    ns.wait(lambda: ns.get("workflow", "broken")["status"]["totals"], "the run to be counted")
    metrics = operator.metrics()
    assert metrics("tidemill_runs_total", namespace=ns.name, workflow="broken", phase="Failed") == 1
    assert metrics("tidemill_task_attempts_total", namespace=ns.name, result="Failed") == 2


@also_on_workers()
def test_tasks_that_go_past_a_limit(ns):
    ns.workflow(
        "limits",
        """
        defaults: {image: "busybox:1.36"}
        tasks:
          - {name: slow, timeout: 2s, shell: echo begun; sleep 600}
          - {name: polite, timeout: 2s, command: [sh, -c, "trap 'exit 0' TERM; sleep 600 & wait"]}
          - name: greedy
            image: python:3.12-slim
            resources: {limits: {memory: 32Mi}}
            python: hoard = b"x" * 200_000_000
          - {name: wordy, command: [sh, -c, 'seq 2000 > "$TIDEMILL_OUTPUT"']}
        """,
    )
    run = ns.start("limits")
    tasks = ns.finished(run)["status"]["tasks"]
    assert {name: (task["phase"], task["reason"]) for name, task in tasks.items()} == {
        "slow": ("Failed", "Timeout"),
        "polite": ("Failed", "Timeout"),
        "greedy": ("Failed", "OOMKilled"),
        "wordy": ("Failed", "OutputTooLarge"),
    }
    assert "2s" in tasks["slow"]["message"]
    assert ns.logs(run, "slow").startswith("begun\n")


@also_on_workers()
def test_tasks_that_cannot_start(ns):
    # The registry is a closed port on the node itself.
    ns.workflow(
        "stuck",
        """
        defaults: {image: "busybox:1.36", startTimeout: 15s}
        tasks:
          - {name: image, image: "127.0.0.1:1/absent:1", shell: "true"}
          - {name: secret, connections: [absent-secret], shell: "true"}
          - {name: volume, mounts: [{path: /data, configMap: absent-map}], shell: "true"}
          - {name: claim, mounts: [{path: /data, claim: absent-claim}], shell: "true"}
          - {name: account, serviceAccountName: absent-account, shell: "true"}
          - {name: program, command: [absent-program], startTimeout: 2m}
          - {name: typo, podTemplate: {spec: {nodeSelectr: {a: b}}}, shell: "true"}
        """,
    )
    run = ns.start("stuck")
    ns.wait(lambda: "absent-secret" in ns.status(run)["tasks"]["secret"]["message"], "the reason to show")
    tasks = ns.finished(run)["status"]["tasks"]
    causes = {
        "image": "127.0.0.1:1/absent:1",
        "secret": "absent-secret",
        "volume": "absent-map",
        "claim": "absent-claim",
        "account": "absent-account",
        "program": "absent-program",
        "typo": "nodeSelectr",
    }
    for name, cause in causes.items():
        assert (tasks[name]["phase"], tasks[name]["attempt"]) == ("Failed", 1), name
        assert cause in tasks[name]["message"]
    assert {tasks[name]["reason"] for name in ("image", "secret", "volume", "claim", "account")} == {"StartTimeout"}
    ns.wait(lambda: all(pod["status"]["phase"] in FINISHED for pod in ns.pods(run)), "no pod to be left waiting")
