"""Consumers that are far behind, and Datasets that are deleted, replaced or restored."""

import json
from collections import Counter
from datetime import date, timedelta

import pytest

from dev.sim import Behaviour, Simulation
from tests.simulation.scenarios import Scenario
from tests.simulation.test_datasets import WORK, announce, consumer, datasets, producing, runs, said, taken
from tests.simulation.test_faults import SEEDS
from tests.simulation.test_metrics import scrape
from tidemill.api import kinds, names
from tidemill.engine.common.status import size_of, stored_size
from tidemill.engine.dataset import event_log
from tidemill.engine.dataset.sequences import Sequences
from tidemill.local.server import Call

PARTITION = {"all": ["a", "b"], "mode": "Partition"}
TOLD = [{"events": ["RunFailed"], "connection": "hook"}]


@pytest.fixture
def sim():
    with Simulation() as sim:
        datasets(sim, "a", "b")
        yield sim


def day(number):
    return (date(2010, 1, 1) + timedelta(days=number)).isoformat()


def send_days(sim, name, numbers, **event):
    for start in range(0, len(numbers), 100):
        batch = {f"{name}{n}": json.dumps({"logicalDate": day(n), **event}) for n in numbers[start : start + 100]}
        annotations = {names.EVENT_PREFIX + key: value for key, value in batch.items()}
        sim.patch(kinds.DATASET, name, {"metadata": {"annotations": annotations}})
        sim.run_for(5)


def days_run(sim, workflow="w"):
    return sorted(run["spec"]["logicalDate"][:10] for run in runs(sim, workflow))


def pages(sim):
    return sim.objects(kinds.REVISION, names.DATASET_LABEL)


def resume(sim):
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": False}})
    sim.run_for(600)


def dropped(sim, workflow="w"):
    return scrape(sim)("tidemill_events_dropped_total", workflow=workflow)


def write_status(sim, kind, name, status):
    patch = [{"op": "add", "path": "/status", "value": json.loads(json.dumps(status))}]
    sim.server.answer(Call("patch", kind, "default", name, "status", body=patch))


def restore(sim, kind, body, *, status_after=0):
    """As a backup tool does: a new object with no owner, and then its status."""
    metadata = {key: value for key, value in body["metadata"].items() if key in ("name", "labels", "annotations")}
    rest = {key: body[key] for key in ("data", "revision") if key in body}
    sim.create(kind, metadata["name"], body.get("spec"), metadata=metadata, **rest)
    if "status" in body and status_after is not None:
        sim.run_for(status_after)
        write_status(sim, kind, metadata["name"], body["status"])


def back_up_and_delete(sim, *subjects):
    saved = [(kind, sim.get(kind, name)) for kind, name in subjects]
    owned = {name for kind, name in subjects if kind is kinds.DATASET}
    saved += [(kinds.REVISION, page) for page in pages(sim) if page["metadata"]["labels"][names.DATASET_LABEL] in owned]
    for kind, body in reversed(saved):
        sim.delete(kind, body["metadata"]["name"])
    return saved


@pytest.mark.parametrize(("count", "order", "event"), [(3653, 1, {"output": "x" * 900}), (500, -1, {})])
def test_years_of_partitions_on_one_side_wait_for_the_other(sim, count, order, event):
    consumer(sim, trigger=PARTITION, history={"succeeded": 0})
    send_days(sim, "a", range(count), **event)
    assert size_of(sim.status(kinds.WORKFLOW, "w")) < 30_000
    assert size_of(sim.status(kinds.DATASET, "a")) < 300_000
    sim.stop_operators()
    sim.start_operator()
    send_days(sim, "b", range(count)[::order], **event)
    sim.run_for(3600)
    assert days_run(sim) == [day(number) for number in range(count)]
    assert {len(keys) for keys in taken(sim)} == {2}
    assert (pages(sim), dropped(sim)) == ([], 0)


def test_outputs_that_the_api_server_escapes_never_overfill_a_dataset(sim):
    sizes = []
    sim.store.subscribe(kinds.DATASET, lambda _, body, __: sizes.append(stored_size(body)))
    consumer(sim, trigger={"all": ["a"]}, suspend=True)
    send_days(sim, "a", range(300), output="<&>" * 330)
    assert max(sizes) < 1_400_000
    resume(sim)
    assert len(runs(sim)) == 300


def test_a_consumer_far_behind_runs_every_date(sim):
    consumer(sim, trigger={"all": ["a"]}, suspend=True, history={"succeeded": 0})
    send_days(sim, "a", range(2500))
    resume(sim)
    assert days_run(sim) == [day(number) for number in range(2500)]
    assert pages(sim) == []


