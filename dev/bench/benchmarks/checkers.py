"""Many built-in sensors on the real cluster. The servers that they ask note the time of each check."""

import asyncio
import re
import socket
import time
from collections import defaultdict
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack
from itertools import pairwise

from aiohttp import web

from dev.bench.operated import settled_writes
from dev.bench.rig import MIB
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.stage import Stage, until
from dev.cluster import listening_address
from dev.databases import postgres_server
from dev.kube import Kube
from dev.providers import choose_cluster
from dev.shell import DevError, say
from dev.stores import claim_folder, delete_volumes
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.api.run import FINISHED
from tidemill.api.times import parse_time
from tidemill.engine.task import for_each

_INTERVAL, _ROUNDS, _RUNS = 30, 3, 10
_KINDS = ("http", "sql", "file", "object")
_ITEM = "{{ params.run }}-{{ item }}"
_QUERY = f"SELECT checked('{_ITEM}')"
_FUNCTION = """CREATE OR REPLACE FUNCTION checked(item text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN RAISE LOG 'checked % %', item, extract(epoch FROM clock_timestamp()); RETURN {}; END $$"""
_OBJECT = "<Contents><Key>{}a.csv</Key><Size>1</Size><LastModified>2024-03-05T00:00:00Z</LastModified></Contents>"


class _Site:
    """Answers HTTP sensors, and as an S3 bucket the listings of object sensors."""

    def __init__(self) -> None:
        self.times: defaultdict[str, list[float]] = defaultdict(list)
        self.is_ready = False

    async def answer(self, request: web.BaseRequest) -> web.Response:
        self.times[request.path_qs].append(time.time())
        if prefix := request.query.get("prefix"):
            found = _OBJECT.format(prefix) if self.is_ready else ""
            return web.Response(text=f"<ListBucketResult>{found}</ListBucketResult>")
        return web.Response(status=200 if self.is_ready else 404)


