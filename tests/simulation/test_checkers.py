"""Built-in sensors that share a checker."""

import json
import os
from collections import Counter
from datetime import timedelta
from itertools import pairwise
from random import Random

import pytest

from dev.sim import Behaviour, Faults, Simulation, crash_points
from dev.sim.checker import Reply
from dev.sim.simulation import NAMESPACE
from tests.simulation.invariants import deleting_everything_leaves_nothing
from tidemill.api import kinds, names
from tidemill.api.limits import MAX_CHECKERS, MAX_CHECKS_AT_ONCE
from tidemill.api.times import parse_time
from tidemill.kube.errors import ApiError
from tidemill.pod.outcome import STOPPED
from tidemill.protocol import CHECK_VARIABLE, NOT_YET
from tidemill.runner.checker_protocol import Answer, request

SEEDS = range(*map(int, os.environ.get("TIDEMILL_SEEDS", "25").split(":")))
MISSING = Answer("not yet", "answered 404 Not Found")
MINUTE = 60


class World(Simulation):
    """Checkers and the Jobs of checks see the same conditions: `there` holds the URLs that answer."""

    def __init__(self, **options):
        super().__init__(self.probe, **options)
        self.there, self.broken, self.checker_pod = set(), set(), Behaviour()
        self.kubelet.reply = self.reply

    def reply(self, check):
        url = check.settings["url"]
        return Reply(
            Answer("error", "401") if url in self.broken else Answer("yes", "7") if url in self.there else MISSING
        )

    def probe(self, job):
        if CHECK_VARIABLE not in job.env:
            return self.checker_pod if is_checker(job.body) else Behaviour()
        url = json.loads(job.env[CHECK_VARIABLE])["settings"]["url"]
        if url in self.broken:
            return Behaviour(exit_code=1, log="answered 401; check the credentials")
        return Behaviour(output="7" if url in self.there else f"{NOT_YET} {MISSING.text}")

    def wait_for(self, *tasks, name="w"):
        self.workflow(name, list(tasks))
        return self.start_run(name)

    def task(self, run, name="a"):
        return self.status(kinds.RUN, run)["tasks"][name]

    def checkers(self):
        return self.objects(kinds.JOB, names.CHECKER_LABEL)

    def checker_pods(self):
        return self.objects(kinds.POD, names.CHECKER_LABEL)

    def times(self, name="a"):
        return [each.at for each in self.kubelet.shared_checks if each.settings["url"] == url_of(name)]

    def gaps(self, name="a"):
        return [(later - earlier).total_seconds() for earlier, later in pairwise(self.times(name))]

    def passes(self):
        [histogram] = self.operators[0].metrics.reconcile.collect()
        return next(each.value for each in histogram.samples if each.name.endswith("_count"))

    def refuse(self, matches, error):
        def admit(call):
            if matches(call):
                raise error

        self.server.admission.append(admit)


def is_checker(body):
    return names.CHECKER_LABEL in body["metadata"].get("labels", ())


def url_of(name):
    return f"http://api/{name}"


def sensor(name="a", connection=None, fields=None, **wait):
    http = {"url": url_of(name)} | ({"connection": connection} if connection else {})
    return {"name": name, "wait": {"http": http, "interval": "30s", **wait}, **(fields or {})}


def many(count, **wait):
    each = {"http": {"url": "http://api/{{ item }}"}, "interval": "30s", **wait}
    return {"name": "each", "forEach": [f"i{number}" for number in range(count)], "wait": each}


