"""Finished, running and waiting work of every kind, for the tests that must see all of it go on.

The release's operator runs it too, so it uses only what that release had.
"""

import json
from collections import Counter
from datetime import datetime

from tests.e2e.namespace import name_of
from tidemill.api.names import API_VERSION, EVENT_PREFIX

LARGE = "head -c 20000 /dev/zero | tr '\\0' x > $TIDEMILL_OUTPUT"
OUTPUTS = [
    {"name": "small", "shell": "echo '{\"rows\": 7}' > $TIDEMILL_OUTPUT"},
    {"name": "large", "shell": LARGE},
]
READ = "echo {{ tasks.small.output.rows + 1 }} {{ tasks.large.output | length }}"
ASK = {"name": "ask", "wait": {"approval": {}}}
STEPS, ITEMS = 300, 3000
NOTHING = [{"name": "done", "join": True}]
DAYS = [f"2024-01-0{day}T00:00:00Z" for day in (1, 2, 3, 4)]
WAITING = {
    "running": "Running",
    "retry": "Retrying",
    "file": "Waiting",
    "event": "Waiting",
    "other": "Waiting",
    "ask": "Waiting",
    "child": "Waiting",
}


def resource(kind, name, spec):
    return {"apiVersion": API_VERSION, "kind": kind, "metadata": {"name": name}, "spec": spec}


def workflows(claim):
    pods = {"image": "busybox:1.36", "mounts": [{"claim": claim, "path": "/data"}]}
    read = {"name": "read", "shell": READ, "dependsOn": ["small", "large"]}
    mixed = [
        *OUTPUTS,
        {
            "name": "running",
            "shell": "until test -e /data/go; do sleep 1; done",
            "pool": "one",
            "retryOnDisruption": True,
        },
        {"name": "retry", "shell": "test -e /data/go", "retries": 20, "retryDelay": "15s"},
        {"name": "file", "wait": {"file": {"path": "/data/go"}, "interval": "15s"}},
        {"name": "event", "wait": {"dataset": {"name": "b", "logicalDate": DAYS[0]}}},
        {"name": "other", "wait": {"workflow": {"name": "serial"}}},
        {"name": "child", "run": {"workflow": "child"}},
        ASK,
        read | {"dependsOn": ["small", "large", *WAITING], "outlets": ["c"]},
    ]
    # So many tasks that the present operator keeps them in pages.
    steps = [{"name": f"step-{n}", "join": True, "dependsOn": ["small", "large"]} for n in range(STEPS)]
    many = [*OUTPUTS, *steps, ASK | {"dependsOn": ["step-0"]}, read | {"dependsOn": ["small", "large", "ask"]}]
    # A list that is kept outside the status, and whose instances have all but two ended.
    items = [
        {"name": "list", "shell": f"printf 'lake/part-%05d\\n' $(seq {ITEMS}) > $TIDEMILL_OUTPUT"},
        {
            "name": "each",
            "dependsOn": ["list"],
            "forEach": "tasks.list.output.splitlines()",
            "when": f"index in (7, {ITEMS - 1})",
            "wait": {"dataset": {"name": "b", "logicalDate": DAYS[0]}},
        },
        {"name": "load", "dependsOnEach": "each", "shell": "echo {{ item }}"},
    ]
    specs = {
        "items": {"defaults": pods, "tasks": items},
        "many": {"defaults": pods, "tasks": many},
        "outputs": {"defaults": pods, "tasks": [*OUTPUTS, read]},
        "mixed": {"defaults": pods, "tasks": mixed},
        "go": {"defaults": pods, "tasks": [{"name": "go", "shell": "touch /data/go"}]},
        "child": {"tasks": [ASK]},
        "serial": {"maxActiveRuns": 1, "tasks": [ASK | {"dependsOnPast": True}]},
        "both": {"schedule": {"datasets": {"all": ["a", "b"], "mode": "Partition"}}, "tasks": NOTHING},
        "paused": {"schedule": {"datasets": {"all": ["c"]}}, "tasks": NOTHING},
        "daily": {"schedule": {"cron": "@daily"}, "suspend": True, "tasks": [ASK | {"when": "ds == '2024-01-03'"}]},
        "ended": {
            "schedule": {"cron": "30 2 * * *", "startDate": "2024-01-01", "endDate": "2024-01-03", "catchup": True},
            "tasks": NOTHING,
        },
    }
    return [resource("Workflow", name, spec) for name, spec in specs.items()]


def emit(ns, dataset, date):
    annotations = {f"{EVENT_PREFIX}day-{date[8:10]}": json.dumps({"logicalDate": date})}
    ns.patch("dataset", dataset, {"metadata": {"annotations": annotations}})


def runs_of(ns, workflow):
    runs = [run for run in ns.list("workflowruns") if run["spec"]["workflow"] == workflow]
    return sorted(runs, key=lambda run: run["spec"].get("logicalDate", ""))


def approve(ns, run):
    ns.wait(lambda: ns.status(run)["tasks"]["ask"]["reason"] == "Approval", f"{name_of(run)} to ask")
    ns.patch("workflowrun", name_of(run), {"spec": {"requests": {"yes": {"action": "Approve"}}}})


