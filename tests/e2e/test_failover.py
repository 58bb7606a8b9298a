"""Two replicas and their Lease. The times are printed here; tests/unit/test_lease.py holds them to their bounds."""

import signal
import time
from datetime import UTC, datetime

from tests.e2e.namespace import GATED, name_of

NOTHING = {"tasks": [{"name": "a", "join": True}]}
TRUE = {"image": "busybox:1.36", "shell": "true"}


def take_over(ns, standby, end_leader, how):
    began = time.monotonic()
    end_leader()
    ns.wait(standby.leads, "the standby to lead")
    print(f"takeover after {how}: {time.monotonic() - began:.1f} s")


def test_a_run_goes_on_across_a_clean_stop_and_a_kill(unwatched, start_replica):
    ns, first, second = unwatched, start_replica(), start_replica()
    tasks = [{"name": "a", **GATED}, {"name": "b", "dependsOn": ["a"], **GATED}, {"name": "c", "dependsOn": ["b"]}]
    run = ns.start(ns.workflow("w", {"tasks": [task | TRUE for task in tasks]}))
    (pod,) = ns.wait(lambda: ns.pods(run, "a"), "the first pod")
    assert (second.leads(), second.proxy.writes) == (False, [])
    ns.wait(lambda: pod["metadata"]["uid"].encode() in second.proxy.received, "the standby to follow the run")

    ns.ungate(pod)
    take_over(ns, second, first.process.terminate, "a clean stop")
    assert first.process.wait(60) == 0
    first.stop()
    first.start()
    (pod,) = ns.wait(lambda: ns.pods(run, "b"), "the second pod")
    assert not first.leads()

    ns.ungate(pod)
    take_over(ns, first, second.kill, "a kill")
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert len(ns.list("jobs")) == len(ns.pods(run)) == 3


def test_a_leader_that_was_paused_past_its_term_writes_nothing(unwatched, start_replica):
    ns, paused, standby = unwatched, start_replica(), start_replica()
    take_over(ns, standby, lambda: paused.process.send_signal(signal.SIGSTOP), "a pause")
    # Work that only the paused one could do waits in its sockets.
    standby.kill()
    run = ns.start(ns.workflow("w", NOTHING))
    ns.wait(lambda: run.encode() in paused.proxy.received, "the run to be sent to it")
    lease = name_of(ns.list("leases")[0])

    def stands_by():
        # Renewed for the dead leader, so that no write can be excused by a new term.
        ns.patch("lease", lease, {"spec": {"renewTime": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"}})
        return "lost the Lease" in paused.logs() and not paused.leads()

    paused.process.send_signal(signal.SIGCONT)
    ns.wait(stands_by, "it to notice")
    assert (paused.proxy.writes, ns.status(run)) == ([], {})

    ns.patch("lease", lease, {"spec": {"holderIdentity": None}})
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert paused.proxy.writes


def test_a_leader_gives_way_to_whoever_the_lease_names(unwatched, start_replica):
    ns, replica = unwatched, start_replica()
    name = ns.list("leases")[0]["metadata"]["name"]
    ns.patch("lease", name, {"spec": {"holderIdentity": "another"}})
    ns.wait(lambda: not replica.leads(), "it to stand by")
    run = ns.start(ns.workflow("w", NOTHING))
    ns.wait(lambda: run.encode() in replica.proxy.received, "it to see the run")
    assert replica.proxy.writes == []
    ns.patch("lease", name, {"spec": {"holderIdentity": None}})
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
