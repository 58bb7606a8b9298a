"""Runs the table through both programs, and prints what the mocks saw. It needs network and mount namespaces."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import yaml
from click.testing import CliRunner

from dev.shell import PROGRAMS
from tests.integration.kubeconfig.mocks import Mock, Provider, Proxy, Socks
from tests.integration.kubeconfig.table import CA, TABLE
from tidemill.cli.main import main

SERVICE_ACCOUNT = Path("/var/run/secrets/kubernetes.io/serviceaccount")
SEARCH_PATH = os.environ["PATH"]


def furnish_namespaces(scratch):
    (scratch / "hosts").write_text("127.0.0.1 localhost api.corp.test\n")
    for command in (
        ["ip", "link", "set", "lo", "up"],
        ["ip", "address", "add", "192.0.2.7/32", "dev", "lo"],
        ["ip", "address", "add", "2001:db8::7/128", "dev", "lo", "nodad"],
        ["mount", "--no-mtab", "--bind", scratch / "hosts", "/etc/hosts"],
        ["mount", "--no-mtab", "-t", "tmpfs", "tmpfs", "/var/run"],
    ):
        subprocess.run(command, check=True)
    SERVICE_ACCOUNT.mkdir(parents=True)
    for name, content in {"token": "of-the-pod\n", "ca.crt": CA, "namespace": "of-the-pod"}.items():
        (SERVICE_ACCOUNT / name).write_text(content)


def kubectl(flags):
    # This command makes one request, with no discovery before it.
    done = subprocess.run([PROGRAMS / "kubectl", "create", "configmap", "x", *flags], capture_output=True, text=True)
    return done.returncode, done.stderr


def tidemill(flags):
    done = CliRunner().invoke(main, ["list", "pools", *flags])
    return done.exit_code, done.stderr


def observe(case, program, mocks, folder):
    def with_ports(text):
        for name, mock in mocks.items():
            text = text.replace(f"@{name}@", str(mock.port))
        return text

    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    os.chdir(folder)
    for name, content in case.files.items():
        Path(name).parent.mkdir(parents=True, exist_ok=True)
        Path(name).write_text(with_ports(content if isinstance(content, str) else yaml.safe_dump(content)))
        Path(name).chmod(0o700)
    pod = {"KUBERNETES_SERVICE_HOST": "192.0.2.7", "KUBERNETES_SERVICE_PORT": "@ipv4@"} if case.in_pod else {}
    env = {"PATH": SEARCH_PATH, "HOME": str(folder), "KUBECONFIG": "config", **pod, **case.env}
    os.environ.clear()
    os.environ.update({name: with_ports(value) for name, value in env.items()})
    for name, mock in mocks.items():
        mock.reset(case.refusals.get(name, ()))

    code, said = program(case.flags)
    # A second call is always kubectl's, which shows that it is still logged in.
    codes = [code, *(kubectl(case.flags)[0] for _ in range(case.calls - 1))]
    seen = {name: mock.seen for name, mock in mocks.items() if mock.seen}
    if Path("runs").exists():
        seen["plugin"] = [json.loads(Path("info").read_text()), sorted(set(Path("runs").read_text().splitlines()))]
    return {"failed": any(codes), "said": said, "seen": seen}


if __name__ == "__main__":
    scratch = Path(sys.argv[1])
    furnish_namespaces(scratch)
    mocks = {
        "api": Mock(),
        "other": Mock(),
        "plain": Mock(names=()),
        "named": Mock(names=["inner.test"]),
        "ipv4": Mock(host="192.0.2.7"),
        "ipv6": Mock(host="2001:db8::7"),
        "provider": Mock(Provider),
        "proxy": Mock(Proxy, names=()),
        "tls_proxy": Mock(Proxy),
        "socks": Mock(Socks, names=()),
    }
    results = {
        name: [observe(case, program, mocks, scratch / "case") for program in (kubectl, tidemill)]
        for name, case in TABLE.items()
    }
    print(json.dumps(results))