async def measure(session: Session) -> AsyncIterator[Row]:
    stage, items, site = await session.stage(), session.scaled(2000 // _RUNS // len(_KINDS)), _Site()
    kube, host, count = Kube(stage.namespace), choose_cluster().host_address(), items * _RUNS * len(_KINDS)
    title = f"{count:,} HTTP, SQL, file and object sensors at {_INTERVAL} s"
    async with AsyncExitStack() as stack:
        address = f"http://{host}:{await _serve(site, host, stack)}"
        with socket.create_server((listening_address(host), 0)) as free:
            port = free.getsockname()[1]
        postgres = stack.enter_context(postgres_server(host, port, "bench-password"))
        postgres.execute(_FUNCTION.format("false"))
        stack.callback(delete_volumes, kube)
        stack.callback(kube.delete, "persistentvolumeclaim", claim_folder(kube, "arrivals"))
        lake = {"AWS_ENDPOINT_URL": address, "AWS_METADATA_ENDPOINT": address, "AWS_DEFAULT_REGION": "us-east-1"}
        lake |= {"AWS_ACCESS_KEY_ID": "bench-key-id", "AWS_SECRET_ACCESS_KEY": "bench-secret-key"}
        for name, keys in (("warehouse", {"URL": postgres.url}), ("lake", lake)):
            kube.create({"kind": "Secret", "metadata": {"name": name}, "stringData": keys})
            stack.callback(kube.delete, "secret", name)
        waits, writes = await stage.add_workflow(_sensors(items, address)), await stage.add_workflow(_writer(items))
        bodies = [{"workflow": waits, "params": {"run": f"r{number}"}} for number in range(_RUNS)]
        await stage.create_all(kinds.RUN, ({"metadata": {"generateName": "waits-"}, "spec": each} for each in bodies))

        async def all_answered() -> bool:
            await asyncio.sleep(2)
            return sum("no check" not in each.get("message", "no check") for each in await _instances(stage)) == count

        await until(all_answered)
        before, cpu, began = await settled_writes(stage), stage.operator_cpu(), time.time()
        say(f"Every sensor has its first answer; watching {_ROUNDS} rounds")
        await asyncio.sleep(_ROUNDS * _INTERVAL)
        ended, cpu, memory = time.time(), stage.operator_cpu() - cpu, stage.operator_memory()
        written, pods = await settled_writes(stage) - before, len(await stage.objects(kinds.POD))
        for item, at in re.findall(r"LOG: +checked (\S+) ([0-9.]+)", postgres.log.read_text()):
            site.times[item].append(float(at))
        errors = sorted(error for times in site.times.values() for error in _errors(times, began, ended))
        share = 100 * sum(error <= 0.1 * _INTERVAL for error in errors) / len(errors)
        details = {"gaps": len(errors), "p99_seconds": errors[len(errors) * 99 // 100], "worst_seconds": errors[-1]}
        # Nothing outside the pod sees a file's check, so the last row below stands for those.
        yield Row(
            f"{title}: checks within 10% of their time", "%", share, None, Target(plus=99, at_least=True), details
        )
        yield Row(f"{title}: error of the 99th percentile", "s", details["p99_seconds"])
        yield Row(f"{title}, of {len(_KINDS)} identities", "pods", pods, target=Target(plus=len(_KINDS)))
        yield Row(f"{title}: in {_ROUNDS} rounds", "writes", written.total(), target=Target(), details=written)
        yield Row(f"{title}: the operator's CPU", "% of a core", 100 * cpu / (ended - began))
        yield Row(f"{title}: the operator's memory", "MiB", memory / MIB)

        site.is_ready = True
        postgres.execute(_FUNCTION.format("true"))
        await stage.start_run(writes)
        ends = await _ends(stage)
        lag = ends.pop(waits) - ends.pop(writes)
        yield Row(f"{title}: from the last arrival to the end", "s", lag, _INTERVAL, Target(1.1))
        await stage.clear()


def _errors(times: list[float], began: float, ended: float) -> list[float]:
    """How far each gap between two checks is off. A check that is overdue at the end counts too."""
    errors = [abs(later - earlier - _INTERVAL) for earlier, later in pairwise(times) if began < later <= ended]
    overdue = ended - max(at for at in times if at <= ended) - _INTERVAL
    return errors + [overdue] * (overdue > 0)


async def _serve(site: _Site, host: str, stack: AsyncExitStack) -> int:
    runner = web.ServerRunner(web.Server(site.answer, access_log=None))
    await runner.setup()
    stack.push_async_callback(runner.cleanup)
    await web.TCPSite(runner, listening_address(host), 0).start()
    return int(runner.addresses[0][1])


def _sensors(items: int, address: str) -> Json:
    conditions: Json = {
        "http": {"url": f"{address}/{_ITEM}"},
        "sql": {"connection": "warehouse", "query": _QUERY},
        "file": {"path": f"/data/{_ITEM}"},
        "object": {"connection": "lake", "url": f"s3://lake/{_ITEM}/*.csv"},
    }
    tasks = [
        {"name": kind, "forEach": list(range(items)), "wait": {kind: conditions[kind], "interval": f"{_INTERVAL}s"}}
        | ({"mounts": [{"claim": "arrivals", "path": "/data"}]} if kind == "file" else {})
        for kind in _KINDS
    ]
    return {"params": {"run": {"type": "string"}}, "maxActiveRuns": _RUNS, "tasks": tasks}


def _writer(items: int) -> Json:
    script = f"for r in $(seq 0 {_RUNS - 1}); do for i in $(seq 0 {items - 1}); do : >/data/r$r-$i; done; done"
    mounts = [{"claim": "arrivals", "path": "/data"}]
    return {"tasks": [{"name": "write", "image": "busybox:1.36", "shell": script, "mounts": mounts}]}


async def _instances(stage: Stage) -> list[Json]:
    tasks = [task for run in await stage.objects(kinds.RUN) for task in run.get("status", {}).get("tasks", {}).values()]
    return [dict(each) for task in tasks if "count" in task for each in for_each.unpack(task)]


async def _ends(stage: Stage) -> dict[str, float]:
    """When the last run of each workflow ended."""
    runs: list[Json] = []

    async def all_ended() -> bool:
        await asyncio.sleep(2)
        runs[:] = await stage.objects(kinds.RUN)
        return all(run.get("status", {}).get("phase") in FINISHED for run in runs)

    await until(all_ended)
    if failed := next((run["status"] for run in runs if run["status"]["phase"] != "Succeeded"), None):
        raise DevError(f"a run ended {failed['phase']}: {failed.get('message')}")
    ends = sorted((parse_time(run["status"]["finishedAt"]).timestamp(), run["spec"]["workflow"]) for run in runs)
    return {workflow: at for at, workflow in ends}
