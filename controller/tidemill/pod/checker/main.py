"""`python3 -m tidemill.pod checker`: requests come on stdin, reports go to stderr, and each check gets a thread."""

import asyncio
import os
import threading
from collections.abc import Callable
from typing import Any

from tidemill.pod.check import LONGEST_MESSAGE, ask, output_of
from tidemill.pod.checker.schedule import Schedule
from tidemill.pod.connection import redact
from tidemill.pod.outcome import Failure, NotYet
from tidemill.runner.checker_protocol import Answer

_STDIN, _STDOUT, _STDERR = 0, 1, 2


def run() -> None:
    reports = os.fdopen(os.dup(_STDERR), "wb")
    # A library's warning must not land in the middle of a report.
    os.dup2(_STDOUT, _STDERR)
    loop = asyncio.new_event_loop()

    def say(line: bytes) -> None:
        reports.write(line)
        reports.flush()

    def begin(condition: str, settings: dict[str, Any], done: Callable[[Answer], None]) -> None:
        threading.Thread(target=lambda: loop.call_soon_threadsafe(done, _answer(condition, settings))).start()

    def fail(_: object, context: dict[str, Any]) -> None:
        say(redact(f"{context['message']}: {context.get('exception')!r}").encode() + b"\n")
        os._exit(1)

    def read() -> None:
        if not (chunk := os.read(_STDIN, 1 << 16)):
            os._exit(0)
        schedule.hear(chunk)

    # A thread that hangs cannot be stopped, so the process leaves without waiting for any.
    schedule = Schedule(loop, say, begin, lambda: os._exit(0))
    loop.set_exception_handler(fail)
    loop.add_reader(_STDIN, read)
    loop.run_forever()


def _answer(condition: str, settings: dict[str, Any]) -> Answer:
    try:
        output = output_of(ask(condition, settings))
    except NotYet as reason:
        return Answer("not yet", redact(str(reason)), reason.listing)
    except Failure as failure:
        return Answer("error", redact(str(failure)))
    except Exception as error:
        return Answer("error", redact(f"{type(error).__name__}: {error}"))
    return Answer("yes", output) if len(output) <= LONGEST_MESSAGE else Answer("error", "the output is large")
