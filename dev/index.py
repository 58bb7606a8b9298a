"""A Python package index with a password, for tests and benchmarks, and the wheels that it serves."""

import base64
import hashlib
import platform
import re
import sys
import threading
import zipfile
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

from filelock import FileLock

from dev.cluster import PYTHON_IMAGE, listening_address
from dev.kube import Kube
from dev.shell import CACHE, run, wait_for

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

    def for_this_machine(self, cache: Path) -> dict[str, str]:
        """Variables that turn the host's uv to this index, and away from the user's settings and cache."""
        host = self.address.rpartition(":")[0]
        url = self.url_with_login.replace(host, listening_address(host))
        folders = {"XDG_CACHE_HOME": str(cache), "XDG_CONFIG_HOME": str(cache), "UV_CACHE_DIR": str(cache / "uv")}
        return {"UV_DEFAULT_INDEX": url, "no_proxy": listening_address(host), **folders}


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


def downloaded_wheels(requirements: Sequence[str], python: str) -> Path:
    """A folder of real wheels, which the host's pip downloads once, for this version of Python in a pod."""
    machine = platform.machine().replace("arm64", "aarch64")
    platforms = [f"--platform=manylinux{glibc}_{machine}" for glibc in ("2014", "_2_24", "_2_26", "_2_27", "_2_28")]
    options = ["--quiet", "--only-binary=:all:", f"--python-version={python}", *platforms, *requirements]
    folder = CACHE / "wheels" / hashlib.sha256(repr(options).encode()).hexdigest()[:16]
    folder.mkdir(parents=True, exist_ok=True)
    with FileLock(folder / "lock"):
        if not (folder / "whole").exists():
            run(sys.executable, "-m", "pip", "download", f"--dest={folder}", *options)
            (folder / "whole").touch()
    return folder


def python_of_pods(kube: Kube) -> str:
    """The version that `python:3.12-slim` really has. A stand-in has that of the host's distribution."""
    container = {"name": "main", "image": PYTHON_IMAGE, "command": ["python3", "--version"]}
    spec = {"restartPolicy": "Never", "automountServiceAccountToken": False, "containers": [container]}
    kube.create({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "python"}, "spec": spec})
    wait_for(lambda: kube.get("pod", "python")["status"]["phase"] == "Succeeded", "Python's version", 240)
    version = kube.pod_log("python", "main").split()[1]
    kube.delete("pod", "python")
    return version


def index_secret(url: str, name: str = "tidemill-index", **more: str) -> dict[str, Any]:
    data = {"UV_DEFAULT_INDEX": url, **more}
    return {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": name}, "stringData": data}
