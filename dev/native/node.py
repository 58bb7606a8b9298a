"""Starts and stops the node from the host's side."""

import os
import shutil
import signal
import socket
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

from dev.cluster import Cluster
from dev.native import config, images
from dev.native.config import HOST_IP, NODE_IP, NODE_SCRIPT, POD_NETWORK, SERVICE_IP
from dev.shell import STATE, DevError, attempt, environment, lock, run, say, wait_for
from dev.tools import require, require_debian, require_etcd

DEBIAN_PACKAGES = (
    *("containerd", "runc", "containernetworking-plugins", "iproute2", "iptables", "openssl", "procps"),
    *("buildah", "mmdebstrap", "busybox-static", "ca-certificates"),
)
LINK = "tidemill0"
PID_FILE = STATE / "pid"
READY_FILE = STATE / "ready"
CGROUPS = Path("/sys/fs/cgroup")


class NativeNode(Cluster):
    """etcd, the control plane, containerd and a kubelet in private namespaces, joined to the host by one link."""

    provider = "native"

    def start(self) -> None:
        if _supervisor() and READY_FILE.exists():
            return
        require_debian(*DEBIAN_PACKAGES)
        require("kube-apiserver", "kube-controller-manager", "kube-scheduler", "kubelet", "kube-proxy", "coredns")
        require_etcd()
        self.stop()
        say(f"Starting a Kubernetes node, with its logs in {STATE}")
        STATE.mkdir(mode=0o700)
        config.write()
        _connect(_spawn())
        with lock("image"):
            stand_ins = images.stand_ins()
            wait_for(_ready, f"the node to become ready: see the logs in {STATE}", timeout=400, interval=1)
            for name in stand_ins:
                self._load(name)
        run("kubectl", "create", "--filename", STATE / "storage-class.json")
        READY_FILE.touch()

    def stop(self) -> None:
        if supervisor := _supervisor():
            os.kill(supervisor, signal.SIGKILL)
            wait_for(
                lambda: not attempt("pgrep", "--runstates=R,S,D", "--session", str(supervisor)).stdout,
                "the node to stop",
                timeout=60,
            )
        # Sockets that have yet to time out keep the network namespace, and so the link, after its last process.
        if LINK in dict(socket.if_nameindex()).values():
            attempt("ip", "link", "delete", LINK)
        if STATE.exists():
            shutil.rmtree(STATE)

    def build_image(self, name: str, sources: Path) -> None:
        images.build(name, sources)
        self._load(name)

    def host_address(self) -> str:
        return HOST_IP

    def on_node(self, *command: str) -> str:
        if not (supervisor := _supervisor()):
            raise DevError("the node is not running: start it with `make up`")
        init = run("pgrep", "--parent", str(supervisor)).strip()
        return run("nsenter", "--target", init, "--mount", "--pid", "--net", *command)

    def _load(self, name: str) -> None:
        archive = STATE / "image.tar"
        images.export(name, archive, without=self.containerd("content", "list", "--quiet").split())
        self.containerd("images", "import", str(archive))
        archive.unlink()


def _supervisor() -> int | None:
    """The `unshare` process whose death ends the node. A stale file may name a stranger, so check the command."""
    with suppress(FileNotFoundError, ProcessLookupError):
        pid = int(PID_FILE.read_text())
        if bytes(NODE_SCRIPT) in Path(f"/proc/{pid}/cmdline").read_bytes().split(b"\0"):
            return pid
    return None


def _spawn() -> int:
    namespaces = ("--mount", "--pid", "--net", "--cgroup", "--uts", "--ipc")
    command = ["unshare", *namespaces, "--fork", "--kill-child", "--mount-proc", "bash", str(NODE_SCRIPT)]
    if (CGROUPS / "cgroup.controllers").exists():
        # Only the node's first process enters the cgroup, so that it can leave it empty by moving to a leaf.
        enter = 'echo $$ >"$0/cgroup.procs" && exec unshare --cgroup "$@"'
        command[-2:-2] = ["sh", "-c", enter, str(_delegated_cgroup())]
        command.remove("--cgroup")
    with (STATE / "node.log").open("w") as log:
        python = os.path.realpath(sys.executable)  # the node outlives the virtual environment
        env = {**environment(), "NODE_IP": NODE_IP, "SERVICE_IP": SERVICE_IP, "PYTHON": python}
        process = subprocess.Popen(
            command, cwd=STATE, env=env, stdin=subprocess.DEVNULL, stdout=log, stderr=log, start_new_session=True
        )
    PID_FILE.write_text(str(process.pid))
    wait_for(lambda: attempt("pgrep", "--parent", str(process.pid)).stdout, f"the node: see {log.name}", timeout=10)
    return process.pid


def _delegated_cgroup() -> Path:
    """A new v2 cgroup for the node, as near to the caller's own as the kubelet's controllers can be had."""
    own = Path(Path("/proc/self/cgroup").read_text().rpartition("::/")[2].strip())
    for ancestor in (own, *own.parents):
        with suppress(OSError):
            (CGROUPS / ancestor / "cgroup.subtree_control").write_text("+cpu +cpuset +memory +pids")
            cgroup = CGROUPS / ancestor / "tidemill"
            for leftover, _, _ in os.walk(cgroup, topdown=False):
                Path(leftover).rmdir()
            cgroup.mkdir()
            return cgroup
    raise DevError(f"no cgroup under {CGROUPS} can delegate cpu, cpuset, memory and pids: use Docker instead")


def _connect(supervisor: int) -> None:
    # The unreachable routes outlive the node, so that a client left running sends nothing to the default gateway.
    commands = f"""
        route replace unreachable {HOST_IP}/32 metric 9999
        route replace unreachable {NODE_IP}/32 metric 9999
        route replace unreachable {POD_NETWORK} metric 9999
        link add {LINK} type veth peer name eth0 netns {supervisor}
        address add {HOST_IP}/30 dev {LINK}
        link set {LINK} up
        route add {NODE_IP}/32 dev {LINK}
        route add {POD_NETWORK} via {NODE_IP} dev {LINK}
    """
    run("ip", "-batch", "-", stdin=commands)


def _ready() -> bool:
    if not _supervisor():
        raise DevError(f"the node stopped:\n{(STATE / 'node.log').read_text()}")
    found = attempt("kubectl", "get", "node/node", "serviceaccount/default", "--output=json", "--request-timeout=5s")
    return found.returncode == 0 and "KubeletReady" in found.stdout