def test_sensors_of_all_workflows_share_one_pod_which_goes_when_none_waits():
    with World() as sim:
        first, second = sim.wait_for(sensor("a"), sensor("b")), sim.wait_for(sensor("c"), name="other")
        sim.run_for(20)
        [job] = sim.objects(kinds.JOB)
        waiting = sim.task(first)
        assert (waiting["phase"], waiting["reason"], waiting["message"]) == ("Waiting", "NotYet", MISSING.text)
        assert waiting["checker"] == job["metadata"]["labels"][names.CHECKER_LABEL]
        sim.there |= {url_of(name) for name in "abc"}
        assert sim.finish(first)["tasks"]["b"]["output"] == sim.finish(second)["tasks"]["c"]["output"] == 7
        sim.run_for(15)
        assert not sim.objects(kinds.JOB) and not sim.containers
        deleting_everything_leaves_nothing(sim)


def test_an_unchanged_answer_costs_no_write_and_no_pass():
    with World() as sim:
        run = sim.wait_for(many(300))
        sim.run_for(MINUTE)
        calls, passes = sim.network.calls.copy(), sim.passes()
        sim.run_for(3 * MINUTE)
        assert sim.network.calls == calls and sim.passes() == passes
        version = sim.get(kinds.RUN, run)["metadata"]["resourceVersion"]
        sim.run_for(20 * MINUTE)
        assert sim.get(kinds.RUN, run)["metadata"]["resourceVersion"] == version
        assert len(sim.history(kinds.JOB)) == 5 and len(sim.checkers()) == 1
        gaps = [gap for number in range(0, 300, 7) for gap in sim.gaps(f"i{number}")]
        assert max(gaps) < 30.1 and sum(gap > 29.9 for gap in gaps) > 0.99 * len(gaps) > 1900


def test_sensors_that_begin_together_are_spread_out():
    with World() as sim:
        sim.wait_for(many(300))
        sim.run_for(2 * MINUTE)
        by_second = Counter(each.at.replace(microsecond=0) for each in sim.kubelet.shared_checks)
        assert by_second.total() > 900 and max(by_second.values()) < 50


def test_the_default_interval_grows_and_stays_grown_under_a_new_leader():
    with World() as sim:
        sim.wait_for(sensor(interval=None))
        sim.run_for(20 * MINUTE)
        assert [round(gap) for gap in sim.gaps()] == [15, 30, 60, 120, 240, 300, 300]
        sim.stop_operators()
        sim.kubelet.disrupt(sim.checker_pods()[-1], "delete")
        sim.kubelet.shared_checks.clear()
        sim.start_operator()
        sim.run_for(12 * MINUTE)
        # These fall on the handovers, at which a check may be made twice.
        assert [round(gap) for gap in sim.gaps() if gap > 1] == [300, 300]


def test_each_identity_has_its_own_checker():
    with World() as sim:
        account = {"serviceAccountName": "reader"}
        run = sim.wait_for(sensor("a"), sensor("b", "api"), sensor("c", "api"), sensor("d", fields=account))
        sim.run_for(10)
        a, b, c, d = (sim.task(run, name)["checker"] for name in "abcd")
        assert b == c and len({a, b, d}) == len(sim.checkers()) == 3
        pods = {
            each.settings["url"][-1]: each.checker.body["spec"]["template"]["spec"]
            for each in sim.kubelet.shared_checks
        }
        assert [name for name in "abcd" if "envFrom" in pods[name]["containers"][0]] == ["b", "c"]
        assert [name for name in "abcd" if pods[name].get("serviceAccountName")] == ["d"]


def test_objects_are_checked_apart_from_other_conditions_of_their_connection():
    with World() as sim:
        sim.kubelet.reply = lambda check: Reply(MISSING)
        stored = {"name": "b", "wait": {"object": {"url": "s3://lake/b", "connection": "api"}}}
        run = sim.wait_for(sensor("a", "api"), stored)
        sim.run_for(10)
        assert sim.task(run, "a")["checker"] != sim.task(run, "b")["checker"]


