"""Datasets, and the workflows that they trigger."""

import json
from datetime import timedelta

import pytest

from dev.sim import Behaviour, Simulation, crash_points
from tests.simulation.scenarios import Scenario
from tests.simulation.test_faults import SEEDS
from tidemill.api import kinds, names
from tidemill.engine.common.status import find_condition, size_of
from tidemill.kube.errors import ApiError

NOTHING = [{"name": "a", "join": True}]
WORK = [{"name": "a", "shell": "work"}]
DAILY = {"cron": "@daily", "startDate": "2024-03-01", "catchup": True}


def datasets(sim, *each):
    for name in each:
        sim.create(kinds.DATASET, name, {})


def announce(sim, dataset, *keys, wait=5, **event):
    annotations = {names.EVENT_PREFIX + key: json.dumps(event) for key in keys}
    sim.patch(kinds.DATASET, dataset, {"metadata": {"annotations": annotations}})
    sim.run_for(wait)


def consumer(sim, name="w", tasks=NOTHING, trigger=None, schedule=None, **spec):
    sim.workflow(name, tasks, schedule={"datasets": trigger or {"all": ["d"]}, **(schedule or {})}, **spec)
    sim.run_for(5)


def producing(outlet, tasks=NOTHING):
    return [task | {"outlets": [outlet]} for task in tasks]


def runs(sim, workflow="w"):
    """Less the twins that a late create made of a pruned run, provided that they never started."""
    created = [run for run in sim.history(kinds.RUN) if run["spec"]["workflow"] == workflow]
    return [
        run
        for run in created
        if (status := run.get("status", {})).get("reason") != "Duplicate" or "startedAt" in status
    ]


def taken(sim, workflow="w", field="key"):
    return [[event.get(field) for event in run["spec"]["origin"].get("events", ())] for run in runs(sim, workflow)]


def said(sim, workflow="w"):
    return sim.status(kinds.WORKFLOW, workflow).get("message", "")


@pytest.fixture
def sim():
    with Simulation() as sim:
        datasets(sim, "d", "e", "f")
        yield sim


@pytest.mark.parametrize(
    ("trigger", "expected"),
    [
        ({"all": ["d"]}, [["d1"], ["d2"]]),
        ({"all": ["d"], "mode": "Batch"}, [["d1", "d2"]]),
        ({"any": ["d", "e"]}, [["d1"], ["d2"], ["e2"]]),
        ({"all": ["d", "e"]}, [["d1", "d2", "e2"]]),
        ({"all": ["d", "e"], "mode": "Each"}, [["d1", "e2"]]),
        ({"all": ["d", "e"], "mode": "Partition"}, [["d2", "e2"]]),
        ({"all": ["d"], "any": ["e", "f"]}, [["d1", "d2", "e2"]]),
        ({"all": ["d", "f"]}, []),
    ],
)
def test_modes_share_out_the_events_that_came_while_suspended(sim, trigger, expected):
    consumer(sim, trigger=trigger, suspend=True)
    for key in ("d1", "d2", "e2"):
        announce(sim, key[0], key, logicalDate=f"2024-03-0{key[1]}")
    assert runs(sim) == []
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": False}})
    sim.run_for(60)
    assert taken(sim) == expected


def test_a_batch_has_the_date_of_its_newest_event_and_the_span_of_all(sim):
    consumer(sim, trigger={"all": ["d"], "any": ["e", "f"]}, timezone="America/New_York")
    assert said(sim) == "waiting for d and one of e, f"
    announce(sim, "d", "k", logicalDate="2024-03-04T00:00:00Z")
    assert said(sim) == "waiting for one of e, f"
    announce(sim, "f", "k", logicalDate="2024-03-02")
    (run,) = runs(sim)
    dates = [run["status"][field] for field in ("logicalDate", "intervalStart", "intervalEnd")]
    assert dates == ["2024-03-02T05:00:00Z", "2024-03-02T05:00:00Z", "2024-03-04T00:00:00Z"]


def test_half_complete_partitions_survive_an_edit_of_the_mode(sim):
    consumer(sim, trigger={"all": ["d", "e"], "mode": "Partition"})
    announce(sim, "d", "d1", logicalDate="2024-03-01")
    assert said(sim) == "waiting for e to reach 2024-03-01T00:00:00Z"
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": {"datasets": {"mode": "Batch"}}}})
    sim.run_for(5)
    announce(sim, "e", "e2")
    announce(sim, "e", "e3")
    assert taken(sim) == [["d1", "e2"]]


