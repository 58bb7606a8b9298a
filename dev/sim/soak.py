"""`make soak`: every seeded fault test, a batch of seeds at a time, and the pytest plugin that picks them."""

import gc
import os
import re
import subprocess
import sys

import pytest

from dev.shell import ROOT, say

_BATCH = 250
_PYTEST = ("pytest", "-q", "-p", "dev.sim.soak", "--numprocesses=auto", "tests/simulation")


def pytest_collection_modifyitems(items: list[pytest.Function]) -> None:
    items[:] = [item for item in items if "seed" in item.fixturenames and hasattr(item.module, "SEEDS")]
    # Full collections would otherwise walk every module and every collected test, again and again.
    gc.freeze()
    gc.set_threshold(50_000)


def soak(first: int, end: int) -> None:
    for start in range(first, end, _BATCH):
        seeds = f"{start}:{min(start + _BATCH, end)}"
        say(f"Seeds {seeds}. To resume from here: make soak SEEDS={start}:{end}")
        if subprocess.call([sys.executable, "-m", *_PYTEST], cwd=ROOT, env=os.environ | {"TIDEMILL_SEEDS": seeds}):
            sys.exit("To replay seed N: TIDEMILL_SEEDS=N:N+1 pytest FILE")


if __name__ == "__main__":
    bounds = re.fullmatch(r"(\d+):(\d+)", " ".join(sys.argv[1:]))
    if not bounds or int(bounds[1]) >= int(bounds[2]):
        sys.exit("SEEDS is a rising range, such as 0:10000")
    soak(int(bounds[1]), int(bounds[2]))
