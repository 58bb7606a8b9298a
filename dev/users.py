"""Kubeconfigs for users with few rights, who log in by token or by certificate."""

import base64
import json
import secrets
from pathlib import Path

from dev.kube import Kube, Object
from dev.native.config import NEW_KEY
from dev.shell import run, wait_for

_REQUESTS = "certificatesigningrequests"


def token_user(kube: Kube, name: str, folder: Path) -> Path:
    """A new ServiceAccount of the namespace. RBAC knows it as `system:serviceaccount:NAMESPACE:NAME`."""
    kube.create({"apiVersion": "v1", "kind": "ServiceAccount", "metadata": {"name": name}})
    issued = kube.request("POST", "serviceaccount", f"{name}/token", json={"spec": {}}).json()
    return _kubeconfig(folder / f"{name}.kubeconfig", kube.namespace, {"token": issued["status"]["token"]})


def certificate_user(kube: Kube, name: str, folder: Path, *groups: str) -> Path:
    """A user whose certificate the cluster has signed. RBAC knows it as `name`, and as a member of the groups."""
    key, certificate = folder / f"{name}.key", folder / f"{name}.crt"
    subject = f"/CN={name}" + "".join(f"/O={group}" for group in groups)
    request = run("openssl", "req", "-new", *NEW_KEY, "-keyout", key, "-subj", subject)
    spec = {
        "request": base64.b64encode(request.encode()).decode(),
        "signerName": "kubernetes.io/kube-apiserver-client",
        "usages": ["client auth"],
    }
    request_name = f"tidemill-{secrets.token_hex(4)}"
    kube.create({"kind": "CertificateSigningRequest", "metadata": {"name": request_name}, "spec": spec})
    run("kubectl", "certificate", "approve", request_name)
    signed = wait_for(lambda: kube.get(_REQUESTS, request_name)["status"].get("certificate"), "a certificate", 120)
    kube.delete(_REQUESTS, request_name)
    certificate.write_bytes(base64.b64decode(signed))
    login = {"client-certificate": str(certificate), "client-key": str(key)}
    return _kubeconfig(folder / f"{name}.kubeconfig", kube.namespace, login)


def _kubeconfig(path: Path, namespace: str, login: Object) -> Path:
    config = json.loads(run("kubectl", "config", "view", "--minify", "--flatten", "--output=json"))
    config["users"][0]["user"] = login
    config["contexts"][0]["context"]["namespace"] = namespace
    path.touch(mode=0o600)
    path.write_text(json.dumps(config))
    return path
