"""Running until SIGTERM or SIGINT."""

import asyncio
import gc
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

import uvloop

from tidemill.daemon import logs


def run_until_stopped(work: Callable[[Callable[[], None]], Awaitable[None]]) -> None:
    """A signal cancels `work`, which is given a function that takes the signals back from a library."""

    async def main() -> None:
        task = asyncio.current_task()
        assert task

        def take_signals() -> None:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)

        take_signals()
        await work(take_signals)

    logs.configure()
    # Full collections would otherwise walk every imported module, and pause the loop for that long.
    gc.freeze()
    # Parsing one pod makes hundreds of short-lived dicts, which is the default threshold.
    gc.set_threshold(20_000)
    with suppress(asyncio.CancelledError):
        uvloop.run(main())