def test_with_or_either_starts_a_run(sim):
    consumer(sim, schedule={"cron": "@daily", "combine": "Or"})
    announce(sim, "d", "k")
    sim.run_for(timedelta(days=1))
    assert [run["status"]["trigger"] for run in runs(sim)] == ["dataset_triggered", "scheduled"]


def test_with_and_an_interval_waits_for_events_and_takes_them_all(sim):
    consumer(sim, schedule={**DAILY, "combine": "And"})
    assert (runs(sim), said(sim)) == ([], "waiting for d")
    announce(sim, "d", "a", "b")
    assert taken(sim) == [["a", "b"]]
    assert runs(sim)[0]["status"]["runId"] == "scheduled__2024-03-01T00:00:00+00:00"


def test_with_and_a_partition_waits_for_the_intervals_own_date(sim):
    consumer(sim, trigger={"all": ["d"], "mode": "Partition"}, schedule={**DAILY, "combine": "And"})
    for day in (3, 2):
        announce(sim, "d", f"d{day}", logicalDate=f"2024-03-0{day}")
    assert said(sim) == "waiting for d to reach 2024-03-01T00:00:00Z"
    announce(sim, "d", "d1", logicalDate="2024-03-01")
    assert taken(sim) == [["d1"], ["d2"], ["d3"]]


def test_a_chain_passes_the_date_and_the_output_down():
    with Simulation(lambda job: Behaviour(output="7")) as sim:
        datasets(sim, "d", "e")
        sim.workflow("first", producing("d"))
        consumer(sim, "second", producing("e", [{"name": "a", "command": ["work"]}]))
        seen = {"SEEN": "{{ ds }} {{ events[0].dataset }} {{ events[0].output }}"}
        consumer(sim, "third", [{**WORK[0], "env": seen}], {"all": ["e"]})
        sim.start_run("first", logicalDate="2024-02-29")
        sim.run_for(60)
        assert sim.containers[-1].job.env["SEEN"] == "2024-02-29 e 7"
        status = sim.status(kinds.DATASET, "e")
        assert (status["producers"], status["consumers"]) == (["second"], ["third"])
        calls = sim.network.calls.copy()
        sim.run_for(3600)
        assert sim.network.calls == calls


def test_the_consumers_first_job_is_at_most_eight_calls_after_the_producers_exit():
    with Simulation(lambda job: Behaviour(duration=30)) as sim:
        datasets(sim, "d")
        sim.workflow("producer", producing("d", WORK))
        consumer(sim, tasks=WORK)
        # A definition's first run also stores it.
        announce(sim, "d", "first", wait=60)
        sim.start_run("producer")
        sim.run_for(20)
        calls = []
        sim.server.admission.append(lambda call: calls.append((call.verb, call.kind)))
        sim.run_for(60)
        # Kubernetes Events are posted on the side.
        before = [call for call in calls[: calls.index(("create", kinds.JOB)) + 1] if call[1] is not kinds.EVENT]
        assert len(before) <= 8, [(verb, kind.name) for verb, kind in before]


@pytest.mark.parametrize(("exit_code", "spec"), [(1, {}), (99, {}), (0, {"emit": False})])
def test_a_failed_skipped_or_quiet_producer_emits_nothing(exit_code, spec):
    with Simulation(lambda job: Behaviour(exit_code=exit_code)) as sim:
        datasets(sim, "d")
        sim.workflow("producer", producing("d", WORK), defaults={"skipExitCodes": [99]})
        sim.finish(sim.start_run("producer", **spec))
        sim.run_for(60)
        assert sim.status(kinds.DATASET, "d")["version"] == 0


def test_a_key_counts_once_and_an_unreadable_event_stays_until_it_is_mended(sim):
    consumer(sim)
    announce(sim, "d", "k")
    announce(sim, "d", "k")
    announce(sim, "d", "bad", logicalDate="yesterday")
    assert "event.tidemill.dev/bad" in sim.status(kinds.DATASET, "d")["message"]
    assert {*sim.get(kinds.DATASET, "d")["metadata"]["annotations"]} == {"event.tidemill.dev/bad", names.UID_ANNOTATION}
    announce(sim, "d", "bad")
    assert taken(sim) == [["k"], ["bad"]]
    assert "message" not in sim.status(kinds.DATASET, "d")