@pytest.mark.parametrize("trigger", [{"all": ["a"]}, PARTITION], ids=("Each", "Partition"))
def test_a_drop_past_the_limit_is_counted_and_notified_while_suspended(sim, monkeypatch, trigger):
    monkeypatch.setattr(event_log, "MAX_DATASET_EVENTS", 200)
    consumer(sim, trigger=trigger, suspend=True, notify=TOLD)
    send_days(sim, "a", range(300))
    sim.run_for(60)
    assert dropped(sim) == 100
    (notification,) = sim.status(kinds.WORKFLOW, "w")["notifications"]
    assert (notification["event"], notification["delivery"]["phase"]) == ("EventsDropped", "Succeeded")
    resume(sim)
    if trigger is PARTITION:
        assert runs(sim) == []
    else:
        spanning, *others = runs(sim)
        assert (spanning["status"]["intervalStart"][:10], len(others)) == (day(0), 200)


def test_a_consumer_seen_late_gets_more_events_than_a_dataset_lists(sim):
    sim.run_for(5)
    sim.operators[0].feeds[kinds.WORKFLOW].interrupt(40)
    consumer(sim, trigger={"all": ["a"], "mode": "Batch"})
    send_days(sim, "a", range(300))
    sim.run_for(120)
    assert sum(map(len, taken(sim))) == 300


def test_an_edited_consumer_misses_nothing_though_the_operator_restarts_before_it_sees_the_edit(sim):
    sim.workflow("w", WORK)
    announce(sim, "a", "old")
    sim.operators[0].feeds[kinds.WORKFLOW].interrupt(60)
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"schedule": {"datasets": {"all": ["a"]}}}})
    announce(sim, "a", "new")
    sim.stop_operators()
    sim.start_operator()
    sim.run_for(60)
    assert taken(sim) == [["new"]]


@pytest.mark.parametrize("order", [1, -1])
def test_a_restore_in_any_order_keeps_a_paged_backlog(sim, order):
    consumer(sim, trigger={"all": ["a"]}, history={"succeeded": 0})
    send_days(sim, "a", range(3))
    sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": True}})
    send_days(sim, "a", range(3, 320))
    saved = back_up_and_delete(sim, (kinds.WORKFLOW, "w"), (kinds.DATASET, "a"))
    for kind, body in saved[::order]:
        restore(sim, kind, body, status_after=10)
        sim.run_for(600)
    assert [page["metadata"]["ownerReferences"][0]["name"] for page in pages(sim)] == ["a", "a"]
    resume(sim)
    assert days_run(sim) == [day(number) for number in range(320)]
    sim.run_for(timedelta(days=1))
    assert (pages(sim), dropped(sim)) == ([], 0)


def test_a_consumer_waits_for_a_page_that_is_missing(sim):
    consumer(sim, trigger={"all": ["a"], "mode": "Batch"}, suspend=True)
    send_days(sim, "a", range(200))
    (page,) = pages(sim)
    sim.delete(kinds.REVISION, page["metadata"]["name"])
    resume(sim)
    assert (runs(sim), sim.status(kinds.WORKFLOW, "w")["reason"]) == ([], "EventsMissing")
    restore(sim, kinds.REVISION, page)
    sim.run_for(60)
    assert [len(keys) for keys in taken(sim)] == [200]


def test_a_dataset_restored_from_an_older_backup_gives_its_new_events(sim):
    consumer(sim, trigger={"all": ["a"]})
    announce(sim, "a", "1")
    backup = sim.get(kinds.DATASET, "a")
    announce(sim, "a", "2", "3")
    sim.delete(kinds.DATASET, "a")
    restore(sim, kinds.DATASET, backup)
    announce(sim, "a", "4")
    assert taken(sim) == [["1"], ["2"], ["3"], ["4"]]


def test_a_dataset_restored_without_its_status_is_held_and_the_drop_is_reported_on_its_release(sim):
    consumer(sim, trigger={"all": ["a", "b"]})
    announce(sim, "a", "lost")
    ((kind, body),) = back_up_and_delete(sim, (kinds.DATASET, "a"))
    restore(sim, kind, body, status_after=None)
    announce(sim, "a", "kept")
    announce(sim, "b", "other")
    assert (runs(sim), sim.status(kinds.DATASET, "a")["reason"]) == ([], "Restored")
    assert f"datasets.tidemill.dev a {names.UID_ANNOTATION}-" in said(sim)
    sim.patch(kinds.DATASET, "a", {"metadata": {"annotations": {names.UID_ANNOTATION: None}}})
    sim.run_for(60)
    assert (taken(sim), dropped(sim)) == ([["other", "kept"]], 1)


