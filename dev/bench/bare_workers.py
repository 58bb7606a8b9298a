"""The least that workers can do: a loop in `sh` that is sent one line for each task, with nothing stored."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import aclosing

from dev.bench.floor import floor_job
from dev.bench.shapes import NO_OP
from dev.bench.stage import PATIENCE, Stage, first
from dev.shell import DevError
from tidemill.api import kinds
from tidemill.api.names import MAIN_CONTAINER
from tidemill.kube.client import Client

# As a real worker does, it starts a new shell for each task, and keeps the exit code.
_LOOP = """\
while read -r id script; do
  [ "$id" = quit ] && exit 0
  [ -e /dev/shm/$id ] || { sh -ec "$script" </dev/null 2>&1; echo $? >/dev/shm/$id; }
  read -r code </dev/shm/$id; echo "$id $code" >&2
done
"""
_CONTAINER = {"name": MAIN_CONTAINER, "image": NO_OP["image"], "stdin": True, "command": ["sh", "-c", _LOOP]}
# An answer to the first line can be lost, while the runtime is still connecting stderr.
_ANSWER_WITHIN = 0.2


async def run_bare_workers(stage: Stage, workers: int, tasks: int) -> float:
    """The seconds from the first create call until the last task's answer."""
    remaining, began = iter(range(tasks)), time.perf_counter()
    async with asyncio.timeout(PATIENCE):
        ends = await asyncio.gather(*(_work(stage, remaining) for _ in range(workers)))
    await stage.jobs_ended()
    await stage.clear()
    return max(ends) - began


async def _work(stage: Stage, remaining: Iterator[int]) -> float:
    """Returns when its last task ended, or 0 if the others left it none."""
    job, ended = floor_job("worker", {"containers": [_CONTAINER]}), 0.0
    pods = await stage.changes(kinds.POD, f"job-name={job['metadata']['name']}")
    await stage.create(kinds.JOB, job)
    pod = await first(pods, lambda each: each["status"].get("phase") == "Running")
    async with aclosing(await Client(stage.transport).attach(stage.namespace, pod["metadata"]["name"])) as channel:
        for task in remaining:
            heard = b""
            await channel.send(line := f"{task} true\n".encode())
            while f"{task} 0\n".encode() not in heard:
                try:
                    heard += (chunk := await asyncio.wait_for(channel.receive(), None if ended else _ANSWER_WITHIN))
                except TimeoutError:
                    await channel.send(line)
                    continue
                if not chunk:
                    raise DevError("the connection to a bare worker ended")
            ended = time.perf_counter()
        await channel.send(b"quit\n")
    return ended
