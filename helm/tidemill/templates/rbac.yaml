{{- /* A role called `name` with `rules`, and its binding to `subjects`. With no `namespace` they are cluster-wide. */}}
{{- define "tidemill.grant" }}
{{- $kind := empty .namespace | ternary "ClusterRole" "Role" }}
{{- $metadata := dict "name" .name "labels" .labels }}
{{- with .namespace }}
{{- $_ := set $metadata "namespace" . }}
{{- end }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}
metadata: {{- toYaml $metadata | nindent 2 }}
rules: {{- .rules | nindent 2 }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ $kind }}Binding
metadata: {{- toYaml $metadata | nindent 2 }}
roleRef:
  apiGroup: rbac.authorization.k8s.io
  kind: {{ $kind }}
  name: {{ .name }}
subjects: {{ toJson .subjects }}
{{- end }}

{{- define "tidemill.rules.operator" -}}
{{- $granted := list }}
{{- range .Files.Get "files/rules.yaml" | fromYamlArray }}
{{- if or (dig "attach" "enabled" true $.Values.AsMap) (not (has "pods/attach" .resources)) }}
{{- $granted = append $granted . }}
{{- end }}
{{- end }}
{{- toYaml $granted }}
{{- end }}

{{- define "tidemill.rules.lease" -}}
# A create cannot be limited by name.
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  verbs: [create]
- apiGroups: [coordination.k8s.io]
  resources: [leases]
  resourceNames: [{{ quote . }}]
  verbs: [get, patch]
{{- end }}

{{- /* The server answers nothing at this port without a StoreKey's key, and RBAC says who may read those. */}}
{{- define "tidemill.rules.proxy" -}}
- apiGroups: [""]
  resources: [services/proxy]
  resourceNames: ["{{ . }}:api"]
  verbs: [get, create]
{{- end }}

{{- $home := .Release.Namespace }}
{{- $accounts := list }}
{{- if .Values.operator.enabled }}
{{- $accounts = append $accounts (dict
  "name" (include "tidemill.name" .) "role" (include "tidemill.role" .) "rules" (include "tidemill.rules.operator" .)
  "labels" (include "tidemill.labels" . | fromYaml) "hasLease" true) }}
{{- end }}
{{- if include "tidemill.hasServer" . }}
{{- $name := include "tidemill.server.name" . }}
{{- $labels := include "tidemill.server.labels" . | fromYaml }}
{{- $accounts = append $accounts (dict
  "name" $name "role" (printf "%s:server" (include "tidemill.role" .)) "rules" (.Files.Get "files/server-rules.yaml")
  "labels" $labels "hasLease" .Values.store.url "annotations" .Values.server.serviceAccount.annotations) }}
{{- include "tidemill.grant" (dict
  "name" (printf "%s-proxy" $name) "namespace" $home "labels" $labels "subjects" .Values.server.proxySubjects
  "rules" (include "tidemill.rules.proxy" $name)) }}
{{- end }}

{{- range $account := $accounts }}
{{- $bound := dict "labels" .labels "subjects" (list (dict "kind" "ServiceAccount" "name" .name "namespace" $home)) }}
---
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ .name }}
  namespace: {{ quote $home }}
  labels: {{ toJson .labels }}
  {{- with .annotations }}
  annotations: {{ toJson . }}
  {{- end }}
{{- range $.Values.watchNamespaces | default (list "") }}
{{- include "tidemill.grant" (merge (dict "name" $account.role "namespace" . "rules" $account.rules) $bound) }}
{{- end }}
{{- if .hasLease }}
{{- $rules := include "tidemill.rules.lease" .name }}
{{- include "tidemill.grant" (merge (dict "name" (printf "%s-lease" .name) "namespace" $home "rules" $rules) $bound) }}
{{- end }}
{{- end }}
