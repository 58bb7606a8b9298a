"""Clean-up, reruns and marks."""

import json

from tests.e2e.namespace import also_on_workers
from tidemill.api.names import INDEX_LABEL


def ask(ns, run, action, **fields):
    patch = {"spec": {"requests": {action: {"action": action, **fields}}}}
    ns.kubectl("patch", "workflowrun", run, "--type=merge", "--patch", json.dumps(patch))
    assert ns.wait(lambda: ns.status(run)["requests"][action], f"an answer to {action}") == "Done"


def define(ns, name, script, **spec):
    tasks = [
        {"name": "work", "shell": script},
        {"name": "down", "dependsOn": ["work"], "cleanup": {}, "shell": "echo cleaned"},
    ]
    return ns.workflow(name, {"defaults": {"image": "busybox:1.36"}, "tasks": tasks, **spec})


@also_on_workers()
def test_clean_up_follows_a_failure_a_cancel_and_a_timeout_and_reruns_repair_them(ns):
    hangs_once = "trap 'exit 1' TERM; [ {{ attempt }} = 2 ] || { sleep 600 & wait; }"
    failed = ns.start(define(ns, "fails", "echo broken; exit 1"))
    cancelled = ns.start(define(ns, "hangs", hangs_once))
    late = ns.start(define(ns, "late", hangs_once, timeout="5s"))
    ns.reaches(cancelled, "work", "Running")
    ask(ns, cancelled, "Cancel")
    for run, reason in ((failed, "TaskFailed"), (cancelled, "Cancelled"), (late, "RunTimeout")):
        assert (ns.finished(run)["status"]["reason"], ns.logs(run, "down")) == (reason, "cleaned\n")

    define(ns, "fails", "echo fixed")
    ask(ns, failed, "Rerun", latest=True)
    ask(ns, cancelled, "Rerun")
    for run in (failed, cancelled):
        status = ns.finished(run)["status"]
        assert (status["phase"], status["tasks"]["down"]["attempt"]) == ("Succeeded", 2)
    assert [ns.logs(failed, "work", attempt) for attempt in (1, 2)] == ["broken\n", "fixed\n"]


def test_one_item_is_rerun_and_another_marked(ns):
    ns.workflow(
        "items",
        """
        defaults: {image: "busybox:1.36"}
        tasks:
          - {name: get, forEach: [1, 2, 3], shell: "[ {{ attempt }} = {{ item }} ]"}
          - {name: put, dependsOnEach: get, join: true}
        """,
    )
    run = ns.start("items")
    assert ns.finished(run)["status"]["phase"] == "Failed"
    ask(ns, run, "Rerun", tasks=["get[1]"])
    ask(ns, run, "MarkSucceeded", tasks=["get[2]"])
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert sorted(pod["metadata"]["labels"][INDEX_LABEL] for pod in ns.pods(run)) == ["0", "1", "1", "2"]
