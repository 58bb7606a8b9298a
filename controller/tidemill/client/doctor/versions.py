"""Checks that the CRDs are there, and that they, the operator and the command line fit together."""

from tidemill.api.base import Json
from tidemill.api.crds import DEFINITIONS
from tidemill.api.names import API_VERSION, GROUP
from tidemill.api.version import FIRST_VERSION, SCHEMA_TITLE_PREFIX, VERSION
from tidemill.client.cluster import Cluster
from tidemill.client.doctor.access import minor_version
from tidemill.client.doctor.finding import Examination, Finding, Result
from tidemill.kube.errors import ApiError

_APPLY = "`helm upgrade --install` the release that owns the CRDs, or `kubectl apply --server-side -f crds/`"


async def check_crds(examination: Examination) -> Finding:
    versions = await _crd_versions(examination.cluster)
    if missing := [kind for kind in DEFINITIONS if kind not in versions]:
        what = f"no CRD for {', '.join(missing)}" if versions else "none of Tidemill's CRDs"
        return Finding(Result.FAILED, f"the cluster has {what}", f"check --context, or install them: {_APPLY}")
    if len(set(versions.values())) > 1:
        each = ", ".join(f"{kind} {version}" for kind, version in versions.items())
        return Finding(Result.FAILED, f"their versions differ: {each}", f"apply those of one version: {_APPLY}")
    [version] = set(versions.values())
    return Finding(Result.PASSED, f"all {len(versions)}, of version {version}", facts={"version": version})


async def _crd_versions(cluster: Cluster) -> dict[str, str]:
    try:
        document = await cluster.transport.request("GET", f"/openapi/v3/apis/{API_VERSION}")
    except ApiError as error:
        if error.code != 404:
            raise
        return {}
    return {
        served["kind"]: _version_of(schema)
        for schema in document["components"]["schemas"].values()
        for served in schema.get("x-kubernetes-group-version-kind", ())
        if served["group"] == GROUP and served["kind"] in DEFINITIONS
    }


def _version_of(schema: Json) -> str:
    return str(schema.get("title", "")).partition(SCHEMA_TITLE_PREFIX)[2] or FIRST_VERSION


async def check_versions(examination: Examination) -> Finding:
    crds, operator = (examination.findings[name].facts.get("version") for name in ("crds", "leader"))
    facts = {"cli": VERSION, "crds": crds, "operator": operator}
    listed = f"command line {VERSION}, CRDs {crds or 'unknown'}, operator {operator or 'unknown'}"
    if crds and operator and minor_version(crds) < minor_version(operator):
        message = f"{listed}: the API server drops the fields that only the operator knows"
        return Finding(Result.FAILED, message, f"upgrade the CRDs to {operator}: {_APPLY}", facts)
    parts = {"the command line": VERSION, "the CRDs": crds, "the operator": operator}
    known = {part: version for part, version in parts.items() if version}
    newest = max(known.values(), key=minor_version)
    behind = [part for part, version in known.items() if minor_version(version) < minor_version(newest)]
    cure = f"upgrade {' and '.join(behind)} to {newest}" if behind else ""
    if not (crds and operator):
        return Finding(Result.NOT_CHECKED, f"not checked in full: {listed}", cure, facts)
    if behind:
        return Finding(Result.WARNING, f"{listed}: what is new in {newest} will not work", cure, facts)
    return Finding(Result.PASSED, listed, facts=facts)
