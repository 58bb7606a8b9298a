"""Checks a condition once, or in poke mode until it holds."""

import importlib
import json
import os
import time
from base64 import b64encode
from hashlib import sha256
from pathlib import Path
from typing import Any

from tidemill.api.limits import MAX_CHECK_SECONDS, MAX_OUTPUT_BYTES
from tidemill.pod.connection import redact, secrets
from tidemill.pod.limit import within
from tidemill.pod.outcome import STOPPED, NotYet
from tidemill.protocol import CHECK_VARIABLE, CONNECTION_PREFIX, LISTING, NOT_YET, OUTPUT_LINE, OUTPUT_LINE_LENGTH
from tidemill.runner.masking import SECRET_OUTPUT

LONGEST_MESSAGE = 1000
# The listing must fit after it in the termination message, at four bytes a character.
_LONGEST_REASON = 900


def run() -> None:
    check = json.loads(os.environ[CHECK_VARIABLE])
    output = Path(os.environ["TIDEMILL_OUTPUT"])
    pauses = check["pauses"]
    while True:
        try:
            found = _check_once(check["condition"], check["settings"])
        except NotYet as reason:
            why = redact(str(reason))
            print(f"not yet: {why}", flush=True)
            if not pauses:
                listing = reason.listing and f" {LISTING}{reason.listing}"
                output.write_text(f"{NOT_YET} {why[:_LONGEST_REASON]}{listing}", encoding="utf-8", errors="replace")
                return
            if reason.listing:
                check["settings"]["listing"] = reason.listing
            time.sleep(pauses.pop(0) if len(pauses) > 1 else pauses[0])
        else:
            print("the condition holds")
            output.write_text(_message_for(output_of(found)), encoding="utf-8")
            return


def ask(condition: str, settings: dict[str, Any]) -> Any:
    """What makes the condition hold. Raises `NotYet` or `Failure`."""
    return importlib.import_module(f"tidemill.pod.conditions.{condition}").check(**settings)


def output_of(found: Any) -> str:
    output = json.dumps(found)
    name = secrets().in_output(output.encode())
    return SECRET_OUTPUT + name.removeprefix(CONNECTION_PREFIX) if name else output


def _message_for(output: str) -> str:
    """A large output goes to the log, as a script's does, and the message holds its size and hash."""
    data = output.encode()
    if len(data) <= LONGEST_MESSAGE:
        return output
    if len(data) > MAX_OUTPUT_BYTES:
        return f"{OUTPUT_LINE}{len(data)} "
    encoded = b64encode(data).decode()
    for start in range(0, len(encoded), OUTPUT_LINE_LENGTH):
        print(OUTPUT_LINE + encoded[start : start + OUTPUT_LINE_LENGTH], flush=True)
    return f"{OUTPUT_LINE}{len(data)} {sha256(data).hexdigest()}"


def _check_once(condition: str, settings: dict[str, Any]) -> Any:
    # Imported before the fork, so that a pod that loops pays for it once.
    importlib.import_module(f"tidemill.pod.conditions.{condition}")
    try:
        return within(MAX_CHECK_SECONDS, lambda: ask(condition, settings))
    except TimeoutError:
        raise NotYet(STOPPED) from None
