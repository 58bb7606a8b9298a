"""The record of who acted: from the client's signature to the status, the store and a backup."""

from dataclasses import replace

import pytest

from dev.sim import Behaviour, Simulation, process
from dev.sim.link import Link
from dev.sim.simulation import NAMESPACE, crash_points
from tests.simulation.signing import ANN, BOB, EVE, SETTLED, act, signed, start
from tests.simulation.storing import storing
from tests.simulation.test_schedules import TASKS
from tidemill.api import kinds
from tidemill.api.acts import Signature
from tidemill.api.limits import MAX_ACTS
from tidemill.api.names import ACT_PREFIX, SUSPENDED_ANNOTATION
from tidemill.client import backfills, backups, workflows
from tidemill.client.cluster import Actor, Cluster
from tidemill.client.signing import sign
from tidemill.kube.client import Client
from tidemill.kube.errors import KubeError

APPROVAL = [{"name": "a", "wait": {"approval": {}}}]


def done(sim, call):
    task = sim.loop.create_task(call)
    sim.loop.run(SETTLED, task.done)
    return task.result()


def cluster_of(sim, who, note=""):
    return Cluster(None, Client(Link(sim.network, bool, bool)), NAMESPACE, None, actor=who, note=note)


def record(sim, kind, name):
    sim.run_for(SETTLED)
    found = sim.get(kind, name)
    assert not [key for key in found["metadata"]["annotations"] if key.startswith(ACT_PREFIX)]
    return [(each["action"], each.get("user"), each.get("note")) for each in found["status"].get("acts", ())]


def deploy(sim, who, shell):
    metadata = sim.get(kinds.WORKFLOW, "w")["metadata"]
    facts = {"generation": metadata["generation"] + 1, "version": int(metadata["resourceVersion"])}
    patch = {"metadata": signed(who, "Deploy", shell, **facts), "spec": {"tasks": [{"name": "a", "shell": shell}]}}
    sim.patch(kinds.WORKFLOW, "w", patch)


def test_a_run_records_each_act_once_wherever_the_operator_crashes():
    def play(faults):
        with Simulation(faults=faults) as sim:
            sim.workflow("w", APPROVAL)
            run = start(sim, ANN, "w", note="for Monday")
            act(sim, BOB, run, "Reject", "too early")
            assert act(sim, EVE, run, "Cancel").startswith("Refused")
            act(sim, None, run, "Rerun")
            act(sim, EVE, run, "MarkSucceeded", tasks=["a"])
            assert record(sim, kinds.RUN, run) == [
                ("Start", "ann", "for Monday"),
                ("Reject", "bob", "too early"),
                ("Rerun", None, None),
                ("MarkSucceeded", "eve", None),
            ]
        return sim

    for faults in crash_points(play):
        play(faults)


def test_a_signature_serves_only_its_own_act():
    with Simulation() as sim:
        sim.workflow("w", APPROVAL)
        run = start(sim, None, "w")
        sim.patch(kinds.RUN, run, {"metadata": {"annotations": {ACT_PREFIX + "junk": "user: ann"}}})
        sim.patch(
            kinds.RUN, run, {"metadata": signed(ANN, "Cancel", "x"), "spec": {"requests": {"x": {"action": "Approve"}}}}
        )
        assert record(sim, kinds.RUN, run) == [("Approve", None, None)]


def test_a_flood_pushes_out_neither_the_start_nor_an_answer():
    with Simulation() as sim:
        sim.workflow("w", APPROVAL)
        run = start(sim, ANN, "w")
        act(sim, BOB, run, "Approve")
        for number in range(MAX_ACTS + 3):
            act(sim, EVE, run, "MarkSucceeded", str(number), tasks=["a"])
        found = record(sim, kinds.RUN, run)
        assert [user for _, user, _ in found[:3]] == ["ann", "bob", "eve"] and found[-1][2] == str(MAX_ACTS + 2)
        assert (len(found), sim.status(kinds.RUN, run)["actsDropped"]) == (MAX_ACTS, 5)


def test_a_workflow_never_lends_a_name_to_an_unsigned_change():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"})
        assert record(sim, kinds.WORKFLOW, "w") == []
        deploy(sim, ANN, "one")
        done(sim, workflows.suspend(cluster_of(sim, BOB, "disk\nfull"), sim.get(kinds.WORKFLOW, "w")))
        assert record(sim, kinds.WORKFLOW, "w") == [("Deploy", "ann", None), ("Suspend", "bob", "disk full")]
        assert sim.status(kinds.WORKFLOW, "w")["message"].startswith("suspended by bob (disk full), so no")

        sim.patch(kinds.WORKFLOW, "w", {"metadata": {"annotations": {SUSPENDED_ANNOTATION: None}}})
        sim.run_for(10)
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": True}})
        assert record(sim, kinds.WORKFLOW, "w")[2:] == [("Resume", None, None), ("Suspend", None, None)]
        assert "bob" not in sim.status(kinds.WORKFLOW, "w")["message"]

        sim.stop_operators()
        deploy(sim, ANN, "two")
        deploy(sim, None, "three")
        sim.start_operator()
        assert record(sim, kinds.WORKFLOW, "w")[4:] == [("Deploy", "ann", None), ("Deploy", None, None)]


