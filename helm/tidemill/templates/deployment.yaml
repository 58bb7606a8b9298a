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
      {{- $scrape := dict "prometheus.io/scrape" "true" "prometheus.io/port" "8080" "prometheus.io/path" "/metrics" }}
      annotations: {{ mergeOverwrite (.Values.serviceMonitor.enabled | ternary dict $scrape) .Values.podAnnotations | toJson }}
    spec:
      {{- include "tidemill.pod" . | nindent 6 }}
      {{- with .Values.priorityClassName }}
      priorityClassName: {{ quote . }}
      {{- end }}
      affinity: {{ toJson .Values.affinity }}
      {{- with .Values.topologySpreadConstraints }}
      topologySpreadConstraints:
        {{- range . }}
        {{- $own := dict "labelSelector" (dict "matchLabels" $selector) "matchLabelKeys" (list "pod-template-hash") }}
        - {{ hasKey . "labelSelector" | ternary dict $own | merge (deepCopy .) | toJson }}
        {{- end }}
      {{- end }}
      containers:
        - name: operator
          {{- include "tidemill.container" . | nindent 10 }}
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
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range .Values.extraArgs }}
            - {{ quote . }}
            {{- end }}
          ports:
            - {name: metrics, containerPort: 8080}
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
