"""An API server that is away, busy or forgetful. One process must ride it all out."""

import pytest

from tests.e2e.namespace import GATED, name_of
from tidemill.operator.cache.objects import WATCHED

TRUE = {"image": "busybox:1.36", "shell": "true"}
NOTHING = {"tasks": [{"name": "a", "join": True}]}


def watching_replica(ns, start_replica):
    replica = start_replica()
    ns.wait(lambda: len(replica.proxy.watching()) == len(WATCHED), "every watch to be open")
    return replica


# After an error in the stream, the watches start anew while there is no server to start them on.
@pytest.mark.parametrize("last_words", [None, 500])
def test_an_outage_longer_than_the_lease(unwatched, start_replica, last_words):
    ns, replica = unwatched, watching_replica(unwatched, start_replica)
    run = ns.start(
        ns.workflow("w", {"tasks": [TRUE | GATED | {"name": "a"}, TRUE | {"name": "b", "dependsOn": ["a"]}]})
    )
    (pod,) = ns.wait(lambda: ns.pods(run), "the first pod")
    replica.proxy.cut(last_words)
    ns.ungate(pod)
    ns.wait(lambda: not replica.leads(), "it to give up the Lease")
    assert replica.fetch("/healthz") == "ok\n"
    replica.proxy.mend()
    assert ns.finished(run)["status"]["phase"] == "Succeeded"
    assert len(ns.pods(run)) == 2


def test_throttling_then_a_rotated_token_then_an_error_in_the_stream(unwatched, start_replica):
    ns, proxy = unwatched, watching_replica(unwatched, start_replica).proxy
    ns.workflow("w", NOTHING)

    proxy.throttle()
    run = ns.start("w")
    ns.wait(lambda: proxy.refused.count("throttle") > 3 * len(WATCHED), "several rounds of refusals")
    proxy.mend()
    assert ns.finished(run)["status"]["phase"] == "Succeeded"

    proxy.rotate_token()
    proxy.end_watches()
    assert ns.finished(ns.start("w"))["status"]["phase"] == "Succeeded"
    assert "token" in proxy.refused

    proxy.end_watches(500)
    assert ns.finished(ns.start("w"))["status"]["phase"] == "Succeeded"


def test_deletions_in_the_gap_before_a_410_are_found(unwatched, start_replica):
    ns, proxy = unwatched, watching_replica(unwatched, start_replica).proxy
    ns.workflow("w", {"maxActiveRuns": 1, "tasks": [TRUE | GATED | {"name": "a"}]})
    holder, other = ns.start("w"), ns.start(ns.workflow("v", {"tasks": [TRUE | GATED | {"name": "a"}]}))
    for run in (holder, other):
        ns.wait(lambda run=run: ns.status(run)["tasks"]["a"]["reason"] == "SchedulingGated", "a pod")
    waiter = ns.start("w")
    ns.wait(lambda: ns.status(waiter)["reason"] == "MaxActiveRuns", "the second run to wait")

    proxy.mute_watches()
    ns.delete("workflowrun", holder)
    (pod,) = ns.pods(other)
    ns.ungate(pod)
    ns.wait(lambda: ns.get("pod", name_of(pod))["status"]["phase"] == "Succeeded", "the task to run unseen")
    ns.delete("job", pod["metadata"]["labels"]["job-name"])
    ns.wait(lambda: not ns.pods(other) and not ns.pods(holder), "the pods to go")
    proxy.end_watches(410)

    ns.reaches(waiter, "a", "Starting")
    # It was last seen waiting for a node, but nobody has said that it is safe to repeat.
    task = ns.reaches(other, "a", "Failed")
    assert (task["reason"], task["attempt"]) == ("Disrupted", 1)
