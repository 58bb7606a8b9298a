"""Runs a Python task that has Secrets, and masks all that it prints: `python3 -c THIS MESSAGE_FILE COMMAND…`.

It is a process of its own, so that it also sees what native code and child processes print, and outlives a crash.
"""

import os
import select
import signal
import subprocess
import sys

from tidemill.runner.masking import AIRFLOW_RESULT, SECRET_OUTPUT, Secrets, supplied

_CHUNK = 1024 * 1024
_LONGEST_SECRET = 128 * 1024


def _relay(task: subprocess.Popen[bytes], pipe: int, secrets: Secrets, is_bare: bool) -> None:
    """Passes on whole lines, since a secret may be written in pieces."""
    stopped = []
    # The supervisor signals every process. A bare command has none, and gets its image's STOPSIGNAL through this one.
    for name in ("TERM", "INT", "QUIT", "HUP", "USR1", "USR2", "WINCH") if is_bare else ("TERM",):
        signal.signal(
            getattr(signal, "SIG" + name), lambda got, _: task.send_signal(got) if is_bare else stopped.append(True)
        )
    held, over = bytearray(), False
    while not over:
        # A process left behind may keep the pipe open. Only one that was told to stop is waited for.
        over = task.poll() is not None and not stopped
        if select.select([pipe], [], [], 0 if over else 0.2)[0]:
            chunk = os.read(pipe, _CHUNK)
            over = over or not chunk
            lines, newline, rest = chunk.rpartition(b"\n")
            if newline:
                _print(secrets.hide(bytes(held) + lines + newline))
                held.clear()
            held += rest
            if len(held) > _CHUNK:
                masked = secrets.hide(bytes(held))
                _print(masked[:-_LONGEST_SECRET])
                held[:] = masked[-_LONGEST_SECRET:]
    _print(secrets.hide(bytes(held)))


def _print(text: bytes) -> None:
    sys.stdout.buffer.write(text)
    sys.stdout.buffer.flush()


def _vet(path: str, secrets: Secrets, failed: bool) -> None:
    """Keep secrets out of a file whose content goes to the run's status."""
    if not os.path.isfile(path):
        return
    with open(path, "rb") as file:
        content = file.read(_CHUNK)
    name = secrets.in_output(content)
    is_message = failed or content.startswith(AIRFLOW_RESULT.encode())
    vetted = secrets.hide(content) if is_message else os.fsencode(SECRET_OUTPUT + name) if name else content
    if vetted != content:
        with open(path, "wb") as file:
            file.write(vetted)


def main() -> None:
    message_file, *command = sys.argv[1:]
    secrets = Secrets(supplied())
    reading, writing = os.pipe()
    task = subprocess.Popen(command, stdout=writing, stderr=writing)
    os.close(writing)
    _relay(task, reading, secrets, is_bare=os.environ["TIDEMILL_OUTPUT"] == message_file)
    code = task.wait()
    _vet(message_file, secrets, failed=code != 0)
    if code == 0:
        _vet(os.environ["TIDEMILL_OUTPUT"], secrets, failed=False)
    sys.exit(code if code >= 0 else 128 - code)


if __name__ == "__main__":
    main()