def test_a_new_consumer_replays_nothing_and_outlives_its_dataset(sim):
    announce(sim, "d", "old")
    consumer(sim)
    announce(sim, "d", "a", "b")
    sim.delete(kinds.DATASET, "d")
    sim.run_for(5)
    assert sim.status(kinds.WORKFLOW, "w")["reason"] == "DatasetNotFound"
    datasets(sim, "d")
    announce(sim, "d", "a")
    assert taken(sim) == [["a"], ["b"], ["a"]]


def test_a_consumer_that_the_operator_sees_late_misses_nothing(sim):
    announce(sim, "d", "old")
    sim.operators[0].feeds[kinds.WORKFLOW].interrupt(30)
    consumer(sim)
    announce(sim, "d", "new", wait=60)
    assert taken(sim) == [["new"]]


@pytest.mark.parametrize("edited", [False, True], ids=("created", "edited"))
def test_a_consumer_gets_the_event_of_the_next_moment_and_not_that_of_the_last(sim, edited):
    schedule = {"datasets": {"all": ["d"]}}
    if edited:
        sim.workflow("w", NOTHING)
    sim.run_for(5)
    sim.operators[0].feeds[kinds.WORKFLOW].interrupt(30)
    announce(sim, "d", "old", wait=0.2)
    if edited:
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": schedule}})
    else:
        sim.workflow("w", NOTHING, schedule=schedule)
    announce(sim, "d", "new", wait=60)
    assert taken(sim) == [["new"]]


def test_a_consumer_that_is_edited_before_any_operator_has_subscribed_it_misses_nothing(sim):
    def refuse(call):
        if call.resource == "datasets/status":
            raise ApiError(500, "not now")

    sim.run_for(5)
    sim.operators[0].feeds[kinds.WORKFLOW].interrupt(60)
    consumer(sim)
    announce(sim, "d", "new")
    sim.stop_operators()
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"maxActiveRuns": 2}})
    sim.server.admission.append(refuse)
    sim.start_operator()
    sim.run_for(5)
    assert sim.status(kinds.WORKFLOW, "w")["reason"] == "Subscribing"
    sim.server.admission.clear()
    sim.run_for(60)
    assert taken(sim) == [["new"]]


def test_freshness_lapses_and_returns(sim):
    sim.patch(kinds.DATASET, "d", {"spec": {"freshness": "1h"}})
    seen = []
    for step in (lambda: sim.run_for(5), lambda: announce(sim, "d", "a"), lambda: sim.run_for(3600)) * 2:
        step()
        seen.append(find_condition(sim.status(kinds.DATASET, "d"), "Fresh")["status"])
    announce(sim, "d", "b")
    assert seen == ["Unknown", "True", "False", "False", "False", "False"]
    assert find_condition(sim.status(kinds.DATASET, "d"), "Fresh")["status"] == "True"


@pytest.mark.parametrize("output", [None, "x" * 1000], ids=("bare", "with outputs"))
def test_a_batch_far_behind_gets_one_run_that_spans_what_it_cannot_list(sim, output):
    consumer(sim, trigger={"all": ["d"], "mode": "Batch"}, suspend=True)
    for day in range(1, 26):
        announce(sim, "d", *(f"{day}-{n}" for n in range(100)), logicalDate=f"2024-01-{day}", output=output)
    status = sim.status(kinds.DATASET, "d")
    assert status["version"] == 2500
    assert len(status["events"]) <= 2000
    assert size_of(status) < 2**20
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": False}})
    sim.run_for(60)
    (run,) = runs(sim)
    assert (run["status"]["intervalStart"][:10], run["status"]["intervalEnd"][:10]) == ("2024-01-01", "2024-01-25")
    assert "EventsDropped" in [event["reason"] for event in sim.objects(kinds.EVENT)]
    announce(sim, "d", "next")
    assert taken(sim)[1:] == [["next"]]
    assert len(sim.status(kinds.DATASET, "d")["events"]) == 100