def test_a_namespace_has_a_limited_number_of_checkers():
    with World() as sim:
        run = sim.wait_for(many(MAX_CHECKERS + 3) | {"env": {"ITEM": "{{ item }}"}})
        sim.run_for(20)
        assert len(sim.checkers()) == MAX_CHECKERS and len(sim.containers) == 3
        assert f"limit of {MAX_CHECKERS} checkers" in sim.status(kinds.RUN, run)["withoutChecker"]
        sim.there |= {url_of(f"i{number}") for number in range(MAX_CHECKERS + 3)}
        assert sim.finish(run, MINUTE)["phase"] == "Succeeded"


@pytest.mark.parametrize("wait", [{"shared": False}, {"mode": "poke"}])
def test_a_sensor_may_ask_for_pods_of_its_own(wait):
    with World() as sim:
        sim.there.add(url_of("a"))
        assert sim.finish(sim.wait_for(sensor(**wait)))["phase"] == "Succeeded"
        assert [is_checker(job) for job in sim.history(kinds.JOB)] == [False]


@pytest.mark.parametrize(("soft_fail", "phase"), [(False, "Failed"), (True, "Skipped")])
def test_a_timeout_comes_after_one_last_check(soft_fail, phase):
    with World() as sim:
        status = sim.finish(sim.wait_for(sensor(interval="1h", timeout="10m", softFail=soft_fail)))["tasks"]["a"]
        assert (status["phase"], status["message"]) == (phase, f"gave up after 10m: {MISSING.text}")
        _, last = sim.times()
        assert 0 <= (last - parse_time(status["startedAt"])).total_seconds() - 600 < 1


def test_a_yes_at_the_last_check_counts_even_after_an_outage():
    with World() as sim:
        run = sim.wait_for(sensor(interval="1h", timeout="10m"))
        sim.run_for(MINUTE)
        sim.stop_operators()
        sim.kubelet.disrupt(sim.checker_pods()[0], "drain")
        sim.run_for(60 * MINUTE)
        sim.there.add(url_of("a"))
        sim.start_operator()
        assert sim.finish(run)["phase"] == "Succeeded"


def test_checks_that_hang_delay_no_other_and_are_stopped():
    with World() as sim:
        sim.kubelet.reply = lambda check: Reply(MISSING, 0.01 if check.settings["url"] == url_of("a") else 10_000)
        run = sim.wait_for(sensor(), sensor("hangs"), sensor("late", timeout="1m"), many(100))
        sim.run_for(6 * MINUTE)
        assert len(sim.gaps()) >= 11 and max(sim.gaps()) < 30.1
        assert sim.task(run, "hangs")["message"] == STOPPED
        assert sim.task(run, "late")["message"] == f"gave up after 1m: {MISSING.text}"


def test_a_sensor_whose_turn_never_comes_in_a_full_checker_is_checked_by_a_job():
    with World() as sim:
        sim.kubelet.reply = lambda check: Reply(MISSING, 10_000)
        sim.wait_for(many(MAX_CHECKS_AT_ONCE))
        sim.run_for(MINUTE)
        sim.there.add(url_of("a"))
        assert sim.finish(sim.wait_for(sensor(timeout="10s"), name="other"))["phase"] == "Succeeded"
        assert not sim.times()


def test_a_server_that_is_slow_for_very_many_leaves_room_for_others():
    with World() as sim:
        sim.kubelet.reply = lambda check: Reply(MISSING, 0.01 if check.settings["url"] == url_of("a") else 20)
        sim.wait_for(sensor(), many(400))
        sim.run_for(4.5 * MINUTE)
        assert all(abs(gap - 30) < 0.1 for gap in sim.gaps()[-4:])


def test_a_check_that_outlasts_the_tasks_timeout_goes_to_a_job():
    with World() as sim:
        sim.kubelet.reply = lambda check: Reply(MISSING, 100)
        sim.wait_for(sensor(fields={"timeout": "20s"}))
        sim.run_for(25)
        assert len(sim.containers) == 1


