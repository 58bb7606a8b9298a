"""A large file from one task to the next, beside a plain copy into the store and out again."""

import asyncio
import os
import shutil
import time
from collections.abc import AsyncIterator
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory
from typing import Literal
from unittest.mock import patch

from obstore.store import from_url

from dev.bench.rig import MIB
from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.stage import Stage, first, open_stage, run_of
from dev.cluster import PYTHON_IMAGE
from dev.s3 import S3Server
from dev.shell import DevError
from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.client.runs import finished, phase_of
from tidemill.local.store import uid_of

_MEGABYTE = 10**6
# It syncs, so that the disk has finished with the task's own writes when the clock starts.
_MAKE = """
import os, time
block = os.urandom(10**6)
with open(os.environ["TIDEMILL_FILES"] + "/data", "wb") as file:
    for _ in range(int(os.environ["MEGABYTES"])):
        file.write(block)
    file.flush()
    os.fsync(file.fileno())
open(os.environ["TIDEMILL_OUTPUT"], "w").write(repr(time.time()))
"""
# Its parent is the process that downloaded the file.
_TAKE = """
import json, os, re, time
at, status = time.time(), open(f"/proc/{os.getppid()}/status").read()
found = {"at": at, "size": os.path.getsize(os.environ["DATA"]), "peak": int(re.search(r"VmHWM:\\s*(\\d+)", status)[1])}
json.dump(found, open(os.environ["TIDEMILL_OUTPUT"], "w"))
"""


async def measure(session: Session, store: Literal["volume", "s3"]) -> AsyncIterator[Row]:
    megabytes = session.scaled(1000)
    async with open_stage(local=False, store=store) as stage:
        server, peak = stage.operator.server, 0.0
        assert server
        await _pass_on(stage, 0)
        idle = await _pass_on(stage, 0)
        floor, passed = [], []
        # The default quota has room for five.
        for _ in range(min(session.repeat, 5)):
            floor.append(await asyncio.to_thread(_plain_copy, megabytes, server.s3))
            passing = asyncio.create_task(_pass_on(stage, megabytes))
            while not (await asyncio.wait([passing], timeout=1))[0]:
                peak = max(peak, (await asyncio.to_thread(server.metrics))("process_resident_memory_bytes"))
            passed.append(passing.result())
    title = f"{megabytes / 1000:g} GB from task to task, through {'a bucket' if server.s3 else 'a volume'}"
    seconds, plain = median(each["seconds"] for each in passed) - idle["seconds"], median(map(sum, floor))
    details = {"in and out": floor, "tidemill": passed, "an empty file": idle}
    yield Row(title, "MB/s", megabytes / seconds, megabytes / plain, Target(times=0.5, at_least=True), details)
    yield Row(f"{title}: the server's peak memory", "MiB", peak / MIB, target=Target(plus=200))
    in_pod = max(each["peak"] for each in passed) / 1024
    yield Row(f"{title}: the download's peak memory", "MiB", in_pod, idle["peak"] / 1024, Target(times=1, plus=20))


async def _pass_on(stage: Stage, megabytes: int) -> Json:
    """The `seconds` from the end of one task's work to the start of the next one's."""
    tasks = [
        {"name": "make", "python": _MAKE, "env": {"MEGABYTES": str(megabytes)}},
        {"name": "take", "python": _TAKE, "env": {"DATA": "{{ tasks.make.files }}/data"}, "dependsOn": ["make"]},
    ]
    workflow = await stage.add_workflow({"defaults": {"image": PYTHON_IMAGE}, "tasks": tasks})
    changes = await stage.changes(kinds.RUN)
    created = await stage.create(kinds.RUN, run_of(workflow))
    ended = await first(changes, lambda each: uid_of(each) == uid_of(created) and finished(each))
    make, take = (ended["status"]["tasks"][name].get("output") for name in ("make", "take"))
    if phase_of(ended) != "Succeeded" or take["size"] != megabytes * _MEGABYTE:
        raise DevError(f"the file did not arrive: {ended['status']['tasks']}")
    return {"seconds": take["at"] - make, "peak": take["peak"]}


def _plain_copy(megabytes: int, s3: S3Server | None) -> tuple[float, float]:
    """The seconds in and out, from this machine. The test cluster's volumes are on its disk."""
    with TemporaryDirectory() as folder, patch.dict(os.environ, s3.environment if s3 else {}):
        source, kept, target = (Path(folder, name) for name in ("source", "kept", "target"))
        block, bucket = os.urandom(_MEGABYTE), from_url(s3.url) if s3 else None
        with source.open("wb") as file:
            file.writelines(block for _ in range(megabytes))
        _sync(source)
        began = time.monotonic()
        if bucket:
            bucket.put("plain-copy", source)
        else:
            _sync(shutil.copyfile(source, kept))
        stored = time.monotonic()
        if bucket:
            with target.open("wb") as file:
                file.writelines(bucket.get("plain-copy").stream())
        else:
            shutil.copyfile(kept, target)
        return stored - began, time.monotonic() - stored


def _sync(path: Path) -> None:
    with path.open("rb") as file:
        os.fsync(file.fileno())
