"""What the server costs, and whether it stores every log while it, the operator and pods are killed."""

import asyncio
import hashlib
import random
import re
import secrets
import time
from collections import Counter
from collections.abc import AsyncIterator
from contextlib import suppress
from typing import Literal

from dev.bench.observer import task_of
from dev.bench.operated import run_operated
from dev.bench.rig import MIB
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.shapes import chain
from dev.bench.stage import PATIENCE, Stage, first, open_stage, run_of, until
from dev.kube import ApiError, Kube
from dev.operators import ChartServer, Process
from dev.shell import DevError, say
from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.client.cluster import connect
from tidemill.client.server import Server, find_server
from tidemill.engine.task import for_each
from tidemill.store.records import Attempt, StoredAttempt

_LONG_PATIENCE = 3600
_RUNS = 5
_LINE_BYTES = 1000
_LARGE_LOG = """
import random, sys, time
lines, dice = int(sys.argv[1]), random.Random(0)
print("ready", flush=True)
time.sleep(5)
for number in range(lines):
    sys.stdout.write("%09d %s\\n" % (number, dice.randbytes(43).hex().ljust(989, ".")))
"""
_TICKS = "trap 'exit 1' TERM; head -c ${BALLAST:-0} /dev/zero >/tmp/ballast; while date +%s; do sleep 0.5; done"
# Numbered lines on both streams, bytes that are not text, a line of 40 kB, and no newline at the end.
_AWKWARD_LOG = r"""
for line in $(seq $((ITEM % 7 * 4 + 1))); do
  echo "line $line"; echo "error $line" >&2; sleep 0.2
done
printf '\377\000\r\n%040000d\nthe end' 7
"""


async def idle(session: Session) -> AsyncIterator[Row]:
    stage = await session.stage()
    server = _server_of(stage)
    marks = server.metrics()("tidemill_store_marks_total")
    await run_operated(stage, chain(3))
    after = server.metrics()
    resident = after("process_resident_memory_bytes") / MIB
    yield Row("The server: idle memory", "MiB", resident, target=Target(plus=100), where="on the cluster")
    yield Row("The server: for each run", "writes", after("tidemill_store_marks_total") - marks, target=Target(plus=1))


async def taken_down(session: Session) -> AsyncIterator[Row]:
    """Tasks that print the time, and are deleted by force or evicted by the kubelet."""
    stage = await session.stage()
    server, kube = _server_of(stage), Kube(stage.namespace)
    ticking = {"image": "busybox:1.36", "command": ["sh", "-c", _TICKS]}
    over_its_limit = {"resources": {"limits": {"ephemeral-storage": "1Mi"}}, "env": {"BALLAST": "3000000"}}
    tasks = [{"name": "forced", **ticking}, {"name": "evicted", **ticking, **over_its_limit}]
    run = await stage.create(kinds.RUN, run_of(await stage.add_workflow({"tasks": tasks})))
    pods, ends = await stage.changes(kinds.POD), {}
    pod = await first(pods, lambda each: task_of(each) == "forced" and each["status"]["phase"] == "Running")
    await asyncio.sleep(5)
    ends["forced"] = time.time()
    _kill_pod(kube, server, pod, "deleted by force")
    await first(pods, lambda each: each["status"].get("reason") == "Evicted")
    ends["evicted"] = time.time()
    await until(lambda: _are_marked(stage))
    async with connect(None, stage.namespace) as cluster:
        reader = _found(await find_server(cluster))
        for task, title in (("forced", "deleted by force"), ("evicted", "evicted by the kubelet")):
            log = b"".join([block async for block in reader.read_log(Attempt(run["metadata"]["uid"], task, None, 1))])
            yield Row(
                f"A pod {title}: log lost", "s", max(ends[task] - int(log.split()[-1]), 0), target=Target(plus=10)
            )
    await stage.clear()