def test_an_error_is_confirmed_by_a_job_and_retried_like_any():
    with World() as sim:
        sim.broken.add(url_of("a"))
        status = sim.finish(sim.wait_for(sensor(fields={"retries": 1}, softFail=True)))["tasks"]["a"]
        assert (status["phase"], status["attempt"], status["exitCode"]) == ("Failed", 2, 1)
        assert "check the credentials" in status["message"] and len(sim.containers) == 2


def test_a_password_that_is_rotated_under_a_checker_fails_no_sensor():
    with World() as sim:
        rotated = sim.now + timedelta(seconds=100)
        sim.kubelet.reply = lambda check: (
            Reply(Answer("error", "401")) if check.checker_started < rotated < check.at else sim.reply(check)
        )
        run = sim.wait_for(sensor(connection="api"))
        sim.run_for(4 * MINUTE)
        assert len(sim.containers) == 1 and "checker" in sim.task(run) and "nextCheckAt" not in sim.task(run)
        sim.there.add(url_of("a"))
        status = sim.finish(run, MINUTE)["tasks"]["a"]
        assert (status["phase"], status["attempt"], len(sim.containers)) == ("Succeeded", 1, 1)


@pytest.mark.parametrize(("connection", "checkers"), [("api", 2), (None, 1)])
def test_a_new_sensor_sees_a_recent_secret(connection, checkers):
    with World() as sim:
        sim.wait_for(sensor("a", connection))
        sim.run_for(100)
        began = sim.now
        sim.wait_for(sensor("b", connection), name="later")
        sim.run_for(MINUTE)
        [first, *_] = [each for each in sim.kubelet.shared_checks if each.settings["url"] == url_of("b")]
        assert (first.checker_started > began) == bool(connection) and first.at < began + timedelta(seconds=5)
        assert (len(sim.history(kinds.JOB)), len(sim.checkers())) == (checkers, 1)
        assert all(abs(gap - 30) < 0.1 for gap in sim.gaps())


def test_what_a_check_saw_reaches_the_next_checker_and_the_next_leader():
    with World() as sim:
        sim.kubelet.reply = lambda check: Reply(MISSING._replace(listing=f"abc 1 {check.at.timestamp()}"))
        run = sim.wait_for(sensor())
        sim.run_for(MINUTE)
        stored = sim.task(run)["listing"]
        sim.run_for(6 * MINUTE)
        sim.stop_operators()
        sim.kubelet.disrupt(sim.checker_pods()[-1], "delete")
        assert sim.task(run)["listing"] == stored
        sim.start_operator()
        sim.run_for(MINUTE)
        first, *later = sim.kubelet.shared_checks
        assert "listing" not in first.settings and all(each.settings["listing"].startswith("abc") for each in later)
        assert len({each.checker.name for each in later}) == 3


@pytest.mark.parametrize("how", ["drain", "delete", "pressure", "silent", "reboot", "job"])
def test_a_lost_checker_is_replaced_and_no_sensor_notices(how):
    with World() as sim:
        run = sim.wait_for(sensor(interval="1h"))
        sim.run_for(MINUTE)
        if how == "job":
            sim.delete(kinds.JOB, sim.checkers()[0]["metadata"]["name"])
        else:
            sim.kubelet.disrupt(sim.checker_pods()[0], how)
        sim.there.add(url_of("a"))
        status = sim.finish(run, MINUTE)["tasks"]["a"]
        assert (status["phase"], status["attempt"], sim.containers) == ("Succeeded", 1, [])


def test_a_new_leader_takes_the_checker_over():
    with World(replicas=2) as sim:
        run = sim.wait_for(sensor())
        sim.run_for(40)
        sim.crash(next(each for each in sim.operators if each.lease.held))
        sim.run_for(2 * MINUTE)
        assert len(sim.history(kinds.JOB)) == 1 and all(abs(gap - 30) < 0.1 for gap in sim.gaps())
        sim.there.add(url_of("a"))
        assert sim.finish(run, 31)["phase"] == "Succeeded"


