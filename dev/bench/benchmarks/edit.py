"""From a one-line edit of a project to the new result, by the commands that a user types."""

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
    samples: dict[str, list[float]] = {"deploy": [], "two": [], "one": []}
    with TemporaryDirectory() as folder:
        Path(folder, "workflow.py").write_text(_WORKFLOW)

        def tidemill(*words: str) -> str:
            return run("tidemill", "--namespace", stage.namespace, *words)

        # This creates the workflow, and writes the bytecode.
        Path(folder, "helpers.py").write_text("answer = int")
        tidemill("deploy", folder, "--run", "edited")
        for number in range(2 * _TRIALS * session.repeat):
            began = time.monotonic()
            Path(folder, "helpers.py").write_text(f"def answer():\n    return {number}\n")
            if number % 2:
                tidemill("deploy", folder, "--run", "edited")
            else:
                tidemill("deploy", folder)
                samples["deploy"].append(time.monotonic() - began)
                tidemill("run", "edited", "--watch")
            samples["one" if number % 2 else "two"].append(time.monotonic() - began)
            if (output := tidemill("output", "edited", "compute").strip()) != str(number):
                raise DevError(f"the run gave {output}, and not the edit's {number}")
    await stage.clear()
    return [
        Row(title, "s", median(samples[key]), None, target, {"tidemill": samples[key]})
        for key, title, target in (
            ("one", "From a one-line edit to the new result, by deploy --run", Target(plus=5)),
            ("two", "The same, by deploy and then run --watch", Target(plus=5)),
            ("deploy", "Of that, deploy", None),
        )
    ]
