"""The manual's backup and restore, with work in flight."""

import os

import pytest

from tests.e2e.work_in_progress import WorkInProgress

OPERATOR_ARGS = []
KINDS = ("workflows", "workflowruns", "backfills", "datasets", "pools")


@pytest.fixture(scope="module", autouse=True)
def helper_image(cluster):
    if os.environ.get("TIDEMILL_E2E_OPERATOR") == "local":
        OPERATOR_ARGS.append(f"--helper-image={cluster.image()}")


def delete_everything(ns):
    ns.kubectl("delete", ",".join(f"{kind}.tidemill.dev" for kind in KINDS), "--all")
    ns.wait(lambda: not any(map(ns.list, (*KINDS, "controllerrevisions", "pods"))), "all that they own to go")


def test_a_restore_loses_nothing_and_doubles_nothing(ns, operator):
    work = WorkInProgress(ns)
    backup = ns.tidemill("backup").stdout
    delete_everything(ns)

    assert "an operator is running" in ns.tidemill("restore", "-", stdin=backup, check=False).stderr
    operator.stop()
    assert "is not what `tidemill backup` prints" in ns.tidemill("restore", "-", stdin="{}", check=False).stderr
    assert "11 Workflows" in ns.tidemill("restore", "-", stdin=backup).stdout
    operator.start()

    tasks = work.see_it_through()
    assert (tasks["running"]["disruptions"], tasks["running"].get("failures", 0)) == (1, 0)
    assert {"ownerReferences" in each["metadata"] for each in ns.list("controllerrevisions")} == {True}
