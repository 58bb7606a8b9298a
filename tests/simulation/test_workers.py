"""Tasks that share workers. `test_worker_faults.py` has the same under random faults."""

from datetime import timedelta

import pytest

from dev.sim import Behaviour, Faults, Simulation
from dev.sim.worker import SimulatedWorker
from tests.simulation import invariants
from tests.simulation.test_identity import move
from tests.simulation.test_worker_hints import snapshot
from tidemill.api import kinds, names
from tidemill.engine.task import for_each
from tidemill.kube.errors import ApiError

STATUS_WRITES = ("patch", "workflowruns/status")


def items(count, **fields):
    return {"name": "items", "shell": "work", "forEach": list(range(count)), "workers": 1} | fields


def task(name, **fields):
    return {"name": name, "shell": "work", "workers": 1} | fields


def by_index(**behaviours):
    """Of the task `items`, as in `at_5=Behaviour(...)`. Each applies to the first attempt."""

    def behave(job):
        first = job.task == "items" and job.attempt == 1
        return behaviours.get(f"at_{invariants.index_of(job)}" if first else "", Behaviour())

    return behave


def start(sim, tasks, **spec):
    sim.workflow("w", tasks, **spec)
    return sim.start_run("w")


def job_names(sim):
    return [job["metadata"]["name"] for job in sim.history(kinds.JOB)]


def worker_names(sim):
    return [name for name in job_names(sim) if name.startswith(names.WORKER_PREFIX)]


def state_of(sim, run, name):
    return sim.status(kinds.RUN, run).get("tasks", {}).get(name, {})


def instances(status):
    return for_each.unpack(status["tasks"]["items"])


def ran(sim):
    return [invariants.index_of(each.job) for each in sim.containers]


def until_running(sim, run, name):
    sim.run_until(lambda: state_of(sim, run, name).get("phase") == "Running")


def check_invariants(sim):
    sim.run_for(120)
    for invariant in invariants.INVARIANTS:
        invariant(sim)


def refuse_attach(sim, code):
    def admit(call):
        if call.subresource == "attach":
            raise ApiError(code, "attach is not allowed here")

    sim.server.admission.append(admit)


def test_a_chain_shares_one_job_which_completes_with_the_run():
    chain = [task(f"t{n}", dependsOn=[f"t{n - 1}"] if n else [], retries=n % 2) for n in range(10)]
    with Simulation(lambda job: Behaviour(output=job.task)) as sim:
        status = sim.finish(start(sim, chain), within=2)
        sim.run_for(5)
        assert [(each["attempt"], each["output"]) for each in status["tasks"].values()] == [
            (1, f"t{n}") for n in range(10)
        ]
        (job,) = sim.objects(kinds.JOB)
        assert job["status"]["succeeded"] == 1
        assert "workers" not in status
        assert sim.network.calls[STATUS_WRITES] <= 10 + 3


def test_a_thousand_short_items_take_few_writes_and_both_workers():
    with Simulation(faults=Faults(watch_batch=0.05)) as sim:
        status = sim.finish(start(sim, [items(1000, workers=2)]), within=5)
        assert status["tasks"]["items"]["instances"] == {"0-999": {"phase": "Succeeded", "attempt": 1, "exitCode": 0}}
        assert sorted(ran(sim)) == list(range(1000))
        assert {each.job.worker for each in sim.containers} == set(job_names(sim))
        assert len(job_names(sim)) == 2
        assert sim.network.calls[STATUS_WRITES] < 100


def test_results_gather_for_one_write_while_the_workers_have_tasks_ahead():
    with Simulation(lambda job: Behaviour(duration=0.01)) as sim:
        assert sim.finish(start(sim, [items(1000, workers=2)]), within=7)["phase"] == "Succeeded"
        assert sim.network.calls[STATUS_WRITES] < 60


def test_a_large_run_uses_its_worker_as_soon_as_the_pod_runs():
    with Simulation(lambda job: Behaviour(start_delay=0.1)) as sim:
        run = start(sim, [task(f"t{n}") for n in range(150)])
        sim.run_until(lambda: sim.containers, within=0.7)
        assert sim.finish(run)["phase"] == "Succeeded"


