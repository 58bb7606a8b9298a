"""A Python package index with a password, for tests and benchmarks, and the wheels that it serves."""

import base64
import hashlib
import re
import sys
import threading
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path

from filelock import FileLock

from dev.cluster import listening_address
from dev.shell import CACHE, run

USER, PASSWORD = "ann", "index-Pa55word"
_LOGIN = "Basic " + base64.b64encode(f"{USER}:{PASSWORD}".encode()).decode()


@dataclass
class Index:
    address: str = ""
    requests: list[str] = field(default_factory=list)

    @property
    def url(self) -> str:
        return f"http://{self.address}/simple"

    @property
    def url_with_login(self) -> str:
        return f"http://{USER}:{PASSWORD}@{self.address}/simple"


@contextmanager
def package_index(host: str, *folders: Path) -> Iterator[Index]:
    """Serves the wheels that the folders hold at the time of each request, on loopback or the link to the node."""
    index = Index()

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self) -> None:
            index.requests.append(self.path)
            status, body = _answer(self.path, folders) if self.headers["Authorization"] == _LOGIN else (401, b"")
            self.send_response(status)
            self.send_header("Content-Type", "text/html")
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            with suppress(ConnectionError):
                self.wfile.write(body if self.command == "GET" else b"")

        do_HEAD = do_GET

        def log_message(self, *_: object) -> None:
            pass

    with ThreadingHTTPServer((listening_address(host), 0), Handler) as server:
        index.address = f"{host}:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=[0.05], daemon=True).start()
        try:
            yield index
        finally:
            server.shutdown()


def _answer(path: str, folders: Sequence[Path]) -> tuple[int, bytes]:
    wheels = {wheel.name: wheel for folder in folders for wheel in folder.glob("*.whl")}
    name = path.rstrip("/").rpartition("/")[2]
    if name in wheels:
        return 200, wheels[name].read_bytes()
    links = [
        f'<a href="/files/{file}#sha256={hashlib.sha256(wheel.read_bytes()).hexdigest()}">{file}</a>'
        for file, wheel in wheels.items()
        if re.sub(r"[_.]+", "-", file.partition("-")[0]).lower() == name
    ]
    return 200 if links else 404, "\n".join(links).encode()


def make_wheel(
    folder: Path, name: str, version: str, *requires: str, files: Mapping[str, str] | None = None, script: str = ""
) -> Path:
    """A package whose module has `VERSION`. Its program, if `script` names one, prints that."""
    module = name.replace("-", "_")
    info = f"{module}-{version}.dist-info"
    extras = {extra for each in requires for extra in re.findall(r"extra == '(\w+)'", each)}
    metadata = ["Metadata-Version: 2.1", f"Name: {name}", f"Version: {version}"]
    metadata += [*(f"Requires-Dist: {each}" for each in requires), *(f"Provides-Extra: {each}" for each in extras)]
    contents = {
        f"{module}/__init__.py": f"VERSION = {version!r}\n\ndef main():\n    print({name!r}, VERSION)\n",
        f"{info}/METADATA": "\n".join(metadata) + "\n",
        f"{info}/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\nTag: py3-none-any\n",
        **({f"{info}/entry_points.txt": f"[console_scripts]\n{script} = {module}:main\n"} if script else {}),
        **(files or {}),
    }
    contents[f"{info}/RECORD"] = "".join(f"{path},,\n" for path in (*contents, f"{info}/RECORD"))
    folder.mkdir(parents=True, exist_ok=True)
    with zipfile.ZipFile(wheel := folder / f"{module}-{version}-py3-none-any.whl", "w") as archive:
        for path, text in contents.items():
            archive.writestr(zipfile.ZipInfo(path), text)
    return wheel


def downloaded_wheels(requirements: Sequence[str], python: str, machine: str) -> Path:
    """A folder of real wheels for a Linux with this Python, which the host's pip downloads once."""
    key = hashlib.sha256(repr((sorted(requirements), python, machine)).encode()).hexdigest()[:16]
    folder = CACHE / "wheels" / key
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "whole").exists():
            platforms = [f"--platform=manylinux{glibc}_{machine}" for glibc in ("2014", "_2_24", "_2_27", "_2_28")]
            options = ("--quiet", "--only-binary=:all:", f"--python-version={python}", f"--dest={folder}")
            run(sys.executable, "-m", "pip", "download", *options, *platforms, *requirements)
            (folder / "whole").touch()
    return folder
