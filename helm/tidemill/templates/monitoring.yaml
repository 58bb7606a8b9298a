{{- $name := include "tidemill.name" . }}
{{- $labels := include "tidemill.labels" . | fromYaml }}
{{- /* The files link to `tidemill ui` on the reader's own machine. */}}
{{- $ownUi := "http://127.0.0.1:8470" }}
{{- $ui := .Values.server.url | default "" | trimSuffix "/" }}
{{- if and .Values.operator.enabled .Values.serviceMonitor.enabled }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  clusterIP: None
  selector: {{- include "tidemill.selector" . | nindent 4 }}
  ports:
    - {name: metrics, port: 8080, targetPort: metrics}
{{- range include "tidemill.parts" . | fromYamlArray }}
---
apiVersion: monitoring.coreos.com/v1
kind: ServiceMonitor
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ merge dict $.Values.serviceMonitor.labels .labels | toJson }}
spec:
  jobLabel: app.kubernetes.io/name
  selector:
    matchLabels: {{ toJson .selector }}
  endpoints:
    - port: metrics
      interval: {{ $.Values.serviceMonitor.interval }}
      # Otherwise a workflow's `namespace` is renamed, and the release's own takes its place.
      honorLabels: true
{{- end }}
{{- end }}
{{- if .Values.prometheusRule.enabled }}
---
apiVersion: monitoring.coreos.com/v1
kind: PrometheusRule
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ merge dict .Values.prometheusRule.labels $labels | toJson }}
{{- $rules := .Files.Get "files/alerts.yaml" }}
{{- if .Values.operator.enabled }}
{{- /* Only the release knows that it should have an operator, which may never have had a pod to scrape. */}}
{{- $service := .Values.serviceMonitor.enabled | ternary (printf ",service=%q" $name) "" }}
{{- $absent := printf "absent(tidemill_leader{namespace=%q%s} == 1)" .Release.Namespace $service }}
{{- $own := printf `or on (namespace) label_replace(%s, "namespace", %q, "", "")` $absent .Release.Namespace }}
{{- $rules = replace "or on () absent(tidemill_leader)" $own $rules }}
{{- end }}
{{- if include "tidemill.hasServer" . }}
{{- $scraped := "(max by (namespace) (last_over_time(tidemill_store_copying[1d]))" }}
{{- $expected := printf `(label_replace(vector(0), "namespace", %q, "", "") or %s` .Release.Namespace (trimPrefix "(" $scraped) }}
{{- $rules = replace $scraped $expected $rules }}
{{- end }}
{{- $rules = empty $ui | ternary (regexReplaceAll "\n +url: .*" $rules "") (replace $ownUi $ui $rules) }}
spec: {{- $rules | nindent 2 }}
{{- end }}
{{- if .Values.dashboards.enabled }}
---
apiVersion: v1
kind: ConfigMap
metadata:
  name: {{ $name }}.{{ .Release.Namespace }}.dashboards
  namespace: {{ .Values.dashboards.namespace | default .Release.Namespace | quote }}
  labels: {{ merge dict .Values.dashboards.labels $labels | toJson }}
  annotations: {{ toJson .Values.dashboards.annotations }}
data:
  {{- /* Grafana's sidecar writes the keys of every ConfigMap into one folder. */}}
  {{- range $path, $_ := .Files.Glob "files/dashboards/*.json" }}
  tidemill-{{ base $path | trimPrefix "tidemill-" }}: {{ $.Files.Get $path | replace $ownUi ($ui | default $ownUi) | toJson }}
  {{- end }}
{{- end }}
