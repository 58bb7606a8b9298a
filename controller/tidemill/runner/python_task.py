"""Runs a task's Python: `python3 -c THIS python|call NAME SOURCE|FUNCTION`."""

import linecache
import logging
import os
import signal
import sys
import threading
import traceback
from types import CoroutineType, ModuleType
from typing import Any

from tidemill.runner.python_values import decode, encode

# The source that `@task` builds imports the runner by this name.
RUNNER_MODULE = "tidemill_runner"


class Stopped(SystemExit):
    """A timeout, a cancel or an eviction. `except Exception` does not catch it, and asyncio passes it on."""


def argument(variable: str) -> Any:
    return decode(os.environ[variable])


def finish(result: Any) -> None:
    """Make what a function returned the task's output."""
    if isinstance(result, CoroutineType):
        import asyncio

        result = asyncio.run(result)
    path = os.environ["TIDEMILL_OUTPUT"]
    # A function may write the file itself.
    if result is not None or not os.path.exists(path):
        text = encode(result)
        with open(path, "w", encoding="utf-8", errors="backslashreplace") as output:
            output.write(text.replace("\ufffd", "\\ufffd"))


def _call(function: str) -> None:
    module, _, path = function.partition(":")
    __import__(module)
    target: Any = sys.modules[module]
    for name in path.split("."):
        target = getattr(target, name)
    finish(target(**argument("TIDEMILL_KWARGS")))


def _execute(source: str, name: str) -> None:
    filename = f"<task {name}>"
    linecache.cache[filename] = (len(source), None, [f"{line}\n" for line in source.split("\n")], filename)
    exec(compile(source, filename, "exec"), vars(sys.modules["__main__"]))


def _log_from_info_up() -> None:
    """A handler on the root logger would make the task's own `basicConfig` do nothing."""
    logging.root.setLevel(logging.INFO)
    logging.lastResort = logging.StreamHandler()
    logging.lastResort.setFormatter(logging.Formatter(logging.BASIC_FORMAT))


def _unwind_when_stopped() -> None:
    def stop(*_: object) -> None:
        # A second signal must not cut the clean-up short.
        signal.signal(signal.SIGTERM, lambda *_: None)
        raise Stopped(128 + signal.SIGTERM)

    def in_worker() -> None:
        if signal.getsignal(signal.SIGTERM) is stop:
            signal.signal(signal.SIGTERM, signal.SIG_DFL)

    signal.signal(signal.SIGTERM, stop)
    # multiprocessing ends its workers with the same signal.
    if hasattr(os, "register_at_fork"):
        os.register_at_fork(after_in_child=in_worker)


def _print_traceback(kind: Any, error: Any, frames: Any) -> None:
    """Before Python 3.13, the built-in hook finds source lines only in files."""
    report = traceback.TracebackException(kind, error, frames)
    report.stack[:] = _tasks_own(report.stack)
    sys.stderr.write("".join(report.format()))


def _print_threads_traceback(ended: Any) -> None:
    if ended.exc_type is not SystemExit:
        sys.stderr.write(f"Exception in thread {threading.current_thread().name}:\n")
        _print_traceback(ended.exc_type, ended.exc_value, ended.exc_traceback)


def _tasks_own(frames: traceback.StackSummary) -> list[traceback.FrameSummary]:
    return [frame for frame in frames if frame.filename != _tasks_own.__code__.co_filename]


def main() -> None:
    action, name, code = sys.argv[1:]
    del sys.argv[1:]
    sys.modules[RUNNER_MODULE], sys.modules["__main__"] = sys.modules["__main__"], ModuleType("__main__")
    sys.excepthook, threading.excepthook = _print_traceback, _print_threads_traceback
    _log_from_info_up()
    _unwind_when_stopped()
    try:
        if action == "call":
            _call(code)
        else:
            _execute(code, name)
    except Stopped as stopped:
        frames = _tasks_own(traceback.extract_tb(stopped.__traceback__))
        sys.stderr.write("".join(["The task was stopped at:\n", *traceback.format_list(frames)]))
        raise


if __name__ == "__main__":
    main()