async def large_log(session: Session) -> AsyncIterator[Row]:
    """One task prints as fast as its node lets it."""
    stage, lines = await session.stage(), session.scaled(2_000_000)
    server, peak = _server_of(stage), 0.0
    task = {"name": "t", "image": "python:3.12-slim", "command": ["python3", "-c", _LARGE_LOG, str(lines)]}
    run = await stage.create(kinds.RUN, run_of(await stage.add_workflow({"tasks": [task]})))
    cpu = server.metrics()("process_cpu_seconds_total")

    async def is_marked() -> bool:
        nonlocal peak
        peak = max(peak, server.metrics()("process_resident_memory_bytes"))
        return await _are_marked(stage)

    await until(is_marked, _LONG_PATIENCE)
    cpu = server.metrics()("process_cpu_seconds_total") - cpu
    expected, dice = hashlib.sha256(b"ready\n"), random.Random(0)
    for number in range(lines):
        expected.update(b"%09d %b\n" % (number, dice.randbytes(43).hex().ljust(989, ".").encode()))
    found, size = hashlib.sha256(), 0
    async with connect(None, stage.namespace) as cluster:
        async for block in _found(await find_server(cluster)).read_log(Attempt(run["metadata"]["uid"], "t", None, 1)):
            found.update(block)
            size += len(block)
    peak = max(peak, server.metrics()("process_resident_memory_bytes"))
    await stage.clear()
    title = f"A log of {lines * _LINE_BYTES / 1e9:g} GB"
    yield Row(f"{title}: the server's peak memory", "MiB", peak / MIB, target=Target(plus=200))
    yield Row(f"{title}: the server's CPU", "s", cpu)
    wrong = 0 if found.digest() == expected.digest() else max(abs(len(b"ready\n") + lines * _LINE_BYTES - size), 1)
    yield Row(f"{title}: missing or wrong", "bytes", wrong, target=Target())