@pytest.mark.parametrize("operator_down", [False, True])
@pytest.mark.parametrize(("absence", "delivered"), [(60, 1), (30 * 86_400, 0)])
def test_an_event_waits_only_briefly_for_a_deleted_dataset(absence, delivered, operator_down):
    with Simulation(lambda job: Behaviour(duration=20)) as sim:
        datasets(sim, "a")
        sim.workflow("w", producing("a", WORK), history={"succeeded": 0})
        run = sim.start_run("w")
        sim.run_for(10)
        sim.delete(kinds.DATASET, "a")
        sim.finish(run)
        if operator_down:
            sim.stop_operators()
        sim.run_for(absence)
        assert bool(sim.objects(kinds.RUN)) == bool(delivered or operator_down)
        datasets(sim, "a")
        if operator_down:
            sim.start_operator()
        sim.run_for(60)
        assert (sim.status(kinds.DATASET, "a")["version"], dropped(sim)) == (delivered, 1 - delivered)
        assert sim.objects(kinds.RUN) == []


def test_a_run_restored_days_later_and_before_its_dataset_delivers_its_event():
    with Simulation(lambda job: Behaviour(duration=20)) as sim:
        datasets(sim, "a")
        sim.workflow("w", producing("a", WORK))
        run = sim.start_run("w")
        sim.finish(run)
        saved = back_up_and_delete(sim, (kinds.RUN, run), (kinds.DATASET, "a"))
        assert [body["status"].get("version", 0) for _, body in saved] == [0, 0]
        sim.run_for(timedelta(days=3))
        for kind, body in saved:
            restore(sim, kind, body)
            sim.run_for(3600)
        assert sim.status(kinds.DATASET, "a")["version"] == 1


def test_the_statuses_of_the_first_release_go_on(sim):
    sim.stop_operators()
    created = {
        name: sim.workflow(name, WORK, schedule={"datasets": trigger})["metadata"]["uid"]
        for name, trigger in (("each", {"all": ["a"], "mode": "Batch"}), ("both", PARTITION))
    }

    def event(number):
        when = {"time": "2024-03-01T00:00:00Z", "logicalDate": f"{day(number)}T00:00:00Z", "wallTime": True}
        return {"sequence": number, "key": f"a{number}", "source": "annotation", **when}

    gone = {"start": f"{day(3)}T00:00:00Z", "end": f"{day(9)}T00:00:00Z", "logicalDate": f"{day(9)}T00:00:00Z"}
    common = {"subscriptions": dict.fromkeys(created.values(), 0)}
    log = {"events": [event(number) for number in range(10, 401)], "dropped": gone, "earlierDates": [day(1)]}
    write_status(sim, kinds.DATASET, "a", {"version": 400, **log, **common})
    write_status(sim, kinds.DATASET, "b", {"version": 0, **common})
    uid = sim.get(kinds.DATASET, "a")["metadata"]["uid"]
    write_status(sim, kinds.WORKFLOW, "each", {"conditions": [], "datasetCursors": {uid: 2}})
    partial = [{**event(5), "dataset": "a"}]
    write_status(sim, kinds.WORKFLOW, "both", {"conditions": [], "datasetCursors": {uid: 20}, "partialEvents": partial})
    sim.start_operator()
    send_days(sim, "b", [5, 20, 21, 400])
    sim.run_for(60)
    assert taken(sim, "each") == [[None, *(f"a{number}" for number in range(10, 401))]]
    assert days_run(sim, "both") == [day(5), day(21), day(400)]
    assert day(1) in sim.status(kinds.DATASET, "a")["earlierDates"]


