"""The shared UI with 1,000 workflows, 100,000 stored runs and 50 people watching, while a run starts every second."""

import asyncio
import io
import itertools
import subprocess
import tarfile
import time
import uuid
from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, asynccontextmanager
from datetime import UTC, datetime, timedelta
from statistics import median

import aiohttp

from dev.bench.benchmarks.store import Prepared
from dev.bench.benchmarks.ui import PAINTED
from dev.bench.rig import MIB
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.stage import Stage, first, until
from dev.browser import open_browser
from dev.ingress import Ingress, open_ingress
from dev.kube import Kube
from dev.operators import ChartOperator, Metrics
from dev.shell import DevError, environment, run, say
from tidemill.api import kinds, names
from tidemill.api.base import Json
from tidemill.api.times import format_time
from tidemill.store.store import Store

_WORKFLOWS, _RUNS, _PEOPLE, _VISITS = 1000, 100_000, 50, 3
_UNPACK = "import sys, tarfile; tarfile.open(fileobj=sys.stdin.buffer, mode='r|').extractall('/store')"
_JOINS = [{"name": f"step-{at}", "join": True} for at in range(9)]
_Feeds = list[tuple[str, dict[str, str]]]


async def measure(session: Session) -> AsyncIterator[Row]:
    stage = await session.stage()
    operator, people = stage.operator, session.scaled(_PEOPLE, least=4)
    workflows, runs = session.scaled(_WORKFLOWS, least=60), session.scaled(_RUNS, least=500)
    if not isinstance(operator, ChartOperator):
        raise DevError("this benchmark needs the chart, so leave out --local")
    async with AsyncExitStack() as stack:
        # The UI and the stored runs would weigh on the next benchmark.
        stack.push_async_callback(session.abandon_stage)
        ingress = stack.enter_context(open_ingress())
        values = {"watchNamespaces": [stage.namespace], "crds": {"install": False}, "server": {"url": ingress.url}}
        operator.release.install(operator.cluster.image(), values | {"ui": {"enabled": True}})
        [pod] = ingress.reach(operator.kube, replicas=1)

        def used(what: str) -> float:
            return Metrics(operator.kube.request("GET", "pod", f"{pod}:8080/proxy/metrics").text)(f"process_{what}")

        yield Row("The shared UI: idle memory", "MiB", used("resident_memory_bytes") / MIB, target=Target(plus=100))
        logged = await _fill(stage, operator, workflows, runs)
        tokens, opened = _tokens(stage.namespace), itertools.cycle(await _pages_watched(stage))
        before = await _watches(stage)
        for _ in range(people):
            await stack.enter_async_context(_watching(ingress, next(tokens), next(opened)))
        yield Row(
            f"The shared UI: more for {people} people", "watches", await _watches(stage) - before, target=Target()
        )

        stack.callback(asyncio.create_task(_start_runs(stage, workflows)).cancel)
        began, cpu = time.monotonic(), used("cpu_seconds_total")
        pages = _pages_timed(stage.namespace, logged, f"orders-{runs - 1}")
        visitors = list(itertools.islice(tokens, _VISITS * session.repeat))
        size = f"{workflows:,} workflows, {runs:,} stored runs, {people} people"
        for title, seconds in (await asyncio.to_thread(_visit, ingress, visitors, pages)).items():
            yield Row(f"{size}: {title} usable", "s", median(seconds), None, Target(plus=1), {"tidemill": seconds})
        yield Row(f"{size}: the UI's CPU", "cores", (used("cpu_seconds_total") - cpu) / (time.monotonic() - began))
        yield Row(f"{size}: the UI's memory", "MiB", used("resident_memory_bytes") / MIB)


