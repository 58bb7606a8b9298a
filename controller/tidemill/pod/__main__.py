"""`python3 -m tidemill.pod check`, `notify` and `checker`. The first two have their settings in the environment."""

import importlib
import os
import signal
import sys

from tidemill.pod.connection import redact
from tidemill.pod.outcome import Failure

_PROGRAMS = {"check": "check", "checker": "checker.main", "notify": "notify"}


def main() -> None:
    # Process 1 ignores a signal that it has no handler for.
    signal.signal(signal.SIGTERM, lambda *_: os._exit(128 + signal.SIGTERM))
    if len(sys.argv) != 2 or sys.argv[1] not in _PROGRAMS:
        sys.exit("usage: python3 -m tidemill.pod check|checker|notify")
    try:
        importlib.import_module(f"tidemill.pod.{_PROGRAMS[sys.argv[1]]}").run()
    except Failure as failure:
        sys.exit(redact(str(failure)))
    except Exception as error:  # a traceback could show a credential
        sys.exit(redact(f"{type(error).__name__}: {error}"))


main()