class Restores(Scenario):
    """Two daily Datasets get late and repeated events, while they and their consumer are restored."""

    def upset(self, sim):
        subjects = [(kinds.DATASET, "a"), (kinds.DATASET, "b"), (kinds.WORKFLOW, "w")]
        saved = back_up_and_delete(sim, *self.random.sample(subjects, self.random.randint(1, 3)))
        for kind, body in self.random.sample(saved, len(saved)):
            sim.run_for(self.random.choice((0, 2, 40)))
            restore(sim, kind, body, status_after=self.random.choice((0, 5)))

    def send(self, sim, name, number, wait=None):
        self.sent.append(key := f"{name}{number}-{len(self.sent)}")
        announce(sim, name, key, logicalDate=day(number), wait=wait or self.random.uniform(0, 10))

    def act(self, sim):
        random, self.sent = self.random, []
        self.mode = random.choice(("Each", "Batch", "Partition"))
        datasets(sim, "a", "b")
        consumer(sim, trigger={"all": ["a", "b"], "mode": self.mode}, maxActiveRuns=random.choice((1, 4)))
        for number in (1, 2):
            self.send(sim, "a", number)
            self.send(sim, "b", number, wait=600)
        story = [(name, number) for number in (3, 4, 5) for name in random.sample("ab", 2)]
        story.insert(random.randint(3, 5), story.pop(random.randint(0, 2)))
        story.insert(random.randint(0, 6), (random.choice("ab"), random.choice((1, 2))))
        for name, number in story:
            self.send(sim, name, number)
            if random.random() < 0.25:
                self.upset(sim)
        self.last_upset = len(self.sent)
        for number in (6, 7, 8):
            self.send(sim, "a", number)
            self.send(sim, "b", number, wait=600)
        sim.run_for(3600)

    def made(self, sim):
        """A run that went with its Workflow before the outbox was cleared is made again under its name."""
        return list({run["metadata"]["name"]: run["spec"] for run in runs(sim)}.values())

    def check_runs(self, sim):
        """Returns the keys of the events that were taken or still wait."""
        keys = []
        for spec in self.made(sim):
            events = spec["origin"]["events"]
            keys += [event["key"] for event in events]
            assert {event["dataset"] for event in events} == {"a", "b"}
            if self.mode == "Partition":
                assert {event["logicalDate"] for event in events} == {spec["logicalDate"]}
        status = sim.status(kinds.WORKFLOW, "w")
        keys += [event["key"] for event in status.get("partialEvents", ())]
        for name, cursor in status["datasets"].items():
            waiting = Sequences.parse(cursor["waiting"])
            keys += [each["key"] for each in sim.status(kinds.DATASET, name)["events"] if each["sequence"] in waiting]
        assert max(Counter(keys).values()) == 1
        assert day(6) in {event["logicalDate"][:10] for spec in self.made(sim) for event in spec["origin"]["events"]}
        return keys

    def check(self, sim):
        assert sorted(self.check_runs(sim)) == sorted(self.sent)
        reached = {"a": "", "b": ""}
        for spec in self.made(sim):
            for event in spec["origin"]["events"]:
                reached[event["dataset"]] = max(reached[event["dataset"]], event["logicalDate"])
            assert spec["logicalDate"] <= min(reached.values()), spec
        if self.mode == "Partition":
            assert {spec["logicalDate"][:10] for spec in self.made(sim)} == {day(number) for number in range(1, 9)}


class Replacements(Restores):
    """The Datasets are deleted and made anew instead, which may drop what waits and nothing else."""

    def upset(self, sim):
        sim.delete(kinds.DATASET, name := self.random.choice("ab"))
        sim.run_for(self.random.choice((0, 2, 400)))
        datasets(sim, name)

    def check(self, sim):
        stored = {event["key"] for name in "ab" for event in sim.status(kinds.DATASET, name)["events"]}
        assert {*self.check_runs(sim)} >= stored >= {*self.sent[self.last_upset :]}


class Pages(Scenario):
    """A suspended consumer's backlog goes into pages, which are restored with their Dataset and then deleted."""

    def act(self, sim):
        datasets(sim, "a")
        consumer(sim, trigger={"all": ["a"], "mode": "Batch"}, suspend=True)
        send_days(sim, "a", range(220))
        sim.run_for(600)
        saved = back_up_and_delete(sim, (kinds.DATASET, "a"))
        sim.patch(kinds.WORKFLOW, "w", {"spec": {"suspend": False}})
        for kind, body in self.random.sample(saved, len(saved)):
            sim.run_for(self.random.choice((0, 40)))
            restore(sim, kind, body)
        sim.run_for(3600)

    def check(self, sim):
        assert sorted(number for run in taken(sim, field="sequence") for number in run) == list(range(1, 221))
        assert pages(sim) == []


@pytest.mark.parametrize("seed", SEEDS)
@pytest.mark.parametrize("scenario", [Restores, Replacements, Pages], ids=lambda scenario: scenario.__name__)
def test_no_event_is_lost_doubled_or_run_early_under_random_faults(scenario, seed):
    story = scenario(seed)
    story.play(story.faults())