def test_a_checker_is_given_its_checks_again_after_another_leaders_greeting():
    with World() as sim:
        run = sim.wait_for(sensor())
        sim.run_for(10)
        [stdio] = sim.kubelet.stdio.values()
        term = stdio.on_input.__self__._term
        stdio.on_input(request(term, "hello") + request(term, "keep", []))
        sim.there.add(url_of("a"))
        assert sim.finish(run, MINUTE)["phase"] == "Succeeded"


def test_a_crash_at_any_write_changes_no_result():
    def play(faults):
        with World(faults=faults) as sim:
            sim.loop.call_later(MINUTE, sim.there.add, url_of("a"))
            sim.broken.add(url_of("broken"))
            tasks = sim.finish(sim.wait_for(sensor(), sensor("never", timeout="2m"), sensor("broken")))["tasks"]
            assert {name: (each["attempt"], each.get("reason")) for name, each in tasks.items()} == {
                "a": (1, None),
                "never": (1, "SensorTimeout"),
                "broken": (1, "Error"),
            }
            deleting_everything_leaves_nothing(sim)
        return sim

    points = list(crash_points(play))
    assert points
    for faults in points:
        play(faults)


@pytest.mark.parametrize("action", ["Cancel", "MarkSucceeded", "delete"])
def test_a_sensor_that_is_stopped_is_checked_no_more(action):
    with World() as sim:
        run, _ = sim.wait_for(sensor()), sim.wait_for(sensor("b"), name="other")
        sim.run_for(10)
        if action == "delete":
            sim.delete(kinds.RUN, run)
        else:
            sim.request(run, action, **({} if action == "Cancel" else {"tasks": ["a"]}))
            sim.finish(run, 2)
        sim.run_for(2 * MINUTE)
        assert (len(sim.times("a")), len(sim.times("b"))) == (1, 5)


def test_a_rerun_asks_again():
    with World() as sim:
        sim.there.add(url_of("a"))
        sim.finish(run := sim.wait_for(sensor()))
        sim.there.clear()
        sim.request(run, "Rerun", tasks=["a"])
        sim.run_for(10)
        assert (sim.task(run)["phase"], sim.task(run)["message"]) == ("Waiting", MISSING.text)


def forbid_attach(sim):
    sim.refuse(lambda call: call.subresource == "attach", ApiError(403, "attach is not allowed here"))


def refuse_job(sim):
    creates_checker = lambda call: call.verb == "create" and call.kind is kinds.JOB and is_checker(call.body)  # noqa: E731
    sim.refuse(creates_checker, ApiError(403, "stdin is not allowed here"))


OBSTACLES = {
    "attach is not allowed here": forbid_attach,
    "stdin is not allowed here": refuse_job,
    "ErrImagePull": lambda sim: setattr(sim, "checker_pod", Behaviour(start_delay=1e6, waiting="ErrImagePull")),
    "ran out of memory": lambda sim: setattr(sim.kubelet, "reply", lambda check: Reply(None)),
}


@pytest.mark.parametrize("cause", OBSTACLES)
def test_without_a_checker_each_check_gets_a_job_until_one_works_again(cause):
    with World() as sim:
        OBSTACLES[cause](sim)
        run = sim.wait_for(sensor())
        sim.run_for(10 * MINUTE)
        assert cause in sim.status(kinds.RUN, run)["withoutChecker"] and sim.task(run)["message"] == MISSING.text
        assert len(sim.containers) >= 15 and sum(map(is_checker, sim.history(kinds.JOB))) <= 4
        sim.server.admission.clear()
        sim.checker_pod, sim.kubelet.reply = Behaviour(), sim.reply
        sim.run_for(10 * MINUTE)
        assert "withoutChecker" not in sim.status(kinds.RUN, run) and "checker" in sim.task(run)
        sim.there.add(url_of("a"))
        assert sim.finish(run, 31)["tasks"]["a"]["attempt"] == 1


