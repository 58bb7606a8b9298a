"""Brings a task's code, environment and upstream files from the server, and takes its own files there.

`run COMMAND…` does both around a command, in the task's own container. For an image that may have no Python,
`download` and `upload` are containers of the operator's image. The settings are JSON in `TRANSFER_VARIABLE`.
"""

import errno
import hashlib
import http.client
import json
import os
import random
import shutil
import signal
import subprocess
import sys
import time
from contextlib import closing, suppress
from typing import Any, Iterator  # noqa: UP035
from urllib.parse import urlencode, urlsplit

from tidemill.runner.archive import CHUNK_BYTES, ArchiveError, pack, unpack

TRANSFER_VARIABLE = "TIDEMILL_TRANSFER"
# On a worker, it says which attempt a task is.
GRANT_VARIABLE, GRANT_HEADER = "TIDEMILL_GRANT", "Tidemill-Grant"
ROOT = "/tidemill"
CODE_FOLDER, ENVIRONMENT_FOLDER, TASKS_FOLDER = f"{ROOT}/code", f"{ROOT}/environment", f"{ROOT}/tasks"
IDENTITY_FOLDER = "/var/run/secrets/tidemill.dev"
# The task's exit code, from its supervisor, and a little later from the operator, which also sees a bare command's.
EXIT_FILES = (f"{ROOT}/exit", f"{IDENTITY_FOLDER}/exit")
# A task whose work is done makes a file with its output's path and this ending. A stop then leaves its result as it is.
PAST_STOPPING = ".past-stopping"
# Begins the termination message of a failed transfer, before the reason and the cause.
TRANSFER_FAILED = "tidemill-transfer:"
# Begins the line of the log that says why a transfer is tried again.
WAITING_FOR_SERVER = "tidemill: waiting for the server"

_CONNECT_SECONDS, _SILENCE_SECONDS = 5, 60
_FIRST_PAUSE, _LONGEST_PAUSE = 0.1, 5


class Refused(Exception):
    """Another try would end the same way."""


class Unavailable(Exception):
    pass


def patiently(settings: Any, what: str, step: Any, *arguments: Any) -> Any:
    """Tries again while the server is away. Raises `Refused`."""
    waited, pause, said = 0.0, _FIRST_PAUSE, ""
    while True:
        began = time.monotonic()
        try:
            result = step(settings, *arguments)
            if said:
                print("tidemill: the server has answered", file=sys.stderr, flush=True)
            return result
        except Unavailable as error:
            cause = f"cannot {what}: {error}"
        except (Refused, ArchiveError, OSError) as error:
            raise Refused(f"cannot {what}: {error}") from None
        # A long transfer that is cut was mostly no wait.
        waited += min(time.monotonic() - began, _SILENCE_SECONDS)
        if waited >= settings["patience"]:
            raise Refused(f"{cause} (tried for {settings['patience']:g} s, the task's startTimeout)")
        # The first pauses are for a server that has yet to hear of this pod.
        if cause != said and waited > 1:
            print(f"{WAITING_FOR_SERVER}: {cause}", file=sys.stderr, flush=True)
            said = cause
        # Many pods may be waiting, and should not all come back at once.
        slept = pause * random.uniform(0.5, 1)
        time.sleep(slept)
        waited += slept
        pause = min(pause * 2, _LONGEST_PAUSE)