def test_each_item_gets_its_own_values_and_only_equal_pods_share():
    tasks = [
        items(4, image="image-{{ item % 2 }}", env={"ITEM": "{{ item }}"}),
        task("same", image="image-0"),
        task("larger", image="image-0", resources={"limits": {"memory": "1Gi"}}),
        task("other-user", image="image-0", serviceAccountName="admin"),
        task("alone", image="image-0", workers=0),
    ]
    with Simulation() as sim:
        assert sim.finish(start(sim, tasks))["phase"] == "Succeeded"
        groups = invariants.grouped(sim.containers, lambda job: job.worker).values()
        assert sorted(sorted(each.job.env.get("ITEM", each.job.task) for each in group) for group in groups) == [
            ["0", "2", "same"],
            ["1", "3"],
            ["alone"],
            ["larger"],
            ["other-user"],
        ]


def test_a_run_that_waits_holds_no_worker():
    nap = {"name": "nap", "wait": {"delay": "1d"}, "dependsOn": ["before"]}
    with Simulation() as sim:
        run = start(sim, [task("before"), nap, task("after", dependsOn=["nap"])])
        sim.run_for(20)
        assert [each.exit_code for each in sim.kubelet.worker_containers] == [0]
        calls = sim.network.calls.total()
        sim.run_for(3600)
        assert sim.network.calls.total() == calls
        assert sim.finish(run)["workersStarted"] == 2


def test_items_behind_a_long_one_go_to_the_other_worker_as_first_attempts():
    with Simulation(by_index(at_30=Behaviour(duration=600))) as sim:
        run = start(sim, [items(100, workers=2)])
        sim.run_for(10)
        assert state_of(sim, run, "items")["progress"] == "99/100"
        assert {each["attempt"] for each in instances(sim.finish(run))} == {1}
        assert sorted(ran(sim)) == list(range(100))


def test_long_items_are_spread_evenly():
    with Simulation(lambda job: Behaviour(duration=60 if job.task == "items" else 0)) as sim:
        short = task("short", forEach=list(range(50)), workers=3)
        sim.finish(start(sim, [short, items(9, workers=3, dependsOn=["short"])]), within=3 * 60 + 10)


def test_a_worker_that_cannot_start_keeps_no_task_from_one_that_is_free():
    def behave(job):
        is_second = job.body["metadata"]["labels"].get(names.WORKER_LABEL) == "2"
        return Behaviour(start_delay=3600) if is_second else Behaviour()

    with Simulation(behave) as sim:
        status = sim.finish(start(sim, [items(5, workers=2)]), within=5)
        assert {each["attempt"] for each in instances(status)} == {1}
        check_invariants(sim)
        assert len(sim.objects(kinds.POD)) == 1


def test_an_idle_worker_gives_up_its_quota_to_one_with_another_pod():
    with Simulation() as sim:

        def one_at_a_time(call):
            running = [each for each in sim.kubelet.worker_containers if not each.ended]
            if call.verb == "create" and call.kind is kinds.JOB and running:
                raise ApiError(403, "is forbidden: exceeded quota: pods")

        sim.server.admission.append(one_at_a_time)
        run = start(sim, [task("a"), task("b", image="other", dependsOn=["a"])])
        sim.run_for(3)
        assert state_of(sim, run, "b")["reason"] == "FailedCreate"
        assert [each.exit_code for each in sim.kubelet.worker_containers] == [0]
        assert sim.finish(run, within=15)["phase"] == "Succeeded"


def test_a_worker_that_had_no_job_yet_starts_after_a_restore():
    def no_quota(call):
        if call.verb == "create" and call.kind is kinds.JOB:
            raise ApiError(403, "is forbidden: exceeded quota: pods")

    with Simulation() as sim:
        sim.server.admission.append(no_quota)
        run = start(sim, [task("a")])
        sim.run_for(3)
        move(sim)
        sim.server.admission.remove(no_quota)
        state = sim.finish(run, within=60)["tasks"]["a"]
        assert (state["phase"], state["attempt"], len(worker_names(sim))) == ("Succeeded", 1, 1)


def test_a_task_shows_why_its_worker_does_not_start_and_then_times_out():
    with Simulation(lambda job: Behaviour(start_delay=3600, waiting="ErrImagePull")) as sim:
        run = start(sim, [task("a", startTimeout="2m")])
        sim.run_for(30)
        assert state_of(sim, run, "a")["reason"] == "ErrImagePull"
        state = sim.finish(run, within=180)["tasks"]["a"]
        assert state["reason"] == "StartTimeout"
        assert "ErrImagePull" in state["message"]


