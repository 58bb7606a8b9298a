"""Installs the programs that the tooling runs, from conda-forge and apt, outside the checkout."""

import asyncio
import os
import platform
import re
import shlex
import shutil
from collections.abc import Coroutine
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any, TypeVar

import rattler
from rattler.exceptions import SolverError
from rattler.platform import SubdirLiteral

from dev.shell import CACHE, PROGRAMS, DevError, attempt, lock, run, say

KUBERNETES = "1.34.3"
SERVER = f"kubernetes-server=={KUBERNETES}"
OLDEST_SERVER = "kubernetes-server==1.30.3"
PACKAGES = {
    "coredns": "coredns==1.8.4",
    "helm": "kubernetes-helm==4.2.0",
    "helm-3": "kubernetes-helm==3.19.0",
    "kind": "kubernetes-kind==0.31.0",
    "kubectl": f"kubernetes-client=={KUBERNETES}",
    "kube-apiserver": SERVER,
    "kube-apiserver-1.30": OLDEST_SERVER,
    "kube-controller-manager": SERVER,
    "kube-controller-manager-1.30": OLDEST_SERVER,
    "kube-proxy": SERVER,
    "kube-scheduler": SERVER,
    "kubelet": SERVER,
    "weed": "seaweedfs==4.18",
}
MYSQL, POSTGRES = "mysql-server==8.4.2", "postgresql==17.6"
# For root, database servers run as another user, who cannot enter root's home.
SERVERS = Path("/var/cache/tidemill") if os.geteuid() == 0 else CACHE / "conda"
T = TypeVar("T")


def require(*programs: str) -> None:
    """Put these programs into PROGRAMS, unless their pinned packages are already behind them."""
    with lock("programs"):
        for program in programs:
            package = PACKAGES[program]
            prefix = CACHE / "conda" / package.replace("==", "-")
            executable, launcher = prefix / "bin" / re.sub(r"-[\d.]+$", "", program), PROGRAMS / program
            if launcher.exists() and str(executable) in launcher.read_text() and executable.exists():
                continue
            say(f"Installing {program}")
            emulator = _finish(_install(package, prefix))
            PROGRAMS.mkdir(exist_ok=True)
            launcher.write_text(f'#!/bin/sh\nexec {shlex.join([*emulator, str(executable)])} "$@"\n')
            launcher.chmod(0o755)


def require_server(package: str) -> Path | None:
    """The package's `bin` folder, or None if conda-forge has no build for this machine.

    Servers are never emulated, since they start programs of their own.
    """
    prefix = SERVERS / package.replace("==", "-")
    with lock(prefix.name):
        if not (prefix / ".installed").exists():
            try:
                records = _finish(_solve(package))
            except SolverError:
                return None
            say(f"Installing {prefix.name}")
            _finish(_link(records, prefix))
            (prefix / ".installed").touch()
    return prefix / "bin"


def has_busybox() -> bool:
    """Only Linux distributions have it, so it is installed only where apt can be used."""
    if not shutil.which("busybox") and can_use_apt():
        require_debian("busybox-static")
    return shutil.which("busybox") is not None


def require_etcd() -> None:
    """Debian 13's build. Debian 12's and conda-forge's cannot report a watch's progress, which Kubernetes needs."""
    root, launcher = CACHE / "debian" / "etcd", PROGRAMS / "etcd"
    require_debian("mmdebstrap", "debian-archive-keyring")
    with lock("programs"):
        if not launcher.exists():
            say("Installing etcd")
            shutil.rmtree(root, ignore_errors=True)
            root.mkdir(parents=True)
            run("mmdebstrap", "--variant=extract", "--include=etcd-server", "trixie", root)
            PROGRAMS.mkdir(exist_ok=True)
            launcher.unlink(missing_ok=True)
            launcher.symlink_to(root / "usr/bin/etcd")


def can_use_apt() -> bool:
    return os.geteuid() == 0 and shutil.which("apt-get") is not None


def require_debian(*packages: str) -> None:
    with lock("apt"):
        found = attempt("dpkg-query", "--show", "--showformat=${db:Status-Status}\n", *packages)
        if found.stdout.split() == ["installed"] * len(packages):
            return
        say(f"Installing {', '.join(packages)} with apt")
        run("apt-get", "update", "-qq")
        run(
            "apt-get", "install", "-qq", "--no-install-recommends", *packages, env={"DEBIAN_FRONTEND": "noninteractive"}
        )


async def _install(package: str, prefix: Path) -> list[str]:
    """Install a package, and return the command that its programs must be run under."""
    emulator = []
    try:
        records = await _solve(package)
    except SolverError as error:
        if platform.machine() != "aarch64" or not can_use_apt():
            raise DevError(f"conda-forge has no {package} for this machine: {error}") from error
        # No Arm build is on offer, so the x86-64 one is emulated. etcd, containerd and all containers stay native.
        require_debian("qemu-user", "libc6-amd64-cross", "libgcc-s1-amd64-cross")
        emulator = ["qemu-x86_64", "-L", "/usr/x86_64-linux-gnu"]
        records = await _solve(package, ["linux-64", "noarch"])
    await _link(records, prefix)
    return emulator


def _finish(work: Coroutine[Any, Any, T]) -> T:
    """In a thread, since a benchmark asks for programs while its own event loop runs."""
    with ThreadPoolExecutor() as thread:
        return thread.submit(asyncio.run, work).result()


async def _solve(package: str, platforms: list[SubdirLiteral] | None = None) -> list[rattler.RepoDataRecord]:
    machine = rattler.VirtualPackage.detect()
    return await rattler.solve(["conda-forge"], [package], platforms=platforms, virtual_packages=machine)


async def _link(records: list[rattler.RepoDataRecord], prefix: Path) -> None:
    await rattler.install(records, prefix, cache_dir=CACHE / "conda" / "packages", show_progress=False)
