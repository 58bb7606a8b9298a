"""The labels, annotations and object names that Tidemill writes."""

import hashlib
import re

GROUP = "tidemill.dev"
API_VERSION = f"{GROUP}/v1"
# A role that grants all of `GROUP` must not thereby give the key to stored logs.
STORE_GROUP = f"store.{GROUP}"

WORKFLOW_LABEL = f"{GROUP}/workflow"
RUN_LABEL = f"{GROUP}/run"
DATASET_LABEL = f"{GROUP}/dataset"
TASK_LABEL = f"{GROUP}/task"
ATTEMPT_LABEL = f"{GROUP}/attempt"
INDEX_LABEL = f"{GROUP}/index"
# On a worker's Job and pod, in place of the three above: its number in the run.
WORKER_LABEL = f"{GROUP}/worker"
# On a shared checker's Job and pod: the digest of its pod, which the statuses of its sensors repeat.
CHECKER_LABEL = f"{GROUP}/checker"
LEASE_LABEL = f"{GROUP}/lease"
DOCTOR_LABEL = f"{GROUP}/doctor"
# On the Workflow and the run that install an environment.
BUILD_LABEL = f"{GROUP}/build"
# By its label, how the name starts of a workflow that a command makes for one run.
ONE_OFF_PREFIXES = {DOCTOR_LABEL: "tidemill-doctor-", BUILD_LABEL: "tidemill-build-"}
# On what `tidemill deploy` has applied. The annotation says from which file, and which fields were the project's.
PROJECT_LABEL = f"{GROUP}/project"
DEPLOYED_ANNOTATION = f"{GROUP}/deployed"

UID_ANNOTATION = f"{GROUP}/uid"
SUSPENDED_ANNOTATION = f"{GROUP}/suspended"
# On a Backfill, which then creates no more runs.
CANCELLED_ANNOTATION = f"{GROUP}/cancelled"
EVENT_PREFIX = f"event.{GROUP}/"
# A signature, under the id of its act, until the operator has recorded it.
ACT_PREFIX = f"act.{GROUP}/"
AWAITED_BY_ANNOTATION = f"{GROUP}/awaited-by"
# On a finished run: the server's word that all of it is in the store.
STORED_ANNOTATION = f"{GROUP}/stored"
# On a run that the server creates again from the store, until the operator has seen it with its status.
BRINGING_BACK_ANNOTATION = f"{GROUP}/bringing-back"
POOL_ANNOTATION = f"{GROUP}/pool"
# On an operator's Lease: the namespaces that it watches, between commas, or nothing for all.
WATCHED_ANNOTATION = f"{GROUP}/watched"
# On an operator's Lease: its version, a space, and the `renewTime` that it wrote with it.
VERSION_ANNOTATION = f"{GROUP}/version"

MAIN_CONTAINER = "main"
# Admission sees only a pod's name when the operator attaches, so the chart's policy knows workers by this prefix.
WORKER_PREFIX = "tidemill-worker-"

_LABEL_VALUE = re.compile(r"[A-Za-z0-9]([-A-Za-z0-9_.]{0,61}[A-Za-z0-9])?")
_NOT_IN_A_NAME = re.compile(r"[^a-z0-9]+")


def is_ours(key: str) -> bool:
    """For a label or an annotation."""
    return key.partition("/")[0].endswith(GROUP)


def digest(*parts: object) -> str:
    return hashlib.blake2b("\0".join(map(str, parts)).encode(), digest_size=5).hexdigest()


def slug(text: str, limit: int) -> str:
    """The readable part of an object's name."""
    return _NOT_IN_A_NAME.sub("-", text.lower()).strip("-")[:limit].rstrip("-") or "x"


def label_value(name: str) -> str:
    return name if _LABEL_VALUE.fullmatch(name) else f"{slug(name, 52)}-{digest(name)}"