@pytest.mark.parametrize(
    "behaviour",
    [
        Behaviour(exit_code=3, log="one\ntwo\n"),
        Behaviour(exit_code=99),
        Behaviour(exit_code=141),
        Behaviour(output='{"rows": 1.50}'),
        Behaviour(output="\0"),
        Behaviour(out_of_memory=True, duration=2),
        Behaviour(duration=600, log="still here\n"),
    ],
    ids=["error", "skip", "pipe", "output", "binary", "memory", "timeout"],
)
def test_a_task_ends_as_it_would_with_a_job(behaviour):
    fields = {"retries": 1, "retryDelay": 1, "skipExitCodes": [99], "timeout": 30}
    with Simulation(lambda job: behaviour) as sim:
        states = sim.finish(start(sim, [task("shared", **fields), task("own", workers=0, **fields)]))["tasks"]
        shared, own = (states[name] | {"startedAt": "", "finishedAt": ""} for name in ("shared", "own"))
        assert shared == own
        assert states["shared"].keys() == states["own"].keys()


def test_a_retry_with_more_memory_gets_another_worker():
    memory = {"resources": {"limits": {"memory": "100Mi"}}, "onOutOfMemory": {"upTo": "1Gi"}}
    with Simulation(by_index(at_20=Behaviour(out_of_memory=True))) as sim:
        status = sim.finish(start(sim, [items(60, retries=1, retryDelay=1, **memory)]))
        assert [index for index, each in enumerate(instances(status)) if each["attempt"] > 1] == [20]
        (retry,) = (each.job.body for each in sim.containers if each.job.attempt == 2)
        assert retry["spec"]["template"]["spec"]["containers"][0]["resources"]["limits"] == {"memory": "200Mi"}


@pytest.mark.parametrize("how", ["drain", "delete", "pressure", "silent"])
def test_a_dying_worker_disrupts_only_its_current_task(how):
    with Simulation(by_index(at_20=Behaviour(duration=5, disruption=how, disrupted_after=0.1))) as sim:
        status = sim.finish(start(sim, [items(60)]))
        odd = {index: each["reason"] for index, each in enumerate(instances(status)) if each["phase"] != "Succeeded"}
        assert odd == {20: "Disrupted"}
        assert {each["attempt"] for each in instances(status)} == {1}
        assert sorted(ran(sim)) == list(range(60))


def until_item_25_ends_its_worker_unheard(sim, **fields):
    run = start(sim, [items(60, **fields)])
    while 20 not in ran(sim):
        sim.run_for(0.1)
    sim.run_for(0.2)
    sim.stop_operators()
    sim.run_for(100)
    assert ran(sim)[-1] == 25
    return run


@pytest.mark.parametrize("is_cut", [False, True])
def test_results_in_the_log_count_if_the_worker_dies_with_no_operator(is_cut):
    with Simulation(by_index(at_20=Behaviour(duration=0.5), at_25=Behaviour(out_of_memory=True))) as sim:
        run = until_item_25_ends_its_worker_unheard(sim, retries=1, retryDelay=1)
        answer, cuts = sim.server.answer, [is_cut]

        def breaks_off_once(call):
            return answer(call)[:-400] if call.subresource == "log" and cuts and cuts.pop() else answer(call)

        sim.server.answer = breaks_off_once
        sim.start_operator()
        states = instances(sim.finish(run))
        assert sorted(ran(sim)) == sorted([*range(60), 25])
        assert [(at, each["failures"]) for at, each in enumerate(states) if each["attempt"] > 1] == [(25, 1)]


def test_a_log_whose_node_went_down_does_not_prove_that_a_task_never_began():
    with Simulation(by_index(at_20=Behaviour(duration=0.5), at_25=Behaviour(duration=5, disruption="reboot"))) as sim:
        run = until_item_25_ends_its_worker_unheard(sim)
        sim.start_operator()
        states = instances(sim.finish(run))
        assert len(ran(sim)) == len(set(ran(sim)))
        assert [each.get("reason") for each in states[23:26]] == [None, "Disrupted", "Disrupted"]


