"""Running until SIGTERM or SIGINT."""

import asyncio
import signal
from collections.abc import Awaitable, Callable
from contextlib import suppress

import uvloop

from tidemill.daemon import garbage, logs


def run_until_stopped(work: Callable[[Callable[[], None]], Awaitable[None]]) -> None:
    """A signal cancels `work`, which is given a function that takes the signals back from a library."""

    async def main() -> None:
        task = asyncio.current_task()
        assert task

        def take_signals() -> None:
            for number in (signal.SIGINT, signal.SIGTERM):
                asyncio.get_running_loop().add_signal_handler(number, task.cancel)

        take_signals()
        sweeping = asyncio.create_task(garbage.sweep_forever())
        try:
            await work(take_signals)
        finally:
            sweeping.cancel()

    logs.configure()
    with garbage.short_collections(), suppress(asyncio.CancelledError):
        uvloop.run(main())
