{{- define "tidemill.name" -}}
{{ contains "tidemill" .Release.Name | ternary .Release.Name (printf "%s-tidemill" .Release.Name) }}
{{- end }}

{{- define "tidemill.selector" -}}
app.kubernetes.io/name: tidemill
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tidemill.labels" -}}
{{ include "tidemill.selector" . }}
app.kubernetes.io/version: {{ .Chart.AppVersion | quote }}
app.kubernetes.io/managed-by: {{ .Release.Service }}
{{- end }}

{{- define "tidemill.hasServer" -}}
{{ and .Values.operator.enabled .Values.server.enabled | ternary "true" "" }}
{{- end }}

{{- define "tidemill.hasUi" -}}
{{ dig "ui" "enabled" false .Values.AsMap | ternary "true" "" }}
{{- end }}

{{- /* A Service's name is stricter than a release's: 63 characters, no dot, and a letter first. */}}
{{- define "tidemill.serviceStem" -}}
{{ regexReplaceAll "^([0-9])" (include "tidemill.name" .) "t${1}" | replace "." "-" | trunc 56 }}
{{- end }}

{{- define "tidemill.server.name" -}}
{{ include "tidemill.serviceStem" . }}-server
{{- end }}

{{- /* Another name, since the operator's selector, which cannot change, would match a pod that only had more labels. */}}
{{- define "tidemill.server.selector" -}}
app.kubernetes.io/name: tidemill-server
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tidemill.server.labels" -}}
{{ merge (include "tidemill.server.selector" . | fromYaml) (include "tidemill.labels" . | fromYaml) | toYaml }}
{{- end }}

{{- define "tidemill.ui.name" -}}
{{ include "tidemill.serviceStem" . }}-ui
{{- end }}

{{- define "tidemill.ui.selector" -}}
app.kubernetes.io/name: tidemill-ui
app.kubernetes.io/instance: {{ .Release.Name | quote }}
{{- end }}

{{- define "tidemill.ui.labels" -}}
{{ merge (include "tidemill.ui.selector" . | fromYaml) (include "tidemill.labels" . | fromYaml) | toYaml }}
{{- end }}

{{- /* The release's Deployments, as a list, for the objects that each of them gets. */}}
{{- define "tidemill.allParts" -}}
{{- include "tidemill.parts" . }}
{{- if include "tidemill.hasUi" . }}
- name: {{ include "tidemill.ui.name" . }}
  labels: {{- include "tidemill.ui.labels" . | nindent 4 }}
  selector: {{- include "tidemill.ui.selector" . | nindent 4 }}
  replicas: {{ int .Values.ui.replicas }}
  isUi: true
{{- end }}
{{- end }}

{{- /* Those that Prometheus scrapes. */}}
{{- define "tidemill.parts" -}}
{{- if .Values.operator.enabled }}
- name: {{ include "tidemill.name" . }}
  labels: {{- include "tidemill.labels" . | nindent 4 }}
  selector: {{- include "tidemill.selector" . | nindent 4 }}
  replicas: {{ int .Values.replicas }}
{{- end }}
{{- if include "tidemill.hasServer" . }}
- name: {{ include "tidemill.server.name" . }}
  labels: {{- include "tidemill.server.labels" . | nindent 4 }}
  selector: {{- include "tidemill.server.selector" . | nindent 4 }}
  replicas: {{ int .Values.server.replicas }}
  isServer: true
{{- end }}
{{- end }}

{{- /* Roles live outside the release's namespace, where two releases of one name must not collide. */}}
{{- define "tidemill.role" -}}
{{ .Release.Namespace }}:{{ include "tidemill.name" . }}
{{- end }}

{{- define "tidemill.roleKind" -}}
{{ empty .Values.watchNamespaces | ternary "ClusterRole" "Role" }}
{{- end }}

{{- define "tidemill.kinds" -}}
[workflows, workflowruns, datasets, pools, backfills]
{{- end }}

{{- define "tidemill.image" -}}
{{ .Values.image.repository }}:{{ .Values.image.tag | default .Chart.AppVersion }}
{{- end }}

{{- /* What the chart's own pods share. It ends in securityContext, so that a pod can add to that. */}}
{{- define "tidemill.pod" -}}
enableServiceLinks: false
imagePullSecrets: {{ toJson .Values.imagePullSecrets }}
nodeSelector: {{ toJson .Values.nodeSelector }}
tolerations: {{ toJson .Values.tolerations }}
securityContext:
  runAsNonRoot: true
  seccompProfile: {type: RuntimeDefault}
{{- end }}