def test_a_timeout_holds_on_a_worker_that_does_not_keep_it(monkeypatch):
    stop = SimulatedWorker._stop
    monkeypatch.setattr(SimulatedWorker, "_stop", lambda self, why, cause: why == "ending" and stop(self, why, cause))
    with Simulation(lambda job: Behaviour(duration=3600)) as sim:
        state = sim.finish(start(sim, [task("a", timeout=30)]), within=120)["tasks"]["a"]
        assert (state["phase"], state["reason"]) == ("Failed", "Timeout")
        check_invariants(sim)


def test_a_window_whose_log_is_gone_is_not_run_again_unless_that_is_safe():
    with Simulation(by_index(at_20=Behaviour(duration=0.5))) as sim:
        run = start(sim, [items(30)])
        while 20 not in ran(sim):
            sim.run_for(0.1)
        sim.run_for(0.2)
        sim.stop_operators()
        sim.run_for(5)
        sim.kubelet.disrupt(*sim.objects(kinds.POD), "delete")
        sim.run_for(60)
        sim.start_operator()
        last = instances(sim.finish(run))[29]
        assert sorted(ran(sim)) == list(range(30))
        assert last["reason"] == "Disrupted"
        assert "not known whether the task had begun" in last["message"]


def test_results_outlast_a_worker_that_gave_up_on_the_operator():
    with Simulation(by_index(at_0=Behaviour(duration=60, output="kept"))) as sim:
        run = start(sim, [items(3)])
        until_running(sim, run, "items")
        sim.stop_operators()
        sim.run_for(3600)
        assert [each.exit_code for each in sim.kubelet.worker_containers] == [0]
        sim.start_operator()
        assert instances(sim.finish(run))[0]["output"] == "kept"
        assert ran(sim) == [0, 1, 2]


def test_a_cancel_stops_the_task_and_begins_none_of_its_window():
    with Simulation(by_index(at_20=Behaviour(duration=600))) as sim:
        run = start(sim, [items(60), task("tidy", dependsOn=["items"], cleanup={})])
        while 20 not in ran(sim):
            sim.run_for(0.1)
        sim.request(run, "Cancel")
        status = sim.finish(run, within=5)
        assert ran(sim) == [*range(21), None]
        assert [each.get("attempt") for each in instances(status)[20:22]] == [1, None]
        assert {each["phase"] for each in instances(status)[20:]} == {"Cancelled"}
        assert len(job_names(sim)) == 1


@pytest.mark.parametrize(("action", "phase", "attempts"), [("Rerun", "Succeeded", 2), ("MarkFailed", "Failed", 1)])
def test_a_request_stops_one_task_and_spares_its_worker(action, phase, attempts):
    with Simulation(by_index(at_0=Behaviour(duration=600, stop_delay=5))) as sim:
        run = start(sim, [items(2)])
        until_running(sim, run, "items")
        sim.request(run, action, tasks=["items[0]"])
        first, second = instances(sim.finish(run, within=20))
        assert (first["phase"], first["attempt"], second["phase"]) == (phase, attempts, "Succeeded")
        assert len(job_names(sim)) == 1
        invariants.attempts_never_overlap(sim)


def test_a_cancel_stops_the_pod_of_a_worker_that_is_out_of_reach():
    with Simulation(lambda job: Behaviour(duration=3600)) as sim:
        run = start(sim, [task("a")])
        until_running(sim, run, "a")
        refuse_attach(sim, 500)
        sim.roll(sim.operators[0])
        sim.run_for(300)
        assert (state_of(sim, run, "a")["phase"], state_of(sim, run, "a")["reason"]) == ("Running", "WorkerUnreachable")
        sim.request(run, "Cancel")
        assert sim.finish(run, within=90)["tasks"]["a"]["phase"] == "Cancelled"
        check_invariants(sim)


@pytest.mark.parametrize(("code", "seconds"), [(403, 10), (500, 80)])
def test_tasks_get_jobs_where_attach_fails(code, seconds):
    with Simulation() as sim:
        refuse_attach(sim, code)
        status = sim.finish(start(sim, [items(3)]), within=seconds)
        assert [(each["phase"], each["attempt"]) for each in instances(status)] == [("Succeeded", 1)] * 3
        assert "attach is not allowed here" in status["withoutWorkers"]["*"]
        assert len(worker_names(sim)) == 1
        check_invariants(sim)
        assert len(sim.objects(kinds.EVENT, fields="reason=WorkersUnavailable")) == 1