class Exchange:
    """One request. A fault of the network is `Unavailable`, so that it differs from one of the disk."""

    def __init__(self, settings: Any, path: str, body: Any = None) -> None:
        self._url, server = settings["server"], urlsplit(settings["server"])
        kind = http.client.HTTPSConnection if server.scheme == "https" else http.client.HTTPConnection
        self._connection = kind(server.netloc, timeout=_CONNECT_SECONDS)
        # The kubelet renews the token.
        with open(f"{IDENTITY_FOLDER}/token") as token:
            headers = {"Authorization": f"Bearer {token.read().strip()}"}
        if GRANT_VARIABLE in os.environ:
            headers[GRANT_HEADER] = os.environ[GRANT_VARIABLE]
        if body:
            headers["Content-Length"] = str(body.size)
        self._call(self._connection.connect)
        self._connection.sock.settimeout(_SILENCE_SECONDS)
        # The server may refuse a body before it has read it, and its answer then says why.
        with suppress(ConnectionError):
            method, target = "PUT" if body else "GET", f"{server.path}/v1/pod/{path}"
            self._call(self._connection.request, method, target, body and iter(body), headers, passing=ConnectionError)
        self.answer = self._call(self._connection.getresponse)
        if self.answer.status >= 300:
            text = self._call(self.answer.read, 4000).decode(errors="replace")
            with suppress(ValueError, LookupError, TypeError):
                text = json.loads(text)["message"]
            raise error_of(self.answer.status, text)

    def _call(self, function: Any, *arguments: Any, passing: Any = ()) -> Any:
        try:
            return function(*arguments)
        except passing:
            raise
        except (OSError, http.client.HTTPException) as error:
            raise Unavailable(f"the server at {self._url} does not answer: {error}") from None

    def line(self) -> Any:
        try:
            return json.loads(self._call(self.answer.readline, 10_000))
        except ValueError:
            raise Unavailable("the server's answer was cut short") from None

    def rest(self) -> bytes:
        return bytes(self._call(self.answer.read))

    def chunks(self, size: int, sha256: Any) -> Iterator[bytes]:
        digest = hashlib.sha256()
        while size:
            chunk = self._call(self.answer.read, min(size, CHUNK_BYTES))
            if not chunk:
                raise Unavailable("the server's answer was cut short")
            size -= len(chunk)
            digest.update(chunk)
            yield chunk
        # One file out of an archive has none.
        if sha256 not in (None, digest.hexdigest()):
            raise Refused("what arrived does not have the SHA-256 with which it was stored")

    def close(self) -> None:
        self._connection.close()


def error_of(status: int, message: str) -> Exception:
    # 507 is a full store or quota.
    passes = status in (408, 429) or (status >= 500 and status != 507)
    return (Unavailable if passes else Refused)(message.strip() or f"the server answered {status}")


def _download_archive(settings: Any, path: str, folder: str) -> None:
    shutil.rmtree(folder, ignore_errors=True)
    with closing(Exchange(settings, path)) as exchange:
        header = exchange.answer.getheader
        sha256 = header("Tidemill-SHA256") or path.rpartition("/")[2]
        unpack(exchange.chunks(int(header("Content-Length")), sha256), folder)


def _download_files(settings: Any, task: str, index: Any, name: Any = None) -> None:
    """The answer is a line of JSON and an archive for each instance that succeeded, and then a last line."""
    folder = f"{TASKS_FOLDER}/{task}"
    wanted = folder if index is None else f"{folder}/{index}"
    shutil.rmtree(wanted, ignore_errors=True)
    os.makedirs(wanted)
    query = urlencode({key: value for key, value in (("index", index), ("name", name)) if value is not None})
    with closing(Exchange(settings, f"files/{task}?{query}")) as exchange:
        head = exchange.line()
        while "size" in head:
            into = folder if head["index"] is None else f"{folder}/{int(head['index'])}"
            unpack(exchange.chunks(head["size"], head["sha256"]), into)
            head = exchange.line()
        if "error" in head:
            raise error_of(head["status"], head["error"])


def _upload_files(settings: Any) -> None:
    folder = settings["files"]
    if os.path.islink(folder):
        raise Refused("$TIDEMILL_FILES was replaced by a link, and only files and folders are kept")
    os.makedirs(folder, exist_ok=True)
    Exchange(settings, "files", pack(folder)).close()


def _state_of(folder: str) -> str:
    """It changes if a task writes to the code. An environment has too many files to look at for each task."""
    digest = hashlib.sha256()
    for parent, folders, files in os.walk(folder) if folder == CODE_FOLDER else ():
        folders[:] = sorted(name for name in folders if name != "__pycache__")
        for name in sorted(files):
            status = os.lstat(os.path.join(parent, name))
            digest.update(ascii((parent, name, status.st_size, status.st_ctime_ns)).encode())
        digest.update(ascii(folders).encode())
    return digest.hexdigest()


def _keep_archive(settings: Any, path: str, folder: str) -> None:
    """A worker downloads an archive once for all its tasks."""
    note, pinned = f"{folder}.pinned", path.rpartition("/")[2]
    with suppress(FileNotFoundError), open(note) as file:
        if file.read() == f"{pinned} {_state_of(folder)}":
            return
        os.remove(note)
    _download_archive(settings, path, folder)
    with open(note, "w") as file:
        file.write(f"{pinned} {_state_of(folder)}")


