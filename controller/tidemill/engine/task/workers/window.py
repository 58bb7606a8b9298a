"""How many attempts a worker may hold. A window spares short tasks a status write each, and long ones get none."""

from collections.abc import Sequence
from datetime import timedelta
from math import ceil

from tidemill.runner.worker_protocol import Result

MAX_WINDOW = 256
# For the words of a window's tasks, and again for their outputs. A worker keeps both in /dev/shm.
MAX_WINDOW_BYTES = 8 * 2**20
# About as much work as a worker holds. It covers the rest between two passes over a large run.
_HORIZON = timedelta(seconds=0.5)
_GROWTH_PER_RESULT = 3
LONG_TASK = timedelta(seconds=1)
"""The attempts that wait behind a task are taken back once it has run this long."""


def next_size(size: int, results: Sequence[Result]) -> int:
    if not results:
        return size
    mean = sum((result.finished_at - result.started_at for result in results), timedelta()) / len(results)
    if mean >= LONG_TASK:
        return 1
    # The task that runs, and those that wait behind it.
    fitting = 1 + ceil(_HORIZON / mean) if mean > timedelta() else MAX_WINDOW
    storable = MAX_WINDOW_BYTES // max(len(result.message) + 1 for result in results)
    return max(1, min(fitting, storable, largest_next_size(size, len(results))))


def largest_next_size(size: int, results: int) -> int:
    return min(size + _GROWTH_PER_RESULT * results, MAX_WINDOW)