def test_an_image_with_no_shell_gets_jobs():
    def behave(job):
        return Behaviour(start_error='exec: "/bin/sh": no such file' if not job.task else "")

    with Simulation(behave) as sim:
        status = sim.finish(start(sim, [{"name": "items", "command": ["work"], "forEach": [1, 2], "workers": 1}]))
        assert [(each["phase"], each["attempt"]) for each in instances(status)] == [("Succeeded", 1)] * 2
        (note,) = status["withoutWorkers"].values()
        assert "/bin/sh" in note


def test_a_task_that_needs_its_own_pod_gets_it_and_the_others_share():
    sidecar = {"spec": {"containers": [{"name": "proxy", "image": "proxy"}]}}
    with Simulation() as sim:
        status = sim.finish(start(sim, [task("a"), task("b"), task("c", podTemplate=sidecar)]))
        assert {each.job.task: bool(each.job.worker) for each in sim.containers} == {"a": True, "b": True, "c": False}
        (note,) = status["withoutWorkers"].values()
        assert note.startswith("c gets a Job") and "proxy" in note


def test_a_template_error_fails_only_its_item():
    with Simulation() as sim:
        states = instances(sim.finish(start(sim, [items(3, env={"X": "{{ 1 // (item - 1) }}"})])))
        assert [each.get("reason") for each in states] == [None, "TemplateError", None]


@pytest.mark.parametrize(("fields", "spec"), [({"parallelism": 2}, {}), ({}, {"maxActiveTasks": 2})])
def test_a_window_counts_once_against_a_limit(fields, spec):
    with Simulation(lambda job: Behaviour(duration=0.01 * bool(job.task))) as sim:
        sim.finish(start(sim, [items(300, workers=4, **fields)], **spec))
        assert invariants.most_at_once(sim.containers) == 2
        assert sim.network.calls[STATUS_WRITES] < 200


def test_a_pool_holds_across_runs_and_a_higher_priority_does_not_wait_for_a_whole_run():
    with Simulation(lambda job: Behaviour(duration=0.1)) as sim:
        sim.create(kinds.POOL, "db", {"slots": 2})
        bulk = start(sim, [items(100, workers=3, pool="db")])
        sim.workflow("urgent", [task("a", pool="db", priority=9)])
        sim.run_for(2)
        sim.finish(sim.start_run("urgent"), within=2)
        assert sim.finish(bulk)["phase"] == "Succeeded"
        assert invariants.most_at_once(sim.containers) == 2


def test_windows_give_way_to_a_higher_priority_within_max_active_tasks():
    gate = {"name": "gate", "wait": {"delay": "2s"}}
    with Simulation(lambda job: Behaviour(duration=0.05)) as sim:
        tasks = [items(200), gate, task("urgent", workers=0, priority=9, dependsOn=["gate"])]
        sim.finish(start(sim, tasks, maxActiveTasks=1))
        (urgent,) = (each for each in sim.containers if each.job.task == "urgent")
        assert urgent.started < sim.loop.start + timedelta(seconds=5)
        assert invariants.most_at_once(sim.containers) == 1


def test_tasks_start_by_priority():
    with Simulation() as sim:
        sim.finish(start(sim, [task(f"p{priority}", priority=priority) for priority in (1, 5, 3, 4, 2)]))
        assert [each.job.task for each in sim.containers] == ["p5", "p4", "p3", "p2", "p1"]


def test_why_names_the_tasks_that_keep_the_workers_busy_and_those_that_got_none():
    with Simulation(lambda job: Behaviour(duration=600)) as sim:
        run = start(sim, [task("first"), task("second"), {"name": "bare", "args": ["work"], "workers": 1}])
        sim.run_for(10)
        cluster = snapshot(sim)
    *tasks, note = cluster.why(run).causes[:4]
    (waiting,) = (each for each in tasks if each.reason == "WorkersBusy")
    assert (waiting.name, [each.name for each in waiting.causes]) == ("second", ["first"])
    assert (note.kind, "entrypoint" in note.message) == ("workers", True)
