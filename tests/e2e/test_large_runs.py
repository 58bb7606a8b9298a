"""A run of over 300 tasks keeps most of them in pages while it goes on, and everything that reads it sees them all."""

import json

from tests.e2e.namespace import name_of
from tests.e2e.work_in_progress import approve
from tidemill.engine.cluster.task_pages import pages_named

STEPS = 310
MAKE = "echo made; echo '<a&b>' > $TIDEMILL_FILES/note; echo '{\"rows\": 1.50}' > $TIDEMILL_OUTPUT"
SPEC = {
    "defaults": {"image": "busybox:1.36"},
    "tasks": [
        {"name": "make", "shell": MAKE},
        *({"name": f"step-{n}", "join": True, "dependsOn": ["make"]} for n in range(STEPS)),
        {"name": "ask", "wait": {"approval": {}}, "dependsOn": ["step-0"]},
        {
            "name": "read",
            "dependsOn": ["make", "ask"],
            "shell": "cat {{ tasks.make.files }}/note; echo {{ tasks.make.output.rows }}",
        },
    ],
}


def sealed_run(ns):
    run = ns.start(ns.workflow("large", SPEC))
    ns.reaches(run, "ask", "Waiting")
    assert list(ns.status(run)["tasks"]) == ["ask"]
    return run


def shown(ns, run):
    return json.loads(ns.tidemill("status", run, "-o", "json", check=False).stdout)["status"]


def test_sealed_tasks_are_read_by_users_pods_and_a_new_operator(ns, operator):
    run = sealed_run(ns)
    pages = set(pages_named(ns.status(run)))
    assert len(shown(ns, run)["tasks"]) == STEPS + 2
    assert ns.tidemill("logs", run, "make").stdout == "made\n"
    assert json.loads(ns.tidemill("output", run, "make").stdout) == {"rows": 1.5}

    operator.stop()
    operator.start()
    approve(ns, run)
    status = ns.finished(run)["status"]
    assert (status["phase"], len(status["tasks"]), "stored" in status) == ("Succeeded", STEPS + 3, False)
    assert ns.logs(run, "read") == "<a&b>\n1.50\n"
    assert len(ns.pods(run, "make")) == 1
    ns.wait(lambda: pages.isdisjoint(map(name_of, ns.list("controllerrevisions"))), "the pages to be deleted")


def test_a_run_that_is_deleted_while_it_has_pages_is_stored_whole(ns, server):
    run = sealed_run(ns)
    # An orphaned page stays, so the server finds it however late it looks.
    ns.kubectl("delete", "workflowrun", run, "--cascade=orphan")
    ns.wait(lambda: ns.tidemill("list", "runs", "--phase", "Cancelled").stdout.count(run), "the run to be stored")
    tasks = shown(ns, run)["tasks"]
    assert (len(tasks), tasks["make"]["phase"], tasks["ask"]["phase"]) == (STEPS + 2, "Succeeded", "Cancelled")
