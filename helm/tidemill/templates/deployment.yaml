{{- if .Values.operator.enabled }}
{{- $selector := include "tidemill.selector" . | fromYaml }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ include "tidemill.name" . }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{- include "tidemill.labels" . | nindent 4 }}
spec:
  replicas: {{ int .Values.replicas }}
  # Only the Lease's holder writes, so a new pod can fill its cache before an old one stops.
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge (include "tidemill.labels" . | fromYaml) .Values.podLabels | toJson }}
      annotations: {{ include "tidemill.podAnnotations" . }}
    spec:
      serviceAccountName: {{ include "tidemill.name" . }}
      {{- include "tidemill.pod" . | nindent 6 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      affinity: {{ toJson .Values.affinity }}
      {{- include "tidemill.spread" (dict "constraints" .Values.topologySpreadConstraints "selector" $selector) | nindent 6 }}
      containers:
        - name: operator
          {{- include "tidemill.container" . | nindent 10 }}
          resources: {{ toJson .Values.resources }}
          args:
            - operator
            # With no host it listens on IPv4 and IPv6, whichever the pod has.
            - --metrics-address=:8080
            - --lease={{ .Release.Namespace }}/{{ include "tidemill.name" . }}
            - --helper-image={{ include "tidemill.image" . }}
            - {{ include "tidemill.helperPodArgument" . }}
            {{- if or .Values.taskPods.restricted .Values.taskPods.template }}
            - {{ include "tidemill.taskPodArgument" . }}
            {{- end }}
            - --max-finished-jobs={{ int .Values.maxFinishedJobs }}
            - --checks-per-second={{ .Values.checksPerSecond }}
            {{- if not (dig "attach" "enabled" true .Values.AsMap) }}
            - --no-checkers
            {{- end }}
            {{- if .Values.server.enabled }}
            - --wait-for-store
            - --server-url=http://{{ include "tidemill.server.name" . }}.{{ .Release.Namespace }}.svc:10250
            {{- end }}
            {{- with .Values.server.url }}
            - {{ printf "--ui-url=%s" . | quote }}
            {{- end }}
            {{- if or .Values.admissionPolicy.enabled .Values.admissionPolicy.external }}
            - --names-checked
            {{- end }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
          {{- include "tidemill.probes" . | nindent 10 }}
{{- end }}