async def kills(session: Session, store: Literal["volume", "s3"]) -> AsyncIterator[Row]:
    seed, width = secrets.randbelow(10_000), session.scaled(500 // _RUNS)
    say(f"Seed {seed}")
    task: Json = {"name": "t", "image": "busybox:1.36", "forEach": list(range(width)), "shell": _AWKWARD_LOG}
    task |= {"parallelism": 6, "retries": 10, "retryDelay": "1s", "env": {"ITEM": "{{ item }}"}}
    async with open_stage(local=False, store=store) as stage:
        server, done = _server_of(stage), Counter[str]()
        await stage.create_all(kinds.RUN, [run_of(await stage.add_workflow({"tasks": [task]}))] * _RUNS)
        finished = asyncio.Event()
        async with asyncio.TaskGroup() as tasks:
            tasks.create_task(_kill_process("server", server, 30, random.Random(seed), finished, done))
            # Each new operator waits 15 s for its Lease, in which no task starts.
            tasks.create_task(_kill_process("operator", stage.operator, 120, random.Random(seed + 1), finished, done))
            tasks.create_task(_kill_pods(stage, server, random.Random(seed + 2), finished, done))
            await until(lambda: _have_finished(stage), _LONG_PATIENCE)
            finished.set()
        await until(lambda: _are_marked(stage), PATIENCE)
        found = await _compare(stage)
        await stage.clear()
    say(f"Killed: {dict(done)}. Attempts: {dict(found)}")
    title, details = (
        f"{width * _RUNS} tasks under {done.total()} kills, store on {store}",
        {**done, **found, "seed": seed},
    )
    yield Row(f"{title}: the same as in their pods", "logs", found["same"], details=details)
    yield Row(f"{title}: of deleted pods, with a gap recorded", "logs", found["gap"])
    yield Row(f"{title}: missing or wrong", "logs", found["wrong"], target=Target())


async def _kill_process(
    name: str, process: Process, longest_life: float, dice: random.Random, finished: asyncio.Event, done: Counter[str]
) -> None:
    while not await _is_set_within(finished, dice.uniform(longest_life / 6, longest_life)):
        await asyncio.to_thread(process.kill)
        await asyncio.to_thread(process.start)
        done[name] += 1


async def _kill_pods(
    stage: Stage, server: ChartServer, dice: random.Random, finished: asyncio.Event, done: Counter[str]
) -> None:
    kube = Kube(stage.namespace)
    while not await _is_set_within(finished, dice.uniform(1, 6)):
        if running := [pod for pod in await stage.objects(kinds.POD) if pod["status"]["phase"] == "Running"]:
            way = dice.choice(["killed", "evicted", "deleted by force"])
            with suppress(ApiError, DevError):  # it has ended meanwhile
                await asyncio.to_thread(_kill_pod, kube, server, dice.choice(running), way)
                done[way] += 1


def _kill_pod(kube: Kube, server: ChartServer, pod: Json, way: str) -> None:
    name = pod["metadata"]["name"]
    if way == "killed":
        server.cluster.kill_container(pod["status"]["containerStatuses"][0]["containerID"])
    elif way == "evicted":
        eviction = {"apiVersion": "policy/v1", "kind": "Eviction", "metadata": {"name": name}}
        kube.request("POST", "pod", f"{name}/eviction", json=eviction)
    else:
        kube.request("DELETE", "pod", name, params={"gracePeriodSeconds": 0})


async def _compare(stage: Stage) -> Counter[str]:
    """Each attempt that a run counts, against its pod if that is still there."""
    labels = (names.RUN_LABEL, names.INDEX_LABEL, names.ATTEMPT_LABEL)
    staying = [pod for pod in await stage.objects(kinds.POD) if "deletionTimestamp" not in pod["metadata"]]
    pods = {tuple(map(pod["metadata"]["labels"].get, labels)): pod for pod in staying}
    found = Counter[str]()
    async with connect(None, stage.namespace) as cluster:
        server = _found(await find_server(cluster))
        for run in await stage.objects(kinds.RUN):
            name, uid = run["metadata"]["name"], run["metadata"]["uid"]
            stored = {each.attempt: each for each in await server.attempts(uid)}
            for index, instance in enumerate(for_each.unpack(run["status"]["tasks"]["t"])):
                for number in range(1, instance["attempt"] + 1):
                    attempt, pod = Attempt(uid, "t", index, number), pods.get((name, str(index), str(number)))
                    log = b"".join([block async for block in server.read_log(attempt)])
                    path = pod and kinds.POD.path(stage.namespace, pod["metadata"]["name"], "log")
                    verdict = _judge(stored.get(attempt), log, await stage.transport.read(path) if path else None)
                    found[verdict] += 1
                    if verdict == "wrong":
                        say(f"{name} {attempt[1:]}: {stored.get(attempt)} {log[:300]!r}")
    return found


def _judge(stored: StoredAttempt | None, log: bytes, in_pod: bytes | None) -> str:
    if not (stored and stored.record.get("complete")):
        return "wrong"
    if in_pod is not None and "earlierPods" not in stored.record:
        return "same" if log == in_pod else "wrong"
    if in_pod is not None:
        return "same" if log.endswith(in_pod) else "wrong"
    for stream in (b"line", b"error"):
        numbers = list(map(int, re.findall(rb"%b (\d+)\n" % stream, log)))
        if numbers != list(range(1, len(numbers) + 1)) and "earlierPods" not in stored.record:
            return "wrong"
    return "gap" if "gap" in stored.record else "deleted"


async def _is_set_within(event: asyncio.Event, seconds: float) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(event.wait(), seconds)
    return event.is_set()


async def _have_finished(stage: Stage) -> bool:
    await asyncio.sleep(1)
    return all("finishedAt" in run.get("status", ()) for run in await stage.objects(kinds.RUN))


async def _are_marked(stage: Stage) -> bool:
    return all(
        names.STORED_ANNOTATION in run["metadata"].get("annotations", ()) for run in await stage.objects(kinds.RUN)
    )


def _server_of(stage: Stage) -> ChartServer:
    if stage.operator.server is None:
        raise DevError("this benchmark needs the chart's server, so leave out --local")
    return stage.operator.server


def _found(server: Server | None) -> Server:
    if server is None:
        raise DevError("the server has published no key in the benchmark's namespace")
    return server
