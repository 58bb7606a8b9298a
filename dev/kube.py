"""The cluster's API over plain HTTP, for what is asked often: kubectl takes a second to start under emulation."""

from functools import cache
from typing import Any

import requests
from kubernetes.client import Configuration
from kubernetes.config import load_kube_config

from dev.shell import KUBECONFIG, ROOT, DevError, lock, run

Object = dict[str, Any]

GROUP_VERSIONS = (
    *("api/v1", "apis/apps/v1", "apis/batch/v1", "apis/coordination.k8s.io/v1", "apis/certificates.k8s.io/v1"),
    *("apis/rbac.authorization.k8s.io/v1", "apis/tidemill.dev/v1", "apis/store.tidemill.dev/v1"),
)


class ApiError(DevError):
    def __init__(self, response: requests.Response) -> None:
        super().__init__(f"{response.request.method} {response.url} gave {response.status_code}: {response.text}")
        self.code = response.status_code


class Kube:
    """One namespace of the cluster. A kind is named as for kubectl: `Pod`, `pod` or `pods`."""

    def __init__(self, namespace: str) -> None:
        self.namespace = namespace

    def get(self, kind: str, name: str) -> Object:
        return self._json("GET", kind, name)

    def find(self, kind: str, name: str) -> Object | None:
        found = self._json("GET", kind, params={"fieldSelector": f"metadata.name={name}"})
        return next(iter(found["items"]), None)

    def create(self, body: Object) -> Object:
        return self._json("POST", body["kind"], json=body)

    def patch(self, kind: str, name: str, changes: Object) -> Object:
        return self._json("PATCH", kind, name, json=changes, headers={"Content-Type": "application/merge-patch+json"})

    def delete(self, kind: str, name: str) -> None:
        self.request("DELETE", kind, name, params={"propagationPolicy": "Background"})

    def list(self, kind: str, selector: str = "") -> list[Object]:
        return list(self._json("GET", kind, params={"labelSelector": selector})["items"])

    def pod_log(self, pod: str, container: str) -> str:
        return self.request("GET", "pod", f"{pod}/log", params={"container": container}).content.decode(
            errors="replace"
        )

    def request(self, method: str, kind: str, path: str = "", **options: Any) -> requests.Response:
        """Call a collection, or `path` under it, such as `NAME/eviction`. The options are those of requests."""
        collection = _collection(kind.lower()).format(namespace=self.namespace)
        return _request(method, f"{collection}/{path}".rstrip("/"), **options)

    def _json(self, method: str, kind: str, path: str = "", **options: Any) -> Object:
        return dict(self.request(method, kind, path, **options).json())


def create_namespace(name: str, labels: dict[str, str] | None = None) -> Kube:
    kube = Kube(name)
    kube.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": name, "labels": labels}})
    return kube


def apply_crds() -> None:
    with lock("crds"):
        run("kubectl", "apply", "--filename", ROOT / "crds")
        wait_for_crds()


def wait_for_crds() -> None:
    run("kubectl", "wait", "--for=condition=Established", "--filename", ROOT / "crds")


@cache
def _collection(kind: str) -> str:
    for group_version in GROUP_VERSIONS:
        for resource in _request("GET", group_version).json()["resources"]:
            if "/" not in resource["name"] and kind in (resource["name"], resource["kind"].lower()):
                scope = "namespaces/{namespace}/" if resource["namespaced"] else ""
                return f"{group_version}/{scope}{resource['name']}"
    raise DevError(f"no kind {kind} in {', '.join(GROUP_VERSIONS)}")


def cluster_settings() -> Configuration:
    settings = Configuration()
    load_kube_config(str(KUBECONFIG), client_configuration=settings)
    return settings


@cache
def _connection() -> tuple[Configuration, requests.Session]:
    settings = cluster_settings()
    session = requests.Session()
    session.trust_env = False  # the environment's proxies and CA bundle are not for this cluster
    session.verify = settings.ssl_ca_cert or settings.verify_ssl
    if settings.cert_file and settings.key_file:
        session.cert = (settings.cert_file, settings.key_file)
    return settings, session


def forget_connection() -> None:
    """The next request reads the kubeconfig again."""
    _connection.cache_clear()


def _request(method: str, path: str, headers: dict[str, str] | None = None, **options: Any) -> requests.Response:
    settings, session = _connection()
    token = settings.get_api_key_with_prefix("BearerToken")
    credentials = {"Authorization": token} if token else {}
    response = session.request(
        method, f"{settings.host}/{path}", headers=credentials | (headers or {}), timeout=60, **options
    )
    if not response.ok:
        raise ApiError(response)
    return response
