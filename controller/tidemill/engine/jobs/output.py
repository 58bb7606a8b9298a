"""A task's output: in the container's termination message, or if large, in its log."""

import hashlib
import re
from base64 import b64decode
from math import ceil

from tidemill.api.limits import MAX_OUTPUT_BYTES
from tidemill.api.reasons import Reason
from tidemill.engine.cluster.observed import Exit
from tidemill.engine.common.status import size_of
from tidemill.engine.common.value_fields import output_fields
from tidemill.engine.jobs.verdict import Verdict
from tidemill.protocol import OUTPUT_LINE, OUTPUT_LINE_LENGTH
from tidemill.runner.masking import SECRET_OUTPUT

_POINTER = re.compile(rf"{OUTPUT_LINE} *([0-9]{{1,20}}) ([0-9a-f]{{64}})?.*", re.DOTALL)
_ENCODED_LINE = re.compile(rf"{OUTPUT_LINE}([A-Za-z0-9+/=]+)\n".encode())
# A process that the script left behind may still write to the log after the output.
_LATER_LINES = 200
_LOST = (
    "the task succeeded, but its output could not be read from its log. The log may have been rotated or deleted,"
    " or the image may lack base64, tr, fold or sed"
)


def log_lines_needed(exit: Exit) -> int:
    """How many of the log's last lines hold the output, or 0 if the termination message holds it."""
    pointer = _POINTER.fullmatch(exit.message)
    return _lines_for(int(pointer[1])) + _LATER_LINES if pointer and pointer[2] else 0


def _lines_for(size: int) -> int:
    return ceil(ceil(size / 3) * 4 / OUTPUT_LINE_LENGTH)


def read_output(exit: Exit, log: bytes = b"") -> Verdict:
    """The verdict on a container that exited 0: success with its output, or why the output cannot be stored."""
    text = exit.message
    if text.startswith(SECRET_OUTPUT):
        message = (
            f"the output holds the value of {text.removeprefix(SECRET_OUTPUT).strip()}, which is from a Secret, and"
            " would be stored with the run. Give the next task the Secret itself, or move the value to a ConfigMap"
        )
        return Verdict("Failed", Reason.OUTPUT_HOLDS_SECRET, message, 0, final=True)
    if pointer := _POINTER.fullmatch(text):
        size = int(pointer[1])
        if not pointer[2]:
            return _too_large(f"is {size:,} bytes, and the limit is {MAX_OUTPUT_BYTES:,}")
        try:
            # Only the last lines, since a script may have printed another task's log.
            data = b64decode(b"".join(_ENCODED_LINE.findall(log)[-_lines_for(size) :]))
        except ValueError:
            data = b""
        if hashlib.sha256(data).hexdigest() != pointer[2]:
            return Verdict("Failed", Reason.OUTPUT_LOST, _LOST, 0)
        text = data.decode(errors="replace")
    elif exit.cut:
        return _too_large(f"reached the limit for a bare command, {len(text.encode()):,} bytes (scripts have 256 KiB)")
    # JSON spends six bytes on a control character, so a large output made of them could not be stored.
    if "\ufffd" in text or "\0" in text or size_of(text) > 3 * MAX_OUTPUT_BYTES:
        message = "the output is not UTF-8 text; encode it, or pass a file's name"
        return Verdict("Failed", Reason.OUTPUT_NOT_TEXT, message, 0, final=True)
    fields = output_fields(text)
    return Verdict("Succeeded", exit_code=0, output=fields.get("output"), output_text=fields.get("outputText", ""))


def _too_large(fact: str) -> Verdict:
    return Verdict("Failed", Reason.OUTPUT_TOO_LARGE, f"the output {fact}; pass a file's name instead", 0, final=True)