async def _fill(stage: Stage, operator: ChartOperator, workflows: int, runs: int) -> str:
    """Gives the name of a real run of `orders`. The stored runs are copies of it, nine in ten of that workflow."""
    tasks = [{"name": "load", "image": "busybox:1.36", "shell": "seq 5000; echo the end"}, *_JOINS]
    await stage.create(kinds.WORKFLOW, {"metadata": {"name": "orders"}, "spec": {"tasks": tasks}})
    changes = await stage.changes(kinds.RUN)
    await stage.start_run("orders")

    def is_stored(run: Json) -> bool:
        return run["spec"]["workflow"] == "orders" and names.STORED_ANNOTATION in run["metadata"].get("annotations", ())

    real = await first(changes, is_stored)
    others = [
        {"metadata": {"name": f"other-{at}"}, "spec": {"tags": [f"team-{at % 20}"], "tasks": _JOINS}}
        for at in range(workflows - 1)
    ]
    await stage.create_all(kinds.WORKFLOW, others)
    await stage.create(kinds.DATASET, {"metadata": {"name": "orders"}, "spec": {}})

    say(f"Storing {runs:,} runs")
    prepared, now = Prepared(), datetime.now(UTC)
    uid = Kube(stage.namespace).get("namespace", stage.namespace)["metadata"]["uid"]
    stored = Store(prepared).namespace(stage.namespace, uid)
    for at in range(runs):
        workflow, date = (
            "orders" if at % 10 else f"other-{at // 10 % len(others)}",
            format_time(now - timedelta(minutes=at + 1)),
        )
        metadata = {"name": f"{workflow}-{at}", "uid": str(uuid.uuid4()), "creationTimestamp": date}
        status = real["status"] | dict.fromkeys(("logicalDate", "startedAt", "finishedAt"), date)
        status.pop("identity", None)
        await stored.put_run(
            real | {"metadata": real["metadata"] | metadata, "spec": {"workflow": workflow}, "status": status}
        )
    assert operator.server
    await asyncio.to_thread(_unpack, operator.server.pod()["metadata"], prepared.objects)

    async def all_seen() -> bool:
        return all("status" in each for each in await stage.objects(kinds.WORKFLOW))

    await until(all_seen)
    return str(real["metadata"]["name"])


def _unpack(pod: Json, objects: dict[str, bytes]) -> None:
    command = ["kubectl", "exec", "--stdin", "-n", pod["namespace"], pod["name"], "--", "python", "-c", _UNPACK]
    with (
        subprocess.Popen(command, env=environment(), stdin=subprocess.PIPE) as process,
        tarfile.open(fileobj=process.stdin, mode="w|") as tar,
    ):
        for key, data in objects.items():
            entry = tarfile.TarInfo(key)
            entry.size, entry.mtime = len(data), int(time.time())
            tar.addfile(entry, io.BytesIO(data))
    if process.returncode:
        raise DevError("the runs could not be written to the server's volume")


def _tokens(namespace: str) -> Iterator[str]:
    """Each is another person's."""
    run(
        "kubectl",
        "create",
        "rolebinding",
        "all",
        "-n",
        namespace,
        "--clusterrole=view",
        f"--group=system:serviceaccounts:{namespace}",
    )
    for at in itertools.count():
        (kube := Kube(namespace)).create({"kind": "ServiceAccount", "metadata": {"name": f"person-{at}"}})
        yield kube.request("POST", "serviceaccount", f"person-{at}/token", json={"spec": {}}).json()["status"]["token"]


async def _pages_watched(stage: Stage) -> list[_Feeds]:
    """The feeds of the list of workflows, which two in four people watch, of a grid, and of a running task's log."""
    ticking = {"name": "tick", "image": "busybox:1.36", "shell": "trap exit TERM; while date; do sleep 1; done"}
    changes = await stage.changes(kinds.RUN)
    await stage.start_run(await stage.add_workflow({"tasks": [ticking]}))
    running = await first(changes, lambda each: "startedAt" in each.get("status", {}).get("tasks", {}).get("tick", ()))
    orders = {"namespace": stage.namespace, "name": "orders"}
    task = {"namespace": stage.namespace, "name": running["metadata"]["name"], "of": "run", "task": "tick"}
    home: _Feeds = [("workflows", {})]
    grid = [(view, orders) for view in ("workflow", "why", "grid")]
    return [home, grid, home, [(view, task) for view in ("run", "graph", "task", "log")]]


