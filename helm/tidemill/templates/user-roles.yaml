{{- /* Each StoreKey opens one part of the store: `runs` the stored runs, `logs` their logs, code and files,
`rerun` their return, and `deploy` the upload of code. */}}
{{- define "tidemill.rules.keys" -}}
- apiGroups: [store.tidemill.dev]
  resources: [storekeys]
  resourceNames: {{ toJson . }}
  verbs: [get]
{{- end }}

{{- define "tidemill.rules.read" -}}
- apiGroups: [tidemill.dev]
  resources: {{ include "tidemill.kinds" . }}
  verbs: [get, list, watch]
{{- end }}

{{- define "tidemill.rules.view" -}}
{{ include "tidemill.rules.read" . }}
{{ include "tidemill.rules.keys" (list "runs" "logs") }}
{{- end }}

{{- define "tidemill.rules.edit" -}}
- apiGroups: [tidemill.dev]
  resources: {{ include "tidemill.kinds" . }}
  verbs: [create, update, patch, delete, deletecollection]
{{ include "tidemill.rules.keys" (list "rerun" "deploy") }}
# A first deploy asks the server for the namespace's keys in this way.
- apiGroups: [store.tidemill.dev]
  resources: [storekeys]
  verbs: [create]
{{- end }}

{{- define "tidemill.rules.suspend" }}
{{- if .Values.admissionPolicy.enabled }}
# To suspend. Without the policy this would be the right to run any pod.
- apiGroups: [tidemill.dev]
  resources: [workflows]
  verbs: [patch]
{{- end }}
{{- end }}

{{- /* Kubernetes lets a namespace's admin grant an operator, a server and a UI only what the admin holds. */}}
{{- define "tidemill.rules.admin" -}}
{{ include "tidemill.rules.operator" . }}
{{ .Files.Get "files/server-rules.yaml" }}
{{ .Files.Get "files/ui-rules.yaml" }}
{{- end }}

{{- if .Values.aggregatedRoles.enabled }}
{{- range $role := list "view" "edit" "admin" }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: ClusterRole
metadata:
  name: {{ include "tidemill.role" $ }}:{{ $role }}
  labels:
    {{- include "tidemill.labels" $ | nindent 4 }}
    rbac.authorization.k8s.io/aggregate-to-{{ $role }}: "true"
rules: {{- include (print "tidemill.rules." $role) $ | nindent 2 }}
{{- end }}
{{- end }}

{{- /* It exists only where the admission policy applies. */}}
{{- range $namespace := .Values.watchNamespaces | default (list "") }}
---
apiVersion: rbac.authorization.k8s.io/v1
kind: {{ include "tidemill.roleKind" $ }}
metadata:
  name: {{ include "tidemill.role" $ }}:starter
  {{- with $namespace }}
  namespace: {{ quote . }}
  {{- end }}
  labels: {{- include "tidemill.labels" $ | nindent 4 }}
rules:
  {{- include "tidemill.rules.read" $ | nindent 2 }}
  {{- include "tidemill.rules.keys" (list "runs" "rerun") | nindent 2 }}
  - apiGroups: [tidemill.dev]
    resources: [workflowruns, backfills]
    verbs: [create, patch]
  # The definition that a run follows.
  - apiGroups: [apps]
    resources: [controllerrevisions]
    verbs: [get]
  {{- include "tidemill.rules.suspend" $ | indent 2 }}
{{- end }}
