"""From a one-line edit of a project to the new result, by the commands that a user types."""

import json
import time
from pathlib import Path
from statistics import median
from tempfile import TemporaryDirectory

from dev.bench.rows import Row, Target
from dev.bench.session import Session
from dev.shell import DevError, run

_TRIALS = 5
_WORKFLOW = """\
from helpers import answer
from tidemill import Workflow, task

@task
def compute():
    return answer()

with Workflow("edited"):
    compute()
"""


async def measure(session: Session) -> list[Row]:
    stage = await session.stage()
    deploys, totals = [], []
    with TemporaryDirectory() as folder:
        Path(folder, "workflow.py").write_text(_WORKFLOW)
        for number in range(1 + _TRIALS * session.repeat):
            began = time.monotonic()
            Path(folder, "helpers.py").write_text(f"def answer():\n    return {number}\n")
            run("tidemill", "deploy", "--namespace", stage.namespace, folder)
            deploys.append(time.monotonic() - began)
            ended = json.loads(
                run("tidemill", "run", "--namespace", stage.namespace, "edited", "--watch", "-o", "json")
            )
            totals.append(time.monotonic() - began)
            if (output := ended["status"]["tasks"]["compute"]["output"]) != number:
                raise DevError(f"the run gave {output}, and not the edit's {number}")
    await stage.clear()
    # The first deployment creates the workflow, and writes the bytecode.
    del deploys[0], totals[0]
    return [
        Row("From a one-line edit to the new result", "s", median(totals), None, Target(plus=5), {"tidemill": totals}),
        Row("Of that, tidemill deploy", "s", median(deploys), details={"tidemill": deploys}),
    ]
