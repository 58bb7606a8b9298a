"""`make up` and `make down`, against scripts that stand in for docker, kind and kubectl."""

import subprocess
import sys

import pytest

from dev.cluster import BUSYBOX_IMAGE, DOCKER_HOST_NAME, PYTHON_IMAGE
from dev.shell import ROOT
from dev.tools import KUBERNETES

# The file `node` holds the state of the node's container.
PROGRAM = """#!/bin/sh
cd "$HOME"
echo "${0##*/} $*" >> calls
state=; [ ! -e node ] || read -r state < node
case "${0##*/} $*" in
  "docker version") [ ! -e fault ] || { read -r fault < fault; echo "$fault" >&2; exit 1; } ;;
  "kind get clusters") [ -z "$state" ] || echo tidemill ;;
  "kind create "*) echo running > node; : > images; : > "$KUBECONFIG" ;;
  "kind delete "*) : > node ;;
  "docker start "*) [ "$state" = exited ] && echo running > node ;;
  "docker unpause "*) [ "$state" = paused ] && echo running > node ;;
  *State.Status*) echo "$state" ;;
  *Gateway*) read -r gateway < gateway; echo "$gateway" ;;
  *"crictl pull "*) echo "$5" >> images ;;
  *"images list"*) while read -r image; do echo "$image"; done < images ;;
  "kubectl "*) [ "$state" = running ] ;;
  *) exit 2 ;;
esac
"""
# Nothing is installed, and the native node only says that it was called.
PRELUDE = """
import os, runpy, dev.tools
dev.tools.require = lambda *programs: None
dev.tools.can_use_apt = lambda: os.path.exists(os.path.expanduser("~/root"))
from dev.native.node import NativeNode
NativeNode.start = NativeNode.stop = lambda self: print("native")
from dev.providers import Kind
"""
STOPPED = "Cannot connect to the Docker daemon at unix:///var/run/docker.sock. Is the docker daemon running?"
FORBIDDEN = "permission denied while trying to connect to the Docker daemon socket at unix:///var/run/docker.sock"


@pytest.fixture
def home(tmp_path):
    (tmp_path / "bin").mkdir()
    for name in ("docker", "kind", "kubectl"):
        (tmp_path / "bin" / name).write_text(PROGRAM)
        (tmp_path / "bin" / name).chmod(0o755)
    return tmp_path


@pytest.fixture
def dev(home):
    def dev(*arguments, code="runpy.run_module('dev', run_name='__main__')", fails=False):
        command, env = [sys.executable, "-c", PRELUDE + code, *arguments], {"HOME": home, "PATH": home / "bin"}
        done = subprocess.run(command, env=env, cwd=ROOT, capture_output=True, text=True, timeout=120)
        assert done.returncode == fails, done.stderr
        return done.stdout + done.stderr

    return dev


def test_a_new_node_has_the_pinned_version_and_pulls_the_tasks_images_once(dev, home):
    dev("up")
    dev("up")
    (create,) = (call for call in (home / "calls").read_text().splitlines() if call.startswith("kind create"))
    assert f"--image kindest/node:v{KUBERNETES}@sha256:" in create
    assert (home / "images").read_text().split() == [BUSYBOX_IMAGE, PYTHON_IMAGE]


@pytest.mark.parametrize("state", ["exited", "paused"])
def test_a_stopped_node_is_started(dev, home, state):
    dev("up")
    (home / "node").write_text(f"{state}\n")
    assert f"which is {state}" in dev("up")
    assert (home / "node").read_text() == "running\n"


@pytest.mark.parametrize(
    ("fault", "told"), [(FORBIDDEN, "may not open Docker's socket"), (STOPPED, "Start it"), (None, "is not installed")]
)
def test_the_user_is_told_what_is_wrong_with_docker(dev, home, fault, told):
    if fault:
        (home / "fault").write_text(f"{fault}\n")
    else:
        (home / "bin/docker").unlink()
    assert told in dev("up", fails=True)


def test_the_provider_is_kept_until_the_cluster_is_removed(dev, home):
    (home / "root").touch()
    (home / "fault").write_text(f"{STOPPED}\n")
    assert "native" in dev("up")
    (home / "fault").unlink()
    assert "native" in dev("up")
    assert "native" in dev("down")

    assert "Starting a kind cluster" in dev("up")
    (home / "fault").write_text(f"{STOPPED}\n")
    for command in ("up", "down"):
        assert "the cluster runs on kind, but Docker does not answer" in dev(command, fails=True)


# No machine has an address of 192.0.2.0/24, which is set aside for documentation.
@pytest.mark.parametrize(("gateway", "host"), [("127.0.0.1", "127.0.0.1"), ("192.0.2.1", DOCKER_HOST_NAME)])
def test_pods_reach_the_host_by_the_bridge_or_else_by_dockers_name_for_it(dev, home, gateway, host):
    (home / "gateway").write_text(f"{gateway}\n")
    assert dev(code="print(Kind().host_address())") == f"{host}\n"
