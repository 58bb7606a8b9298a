"""Packages from an index on the host, and the full example."""

import json
import tomllib

import psycopg

from dev.cluster import listening_address
from dev.index import PASSWORD, USER, downloaded_wheels, index_secret, make_wheel, package_index, python_of_pods
from dev.shell import ROOT, run
from tests.e2e.servers import host_address, postgres_server

EXAMPLE = ROOT / "examples" / "revenue"
WORKFLOW = """
apiVersion: tidemill.dev/v1
kind: Workflow
metadata: {name: shop}
spec:
  defaults: {image: "python:3.12-slim"}
  tasks:
    - {name: function, python: "import alpha; print(alpha.VERSION)"}
    - {name: program, shell: alpha, code: true}
"""


def left_in(ns):
    return sorted(each["metadata"]["name"] for kind in ("workflows", "workflowruns") for each in ns.list(kind))


def test_packages_are_installed_once_from_a_private_index(ns, server, tmp_path):
    wheels, project, host = tmp_path / "wheels", tmp_path / "shop", host_address()
    make_wheel(wheels, "alpha", "1.0", script="alpha")
    project.mkdir()
    (project / "shop.yaml").write_text(WORKFLOW)
    (project / "requirements.txt").write_text("alpha\r\ntidemill\r\n", encoding="utf-16")
    with package_index(host, wheels) as index:
        ns.apply(index_secret(index.url))
        assert "Would install requirements.txt" in ns.tidemill("deploy", project, "--dry-run").stderr
        assert index.requests == []

        refused = ns.tidemill("deploy", project, check=False)
        assert refused.returncode == 1
        assert "401 Unauthorized" in refused.stderr
        ns.wait(lambda: left_in(ns) == [], "the failed install to go")

        ns.apply(index_secret(index.url, netrc=f"machine {host} login {USER} password {PASSWORD}"))
        assert "alpha 1.0" in ns.tidemill("deploy", project).stderr
        ns.wait(lambda: left_in(ns) == ["shop"], "the install to go")
        assert PASSWORD not in json.dumps(ns.get("workflow", "shop"))

    make_wheel(wheels, "alpha", "2.0", script="alpha")
    (project / "helper.py").write_text("EDITED = True\n")
    assert "Installing" not in ns.tidemill("deploy", project).stderr
    assert ns.finished(first := ns.start("shop"))["status"]["phase"] == "Succeeded"
    # A log also says so if its pod had to wait for the server.
    assert "1.0" in ns.logs(first, "function").splitlines()
    assert "alpha 1.0" in ns.logs(first, "program").splitlines()

    with package_index(host, wheels) as index:
        ns.apply(index_secret(index.url_with_login, "another"))
        assert "alpha 1.0 -> 2.0" in ns.tidemill("deploy", project, "--upgrade", "--index-secret=another").stderr
    assert "1 unchanged" in ns.tidemill("deploy", project).stdout
    assert ns.tidemill("packages", "shop").stdout.splitlines()[1:] == ["alpha==2.0"]
    assert ns.tidemill("packages", first).stdout.splitlines()[1:] == ["alpha==1.0"]


def test_the_example_with_pandas_and_postgresql(ns, server, tmp_path):
    required = tomllib.loads((EXAMPLE / "pyproject.toml").read_text())["project"]["dependencies"]
    wheels = downloaded_wheels(required, python_of_pods(ns))
    with postgres_server(host := host_address()) as database:
        with package_index(host, wheels) as index:
            connection = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "shop"}}
            ns.apply(index_secret(index.url_with_login), connection | {"stringData": {"URL": database.url}})
            run("tidemill", "deploy", "--namespace", ns.name, EXAMPLE, env=index.for_this_machine(tmp_path))
        started = ns.start("revenue", logicalDate="2024-03-05T00:00:00Z")
        assert ns.finished(started, timeout=600)["status"]["phase"] == "Succeeded"
        with psycopg.connect(database.url, host=listening_address(host)) as session:
            loaded = session.execute("SELECT day::text, region, orders, cents FROM revenue ORDER BY region").fetchall()
            sums = "SELECT day::text, region, count(*), sum(cents) FROM orders WHERE status = 'paid' GROUP BY 1, 2"
            assert loaded == session.execute(f"{sums} ORDER BY region").fetchall()
    assert [row[:3] for row in loaded] == [("2024-03-05", region, 15_000) for region in ("apac", "eu", "us")]
