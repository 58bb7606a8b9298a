"""The control plane of the oldest Kubernetes that the manual claims, on loopback and with no node."""

import socket
import subprocess
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from dev.native.config import write_credentials, write_keys
from dev.shell import KUBECONFIG, PROGRAMS, DevError, attempt, wait_for
from dev.tools import require, require_etcd

_HOST = "127.0.0.1"
_API_SERVER, _CONTROLLERS = "kube-apiserver-1.30", "kube-controller-manager-1.30"


@contextmanager
def oldest_server(folder: Path) -> Iterator[Path]:
    """Keeps its keys, data and logs in the empty folder, and gives its kubeconfig."""
    require("kubectl", _API_SERVER, _CONTROLLERS)
    require_etcd()
    with ExitStack() as taken:
        ports = [taken.enter_context(socket.create_server((_HOST, 0))).getsockname()[1] for _ in range(3)]
    port, etcd, peers = ports[0], f"http://{_HOST}:{ports[1]}", f"http://{_HOST}:{ports[2]}"
    write_keys(folder, _HOST)
    write_credentials(folder, f"{_HOST}:{port}")
    kubeconfig, processes = folder / KUBECONFIG.name, dict[str, subprocess.Popen[bytes]]()

    def spawn(program: str, *arguments: str) -> None:
        with (folder / f"{program}.log").open("w") as log:
            processes[program] = subprocess.Popen([PROGRAMS / program, *arguments], cwd=folder, stdout=log, stderr=log)

    def ready() -> bool:
        for program, process in processes.items():
            if process.poll() is not None:
                raise DevError(f"{program} exited:\n{(folder / f'{program}.log').read_text()[-2000:]}")
        return not attempt("kubectl", "--kubeconfig", kubeconfig, "get", "--raw=/readyz").returncode

    try:
        urls = f"--listen-client-urls={etcd}", f"--advertise-client-urls={etcd}", f"--listen-peer-urls={peers}"
        spawn("etcd", *urls, "--unsafe-no-fsync")
        spawn(
            _API_SERVER,
            *(f"--etcd-servers={etcd}", f"--secure-port={port}", f"--bind-address={_HOST}"),
            *(f"--advertise-address={_HOST}", "--endpoint-reconciler-type=none"),
            *("--tls-cert-file=tls.crt", "--tls-private-key-file=tls.key", "--token-auth-file=tokens.csv"),
            *("--service-account-key-file=sa.key", "--service-account-signing-key-file=sa.key"),
            *("--service-account-issuer=https://kubernetes.default.svc", "--authorization-mode=RBAC"),
            "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
        )
        wait_for(ready, "the oldest API server", timeout=300, interval=0.5)
        controllers = "--controllers=garbagecollector,clusterrole-aggregation"
        spawn(_CONTROLLERS, f"--kubeconfig={kubeconfig}", controllers, "--leader-elect=false", "--secure-port=0")
        yield kubeconfig
    finally:
        for process in processes.values():
            process.kill()
            process.wait()