def history(run):
    """What nothing may change once a run has finished."""
    return {key: run["status"][key] for key in ("phase", "runId", "startedAt", "finishedAt", "tasks")}


class WorkInProgress:
    def __init__(self, ns):
        self.ns = ns
        datasets = [resource("Dataset", name, {}) for name in "abc"]
        ns.apply(datasets, resource("Pool", "one", {"slots": 1}), workflows(ns.claim("data")))
        ns.wait(lambda: all(each["status"]["consumers"] for each in ns.list("datasets")), "the consumers")
        ns.wait(lambda: all(each["status"]["conditions"] for each in ns.list("workflows")), "the workflows")
        ns.patch("workflow", "paused", {"spec": {"suspend": True}})
        ns.wait(lambda: ns.get("workflow", "paused")["status"]["reason"] == "Suspended", "the suspension")
        for dataset, date in (("a", DAYS[0]), ("a", DAYS[1]), ("b", DAYS[1]), ("c", DAYS[1]), ("c", DAYS[2])):
            emit(ns, dataset, date)
        ns.apply(
            resource("WorkflowRun", "migrate", {"workflow": "outputs"}),
            resource("WorkflowRun", "many", {"workflow": "many"}),
            resource("WorkflowRun", "items", {"workflow": "items"}),
            resource("WorkflowRun", "mixed", {"workflow": "mixed", "logicalDate": DAYS[0]}),
            resource("Backfill", "days", {"workflow": "daily", "from": DAYS[0], "to": DAYS[3], "maxActiveRuns": 1}),
        )
        self.serial = [ns.start("serial", logicalDate=date) for date in DAYS[:2]]
        ns.finished("migrate")
        ns.wait(self._is_under_way, "all the work to be under way")
        runs = ns.list("workflowruns")
        self.counts = Counter(run["spec"]["workflow"] for run in runs)
        self.finished = {name_of(run): history(run) for run in runs if run["status"]["phase"] == "Succeeded"}

    def _is_under_way(self):
        ns = self.ns
        phases = {name: task["phase"] for name, task in ns.status("mixed")["tasks"].items()}
        return (
            phases == WAITING | {"small": "Succeeded", "large": "Succeeded"}
            and ns.status("many")["progress"] == f"{STEPS + 2}/{STEPS + 4}"
            and ns.status("items")["tasks"]["each"]["progress"] == f"{ITEMS - 2}/{ITEMS}"
            and ns.status(self.serial[1])["reason"] == "MaxActiveRuns"
            and ns.get("backfill", "days")["status"]["progress"] == "2/4"
            and runs_of(ns, "daily")[2]["status"]["tasks"]
            and runs_of(ns, "both")[0]["status"]["phase"] == "Succeeded"
            and ns.get("dataset", "c")["status"]["version"] == 2
            and ns.get("workflow", "ended")["status"]["activeRuns"] == 0
        )

    def see_it_through(self):
        """Give everything what it waits for, and check that it all happened once. Returns the tasks of `mixed`."""
        ns = self.ns
        ns.start("go")
        emit(ns, "b", DAYS[0])
        ns.patch("workflow", "paused", {"spec": {"suspend": False}})
        for run in ("mixed", "many", *self.serial, runs_of(ns, "child")[0], runs_of(ns, "daily")[2]):
            approve(ns, run)
        tasks = ns.finished("mixed")["status"]["tasks"]
        ns.wait(lambda: len(runs_of(ns, "paused")) >= 3, "the events to be consumed")
        ns.wait(lambda: ns.get("backfill", "days")["status"]["phase"] == "Succeeded", "the backfill")
        runs = {name_of(run): ns.finished(run) for run in ns.list("workflowruns")}

        assert {run["status"]["phase"] for run in runs.values()} == {"Succeeded"}
        assert {name: history(runs[name]) for name in self.finished} == self.finished
        started = Counter(run["spec"]["workflow"] for run in runs.values()) - self.counts
        assert started == {"go": 1, "both": 1, "paused": 3, "daily": 1}
        for workflow, dates in {"both": DAYS[:2], "paused": DAYS[:3], "daily": DAYS}.items():
            found = [run["status"]["logicalDate"] for run in runs_of(ns, workflow)]
            assert [*map(datetime.fromisoformat, found)] == [*map(datetime.fromisoformat, dates)], workflow
        assert [tasks[name]["attempt"] for name in ("small", "large", "child", "read")] == [1, 1, 1, 1]
        assert ns.logs("mixed", "read") == ns.logs("many", "read") == "8 20000\n"
        many = runs["many"]["status"]["tasks"]
        assert (len(many), many["small"]["attempt"], many["large"]["attempt"]) == (STEPS + 4, 1, 1)
        loaded = [ns.logs("items", "load", index=index) for index in (7, ITEMS - 1)]
        assert (loaded, len(ns.pods("items", "load"))) == (["lake/part-00008\n", f"lake/part-{ITEMS:05}\n"], 2)

        ns.tidemill("rerun", "migrate", "read")
        ns.wait(lambda: ns.status("migrate")["tasks"]["read"]["attempt"] == 2, "the rerun")
        assert ns.finished("migrate")["status"]["phase"] == "Succeeded"
        assert ns.logs("migrate", "read") == "8 20000\n"
        return tasks