def _remove_earlier_files() -> None:
    for parent, folders, _ in os.walk(TASKS_FOLDER):
        for path in (os.path.join(parent, name) for name in folders):
            if not os.path.islink(path):
                os.chmod(path, 0o700)
    shutil.rmtree(TASKS_FOLDER)


def download(settings: Any) -> None:
    fetch = _download_archive
    if GRANT_VARIABLE in os.environ:
        fetch = _keep_archive
        if os.path.lexists(TASKS_FOLDER):
            _remove_earlier_files()
    for kind, path, folder in (("code", "code", CODE_FOLDER), ("environment", "environments", ENVIRONMENT_FOLDER)):
        if kind in settings:
            patiently(settings, f"download the {kind}", fetch, f"{path}/{settings[kind]}", folder)
    for task, *part in settings.get("tasks", ()):
        patiently(settings, f"download the files of {task}", _download_files, task, *part)
    if "files" in settings:
        # Tools such as cp -a want to own the folder, so a script's supervisor makes it.
        os.makedirs(
            os.path.dirname(settings["files"]) if "makes_folder" in settings else settings["files"], exist_ok=True
        )


def upload(settings: Any) -> None:
    try:
        patiently(settings, "upload the task's files", _upload_files)
    except Refused as error:
        if os.strerror(errno.EACCES) in str(error):
            raise Refused(f"{error}; make it readable by all, or give the pod a runAsUser") from None
        raise


def _exit_code_of_task() -> str:
    while True:
        for path in EXIT_FILES:
            with suppress(FileNotFoundError), open(path) as file:
                words = file.read().split()
                if words:
                    return words[0]
        time.sleep(0.1)


def _run(settings: Any, command: list[str]) -> int:
    """The files are whole only once the task's process has ended, so this one outlives it."""
    for name, folders in settings.get("paths", {}).items():
        os.environ[name] = ":".join(filter(None, [*folders, os.environ.get(name)]))
    stopped, running = [], list()  # type: ignore[var-annotated]  # noqa: C408

    def on_signal(number: int, _: Any) -> None:
        stopped.append(number == signal.SIGTERM)
        # The supervisor signals every process. A bare command has none, and gets its signals through this one.
        if running and "bare" in settings:
            running[0].send_signal(number)

    for name in ("TERM", "INT", "QUIT", "HUP", "USR1", "USR2", "WINCH") if "bare" in settings else ("TERM", "INT"):
        signal.signal(getattr(signal, "SIG" + name), on_signal)
    try:
        running.append(subprocess.Popen(command))
    except OSError as error:
        print(f"cannot start {command[0]}: {error.strerror}", file=sys.stderr)
        return 127
    code: int = running[0].wait()
    _end_when_stopped()
    was_stopped = any(stopped) and not os.path.exists(os.environ.get("TIDEMILL_OUTPUT", "") + PAST_STOPPING)
    return 128 - code if code < 0 else code or (128 + signal.SIGTERM if was_stopped else 0)


def _end_when_stopped() -> None:
    """Process 1 ignores a signal that it has no handler for."""
    for number in (signal.SIGTERM, signal.SIGINT):
        signal.signal(number, lambda got, _: os._exit(128 + got))


def _or_fail(reason: str, step: Any, settings: Any) -> None:
    try:
        step(settings)
    except (Refused, OSError) as error:
        with open(settings["message"], "w", encoding="utf-8", errors="backslashreplace") as message:
            message.write(f"{TRANSFER_FAILED}{reason} {str(error)[:900]}")
        sys.exit(f"tidemill: {error}")


def main() -> None:
    action, *command = sys.argv[1:]
    settings = json.loads(os.environ[TRANSFER_VARIABLE])
    _end_when_stopped()
    if action != "run":
        # The task may run as any user.
        os.umask(0)
    if action != "upload":
        _or_fail("DownloadFailed", download, settings)
    if action == "run":
        code = _run(settings, command)
        if code:
            sys.exit(code)
    if "files" in settings and (action == "run" or (action == "upload" and _exit_code_of_task() == "0")):
        _or_fail("UploadFailed", upload, settings)


if __name__ == "__main__":
    main()
