#!/bin/bash
# PID 1 of the node's namespaces, started in the state folder. With no default route, nothing here reaches the outside.
set -euo pipefail

# The kubelet insists on these kernel settings. It gets private copies, so the host's stay as they are.
shadow_kernel_settings() {
  for setting in vm/overcommit_memory=1 vm/panic_on_oom=0 kernel/panic=10 kernel/panic_on_oops=1 \
    kernel/keys/root_maxkeys=1000000 kernel/keys/root_maxbytes=25000000; do
    copy=$(mktemp -p .)
    echo "${setting#*=}" >"$copy"
    [ ! -e "/proc/sys/${setting%=*}" ] || mount --bind "$copy" "/proc/sys/${setting%=*}"
  done
  if ! grep -q MHz /proc/cpuinfo; then # an emulated kubelet looks for an x86 clock speed
    { cat /proc/cpuinfo; printf 'cpu MHz\t\t: 2000.000\n'; } >cpuinfo
    mount --bind cpuinfo /proc/cpuinfo
  fi
}

mount_private_folders() {
  for folder in /run /var/log /var/local /var/lib/kubelet /var/lib/cni etcd; do
    mkdir -p "$folder"
    mount -t tmpfs tmpfs "$folder"
  done
}

# Mounted afresh in the cgroup namespace, the pods' cgroups nest under the one that the node started in.
mount_cgroups() {
  grep -E ' /sys/fs/cgroup[^ ]* cgroup2? ' /proc/self/mounts >cgroups
  umount -l /sys/fs/cgroup
  mount -t tmpfs tmpfs /sys/fs/cgroup
  while read -r _ folder type options _; do
    mkdir -p "$folder"
    mount -t "$type" -o "$options" "$type" "$folder"
  done <cgroups
  if [ -e /sys/fs/cgroup/cgroup.controllers ]; then # v2 delegates controllers only from a cgroup with no processes
    mkdir -p /sys/fs/cgroup/init
    echo $$ >/sys/fs/cgroup/init/cgroup.procs
    sed -E 's/[^ ]+/+&/g' /sys/fs/cgroup/cgroup.controllers >/sys/fs/cgroup/cgroup.subtree_control
  fi
}

join_network() {
  until ip link show eth0 >/dev/null 2>&1; do sleep .1; done
  ip addr add "$NODE_IP/30" dev eth0
  ip addr add "$SERVICE_IP/32" dev lo # pods reach the API at its Service address even before kube-proxy is up
  ip link set eth0 up
  ip link set lo up
}

spawn() { "$@" >"$1.log" 2>&1 & }

mount --make-rshared /
shadow_kernel_settings
mount_private_folders
mount_cgroups
join_network

spawn etcd --data-dir etcd/data --listen-client-urls http://127.0.0.1:2379 --advertise-client-urls http://127.0.0.1:2379
spawn containerd -c containerd.toml
spawn kube-apiserver --etcd-servers=http://127.0.0.1:2379 --secure-port=443 --advertise-address="$NODE_IP" \
  --tls-cert-file=tls.crt --tls-private-key-file=tls.key --token-auth-file=tokens.csv --authorization-mode=RBAC \
  --service-account-key-file=sa.key --service-account-signing-key-file=sa.key \
  --service-account-issuer=https://kubernetes.default.svc --service-cluster-ip-range="$SERVICE_IP/16" \
  --kubelet-client-certificate=tls.crt --kubelet-client-key=tls.key --kubelet-preferred-address-types=InternalIP \
  --client-ca-file=client-ca.crt --enable-admission-plugins=OwnerReferencesPermissionEnforcement
until kubectl get --raw /readyz >/dev/null 2>&1; do sleep .5; done
spawn kube-controller-manager --kubeconfig=kubeconfig --leader-elect=false --secure-port=0 --root-ca-file=tls.crt \
  --service-account-private-key-file=sa.key --kube-api-qps=500 --kube-api-burst=1000 \
  --cluster-signing-cert-file=client-ca.crt --cluster-signing-key-file=client-ca.key
spawn kube-scheduler --kubeconfig=kubeconfig --leader-elect=false --secure-port=0
spawn kubelet --kubeconfig=kubeconfig --config=kubelet.json --node-ip="$NODE_IP" --hostname-override=node
spawn kube-proxy --config=kube-proxy.json
spawn coredns -conf Corefile
"$PYTHON" -I provisioner.py "$NODE_IP" >provisioner.log 2>&1 &
wait
