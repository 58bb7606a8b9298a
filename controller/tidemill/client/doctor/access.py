"""Checks of the way to the namespace: the kubeconfig, the API server and the user's credentials."""

import re

from tidemill.api.kinds import SELF_REVIEW, Kind
from tidemill.client.cluster import connect
from tidemill.client.doctor.finding import Examination, Finding, Result
from tidemill.kube.errors import ApiError, NoCluster, NoCredentials, Unreachable

OLDEST_KUBERNETES = (1, 30)
_NAMESPACE = Kind("Namespace", "v1", "namespaces")
_LOG_IN = "log in to the cluster again, or choose another --context"


def minor_version(text: str) -> tuple[int, int]:
    """(1, 30) for `v1.30.4-eks-a737599`, and (0, 0) for what is no version."""
    found = re.match(r"v?(\d{1,9})\.(\d{1,9})", text)
    return (int(found[1]), int(found[2])) if found else (0, 0)


async def check_context(examination: Examination) -> Finding:
    options = examination.options
    try:
        cluster = await examination.resources.enter_async_context(connect(options.context, options.namespace))
    except NoCluster as error:
        cure = "point KUBECONFIG at your cluster's kubeconfig; `kubectl config get-contexts` lists its contexts"
        return Finding(Result.FAILED, str(error), cure)
    examination.cluster, connection = cluster, cluster.connection
    files = [str(file) for file in connection.files]
    source = f"{connection.context} in {', '.join(files)}" if connection.context else "this pod's service account"
    return Finding(Result.PASSED, source, facts={"context": connection.context, "kubeconfig": files})


async def check_cluster(examination: Examination) -> Finding:
    server = examination.cluster.connection.server
    facts = {"server": server}
    cure = "check the network or VPN, any proxy, and the context's server and certificate authority"
    try:
        reply = await examination.cluster.transport.request("GET", "/version")
    except Unreachable as error:
        return Finding(Result.FAILED, str(error), cure, facts)
    except (NoCredentials, ApiError) as error:
        is_login = isinstance(error, NoCredentials) or error.code in (401, 403)
        return Finding(Result.FAILED, f"{server}: {error}", _LOG_IN if is_login else cure, facts)
    version = str(reply.get("gitVersion", "")) if isinstance(reply, dict) else ""
    if not version:
        return Finding(Result.FAILED, f"what answers at {server} is not a Kubernetes API server", cure, facts)
    message, facts = f"Kubernetes {version} at {server}", facts | {"version": version}
    if minor_version(version) < OLDEST_KUBERNETES:
        cure = "upgrade the cluster: Tidemill needs {}.{} or later".format(*OLDEST_KUBERNETES)
        return Finding(Result.FAILED, f"{message} is too old", cure, facts)
    return Finding(Result.PASSED, message, facts=facts)


async def check_user(examination: Examination) -> Finding:
    """The API server knows the user by another name than the kubeconfig does."""
    try:
        user = (await examination.cluster.api.create(SELF_REVIEW, "", {}))["status"]["userInfo"]
    except ApiError as error:
        if error.code == 401 or "system:anonymous" in str(error):
            return Finding(Result.FAILED, "the cluster does not know you: the context has no valid login", _LOG_IN)
        raise
    name, groups = user.get("username", ""), user.get("groups", [])
    return Finding(Result.PASSED, name, facts={"user": name, "groups": groups})


async def check_namespace(examination: Examination) -> Finding:
    name = examination.cluster.namespace
    facts = {"namespace": name}
    try:
        found = await examination.cluster.api.get(_NAMESPACE, "", name)
    except ApiError as error:
        if error.code != 403:
            raise
        return Finding(Result.NOT_CHECKED, f"not checked: you may not see whether {name} exists", facts=facts)
    if found is None:
        cure = f"choose another with -n, or: kubectl create namespace {name}"
        return Finding(Result.FAILED, f"there is no namespace {name}", cure, facts)
    if "deletionTimestamp" in found["metadata"]:
        return Finding(Result.FAILED, f"{name} is being deleted", "choose another with -n", facts)
    return Finding(Result.PASSED, name, facts=facts)
