"""Each kubeconfig of the table gives the same requests from tidemill as from kubectl."""

import json
import sys

import pytest

from dev.shell import run
from dev.tools import require
from tests.integration.kubeconfig.table import TABLE


@pytest.fixture(scope="module")
def observed(tmp_path_factory):
    require("kubectl")
    # With no network, a name that should have gone to the proxy cannot leave the machine.
    isolated = ("unshare", "--map-root-user", "--net", "--mount")
    scratch = tmp_path_factory.mktemp("kubeconfig")
    return json.loads(run(*isolated, sys.executable, "-m", "tests.integration.kubeconfig.observe", scratch))


@pytest.mark.parametrize("name", TABLE)
def test_the_same_requests(observed, name):
    (kubectl, tidemill), error = observed[name], TABLE[name].error
    assert kubectl["failed"] == bool(error), kubectl["said"]
    assert tidemill["failed"] == bool(error), tidemill["said"]
    assert tidemill["seen"] == kubectl["seen"]
    if error:
        [line] = tidemill["said"].splitlines()
        assert error in line
        assert "hunter2" not in line
    else:
        assert tidemill["seen"]
