"""Datasets and the workflows that they trigger."""

import json
from datetime import date, timedelta
from pathlib import Path

from tests.e2e.namespace import TIMEOUT, name_of
from tidemill.api.names import DATASET_LABEL, EVENT_PREFIX, WORKFLOW_LABEL

EXAMPLE = Path(__file__).parents[2] / "examples" / "02-datasets.yaml"
NOTHING = [{"name": "a", "join": True}]


def dataset(ns, *names):
    ns.apply([{"apiVersion": "tidemill.dev/v1", "kind": "Dataset", "metadata": {"name": name}} for name in names])


def announce(ns, name, *keys, **event):
    ns.kubectl("annotate", "dataset", name, *(f"{EVENT_PREFIX}{key}={json.dumps(event)}" for key in keys))


def runs(ns, workflow):
    return ns.list("workflowruns", f"{WORKFLOW_LABEL}={workflow}")


def only_run(ns, workflow):
    (run,) = ns.wait(lambda: runs(ns, workflow), f"a run of {workflow}")
    return ns.finished(run)


def taken(ns, workflow):
    return sorted(event["key"] for run in runs(ns, workflow) for event in run["spec"]["origin"]["events"])


def consumer(ns, name, source, tasks=NOTHING, **spec):
    ns.workflow(name, {"schedule": {"datasets": {"all": [source]}}, "tasks": tasks, **spec})
    ns.wait(lambda: name in ns.get("dataset", source)["status"]["consumers"], f"{name} to be listed")


def test_the_example_runs_as_written(ns):
    ns.claim("data")
    ns.apply(EXAMPLE.read_text())
    consumed, produced = only_run(ns, "consumer"), only_run(ns, "producer")
    assert ns.logs(consumed, "process") == f"ready for {produced['status']['logicalDate'][:10]}\n"
    status = ns.get("dataset", "preprocessed")["status"]
    assert (status["version"], status["producers"], status["consumers"]) == (1, ["producer"], ["consumer"])
    assert status["events"][0]["source"] == f"{name_of(produced)}/preprocess"
    ns.kubectl("wait", "dataset/preprocessed", "--for=condition=Fresh", f"--timeout={TIMEOUT}s")


def test_a_chain_of_three_passes_one_ds_down(ns):
    dataset(ns, "raw", "clean")
    task = {"name": "a", "image": "busybox:1.36"}
    ns.workflow("first", {"tasks": [{"name": "a", "join": True, "outlets": ["raw"]}]})
    consumer(ns, "second", "raw", [{**task, "shell": 'echo 7 > "$TIDEMILL_OUTPUT"', "outlets": ["clean"]}])
    consumer(ns, "third", "clean", [{**task, "shell": "echo {{ ds }} {{ trigger }} {{ events[0].output }}"}])
    ns.start("first", logicalDate="2024-03-05")
    assert ns.logs(only_run(ns, "third"), "a") == "2024-03-05 dataset_triggered 7\n"


def test_fifty_events_at_once_are_each_taken_once_by_one_run_at_a_time(ns):
    dataset(ns, "d")
    consumer(ns, "w", "d", maxActiveRuns=1, history={"succeeded": 100})
    keys = [f"k{number:02}" for number in range(50)]
    announce(ns, "d", *keys)
    ns.wait(lambda: len(taken(ns, "w")) >= 50, "50 runs")
    announce(ns, "d", "k00", "last")
    ns.wait(lambda: "last" in taken(ns, "w"), "the last run")
    assert taken(ns, "w") == [*keys, "last"]
    ns.wait(lambda: EVENT_PREFIX not in str(ns.get("dataset", "d")["metadata"]["annotations"]), "the annotations to go")


def test_events_wait_for_a_busy_or_suspended_consumer_and_for_the_operator(ns, operator):
    dataset(ns, "d")
    consumer(ns, "w", "d", [{"name": "a", "wait": {"approval": {}}}], maxActiveRuns=1)
    announce(ns, "d", "1-first")
    (first,) = ns.wait(lambda: runs(ns, "w"), "a run")
    announce(ns, "d", "2-busy")
    ns.wait(lambda: ns.get("workflow", "w")["status"]["reason"] == "MaxActiveRuns", "the workflow to say why")
    ns.patch("workflow", "w", {"spec": {"suspend": True, "tasks": NOTHING}})
    ns.wait(lambda: ns.get("workflow", "w")["status"]["reason"] == "Suspended", "the suspension")
    announce(ns, "d", "3-suspended")
    ns.patch("workflowrun", name_of(first), {"spec": {"requests": {"go": {"action": "Approve"}}}})
    ns.finished(first)
    operator.kill()
    announce(ns, "d", "4-down")
    assert taken(ns, "w") == ["1-first"]
    ns.patch("workflow", "w", {"spec": {"suspend": False}})
    operator.start()
    ns.wait(lambda: "4-down" in taken(ns, "w"), "the last run")
    assert taken(ns, "w") == ["1-first", "2-busy", "3-suspended", "4-down"]


