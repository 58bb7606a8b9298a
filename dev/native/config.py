"""The node's addresses, keys and configuration files."""

import json
import secrets
import shutil
from pathlib import Path

from dev.native import provisioner
from dev.shell import KUBECONFIG, STATE, run

HOST_IP = "10.213.0.1"
NODE_IP = "10.213.0.2"
SERVICE_IP = "10.96.0.1"
POD_NETWORK = "10.244.0.0/16"
PAUSE_IMAGE = "localhost/pause:1"
NODE_SCRIPT = STATE / "node.sh"
NEW_KEY = ("-newkey", "ec", "-pkeyopt", "ec_paramgen_curve:prime256v1", "-nodes")
_SELF_SIGNED = ("openssl", "req", "-x509", "-days", "365", *NEW_KEY)

CERTIFICATE = str(STATE / "tls.crt")
KUBELET = {
    "apiVersion": "kubelet.config.k8s.io/v1beta1",
    "kind": "KubeletConfiguration",
    "containerRuntimeEndpoint": "unix:///run/containerd/containerd.sock",
    "authentication": {
        "anonymous": {"enabled": False},
        "webhook": {"enabled": False},
        "x509": {"clientCAFile": CERTIFICATE},
    },
    "authorization": {"mode": "AlwaysAllow"},
    "cgroupDriver": "cgroupfs",
    "failCgroupV1": False,
    "failSwapOn": False,
    "oomScoreAdj": 0,
    "maxPods": 250,
    "imageGCHighThresholdPercent": 100,
    "evictionHard": {"nodefs.available": "0%", "imagefs.available": "0%"},
    "makeIPTablesUtilChains": False,
    "resolvConf": "",
    "clusterDNS": [NODE_IP],
    "clusterDomain": "cluster.local",
}
KUBE_PROXY = {
    "apiVersion": "kubeproxy.config.k8s.io/v1alpha1",
    "kind": "KubeProxyConfiguration",
    "clientConnection": {"kubeconfig": str(KUBECONFIG)},
    "hostnameOverride": "node",
    "oomScoreAdj": 0,
    # With masquerading, replies between two pods cross the node whether or not the kernel filters bridges.
    "iptables": {"masqueradeAll": True, "localhostNodePorts": False},
    # Zeros leave the kernel's settings alone, some of which are the host's.
    "conntrack": {"maxPerCore": 0, "tcpEstablishedTimeout": "0s", "tcpCloseWaitTimeout": "0s"},
}
# Nothing is forwarded: a name outside the cluster does not exist.
COREFILE = f"""\
cluster.local {{
    bind {NODE_IP}
    kubernetes {{
        kubeconfig {KUBECONFIG}
    }}
}}
. {{
    bind {NODE_IP}
    template ANY ANY {{
        rcode NXDOMAIN
    }}
}}
"""
CONTAINERD = f"""\
version = 2
root = "{STATE}/containerd"
[plugins."io.containerd.grpc.v1.cri"]
sandbox_image = "{PAUSE_IMAGE}"
restrict_oom_score_adj = true
disable_apparmor = true
cni = {{ bin_dir = "/usr/lib/cni", conf_dir = "{STATE}/cni" }}
"""
BRIDGE = {
    "type": "bridge",
    "bridge": "cni0",
    "isDefaultGateway": True,
    "hairpinMode": True,
    "ipam": {"type": "host-local", "subnet": POD_NETWORK},
}


def write() -> None:
    """Fill the empty state folder with all that node.sh reads."""
    write_keys(STATE, NODE_IP, SERVICE_IP)
    write_credentials(STATE, NODE_IP)
    (STATE / "kubelet.json").write_text(json.dumps(KUBELET))
    run(*_SELF_SIGNED, "-keyout", "client-ca.key", "-out", "client-ca.crt", "-subj", "/CN=clients", cwd=STATE)
    (STATE / "kube-proxy.json").write_text(json.dumps(KUBE_PROXY))
    (STATE / "Corefile").write_text(COREFILE)
    (STATE / "storage-class.json").write_text(json.dumps(provisioner.STORAGE_CLASS))
    (STATE / "containerd.toml").write_text(CONTAINERD)
    (STATE / "cni").mkdir()
    (STATE / "cni/pods.conflist").write_text(json.dumps({"cniVersion": "0.4.0", "name": "pods", "plugins": [BRIDGE]}))
    for script in (NODE_SCRIPT.name, "provisioner.py"):  # the node outlives edits to the checkout
        shutil.copy(Path(__file__).with_name(script), STATE)


def write_keys(folder: Path, *addresses: str) -> None:
    run(
        *_SELF_SIGNED,
        *("-keyout", "tls.key", "-out", "tls.crt", "-subj", "/CN=tidemill"),
        *("-addext", "subjectAltName=" + ",".join(f"IP:{address}" for address in addresses)),
        *("-addext", "keyUsage=digitalSignature,keyCertSign"),
        cwd=folder,
    )
    run("openssl", "ec", "-in", "tls.key", "-out", "sa.key", cwd=folder)


def write_credentials(folder: Path, address: str) -> None:
    token = secrets.token_hex(16)
    (folder / "tokens.csv").write_text(f"{token},admin,admin,system:masters\n")
    server = {"server": f"https://{address}", "certificate-authority": str(folder / "tls.crt")}
    kubeconfig = {
        "apiVersion": "v1",
        "kind": "Config",
        "clusters": [{"name": "tidemill", "cluster": server}],
        "users": [{"name": "admin", "user": {"token": token}}],
        "contexts": [{"name": "tidemill", "context": {"cluster": "tidemill", "user": "admin"}}],
        "current-context": "tidemill",
    }
    path = folder / KUBECONFIG.name
    path.touch(mode=0o600)
    path.write_text(json.dumps(kubeconfig))
