"""Logs reach the store whole and once, and outlast their pods and their runs."""

import asyncio
import subprocess
from contextlib import suppress

from dev.shell import KUBECONFIG, environment
from tests.e2e.namespace import also_on_workers, name_of
from tidemill.api.names import STORED_ANNOTATION
from tidemill.client.cluster import connect
from tidemill.client.server import find_server
from tidemill.kube.errors import KubeError

# Just past the 10 MiB at which the kubelet rotates a log.
BURST = b"".join(b"%01000d\n" % number for number in range(10_100))
LONG = """
import os, sys, time
def after(step, text):
    while not os.path.exists("/tmp/" + step):
        time.sleep(0.1)
    sys.stdout.buffer.write(text)
    sys.stdout.flush()
after("", b"ready\\n")
after("killed", b"unwatched\\n")
after("back", b"".join(b"%01000d\\n" % number for number in range(10_100)))
after("rotated", b"\\xff\\x00 and no newline")
"""
STOPPED = ["sh", "-c", "trap 'echo stopped; sleep 2; exit 0' TERM; echo ready; sleep 600 & wait"]


def stored(ns, run_uid):
    """By task, its first attempt's record and size. Empty while the server does not answer."""

    async def ask():
        async with connect(None, ns.name) as cluster:
            server = await find_server(cluster)
            return {each.attempt.task: each for each in await server.attempts(run_uid)}

    with suppress(KubeError):
        return asyncio.run(ask())
    return {}


def printed(ns, run, task):
    command = ["tidemill", "logs", "--namespace", ns.name, run, task]
    return subprocess.run(command, env=environment(), capture_output=True, check=True, timeout=180).stdout


@also_on_workers(workers=4)
def test_logs_and_runs_outlast_a_kill_a_rotation_and_deletions(ns, server, monkeypatch):
    monkeypatch.setenv("KUBECONFIG", str(KUBECONFIG))
    tasks = [
        {"name": "long", "image": "python:3.12-slim", "command": ["python3", "-c", LONG]},
        {"name": "output", "shell": "echo before; seq 20000 > $TIDEMILL_OUTPUT"},
        {"name": "evicted", "command": STOPPED},
        {"name": "forced", "command": STOPPED},
    ]
    ns.workflow("whole", {"defaults": {"image": "busybox:1.36"}, "tasks": tasks})
    ns.workflow("cut", {"tasks": [{"name": "deleted", "image": "busybox:1.36", "command": STOPPED}]})
    run, cut = ns.start("whole"), ns.start("cut")
    uid, cut_uid = (ns.get("workflowrun", each)["metadata"]["uid"] for each in (run, cut))

    def has(task, size, run_uid=uid):
        # A worker's last newline is kept back, since it may begin a mark.
        size -= bool(ns.workers)
        ns.wait(lambda: stored(ns, run_uid)[task].size >= size, f"{size} bytes of {task} to be stored")

    def step(name):
        # The last step ends the container, and may end this command with it.
        command = ("python3", "-c", f"open('/tmp/{name}', 'w')")
        ns.kubectl("exec", name_of(ns.pods(run, "long")[0]), "--", *command, check=name != "rotated")

    for task in ("long", "evicted", "forced"):
        has(task, len(b"ready\n"))
    has("deleted", len(b"ready\n"), cut_uid)
    ns.evict(ns.pods(run, "evicted")[0])
    ns.kubectl("delete", "pod", name_of(ns.pods(run, "forced")[0]), "--force", "--grace-period=0")
    ns.delete("workflowrun", cut)
    ns.wait(lambda: stored(ns, uid)["evicted"].record["complete"], "the evicted pod's log to end")
    ns.wait(lambda: stored(ns, cut_uid)["deleted"].record["complete"], "the deleted run's log to end")

    server.kill()
    step("killed")
    server.start()
    has("long", len(b"ready\nunwatched\n"))
    step("back")
    has("long", len(b"ready\nunwatched\n" + BURST))
    ns.wait(lambda: "ready" not in ns.logs(run, "long"), "the kubelet to rotate the log")
    step("rotated")
    ns.wait(lambda: ns.get("workflowrun", run)["metadata"]["annotations"][STORED_ANNOTATION], "the run's mark")

    ns.request("DELETE", "workflows", params={"propagationPolicy": "Background"})
    ns.wait(lambda: not ns.list("workflowruns") + ns.list("pods"), "the runs and their pods to go")
    is_whole = printed(ns, run, "long") == b"ready\nunwatched\n" + BURST + b"\xff\x00 and no newline"
    assert is_whole, stored(ns, uid)["long"]
    assert printed(ns, run, "output") == b"before\n"
    assert ns.tidemill("output", run, "output").stdout.split() == [str(number + 1) for number in range(20_000)]
    assert printed(ns, run, "evicted") == printed(ns, cut, "deleted") == b"ready\nstopped\n"
    assert printed(ns, run, "forced") in (b"ready\n", b"ready\nstopped\n")
    assert "Cancelled" in ns.tidemill("status", cut, check=False).stdout
