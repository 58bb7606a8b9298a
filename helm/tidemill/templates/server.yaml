{{- if include "tidemill.hasServer" . }}
{{- $name := include "tidemill.server.name" . }}
{{- $labels := include "tidemill.server.labels" . | fromYaml }}
{{- $selector := include "tidemill.server.selector" . | fromYaml }}
{{- $store := .Values.store }}
{{- if and (not $store.url) (gt (int .Values.server.replicas) 1) }}
{{- fail "server.replicas is over 1, but only one server can use a volume. Set store.url to a bucket, or server.replicas to 1." }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ int .Values.server.replicas }}
  strategy:
    {{- if $store.url }}
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
    {{- else }}
    # Two servers must never write to one volume.
    type: Recreate
    {{- end }}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $labels .Values.podLabels | toJson }}
      annotations: {{ include "tidemill.podAnnotations" . }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "tidemill.pod" . | nindent 6 }}
        {{- /* OpenShift gives each pod an fsGroup of its namespace, and refuses any other. */}}
        {{- if not (.Capabilities.APIVersions.Has "security.openshift.io/v1") }}
        fsGroup: 65532
        {{- end }}
        fsGroupChangePolicy: OnRootMismatch
      {{- include "tidemill.placement" (dict "values" .Values "selector" $selector) | nindent 6 }}
      containers:
        - name: server
          {{- include "tidemill.container" . | nindent 10 }}
          resources: {{ toJson .Values.server.resources }}
          args:
            - server
            - {{ printf "--store=%s" ($store.url | default "/store") | replace "$" "$$" | quote }}
            - --retention={{ $store.retention }}
            - --files-retention={{ $store.filesRetention }}
            - --code-retention={{ $store.codeRetention }}
            - --quota={{ $store.quota }}
            # The control plane of a private GKE cluster reaches pods only at this port and 443.
            - --address=:10250
            - --metrics-address=:8080
            - --service={{ .Release.Namespace }}/{{ $name }}:api
            - --lease={{ .Release.Namespace }}/{{ $name }}
            {{- range .Values.watchNamespaces }}
            - --namespace={{ . }}
            {{- end }}
            {{- range .Values.server.extraArgs }}
            - {{ quote . }}
            {{- end }}
          {{- with $store.credentialsSecret }}
          envFrom:
            - secretRef: {name: {{ quote . }}}
          {{- end }}
          {{- with $store.env }}
          env:
            {{- range $variable, $value := . }}
            - {name: {{ quote $variable }}, value: {{ toString $value | replace "$" "$$" | quote }}}
            {{- end }}
          {{- end }}
          ports:
            - {name: api, containerPort: 10250}
            - {name: metrics, containerPort: 8080}
          {{- include "tidemill.probes" . | nindent 10 }}
          {{- if not $store.url }}
          volumeMounts:
            - {name: store, mountPath: /store}
      volumes:
        - name: store
          persistentVolumeClaim: {claimName: {{ $store.volume.existingClaim | default $name | quote }}}
          {{- end }}
---
apiVersion: v1
kind: Service
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  selector: {{ toJson $selector }}
  ports:
    - {name: api, port: 10250, targetPort: api}
    - {name: metrics, port: 8080, targetPort: metrics}
{{- end }}
