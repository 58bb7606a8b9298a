"""What `tidemill server` is to task pods, for this machine: it gives them code and XComs, and keeps their files."""

import hashlib
import json
import secrets
import threading
from collections.abc import Callable, Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from tarfile import BLOCKSIZE
from typing import Any, BinaryIO
from urllib.parse import parse_qsl, urlsplit

from tidemill.api import kinds
from tidemill.api.base import Json
from tidemill.engine.task.airflow_answers import DagTask, no_such_task, outputs_answer, run_answer, tasks_by_id
from tidemill.engine.task.files import attempts_with_files
from tidemill.engine.task.values import Values, stored_values
from tidemill.runner.archive import CHUNK_BYTES, Entry, around, chunks_of, read

Read = Callable[[kinds.Kind, str, str], Json | None]
"""Gives the object of that kind, namespace and name as it is now."""


class TaskServer(ThreadingHTTPServer):
    """It listens on loopback, and answers only to a token that it gave."""

    def __init__(self, folder: Path, code: Mapping[str, bytes], read: Read = lambda *_: None) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.code, self._read = folder, code, read
        self.states: dict[tuple[Path, str], bytes] = {}
        """What one pod of an `airflow` attempt has left for the next."""
        self._dag_tasks: dict[str, dict[str, DagTask]] = {}
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.pods: dict[str, tuple[Json, str, int | None, int]] = {}
        self.relocators: dict[str, Callable[[str], str]] = {}
        """By token, for a pod that has mounts."""
        self.stored: set[Path] = set()
        folder.mkdir()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def token_for(self, run: Json, task: str, map_index: int | None, attempt: int) -> str:
        self.pods[token := secrets.token_hex()] = run, task, map_index, attempt
        return token

    def file_of(self, run: Json, task: str, map_index: int | None, attempt: int) -> Path:
        return self.folder / f"{run['metadata']['uid']}.{task}.{map_index}.{attempt}"

    def kept(self, run: Json, task: str, *, any_result: bool = False) -> Iterator[tuple[int | None, Path]]:
        status = self._latest(run)["status"]["tasks"].get(task, {})
        for index, attempt in attempts_with_files(status, any_result=any_result):
            if (path := self.file_of(run, task, index, attempt)) in self.stored:
                yield index, path

    def outputs(self, run: Json, task_id: str, index: int | None) -> Json | None:
        if not (task := self._tasks_of(run := self._latest(run)).get(task_id)):
            return None
        stored: Json = {}
        for entry in run["status"].get("stored", ()):
            stored |= stored_values(self._revision(run, entry["name"]))
        return outputs_answer(task, index, run["status"], Values(run["status"], stored))

    def states_of_tasks(self, run: Json) -> Json:
        return run_answer(self._tasks_of(run := self._latest(run)), run["spec"], run["status"])

    def _latest(self, run: Json) -> Json:
        return self._read(kinds.RUN, run["metadata"].get("namespace", ""), run["metadata"].get("name", "")) or run

    def _revision(self, run: Json, name: str) -> Json:
        data: Json = (self._read(kinds.REVISION, run["metadata"]["namespace"], name) or {}).get("data", {})
        return data

    def _tasks_of(self, run: Json) -> dict[str, DagTask]:
        if (name := run["status"]["revision"]) not in self._dag_tasks:
            self._dag_tasks[name] = tasks_by_id(self._revision(run, name)["spec"])
        return self._dag_tasks[name]

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A task that is stopped drops its connection."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


def _relocated(code: bytes, relocate: Callable[[str], str]) -> Iterator[bytes]:
    """The archive with the paths of mounts replaced in its scripts and modules, as they are in a task's own text."""
    for entry in (entry for entry, piece in read([code]) if not piece):
        content = code[entry.offset : entry.offset + entry.size]
        if entry.name.endswith((".py", ".sh")):
            content = relocate(content.decode(errors="surrogateescape")).encode(errors="surrogateescape")
        yield Entry(entry.name, len(content), entry.is_folder, entry.is_executable).header()
        yield content + bytes(-len(content) % BLOCKSIZE)
    yield bytes(2 * BLOCKSIZE)


class _Handler(BaseHTTPRequestHandler):
    server: TaskServer

    def log_message(self, *_: Any) -> None:
        pass

    def _token(self) -> str:
        return self.headers["Authorization"].removeprefix("Bearer ")

    def _pod(self) -> tuple[Json, str, int | None, int]:
        return self.server.pods[self._token()]

    def _begin(self, status: int, body: bytes | None = None) -> None:
        self.send_response(status)
        if body is not None:
            self.send_header("Content-Length", str(len(body)))
            self.send_header("Tidemill-SHA256", hashlib.sha256(body).hexdigest())
        self.end_headers()
        self.wfile.write(body or b"")

    def do_PUT(self) -> None:
        path, left = self.server.file_of(*self._pod()), int(self.headers["Content-Length"])
        if "/state/" in self.path:
            self.server.states[path, self.path] = self.rfile.read(left)
            self._begin(200, b"")
            return
        with path.open("wb") as file:
            while chunk := self.rfile.read(min(left, CHUNK_BYTES)):
                left -= file.write(chunk)
        if not left:
            self.server.stored.add(path)
            self._begin(200, b"")

    def do_GET(self) -> None:
        run, url = self._pod()[0], urlsplit(self.path)
        kind, name = url.path.split("/")[-2:]
        if kind == "pod":
            self._answer_about_run(run, name, dict(parse_qsl(url.query)))
        elif kind == "state":
            state = self.server.states.get((self.server.file_of(*self._pod()), self.path))
            self._begin(*((410, b"the attempt has stored no such state") if state is None else (200, state)))
        elif kind == "files":
            self._send_files(run, name, dict(parse_qsl(url.query)))
        elif kind == "code" and name in self.server.code:
            code, relocate = self.server.code[name], self.server.relocators.get(self._token())
            self._begin(200, b"".join(_relocated(code, relocate)) if relocate else code)
        else:
            self._begin(404, b"the workflow pins what only a cluster's store has; test the project's folder instead")

    def _answer_about_run(self, run: Json, what: str, query: dict[str, str]) -> None:
        task, index = query.get("task", ""), int(query["index"]) if "index" in query else None
        answer = self.server.states_of_tasks(run) if what == "run" else self.server.outputs(run, task, index)
        self._begin(200 if answer else 404, json.dumps(answer or {"message": no_such_task(task)}).encode())

    def _send_files(self, run: Json, task: str, query: dict[str, str]) -> None:
        self._begin(200)
        for index, path in self.server.kept(run, task, any_result="xcom" in query):
            if query.get("index") in (None, str(index)):
                with path.open("rb") as archive:
                    self._send_archive(archive, index, path.stat().st_size, query.get("name"))
        self.wfile.write(b'{"end": null}\n')

    def _send_archive(self, archive: BinaryIO, index: int | None, size: int, name: str | None) -> None:
        """Only the file of that name, if it has one."""
        entries = (entry for entry, _ in read(chunks_of(archive))) if name else ()
        file = next((each for each in entries if each.name == name and not each.is_folder), None)
        (before, after), size = (around(file), file.size) if file else ((b"", b""), size)
        head = {"index": index, "size": len(before) + size + len(after), "sha256": None}
        self.wfile.write(json.dumps(head).encode() + b"\n" + before)
        if size:
            self.connection.sendfile(archive, file.offset if file else archive.seek(0), size)
        self.wfile.write(after)