def _pages_timed(namespace: str, logged: str, oldest: str) -> dict[str, tuple[str, str, str]]:
    """Each page's path, and the element and text that it is opened for."""
    workflow, runs = f"/workflows/{namespace}/orders", f"/runs/{namespace}"
    return {
        "the list of workflows, with no script cached,": ("/", ".more", "50 of"),
        "the list of workflows": ("/", ".more", "50 of"),
        "the grid": (workflow, "main table", "step-8"),
        "the list of runs": (f"{workflow}/runs", "main table", "orders-99"),
        "the durations": (f"{workflow}/durations", "main table", "load"),
        "the calendar": (f"{workflow}/calendar", ".months", ""),
        "the calendar, fully counted,": (f"{workflow}/calendar", ".months[aria-busy=false]", ""),
        "a stored run": (f"{runs}/{oldest}", ".node", "Succeeded"),
        "a log": (f"{runs}/{logged}?task=load", ".log", "the end"),
        "the datasets": ("/datasets", "main table", "orders"),
    }


@asynccontextmanager
async def _watching(ingress: Ingress, token: str, feeds: _Feeds) -> AsyncIterator[None]:
    """Somebody with one page open. A feed that fails or ends fails the benchmark."""

    async def read(socket: aiohttp.ClientWebSocketResponse) -> None:
        async for message in socket:
            if message.data and "error" in (news := message.json()):
                raise DevError(f"a feed said: {news['error']}")
        raise DevError("a feed ended")

    jar, connector = aiohttp.CookieJar(unsafe=True), aiohttp.TCPConnector(ssl=ingress.tls)
    async with aiohttp.ClientSession(
        ingress.url, connector=connector, cookie_jar=jar, headers={"Origin": ingress.url}
    ) as http:
        (await http.post("/auth/sign-in", data={"token": token})).raise_for_status()
        readers = []
        for view, query in [("session", {}), *feeds]:
            socket = await http.ws_connect(f"/live/{view}", params=query)
            await socket.receive()
            readers.append(asyncio.create_task(read(socket)))
        try:
            yield
        finally:
            ended = [each for each in readers if not each.cancel()]
        for each in ended:
            each.result()


async def _start_runs(stage: Stage, workflows: int) -> None:
    for at in range(3600):
        await stage.start_run(f"other-{at % (workflows - 1)}")
        await asyncio.sleep(1)


async def _watches(stage: Stage) -> int:
    """Of the only group that the UI may watch. The most of a few looks, since each is opened anew every minute."""
    counts = []
    for _ in range(3):
        await asyncio.sleep(1)
        lines = (await stage.transport.read("/metrics")).decode().splitlines()
        own = "".join(f"{line}\n" for line in lines if line.startswith("apiserver_longrunning_requests"))
        counts.append(Metrics(own)("apiserver_longrunning_requests", verb="WATCH", group=names.GROUP))
    return int(max(counts))


def _visit(ingress: Ingress, tokens: list[str], pages: dict[str, tuple[str, str, str]]) -> dict[str, list[float]]:
    """Each visitor is new, so the UI has kept nothing for them."""
    seconds: dict[str, list[float]] = {title: [] for title in pages}
    with open_browser() as browser:
        for token in tokens:
            with browser.new_context(base_url=ingress.url, ignore_https_errors=True) as context:
                context.request.post("/auth/sign-in", form={"token": token}, headers={"Origin": ingress.url})
                page = context.new_page()
                for title, (path, *shown) in pages.items():
                    began = time.perf_counter()
                    page.goto(path, wait_until="commit")
                    page.evaluate(PAINTED, shown)
                    seconds[title].append(time.perf_counter() - began)
    return seconds
