"""10,000 items on workers, while operators, workers and connections die. A file on a claim tells what really ran."""

import time
from collections import Counter
from contextlib import suppress
from random import Random

from dev.kube import ApiError
from tests.e2e.test_chaos import DEFAULTS, Mischief, read_file
from tidemill.engine.task import for_each

ITEMS = 10_000
# A kill at random seldom hits so short a task, so this one waits for its worker to die.
STUCK = 9500
TASK = {
    "name": "items",
    "forEach": f"range({ITEMS}) | list",
    "shell": 'echo "{{ item }} $TIDEMILL_ATTEMPT $HOSTNAME" >> /data/ran\n'
    f"[ {{{{ item }}}}.$TIDEMILL_ATTEMPT != {STUCK}.1 ] || sleep 600",
    "workers": 2,
}


class WorkerMischief(Mischief):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.killed = set()

    def running_pods(self):
        return [pod["metadata"]["name"] for pod in self.ns.list("pods") if pod["status"]["phase"] == "Running"]

    def take_down(self, pod, how):
        self.killed.add(pod)
        with suppress(ApiError):  # it has just gone
            how(pod)

    def take_worker_down(self, how):
        if pods := self.running_pods():
            self.take_down(self.random.choice(pods), how)

    def evict(self):
        self.take_worker_down(self.ns.evict)

    def evict_all(self):
        for pod in self.running_pods():
            self.take_down(pod, self.ns.evict)

    def delete_at_once(self):
        self.take_worker_down(lambda name: self.ns.request("DELETE", "pod", name, params={"gracePeriodSeconds": 0}))

    def cut_connections(self):
        self.leader().proxy.cut_attached()

    def kill_worker_and_leader(self):
        """The pod stays, so the next leader has only its log to go by."""
        (victim := self.leader()).kill()
        self.take_worker_down(lambda name: self.ns.patch("pod", name, {"spec": {"activeDeadlineSeconds": 1}}))
        victim.start()

    def plan(self):
        acts = [self.cut_connections] * 4 + [self.evict, self.stop_leader] * 2
        acts += [self.delete_at_once, self.cut_leader_off, self.kill_worker_and_leader]
        return self.random.sample(acts, len(acts))


def test_no_item_is_lost_and_one_runs_twice_only_if_its_worker_died(unwatched, start_replica):
    ns, mischief = unwatched, WorkerMischief(unwatched, [start_replica(), start_replica()], Random(0))
    ns.claim("data")
    run = ns.start(ns.workflow("w", {"defaults": DEFAULTS, "tasks": [TASK]}))

    def done():
        return int(ns.status(run)["tasks"]["items"]["progress"].partition("/")[0])

    # Paced by progress, so that a slow cluster meets the same faults as a fast one.
    for number, act in enumerate(plan := mischief.plan(), 1):
        goal = ITEMS * number // (len(plan) + 2)
        ns.wait(lambda goal=goal: done() >= goal or time.sleep(0.1), f"{goal} items to end")
        act()
    ns.wait(lambda: done() >= ITEMS - 1, "all but one item to end")
    mischief.evict_all()

    status = ns.finished(run)["status"]
    assert (status["phase"], "withoutWorkers" in status) == ("Succeeded", False)
    states, lines = for_each.unpack(status["tasks"]["items"]), read_file(ns)
    attempts = Counter((int(item), int(attempt)) for item, attempt, _ in lines)
    assert [attempt for attempt, count in attempts.items() if count > 1] == []
    assert [item for item, state in enumerate(states) if (item, state["attempt"]) not in attempts] == []
    repeated = [(int(item), pod) for item, attempt, pod in lines if int(attempt) != states[int(item)]["attempt"]]
    assert [
        (item, pod) for item, pod in repeated if pod not in mischief.killed or "disruptions" not in states[item]
    ] == []
    disrupted = sum(state.get("disruptions", 0) for state in states)
    print(f"{len(mischief.killed)} workers killed, {disrupted} items disrupted, {len(repeated)} run twice")
    assert (len(states), states[STUCK]["attempt"] - states[STUCK]["disruptions"]) == (ITEMS, 1)
