"""Gives each claim of the default StorageClass a folder of the node, as kind does, and frees it with the claim.

It runs inside the node, from a copy in the state folder, so it uses only the standard library.
"""

import json
import shutil
import ssl
import sys
import threading
import time
import traceback
from collections.abc import Callable
from http.client import HTTPResponse, HTTPSConnection
from pathlib import Path
from typing import Any

Object = dict[str, Any]

NAME = "tidemill.dev/folder"
STORAGE_CLASS = {
    "apiVersion": "storage.k8s.io/v1",
    "kind": "StorageClass",
    "metadata": {"name": "standard", "annotations": {"storageclass.kubernetes.io/is-default-class": "true"}},
    "provisioner": NAME,
    "volumeBindingMode": "WaitForFirstConsumer",
}
FOLDERS = Path("volumes").resolve()
VOLUMES = "/api/v1/persistentvolumes"


def provision(claim: Object) -> None:
    metadata, spec = claim["metadata"], claim["spec"]
    asked = metadata.get("annotations", {}).get("volume.kubernetes.io/storage-provisioner") == NAME
    if not asked or spec.get("volumeName"):
        return
    folder = FOLDERS / f"pvc-{metadata['uid']}"
    folder.mkdir(parents=True, exist_ok=True)
    folder.chmod(0o777)
    volume = {
        "metadata": {"name": folder.name, "annotations": {"pv.kubernetes.io/provisioned-by": NAME}},
        "spec": {
            "accessModes": spec["accessModes"],
            "capacity": spec["resources"]["requests"],
            "claimRef": {key: metadata[key] for key in ("namespace", "name", "uid")},
            "hostPath": {"path": str(folder), "type": "Directory"},
            "persistentVolumeReclaimPolicy": "Delete",
            "storageClassName": spec["storageClassName"],
        },
    }
    request("POST", VOLUMES, volume).close()


def free(volume: Object) -> None:
    metadata = volume["metadata"]
    ours = metadata.get("annotations", {}).get("pv.kubernetes.io/provisioned-by") == NAME
    if ours and (volume["status"]["phase"], volume["spec"]["persistentVolumeReclaimPolicy"]) == ("Released", "Delete"):
        shutil.rmtree(FOLDERS / metadata["name"], ignore_errors=True)
        request("DELETE", f"{VOLUMES}/{metadata['name']}").close()


def follow(path: str, handle: Callable[[Object], None]) -> None:
    """A watch with no resourceVersion begins with every object, so starting again repeats whatever failed."""
    while True:
        try:
            with request("GET", f"{path}?watch=true") as events:
                for event in map(json.loads, events):
                    if event["type"] != "DELETED":
                        handle(event["object"])
        except Exception:
            traceback.print_exc()
        time.sleep(1)


def request(method: str, path: str, body: Object | None = None) -> HTTPResponse:
    token = Path("tokens.csv").read_text().partition(",")[0]
    connection = HTTPSConnection(sys.argv[1], context=ssl.create_default_context(cafile="tls.crt"))
    headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Connection": "close"}
    connection.request(method, path, json.dumps(body) if body else None, headers)
    response = connection.getresponse()
    if response.status >= 400 and response.status not in (404, 409):  # those two mean that it was done already
        raise OSError(f"{method} {path} gave {response.status}: {response.read().decode()}")
    return response


if __name__ == "__main__":
    threading.Thread(target=follow, args=(VOLUMES, free), daemon=True).start()
    follow("/api/v1/persistentvolumeclaims", provision)
