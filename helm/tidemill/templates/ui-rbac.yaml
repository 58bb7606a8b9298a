{{- define "tidemill.rules.review" -}}
- apiGroups: [authorization.k8s.io]
  resources: [{{ empty .Values.watchNamespaces | ternary "subjectaccessreviews" "localsubjectaccessreviews" }}]
  verbs: [create]
{{- end }}

{{- define "tidemill.rules.ui" -}}
{{ .Files.Get "files/ui-rules.yaml" }}
{{- include "tidemill.rules.review" . }}
{{- include "tidemill.rules.suspend" . }}
{{- end }}

{{- define "tidemill.rules.ui.home" -}}
- apiGroups: [""]
  resources: [secrets]
  resourceNames: [{{ include "tidemill.ui.name" . }}-sessions]
  verbs: [get, patch]
{{- if include "tidemill.hasServer" . }}
{{ include "tidemill.rules.proxy" (include "tidemill.server.name" .) }}
{{- if .Values.watchNamespaces }}
# Whether a person may use that proxy is asked in the server's namespace.
{{ include "tidemill.rules.review" . }}
{{- end }}
{{- end }}
{{- end }}

{{- if include "tidemill.hasUi" . }}
{{- $name := include "tidemill.ui.name" . }}
{{- $home := .Release.Namespace }}
{{- $labels := include "tidemill.ui.labels" . | fromYaml }}
{{- $bound := dict "labels" $labels "subjects" (list (dict "kind" "ServiceAccount" "name" $name "namespace" $home)) }}
apiVersion: v1
kind: ServiceAccount
metadata:
  name: {{ $name }}
  namespace: {{ quote $home }}
  labels: {{ toJson $labels }}
{{- range .Values.watchNamespaces | default (list "") }}
{{- $role := printf "%s:ui" (include "tidemill.role" $) }}
{{- include "tidemill.grant" (merge (dict "name" $role "namespace" . "rules" (include "tidemill.rules.ui" $)) $bound) }}
{{- end }}
{{- include "tidemill.grant" (merge (dict "name" $name "namespace" $home "rules" (include "tidemill.rules.ui.home" .)) $bound) }}
{{- end }}
