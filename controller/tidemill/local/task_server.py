"""What `tidemill server` is to task pods, for this machine: it gives them code, and keeps their files."""

import hashlib
import json
import secrets
import shutil
import threading
from collections.abc import Iterator, Mapping
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlsplit

from tidemill.api.base import Json
from tidemill.engine.task.files import attempts_with_files
from tidemill.runner.archive import CHUNK_BYTES


class TaskServer(ThreadingHTTPServer):
    """It listens on loopback, and answers only to a token that it gave."""

    def __init__(self, folder: Path, code: Mapping[str, bytes]) -> None:
        super().__init__(("127.0.0.1", 0), _Handler)
        self.folder, self.code = folder, code
        self.url = f"http://127.0.0.1:{self.server_address[1]}"
        self.pods: dict[str, tuple[Json, str, int | None, int]] = {}
        self.hashes: dict[Path, str] = {}
        folder.mkdir()
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()

    def token_for(self, run: Json, task: str, map_index: int | None, attempt: int) -> str:
        """A task starts after those whose files it reads have ended, so `run` need not be kept up to date."""
        self.pods[token := secrets.token_hex()] = run, task, map_index, attempt
        return token

    def file_of(self, run: Json, task: str, map_index: int | None, attempt: int) -> Path:
        return self.folder / f"{run['metadata']['uid']}.{task}.{map_index}.{attempt}"

    def kept(self, run: Json, task: str) -> Iterator[tuple[int | None, Path]]:
        for index, attempt in attempts_with_files(run["status"]["tasks"].get(task, {})):
            if (path := self.file_of(run, task, index, attempt)) in self.hashes:
                yield index, path

    def handle_error(self, request: Any, client_address: Any) -> None:
        """A task that is stopped drops its connection."""

    def close(self) -> None:
        self.shutdown()
        self.server_close()


class _Handler(BaseHTTPRequestHandler):
    server: TaskServer

    def log_message(self, *_: Any) -> None:
        pass

    def _pod(self) -> tuple[Json, str, int | None, int]:
        return self.server.pods[self.headers["Authorization"].removeprefix("Bearer ")]

    def _begin(self, status: int, size: int | None = None) -> None:
        self.send_response(status)
        if size is not None:
            self.send_header("Content-Length", str(size))
        self.end_headers()

    def do_PUT(self) -> None:
        path, left, digest = self.server.file_of(*self._pod()), int(self.headers["Content-Length"]), hashlib.sha256()
        with path.open("wb") as file:
            while chunk := self.rfile.read(min(left, CHUNK_BYTES)):
                left -= file.write(chunk)
                digest.update(chunk)
        if not left:
            self.server.hashes[path] = digest.hexdigest()
            self._begin(200, 0)

    def do_GET(self) -> None:
        run, url = self._pod()[0], urlsplit(self.path)
        kind, name = url.path.split("/")[-2:]
        if kind == "files":
            self._send_files(run, name, dict(parse_qsl(url.query)).get("index"))
        elif kind == "code" and name in self.server.code:
            self._begin(200, len(self.server.code[name]))
            self.wfile.write(self.server.code[name])
        else:
            self._begin(404)
            self.wfile.write(b"the workflow pins what only a cluster's store has; test the project's folder instead")

    def _send_files(self, run: Json, task: str, only: str | None) -> None:
        self._begin(200)
        for index, path in self.server.kept(run, task):
            if only in (None, str(index)):
                head = {"index": index, "size": path.stat().st_size, "sha256": self.server.hashes[path]}
                self.wfile.write(json.dumps(head).encode() + b"\n")
                with path.open("rb") as file:
                    shutil.copyfileobj(file, self.wfile, CHUNK_BYTES)
        self.wfile.write(b'{"end": null}\n')
