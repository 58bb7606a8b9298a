"""Checks of what the user, the operator and the server may do in the namespace."""

import asyncio
import shlex
from collections.abc import Iterable, Sequence
from importlib.resources import files
from typing import NamedTuple

import yaml

from tidemill.api.base import Json
from tidemill.api.crds import DEFINITIONS
from tidemill.api.kinds import BACKFILL, JOB, POD, REVISION, RUN, Kind
from tidemill.api.version import VERSION
from tidemill.client.cluster import Cluster
from tidemill.client.doctor.access import minor_version
from tidemill.client.doctor.deployments import Part, Visible, full_name, list_deployments
from tidemill.client.doctor.finding import Examination, Finding, Result
from tidemill.text import some

_SELF_REVIEW = Kind("SelfSubjectAccessReview", "authorization.k8s.io/v1", "selfsubjectaccessreviews")
_REVIEW = Kind("LocalSubjectAccessReview", "authorization.k8s.io/v1", "localsubjectaccessreviews")
_REVIEWS_AT_ONCE = 8


class Right(NamedTuple):
    verb: str
    group: str
    resource: str
    """With any subresource, as in `pods/log`."""


def rights_on(kinds: Iterable[Kind], *verbs: str) -> list[Right]:
    return [Right(verb, kind.api_version.rpartition("/")[0], kind.plural) for kind in kinds for verb in verbs]


_KINDS = [definition.kind for definition in DEFINITIONS.values()]
_READ = rights_on(_KINDS, "get", "list", "watch")
_START = [*_READ, *rights_on([RUN, BACKFILL], "create", "patch"), *rights_on([REVISION], "get")]
_VIEW = [*_READ, *rights_on([POD], "list"), Right("get", "", "pods/log"), *rights_on([REVISION], "get")]
# The chart's roles: in words what only that role adds, and all its rights.
ROLES = {
    "view": ("read pods and their logs", _VIEW),
    "starter": ("start and steer runs", _START),
    "edit": (
        "define workflows",
        [*_VIEW, *rights_on(_KINDS, "create", "patch", "delete"), *rights_on([JOB], "create")],
    ),
}


async def lacking(cluster: Cluster, rights: Iterable[Right], subject: Json | None = None) -> list[Right]:
    """Those of the rights that the subject, or else the user, does not have in the namespace."""
    turns = asyncio.Semaphore(_REVIEWS_AT_ONCE)

    async def is_allowed(right: Right) -> bool:
        resource, _, subresource = right.resource.partition("/")
        asked = right._asdict() | {"namespace": cluster.namespace, "resource": resource, "subresource": subresource}
        kind, namespace = (_REVIEW, cluster.namespace) if subject else (_SELF_REVIEW, "")
        async with turns:
            review = await cluster.api.create(
                kind, namespace, {"spec": {"resourceAttributes": asked, **(subject or {})}}
            )
        return bool(review["status"]["allowed"])

    distinct = list(dict.fromkeys(rights))
    reviews = [asyncio.ensure_future(is_allowed(right)) for right in distinct]
    try:
        return [right for right, allowed in zip(distinct, await asyncio.gather(*reviews), strict=True) if not allowed]
    finally:
        for review in reviews:
            review.cancel()


def in_words(rights: Sequence[Right]) -> str:
    return some([f"{right.verb} {right.resource}" for right in rights])


async def check_user_rights(examination: Examination) -> Finding:
    cluster = examination.cluster
    lacks = await lacking(cluster, (right for _, rights in ROLES.values() for right in rights))
    held = [role for role, (_, rights) in ROLES.items() if not set(rights) & set(lacks)]
    facts = {"roles": held, "lacking": [right._asdict() for right in lacks]}
    if not lacks:
        return Finding(Result.PASSED, "those of the role edit: you may define, start and read workflows", facts=facts)
    user = shlex.quote(examination.findings["user"].facts.get("user", "USER"))
    bind = f"kubectl -n {cluster.namespace} create rolebinding NAME --user={user} --clusterrole="
    if not held:
        message = f"you have none of the roles {', '.join(ROLES)} here: you may not {in_words(lacks)}"
        return Finding(Result.FAILED, message, f"check -n, or ask the namespace's admin for: {bind}view", facts)
    others = " or ".join(f"{words} ({role})" for role, (words, _) in ROLES.items() if role not in held)
    message = f"those of {' and '.join(held)}: you may not {others}"
    return Finding(Result.WARNING, message, f"if you need more, ask the namespace's admin for: {bind}edit", facts)


async def check_operator_rights(examination: Examination) -> Finding:
    """It goes by the Deployment, since an operator that may not read the namespace never takes its Lease."""
    cluster = examination.cluster
    deployments, is_complete = await list_deployments(cluster)
    if lease := examination.findings["leader"].facts.get("lease"):
        # The chart gives the Lease the name of the Deployment.
        deployments = [each for each in deployments if full_name(each) == lease]
    return await _account_rights(cluster, "operator", Visible(deployments, is_complete))


async def check_server_rights(examination: Examination) -> Finding:
    visible = await list_deployments(examination.cluster, "server")
    if visible.is_complete and not visible.objects:
        return Finding(Result.SKIPPED, "no server of the chart works for this namespace")
    return await _account_rights(examination.cluster, "server", visible)


async def _account_rights(cluster: Cluster, part: Part, visible: Visible) -> Finding:
    deployments, is_complete = visible
    if not deployments:
        why = "no Deployment of the chart works for this namespace" if is_complete else "you may not see its Deployment"
        return Finding(Result.NOT_CHECKED, f"not checked: {why}")
    metadata, pod = deployments[0]["metadata"], deployments[0]["spec"]["template"]["spec"]
    version = metadata["labels"].get("app.kubernetes.io/version", VERSION)
    if minor_version(version) != minor_version(VERSION):
        return Finding(Result.NOT_CHECKED, f"not checked: this command knows what {VERSION} needs, and not {version}")
    if await lacking(cluster, rights_on([_REVIEW], "create")):
        cure = "ask the namespace's admin to run this"
        return Finding(Result.NOT_CHECKED, "not checked: you may not ask about the rights of others", cure)
    home = metadata["namespace"]
    account = f"system:serviceaccount:{home}:{pod.get('serviceAccountName', 'default')}"
    groups = ["system:authenticated", "system:serviceaccounts", f"system:serviceaccounts:{home}"]
    lacks = await lacking(cluster, _rights_of(part), {"user": account, "groups": groups})
    facts = {"user": account, "lacking": [right._asdict() for right in lacks]}
    if lacks and all(right.resource == "pods/attach" for right in lacks):
        message = f"{account} may not attach to pods, so each task and each check of a sensor gets a Job"
        cure = f"for workers and shared checkers, `helm upgrade` the release in {home} with attach.enabled=true"
        return Finding(Result.WARNING, message, cure, facts)
    if lacks:
        cure = f"put its role and binding back: `helm upgrade` the release in {home}"
        return Finding(Result.FAILED, f"{account} may not {in_words(lacks)}", cure, facts)
    return Finding(Result.PASSED, f"{account} has all that it needs here", facts=facts)


def _rights_of(part: Part) -> list[Right]:
    rules = yaml.safe_load(files("tidemill.api").joinpath(f"{part}_rules.yaml").read_text())
    return [
        Right(verb, group, resource)
        for rule in rules
        for group in rule["apiGroups"]
        for resource in rule["resources"]
        for verb in rule["verbs"]
    ]