def test_a_new_consumer_replays_nothing_and_outlives_its_dataset(ns):
    dataset(ns, "d")
    announce(ns, "d", "old")
    ns.wait(lambda: ns.get("dataset", "d")["status"]["version"], "the event")
    consumer(ns, "w", "d")
    announce(ns, "d", "new")
    only_run(ns, "w")
    ns.delete("dataset", "d")
    ns.wait(lambda: ns.get("workflow", "w")["status"]["reason"] == "DatasetNotFound", "the workflow to say why")
    dataset(ns, "d")
    announce(ns, "d", "recreated")
    ns.wait(lambda: "recreated" in taken(ns, "w"), "a run for the new Dataset")
    assert taken(ns, "w") == ["new", "recreated"]


def test_a_failed_or_skipped_producer_emits_nothing(ns):
    dataset(ns, "d")
    ns.workflow(
        "producer",
        """
        tasks:
          - {name: failed, image: "busybox:1.36", shell: exit 1, outlets: [d]}
          - {name: skipped, wait: {approval: {}, timeout: 1s, softFail: true}, outlets: [d]}
          - {name: last, dependsOn: [failed, skipped], triggerRule: all_done, join: true, outlets: [d]}
        """,
    )
    run = ns.start("producer")
    events = ns.wait(lambda: ns.get("dataset", "d")["status"]["events"], "an event")
    assert [event["source"] for event in events] == [f"{run}/last"]


def test_a_loop_is_reported(ns):
    dataset(ns, "d", "e")
    for name, source, outlet in (("ping", "d", "e"), ("pong", "e", "d")):
        consumer(ns, name, source, [{"name": "a", "join": True, "outlets": [outlet]}])
    ns.kubectl("wait", "workflow/ping", "workflow/pong", "--for=condition=Ready=False", f"--timeout={TIMEOUT}s")
    assert "ping -> pong -> ping" in ns.get("workflow", "ping")["status"]["message"]


def test_late_events_and_bare_dates_start_runs_for_the_right_days(ns):
    dataset(ns, "a", "b")
    for name, mode in (("batch", "Batch"), ("days", "Partition")):
        ns.workflow(name, {"schedule": {"datasets": {"all": ["a", "b"], "mode": mode}}, "tasks": NOTHING})
    for key in ("a1", "b1", "a2", "a3", "b3", "b2", "a4", "b4"):
        announce(ns, key[0], key, logicalDate=f"2024-03-0{key[1]}" + ("T02:00:00Z" if key[0] == "a" else ""))
        ns.wait(lambda key=key: ns.get("dataset", key[0])["status"]["events"][-1]["key"] == key, f"the event {key}")
    ns.wait(lambda: len(taken(ns, "batch")) == len(taken(ns, "days")) == 8, "every event to be taken")
    assert sorted(run["spec"]["logicalDate"][:10] for run in runs(ns, "batch")) == [f"2024-03-0{n}" for n in "134"]
    assert sorted(run["spec"]["logicalDate"] for run in runs(ns, "days")) == [f"2024-03-0{n}T02:00:00Z" for n in "1234"]


def test_partitions_that_wait_in_pages_come_back_from_a_backup(ns, operator):
    dataset(ns, "a", "b")
    ns.workflow("w", {"schedule": {"datasets": {"all": ["a", "b"], "mode": "Partition"}}, "tasks": NOTHING})
    days = [(date(2020, 1, 1) + timedelta(days=number)).isoformat() for number in range(300)]
    for first in (0, 100, 200):
        events = ({"logicalDate": day, "output": "<&>" * 300} for day in days[first : first + 100])
        ns.kubectl("annotate", "dataset", "a", *(f"{EVENT_PREFIX}{e['logicalDate']}={json.dumps(e)}" for e in events))
        ns.wait(lambda: EVENT_PREFIX not in str(ns.get("dataset", "a")["metadata"]["annotations"]), "the events")
    ns.wait(lambda: ns.get("workflow", "w")["status"]["datasets"]["a"]["examined"] == 300, "the consumer")
    backup = ns.tidemill("backup").stdout
    ns.kubectl("delete", "workflows,datasets,controllerrevisions", "--all")
    operator.stop()
    ns.tidemill("restore", "-", stdin=backup)
    operator.start()
    wanted = [days[0], days[120], days[299]]
    for day in wanted:
        announce(ns, "b", day, logicalDate=day)
    ns.wait(lambda: len(runs(ns, "w")) == 3, "three runs")
    assert taken(ns, "w") == sorted(wanted * 2)
    ns.delete("dataset", "a")
    ns.wait(lambda: not ns.list("controllerrevisions", DATASET_LABEL), "the pages to go with their Dataset")