def test_a_loop_is_reported_until_it_is_broken(sim):
    consumer(sim, "ping", producing("e"))
    consumer(sim, "pong", NOTHING, {"all": ["e"]})
    sim.patch(kinds.WORKFLOW, "pong", {"spec": {"tasks": producing("d")}})
    announce(sim, "d", "k")
    assert "ping -> pong -> ping" in said(sim, "ping")
    assert "pong -> ping -> pong" in said(sim, "pong")
    assert runs(sim, "ping") == []
    # It now needs an event from outside as well, and so comes to rest.
    sim.patch(kinds.WORKFLOW, "pong", {"spec": {"schedule": {"datasets": {"all": ["e", "f"]}}}})
    announce(sim, "f", "k", wait=60)
    assert (len(runs(sim, "ping")), len(runs(sim, "pong"))) == (2, 1)


def test_a_loop_through_a_child_run_is_reported(sim):
    sim.workflow("child", producing("d"))
    consumer(sim, tasks=[{"name": "a", "run": {"workflow": "child"}}])
    assert sim.status(kinds.WORKFLOW, "w")["reason"] == "TriggerLoop"


class Events(Scenario):
    """Producers and outside programs update a Dataset whose consumers are busy or suspended."""

    rounds, burst = 4, 3

    def act(self, sim):
        random, self.keys = self.random, []
        datasets(sim, "d")
        sim.workflow("producer", producing("d", WORK), history={"succeeded": 0})
        self.modes = {mode.lower(): mode for mode in random.sample(("Each", "Batch", "Partition"), 2)}
        for name, mode in self.modes.items():
            limits = {"maxActiveRuns": random.choice((1, 4)), "history": {"succeeded": random.choice((0, 20))}}
            consumer(sim, name, random.choice((NOTHING, WORK)), {"all": ["d"], "mode": mode}, **limits)
        for turn in range(self.rounds):
            sim.start_run("producer")
            keys = [f"{turn}-{n}" for n in range(random.randint(1, self.burst))]
            announce(sim, "d", *keys, wait=random.uniform(0, 20))
            self.keys += keys
            suspend = turn < self.rounds - 1 and random.random() < 0.5
            sim.patch(kinds.WORKFLOW, random.choice(list(self.modes)), {"spec": {"suspend": suspend}})
        for name in self.modes:
            sim.patch(kinds.WORKFLOW, name, {"spec": {"suspend": False}})
        sim.run_for(3600)

    def check(self, sim):
        produced = [run for run in runs(sim, "producer") if run["status"]["phase"] == "Succeeded"]
        events = sim.status(kinds.DATASET, "d")["events"]
        stored = [event["key"] if event["source"] == "annotation" else event["source"] for event in events]
        assert sorted(stored) == sorted([*self.keys, *(f"{run['metadata']['name']}/a" for run in produced)])
        for name in self.modes:
            sequences = [number for run in taken(sim, name, "sequence") for number in run]
            assert sorted(sequences) == list(range(1, len(events) + 1)), name


@pytest.mark.parametrize("seed", SEEDS)
def test_no_event_is_lost_or_doubled_under_random_faults(seed):
    story = Events(seed)
    story.play(story.faults())


def test_no_event_is_lost_or_doubled_after_a_crash_at_any_write():
    def play(faults):
        with Simulation(faults=faults) as sim:
            datasets(sim, "d")
            sim.workflow("producer", producing("d"), history={"succeeded": 0})
            consumer(sim, maxActiveRuns=1, history={"succeeded": 0})
            sim.start_run("producer")
            announce(sim, "d", "a", "b", wait=600)
            assert taken(sim, field="sequence") == [[1], [2], [3]]
            assert sim.objects(kinds.RUN) == []
        return sim

    points = list(crash_points(play))
    assert points
    for faults in points:
        play(faults)


def test_an_event_is_stored_once_however_long_its_sender_offers_it():
    def refuse(call):
        if call.resource == "workflowruns/status" and sim.status(kinds.RUN, call.name).get("outbox"):
            raise ApiError(500, "not now")

    with Simulation() as sim:
        datasets(sim, "d")
        sim.workflow("w", producing("d"))
        sim.server.admission.append(refuse)
        sim.finish(sim.start_run("w"))
        for batch in range(11):
            announce(sim, "d", *(f"{batch}-{n}" for n in range(100)), output="x" * 1000)
        sim.server.admission.clear()
        sim.run_for(60)
        assert sim.status(kinds.DATASET, "d")["version"] == 1 + 1100