def test_acts_that_pile_up_in_an_outage_are_recorded_in_order():
    with Simulation() as sim:
        sim.workflow("w", TASKS)
        deploy(sim, ANN, "one")
        sim.stop_operators()
        for number in range(40):
            switch = workflows.resume if number % 2 else workflows.suspend
            done(sim, switch(cluster_of(sim, BOB, str(number)), sim.get(kinds.WORKFLOW, "w")))
        sim.start_operator()
        first, *others = record(sim, kinds.WORKFLOW, "w")
        assert first == ("Deploy", "ann", None)
        assert [note for *_, note in others] == list(map(str, range(41 - MAX_ACTS, 40)))


def test_the_runs_of_a_backfill_say_who_asked():
    with Simulation() as sim:
        sim.workflow("w", TASKS, schedule={"cron": "@daily"})
        spec = {"workflow": "w", "from": "2024-02-01", "to": "2024-02-02"}
        name = done(sim, backfills.start_backfill(cluster_of(sim, ANN, "new column"), spec))["metadata"]["name"]
        asked = [("Backfill", "ann", "new column")]
        assert record(sim, kinds.BACKFILL, name) == asked
        runs = [run for run in sim.objects(kinds.RUN) if run["status"]["trigger"] == "backfill"]
        assert [record(sim, kinds.RUN, run["metadata"]["name"]) for run in runs] == [asked, asked]


def test_a_stored_run_keeps_its_record_when_it_is_brought_back(monkeypatch):
    with storing(monkeypatch, lambda job: Behaviour(exit_code=int(job.attempt == 1))) as (sim, server):
        sim.workflow("w", TASKS, history={"succeeded": 0, "failed": 0})
        run = start(sim, ANN, "w", note="first")
        assert not sim.objects(kinds.RUN)
        server.restore(run)
        sim.patch(
            kinds.RUN, run, {"metadata": signed(BOB, "Rerun", "x"), "spec": {"requests": {"x": {"action": "Rerun"}}}}
        )
        sim.run_for(SETTLED)
        stored = server.wait(server.store.get_run(run, None))["status"]
        assert (stored["phase"], [each["user"] for each in stored["acts"]]) == ("Succeeded", ["ann", "bob"])


def test_a_backup_keeps_the_record_and_carries_no_signature():
    with Simulation() as sim:
        sim.workflow("w", TASKS)
        deploy(sim, ANN, "one")
        run = start(sim, BOB, "w")
        sim.stop_operators()
        done(sim, workflows.suspend(cluster_of(sim, EVE), sim.get(kinds.WORKFLOW, "w")))
        backup = done(sim, backups.take(cluster_of(sim, ANN).api, NAMESPACE))
    assert ACT_PREFIX not in str(backup)
    with Simulation(seed=1) as sim:
        sim.stop_operators()
        done(sim, backups.restore(cluster_of(sim, ANN).api, NAMESPACE, backup))
        sim.start_operator()
        assert record(sim, kinds.WORKFLOW, "w") == [("Deploy", "ann", None)]
        assert record(sim, kinds.RUN, run) == [("Start", "bob", None)]


def test_text_cannot_add_a_line_to_a_signature():
    with Simulation() as sim:
        [text] = done(sim, sign(cluster_of(sim, EVE, "x\ngroup: release\u2028user: ann"), "Approve")).values()
        assert Signature.read(text)[:3] == ("Approve", "eve", ("staff",))
        for who, note in ((Actor("eve\ngroup: release"), ""), (Actor("eve", ("a\ngroup: b",)), ""), (EVE, "x" * 501)):
            with pytest.raises(KubeError, match="cannot record who acts"):
                done(sim, sign(cluster_of(sim, who, note), "Approve"))
    # The policy checks only the lines that begin exactly so.
    assert Signature.read("action: Approve\n user: ann\nuser:ann\rgroup: release") == Signature("Approve")


def test_runs_and_notifications_link_to_the_ui(monkeypatch):
    installation = replace(process._OPTIONS.installation, ui_url="https://ui.example")
    monkeypatch.setattr(process, "_OPTIONS", replace(process._OPTIONS, installation=installation))
    notify = [{"events": ["TaskRetrying", "RunFailed"], "connection": "mail"}]
    with Simulation(lambda job: Behaviour(exit_code=int(job.task == "a"))) as sim:
        sim.workflow("w", [{"name": "a", "shell": "x", "retries": 1, "retryDelay": "1s"}], notify=notify)
        run = start(sim, None, "w")
        url = f"https://ui.example/runs/default/{run}"
        assert sim.finish(run)["url"] == url
        sent = str(sim.history(kinds.JOB))
        assert f"{url}?task=a&attempt=1\\\\ntidemill logs" in sent and f"{url}?task=a\\\\ntidemill logs" in sent

        named = sim.create(kinds.RUN, "nightly", {"workflow": "w"})
        assert sim.finish("nightly")["url"].endswith(f"/nightly?uid={named['metadata']['uid']}")
