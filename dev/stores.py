"""Claims for tests, and the chart's `store` values for a server that is not to use the default volume."""

from collections.abc import Iterator
from contextlib import contextmanager

from dev.cluster import Cluster
from dev.kube import Kube, Object
from dev.s3 import S3Server
from dev.shell import wait_for

SMALL_VOLUME = "32Mi"


def bucket(kube: Kube, s3: S3Server) -> Object:
    keys = {name: value for name, value in s3.environment.items() if "KEY" in name}
    kube.create({"kind": "Secret", "metadata": {"name": "bucket"}, "stringData": keys})
    settings = {name: value for name, value in s3.environment.items() if name not in keys}
    return {"url": f"{s3.url}/{kube.namespace}", "credentialsSecret": "bucket", "env": settings}


@contextmanager
def small_volume(cluster: Cluster, kube: Kube) -> Iterator[Object]:
    """A claim that can fill up. One of the default StorageClass is only a folder on the node's disk."""
    folder = _folder(kube, "small")
    cluster.on_node("mkdir", "-p", folder)
    cluster.on_node("mount", "-t", "tmpfs", "-o", f"size={SMALL_VOLUME.removesuffix('i')}", "tmpfs", folder)
    try:
        yield {"volume": {"existingClaim": claim_folder(kube, "small")}}
        delete_volumes(kube)
    finally:
        cluster.on_node("umount", "--lazy", folder)


def claim_folder(kube: Kube, name: str) -> str:
    """Make a PersistentVolumeClaim on a folder of the node, and return its name."""
    volume, size = f"{kube.namespace}-{name}", {"storage": "1Gi"}
    common = {"accessModes": ["ReadWriteMany"], "storageClassName": ""}
    spec = {**common, "capacity": size, "hostPath": {"path": _folder(kube, name), "type": "DirectoryOrCreate"}}
    metadata = {"name": volume, "labels": {"namespace": kube.namespace}}
    kube.create({"kind": "PersistentVolume", "metadata": metadata, "spec": spec})
    # A claim that comes sooner is bound only at one of the controller's later rounds, which are 15 s apart.
    _reaches(kube, "persistentvolume", volume, "Available")
    spec = {**common, "resources": {"requests": size}, "volumeName": volume}
    kube.create({"kind": "PersistentVolumeClaim", "metadata": {"name": name}, "spec": spec})
    _reaches(kube, "persistentvolumeclaim", name, "Bound")
    return name


def delete_volumes(kube: Kube) -> None:
    kube.request("DELETE", "persistentvolumes", params={"labelSelector": f"namespace={kube.namespace}"})


def _folder(kube: Kube, claim: str) -> str:
    return f"/var/local/{kube.namespace}-{claim}"


def _reaches(kube: Kube, kind: str, name: str, phase: str) -> None:
    wait_for(lambda: kube.get(kind, name)["status"].get("phase") == phase, f"{name} to be {phase}", timeout=180)
