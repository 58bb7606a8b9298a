{{- $volume := .Values.store.volume }}
{{- if and (include "tidemill.hasServer" .) (not .Values.store.url) (not $volume.existingClaim) }}
{{- $name := include "tidemill.server.name" . }}
{{- /* A lookup that is forbidden fails the install, so only a release with cluster-wide objects looks. */}}
{{- $clusterWide := or (not .Values.watchNamespaces) .Values.crds.install .Values.admissionPolicy.enabled .Values.aggregatedRoles.enabled }}
{{- if and $clusterWide (not $volume.storageClassName) }}
{{- /* With no cluster, as in `helm template`, a lookup gives an empty map. A cluster with no class gives an empty list. */}}
{{- $classes := lookup "storage.k8s.io/v1" "StorageClass" "" "" }}
{{- $served := lookup "v1" "PersistentVolumeClaim" .Release.Namespace $name | dig "status" "phase" "" | eq "Bound" }}
{{- $names := list }}
{{- range $classes.items }}
{{- $names = append $names .metadata.name }}
{{- $marks := .metadata.annotations | default dict }}
{{- $marks = pick $marks "storageclass.kubernetes.io/is-default-class" "storageclass.beta.kubernetes.io/is-default-class" }}
{{- $served = or $served (values $marks | has "true") }}
{{- end }}
{{- if and $classes (not $served) }}
{{- fail (printf `

This cluster has no default StorageClass, so the volume for logs and runs would never be made. Add one of:
  --set store.volume.storageClassName=NAME   (the cluster has: %s)
  --set store.volume.existingClaim=NAME      to use a claim of your own
  --set store.url=s3://BUCKET                to use a bucket; gs:// and az:// work too
  --set server.enabled=false                 to keep logs and runs only until they are pruned
` (join ", " $names | default "none")) }}
{{- end }}
{{- end }}
apiVersion: v1
kind: PersistentVolumeClaim
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  # No version label: the claim outlives an uninstall and a rollback.
  labels: {{- include "tidemill.server.selector" . | nindent 4 }}
  annotations:
    helm.sh/resource-policy: keep
    argocd.argoproj.io/sync-options: Prune=false,Delete=false
spec:
  accessModes: [ReadWriteOnce]
  {{- with $volume.storageClassName }}
  storageClassName: {{ quote . }}
  {{- end }}
  resources:
    requests: {storage: {{ quote $volume.size }}}
{{- end }}
