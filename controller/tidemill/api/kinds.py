"""Where the API server keeps each kind of object that Tidemill uses."""

from dataclasses import dataclass

from tidemill.api.names import API_VERSION, STORE_GROUP


@dataclass(frozen=True, eq=False)
class Kind:
    name: str
    api_version: str
    plural: str

    def path(self, namespace: str | None, name: str | None = None, subresource: str | None = None) -> str:
        root = "apis" if "/" in self.api_version else "api"
        scope = f"namespaces/{namespace}" if namespace else None
        return "/" + "/".join(filter(None, (root, self.api_version, scope, self.plural, name, subresource)))

    def owner_reference(self, name: str, uid: str) -> dict[str, str | bool]:
        return {"apiVersion": self.api_version, "kind": self.name, "name": name, "uid": uid, "controller": True}


WORKFLOW = Kind("Workflow", API_VERSION, "workflows")
RUN = Kind("WorkflowRun", API_VERSION, "workflowruns")
DATASET = Kind("Dataset", API_VERSION, "datasets")
POOL = Kind("Pool", API_VERSION, "pools")
BACKFILL = Kind("Backfill", API_VERSION, "backfills")
STORE_KEY = Kind("StoreKey", f"{STORE_GROUP}/v1", "storekeys")

JOB = Kind("Job", "batch/v1", "jobs")
POD = Kind("Pod", "v1", "pods")
CONFIG_MAP = Kind("ConfigMap", "v1", "configmaps")
SECRET = Kind("Secret", "v1", "secrets")
EVENT = Kind("Event", "v1", "events")
LEASE = Kind("Lease", "coordination.k8s.io/v1", "leases")
SELF_REVIEW = Kind("SelfSubjectReview", "authentication.k8s.io/v1", "selfsubjectreviews")
REVISION = Kind("ControllerRevision", "apps/v1", "controllerrevisions")