{{- define "tidemill.container" -}}
image: {{ include "tidemill.image" . | quote }}
imagePullPolicy: {{ .Values.image.pullPolicy }}
terminationMessagePolicy: FallbackToLogsOnError
securityContext:
  allowPrivilegeEscalation: false
  readOnlyRootFilesystem: true
  capabilities: {drop: [ALL]}
{{- end }}

{{- define "tidemill.podAnnotations" -}}
{{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" "prometheus.io/path" "/metrics" }}
{{- mergeOverwrite (.Values.serviceMonitor.enabled | ternary dict $scrape) .Values.podAnnotations | toJson }}
{{- end }}

{{- define "tidemill.spread" -}}
{{- $own := dict "labelSelector" (dict "matchLabels" .selector) "matchLabelKeys" (list "pod-template-hash") }}
{{- with .constraints -}}
topologySpreadConstraints:
  {{- range . }}
  - {{ hasKey . "labelSelector" | ternary dict $own | merge (deepCopy .) | toJson }}
  {{- end }}
{{- end }}
{{- end }}

{{- /* For the server and the UI. Pod affinity, and a constraint with a labelSelector of its own, are about the operator. */}}
{{- define "tidemill.placement" -}}
{{- with .values.priorityClassName -}}
priorityClassName: {{ quote . }}
{{ end -}}
affinity: {{ pick .values.affinity "nodeAffinity" | toJson }}
{{- $constraints := list }}
{{- range .values.topologySpreadConstraints }}
{{- $constraints = append $constraints (omit . "labelSelector" "matchLabelKeys") }}
{{- end }}
{{ include "tidemill.spread" (dict "constraints" $constraints "selector" .selector) }}
{{- end }}

{{- define "tidemill.probes" -}}
startupProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 1
  timeoutSeconds: 5
  failureThreshold: 300
# Ready means a full cache, so a standby is ready too.
readinessProbe:
  httpGet: {path: /readyz, port: metrics}
  periodSeconds: 2
  timeoutSeconds: 5
# A minute, so that a long pass on a busy node is not taken for a wedge.
livenessProbe:
  httpGet: {path: /healthz, port: metrics}
  periodSeconds: 10
  timeoutSeconds: 5
  failureThreshold: 6
{{- end }}

{{- /* The pod template `given`, over defaults for its `spec` and its `main` container, as one container argument. */}}
{{- define "tidemill.podArgument" -}}
{{- $main := set .main "name" "main" }}
{{- $containers := list $main }}
{{- range dig "spec" "containers" list .given }}
{{- if eq .name "main" }}
{{- $_ := mergeOverwrite $main . }}
{{- else }}
{{- $containers = append $containers . }}
{{- end }}
{{- end }}
{{- $pod := mergeOverwrite (dict "spec" .spec) (deepCopy .given) }}
{{- $_ := set $pod.spec "containers" $containers }}
{{- /* The kubelet would expand `$(NAME)` and `$$` in the operator's own arguments. */}}
{{- printf "%s=%s" .flag (toJson $pod) | replace "$" "$$" | quote }}
{{- end }}

{{- define "tidemill.helperPodArgument" -}}
{{- $spec := dict "imagePullSecrets" .Values.imagePullSecrets }}
{{- $main := dict "imagePullPolicy" .Values.image.pullPolicy }}
{{- include "tidemill.podArgument" (dict "flag" "--helper-pod" "spec" $spec "main" $main "given" .Values.helperPods.template) }}
{{- end }}

{{- define "tidemill.taskPodArgument" -}}
{{- $spec := dict }}
{{- $main := dict }}
{{- if .Values.taskPods.restricted }}
{{- /* Most images would run as root, which runAsNonRoot alone only refuses. */}}
{{- $seccomp := dict "type" "RuntimeDefault" }}
{{- $_ := set $spec "securityContext" (dict "runAsNonRoot" true "runAsUser" 65532 "runAsGroup" 65532 "seccompProfile" $seccomp) }}
{{- $_ := set $main "securityContext" (dict "allowPrivilegeEscalation" false "capabilities" (dict "drop" (list "ALL"))) }}
{{- end }}
{{- include "tidemill.podArgument" (dict "flag" "--task-pod" "spec" $spec "main" $main "given" .Values.taskPods.template) }}
{{- end }}
