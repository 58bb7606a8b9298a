kind: Cluster
apiVersion: kind.x-k8s.io/v1alpha4
name: tidemill
kubeadmConfigPatches:
  # The end-to-end tests and the benchmarks run many pods side by side.
  - |
    apiVersion: kubelet.config.k8s.io/v1beta1
    kind: KubeletConfiguration
    maxPods: 250
  # As on OpenShift, setting an owner reference needs rights of its own.
  - |
    kind: ClusterConfiguration
    apiServer:
      extraArgs:
        enable-admission-plugins: NodeRestriction,OwnerReferencesPermissionEnforcement
nodes:
  - role: control-plane
