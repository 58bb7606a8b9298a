"""From a schedule's tick to its run's first Job showing. The operator's clock must agree with this machine's."""

import asyncio
import time
from statistics import median

from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.bench.shapes import chain
from dev.bench.stage import PATIENCE
from tidemill.api import kinds
from tidemill.api.times import parse_time

# Long enough for one run's Job to end before the next tick.
_PERIOD = "5s"
_TICKS_PER_REPEAT = 3


async def measure(session: Session) -> list[Row]:
    stage = await session.stage()
    jobs = await stage.changes(kinds.JOB)
    await stage.add_workflow(chain(1).workflow_spec() | {"schedule": {"every": _PERIOD}})
    first_job: dict[str, float] = {}
    while len(first_job) < _TICKS_PER_REPEAT * session.repeat:
        job = await asyncio.wait_for(anext(jobs), PATIENCE)
        first_job.setdefault(job["metadata"]["ownerReferences"][0]["name"], time.time())
    runs = {run["metadata"]["name"]: run["spec"] for run in await stage.objects(kinds.RUN)}
    await stage.clear()
    delays = [
        1000 * (seen - parse_time(runs[run]["origin"]["intervalEnd"]).timestamp()) for run, seen in first_job.items()
    ]
    return [Row("Tick to first Job", "ms", median(delays), target=Target(plus=250), details={"tidemill": delays})]