def test_soft_fail_does_not_hide_a_pod_that_cannot_start():
    with World() as sim:
        sim.kubelet.behave = lambda job: Behaviour(start_delay=1e6, waiting="CreateContainerConfigError")
        status = sim.finish(sim.wait_for(sensor(connection="missing", timeout="5s", softFail=True)))["tasks"]["a"]
        assert (status["phase"], status["reason"]) == ("Failed", "StartTimeout")


def test_an_init_container_runs_before_each_check():
    with World() as sim:
        template = {"spec": {"initContainers": [{"name": "fetch", "image": "git"}]}}
        run = sim.wait_for(sensor(fields={"podTemplate": template}))
        sim.run_for(5 * MINUTE)
        assert not any(map(is_checker, sim.history(kinds.JOB))) and len(sim.containers) >= 9
        assert "init container" in sim.status(kinds.RUN, run)["withoutChecker"]


@pytest.mark.parametrize(
    ("reason", "message", "left"),
    [
        ("FailedAttachVolume", 'Multi-Attach error for volume "pvc-1" Volume is already used by pod(s) x', 1),
        ("FailedScheduling", "1 node has pod using PersistentVolumeClaim with ReadWriteOncePod access mode", 1),
        ("FailedCreate", 'pods "x" is forbidden: exceeded quota: all, requested: pods=1', 0),
        ("FailedScheduling", "1 Insufficient cpu", 2),
    ],
)
def test_a_checker_gives_way_to_a_pod_that_it_may_keep_from_starting(reason, message, left):
    with World() as sim:
        sim.wait_for(sensor("a"), sensor("b", fields={"mounts": [{"claim": "data", "path": "/data"}]}))
        sim.run_for(20)
        subject = {"kind": "Pod", "namespace": NAMESPACE, "name": "writer", "uid": "writer"}
        sim.create(kinds.EVENT, "writer.1", involvedObject=subject, type="Warning", reason=reason, message=message)
        sim.run_for(5)
        assert len(sim.checkers()) == left
        sim.run_for(6 * MINUTE)
        assert len(sim.checkers()) == 2


@pytest.mark.parametrize("seed", SEEDS)
def test_under_random_faults_a_yes_is_true_and_none_is_missed(seed):
    random = Random(seed)
    with World(seed=seed, faults=Faults.drawn(random)) as sim:
        arrivals = {name: random.uniform(0, 8 * MINUTE) for name in "abcd"}
        for name, delay in arrivals.items():
            sim.loop.call_later(delay, sim.there.add, url_of(name))
        sim.broken.add(url_of("broken"))

        def disrupt():
            for pod in sim.checker_pods():
                sim.kubelet.disrupt_if_there(pod["metadata"]["uid"], random.choice(("drain", "pressure", "reboot")))

        for _ in range(random.randrange(4)):
            sim.loop.call_later(random.uniform(0, 8 * MINUTE), disrupt)
        began = sim.now
        first = sim.wait_for(sensor("a"), sensor("b", "api"), sensor("never", timeout="3m"), sensor("broken"))
        second = sim.wait_for(sensor("c"), sensor("d", "api") | {"dependsOn": ["c"]}, name="other")
        found = sim.finish(first, 60 * MINUTE)["tasks"] | sim.finish(second, 60 * MINUTE)["tasks"]
        for name, delay in arrivals.items():
            assert (found[name]["phase"], found[name]["attempt"], found[name]["output"]) == ("Succeeded", 1, 7)
            assert parse_time(found[name]["finishedAt"]) >= began + timedelta(seconds=delay)
        never = found["never"]
        assert never["reason"] == "SensorTimeout"
        assert parse_time(never["finishedAt"]) >= parse_time(never["startedAt"]) + timedelta(minutes=3)
        assert (found["broken"]["phase"], found["broken"]["exitCode"]) == ("Failed", 1)
        sim.network.faults = Faults()
        sim.run_for(35 * MINUTE)
        assert not sim.checkers()
        deleting_everything_leaves_nothing(sim)
