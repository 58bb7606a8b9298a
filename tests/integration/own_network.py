"""For tests that change the network's settings, or whose client has a default address that it must never reach."""

import functools
import os
import sys

from dev.shell import run

_INSIDE = "TIDEMILL_TEST_HAS_OWN_NETWORK"


def in_own_network(test):
    """Run the test in a new pytest, in a network namespace that has nothing but loopback."""

    @functools.wraps(test)
    def isolated(**fixtures):
        if _INSIDE in os.environ:
            test(**fixtures)
            return
        node = os.environ["PYTEST_CURRENT_TEST"].rpartition(" ")[0]
        unshare = ("unshare", "--net", "--map-root-user", "sh", "-c", 'ip link set lo up && exec "$@"', "sh")
        run(*unshare, sys.executable, "-m", "pytest", "-q", node, env={_INSIDE: "1"})

    return isolated
