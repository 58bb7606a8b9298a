"""The checks, in their order."""

from collections.abc import Awaitable, Callable
from contextlib import AsyncExitStack
from typing import NamedTuple

from tidemill.client.doctor import access, leader, rights, server, task, versions
from tidemill.client.doctor.finding import Examination, Finding, Options, Result
from tidemill.kube.errors import ApiError, KubeError


class Check(NamedTuple):
    name: str
    make: Callable[[Examination], Awaitable[Finding]]
    needs: tuple[str, ...] = ()
    """The earlier checks whose failure makes this one pointless."""


CHECKS = (
    Check("context", access.check_context),
    Check("cluster", access.check_cluster, needs=("context",)),
    Check("user", access.check_user, needs=("cluster",)),
    Check("namespace", access.check_namespace, needs=("user",)),
    Check("crds", versions.check_crds, needs=("user",)),
    Check("leader", leader.check_leader, needs=("namespace",)),
    Check("versions", versions.check_versions, needs=("crds", "leader")),
    Check("rights", rights.check_user_rights, needs=("namespace",)),
    Check("operator-rights", rights.check_operator_rights, needs=("namespace",)),
    Check("task", task.check_task, needs=("crds", "leader")),
    # After the task, whose run has made the server write this namespace's StoreKeys.
    Check("server-rights", rights.check_server_rights, needs=("namespace",)),
    Check("server", server.check_server, needs=("namespace", "crds")),
    Check("store", server.check_store, needs=("server",)),
    Check("quota", server.check_quota, needs=("store",)),
)


async def examine(options: Options, report: Callable[[str, Finding], None]) -> dict[str, Finding]:
    """Make every check, and report each as soon as it is made."""
    async with AsyncExitStack() as resources:
        examination = Examination(options, resources)
        failures: dict[str, set[str]] = {}
        for check in CHECKS:
            if earlier := set[str]().union(*(failures[name] for name in check.needs)):
                finding = Finding(Result.NOT_CHECKED, f"not checked, since {' and '.join(sorted(earlier))} failed")
            else:
                finding = await _make(check, examination)
            failures[check.name] = {check.name} if finding.result is Result.FAILED else earlier
            examination.findings[check.name] = finding
            report(check.name, finding)
        return examination.findings


def overall(findings: dict[str, Finding]) -> Result:
    results = {finding.result for finding in findings.values()}
    if Result.FAILED in results:
        return Result.FAILED
    if Result.NOT_CHECKED in results:
        # Most users may not see the operator. A task that ran to its end shows that one works for them.
        return Result.WARNING if findings["task"].result is Result.PASSED else Result.NOT_CHECKED
    return Result.WARNING if Result.WARNING in results else Result.PASSED


async def _make(check: Check, examination: Examination) -> Finding:
    try:
        return await check.make(examination)
    except KubeError as error:
        if isinstance(error, ApiError) and error.code == 403:
            return Finding(Result.NOT_CHECKED, f"not checked: {error}")
        return Finding(Result.FAILED, str(error), "try again; if it stays, tell the cluster's administrator")
