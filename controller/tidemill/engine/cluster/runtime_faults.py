"""Telling an exit that the node or its container runtime caused from one that the task did."""

import re

from tidemill.api.base import Json
from tidemill.api.reasons import Reason

# How runc and crun word what is wrong with a pod's own command, directory, user, mounts or limits.
_POD_AT_FAULT = re.compile(
    r"""exec: \\*"|executable file|exec format error|argument list too long|chdir|unable to (find|setup) (user|group)"""
    r"|(not|is) a directory|error mounting .*(read-only file system|inside /proc)"
    r"|memory limit too low|unable to set memory limit|environment variable|setenv",
    re.IGNORECASE | re.DOTALL,
)


def runtime_fault(terminated: Json | None) -> str | None:
    """What befell the container with this `terminated` state, unless it ended by its own doing."""
    if not terminated:
        return None
    reason, message = terminated.get("reason"), terminated.get("message", "")
    # containerd's report for a container that is gone when it comes back. A program's own 255 has the reason `Error`.
    if reason == "Unknown" and terminated["exitCode"] == 255:
        return "its node, or the node's container runtime, was restarted"
    # `tidemill test` has no runtime to blame, and gives a start time.
    never_started = (terminated.get("startedAt") or "1970").startswith("1970")
    if reason == Reason.START_ERROR and never_started and not _POD_AT_FAULT.search(message):
        return f"the container runtime could not start it: {message}"
    return None
