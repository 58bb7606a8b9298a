"""The worker program as process 1 of its own namespaces on this machine, for tests and benchmarks."""

import os
import select
import shutil
import signal
import subprocess
import sys
from collections.abc import Callable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from tidemill.api.base import Json
from tidemill.api.task import Task
from tidemill.engine.jobs.command import launch
from tidemill.engine.jobs.manifest import JobKey, job_manifest
from tidemill.engine.jobs.worker_pod import Split, split_job, worker_spec
from tidemill.local.machine import expand
from tidemill.protocol import TERMINATION_LOG
from tidemill.runner.worker_protocol import Encoder, Grant, GrantId, Listed, Parser, Report, Result

SECRET = "0123456789abcdef"
_OWNER: Any = SimpleNamespace(name="run", uid="1", namespace="team", spec={"workflow": "w"}, owner_reference=dict)
_UNSHARE = ("unshare", "--map-root-user", "--net", "--pid", "--fork", "--mount-proc", "--kill-child")
# A /dev of its own, with the termination message's file, and the chosen shell in the place of /bin/sh.
_AS_CONTAINER = f"""set -e
mkdir "$1/dev"
mount -t tmpfs -o size=64m tmpfs "$1/dev"
for name in null zero urandom; do touch "$1/dev/$name"; mount --bind /dev/$name "$1/dev/$name"; done
mkdir "$1/dev/shm"
ln -s /proc/self/fd/1 "$1/dev/stdout"
ln -s /proc/self/fd/2 "$1/dev/stderr"
ln -s "$1/message" "$1{TERMINATION_LOG}"
mount --rbind "$1/dev" /dev
mount --bind "$2" /bin/sh
PATH=$3
shift 3
exec "$@"
"""


def job_of(context: Json | None = None, **fields: Any) -> Json:
    task = Task.model_validate({"name": "load", "image": "debian", **fields})
    return job_manifest(JobKey(_OWNER, "load", 1), task, launch(task, context or {}), {}, context or {})


def split_of(index: int = 0, context: Json | None = None, timeout: int = 0, **fields: Any) -> Split:
    return split_job(job_of(context, **fields), GrantId("load", index, 1, 1), timeout)


class LocalWorker:
    """`variables` are those that the cluster would add to the pod's, such as a Secret's."""

    def __init__(
        self,
        folder: Path,
        shell: str = "dash",
        spec: Json | None = None,
        variables: Mapping[str, str] = {},
        change: Callable[[list[str]], list[str]] = list,
        python: str = os.environ.get("TIDEMILL_TEST_PYTHON", sys.executable),
    ) -> None:
        (main,) = worker_spec(spec or split_of(shell="true").spec, SECRET)["containers"]
        env = {"PATH": os.environ["PATH"], "TMPDIR": str(folder), **variables}
        for each in main["env"]:
            env |= {each["name"]: expand(each["value"], env)} if "value" in each else {}
        words = change([expand(word, env) for word in (*main["command"], *main["args"])])
        self.folder, self.reports, self._parser = folder, list[Report](), Parser(SECRET)
        self._python = python
        self.results: dict[GrantId, Result] = {}
        (folder / "message").touch()
        with (folder / "stdout").open("wb") as stdout:
            self.process = subprocess.Popen(
                [*_UNSHARE, "sh", "-c", _AS_CONTAINER, "sh", folder, _path_of(shell), self._programs(shell), *words],
                env=env,
                cwd="/",
                stdin=subprocess.PIPE,
                stdout=stdout,
                stderr=subprocess.PIPE,
                bufsize=0,
                start_new_session=True,
            )
        assert self.process.stdin and self.process.stderr
        self._stdin, self._stderr = self.process.stdin, self.process.stderr
        os.set_blocking(self._stdin.fileno(), False)
        self.encoder, self.stderr, self._term, self._granted = Encoder(0), bytearray(), 0, 0

    def _programs(self, shell: str) -> str:
        own = self.folder / "bin"
        own.mkdir()
        (own / "python3").write_text(f'#!/bin/sh\nexec {self._python} "$@"')
        (own / "python3").chmod(0o755)
        if shell != "busybox":
            return f"{own}:{os.environ['PATH']}"
        for applet in subprocess.check_output(["busybox", "--list"], text=True).split():
            (own / applet).symlink_to(_path_of("busybox"))
        return str(own)

    def hello(self, term: int | None = None) -> Listed:
        """Begins a new connection."""
        self._term = term = term or self._term + 1
        self.encoder = Encoder(term)
        self.reports.clear()
        self.send(self.encoder.hello(datetime.now(UTC)))
        self.wait_for(lambda: self.heard(Listed))
        listed: Listed = self.heard(Listed)[0]
        return listed

    def grant(self, **fields: Any) -> GrantId:
        self._granted += 1
        return self.give(split_of(self._granted, **fields).grant)

    def give(self, grant: Grant) -> GrantId:
        self.send(self.encoder.grant(grant))
        return grant.id

    def run(self, **fields: Any) -> Result:
        return self.result(self.grant(**fields))

    def result(self, id: GrantId) -> Result:
        self.wait_for(lambda: id in self.results)
        return self.results[id]

    def heard(self, kind: type) -> list[Any]:
        return [each for each in self.reports if isinstance(each, kind)]

    def send(self, data: bytes) -> None:
        rest = memoryview(data)
        while rest:
            readable, writable, _ = select.select([self._stderr], [self._stdin], [], 120)
            if readable and not self._read():
                raise EOFError("the worker has ended")
            if not readable and not writable:
                raise TimeoutError("the worker reads nothing")
            rest = rest[os.write(self._stdin.fileno(), rest) :] if writable else rest

    def wait_for(self, condition: Callable[[], object], seconds: int = 120) -> None:
        silent = 0
        while not condition():
            if not select.select([self._stderr], [], [], 0.02)[0]:
                if (silent := silent + 1) > seconds * 50:
                    raise TimeoutError(f"after {self.reports[-3:]}, with the log {self.stdout[-1000:]!r}")
            elif not self._read() and not condition():
                raise EOFError(f"the worker has ended: {(self.folder / 'message').read_text()} {self.stderr[-500:]!r}")

    def _read(self) -> bool:
        chunk = os.read(self._stderr.fileno(), 65536)
        self.stderr += chunk
        reports = self._parser.feed(chunk)
        self.reports += reports
        self.results |= {each.id: each for each in reports if isinstance(each, Result)}
        return bool(chunk)

    @property
    def stdout(self) -> bytes:
        return (self.folder / "stdout").read_bytes()

    def signal(self, number: int = signal.SIGTERM) -> None:
        """As the kubelet does, to process 1."""
        os.kill(int(Path(f"/proc/{self.process.pid}/task/{self.process.pid}/children").read_text()), number)

    def exit_code(self) -> int:
        while select.select([self._stderr], [], [], 120)[0] and self._read():
            pass
        return self.process.wait(10)

    def close(self) -> None:
        self.process.kill()
        self.process.wait()
        self._stdin.close()
        self._stderr.close()


def _path_of(program: str) -> str:
    return shutil.which(program) or program
