"""Pools on a real cluster."""

from tests.e2e.namespace import also_on_workers

IMAGE = {"image": "busybox:1.36"}


def pool(ns, slots):
    ns.apply({"apiVersion": "tidemill.dev/v1", "kind": "Pool", "metadata": {"name": "db"}, "spec": {"slots": slots}})


def held_for(ns, run, reason):
    ns.wait(lambda: ns.status(run)["tasks"]["a"]["reason"] == reason, reason)
    return ns.status(run)["tasks"]["a"]["message"]


@also_on_workers()
def test_racing_runs_never_exceed_a_pool_of_one(ns):
    pool(ns, 1)
    # The second holder of the lock would fail.
    task = IMAGE | {"name": "a", "pool": "db", "shell": "mkdir /data/lock; sleep 1; rmdir /data/lock"}
    task["mounts"] = [{"path": "/data", "claim": ns.claim("data")}]
    workflows = [ns.workflow(name, {"tasks": [task]}) for name in ("one", "two")]
    runs = [ns.start(name) for name in workflows * 2]
    assert [ns.finished(run)["status"]["phase"] for run in runs] == ["Succeeded"] * 4


@also_on_workers()
def test_a_full_pool_holds_only_its_own_tasks_until_the_holder_is_deleted(ns):
    pool(ns, 1)
    forever = "trap exit TERM; sleep 600 & wait"
    holder = ns.start(ns.workflow("holder", {"tasks": [IMAGE | {"name": "a", "pool": "db", "shell": forever}]}))
    ns.reaches(holder, "a", "Running")
    tasks = [{"name": "a", "pool": "db", "shell": "true"}, {"name": "outside", "shell": "true"}]
    run = ns.start(ns.workflow("w", {"defaults": IMAGE, "tasks": tasks}))

    ns.reaches(run, "outside", "Succeeded")
    assert '"db"' in held_for(ns, run, "PoolFull")
    ns.wait(lambda: ns.get("pool", "db")["status"] == {"used": 1, "waiting": 1}, "the pool's status")
    ns.kubectl("delete", "workflowrun", holder)
    assert ns.finished(run)["status"]["phase"] == "Succeeded"


def test_a_missing_or_small_pool_is_named_and_can_be_put_right(ns):
    run = ns.start(ns.workflow("w", {"tasks": [IMAGE | {"name": "a", "pool": "db", "poolSlots": 2, "shell": "true"}]}))
    assert 'Pool named "db"' in held_for(ns, run, "PoolNotFound")
    pool(ns, 1)
    assert "needs 2 slots" in held_for(ns, run, "PoolTooSmall")
    pool(ns, 2)
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
