{{- if include "tidemill.hasUi" . }}
{{- $name := include "tidemill.ui.name" . }}
{{- $labels := include "tidemill.ui.labels" . | fromYaml }}
{{- $selector := include "tidemill.ui.selector" . | fromYaml }}
{{- $ui := .Values.ui }}
{{- $oidc := $ui.oidc }}
{{- if ne (empty $oidc.issuerUrl) (empty $oidc.clientId) }}
{{- fail "ui.oidc.issuerUrl and ui.oidc.clientId go together. Set both, or neither to sign in with Kubernetes tokens." }}
{{- end }}
{{- if not (regexMatch "^($|https://|http://(localhost|127\\.0\\.0\\.1|\\[::1\\])(:|/|$))" .Values.server.url) }}
{{- fail "server.url would carry sessions in the clear. Use https://, or http://localhost:PORT with a port-forward." }}
{{- end }}
{{- $arguments := list "server" "ui" "--address=:8470" "--metrics-address=:8080" }}
{{- $arguments = append $arguments (printf "--sessions=%s/%s-sessions" .Release.Namespace $name) }}
{{- $given := dict "url" .Values.server.url "session-lifetime" $ui.sessionLifetime "log-url" $ui.logUrl "namespace" .Values.watchNamespaces }}
{{- if $oidc.issuerUrl }}
{{- $required := list }}
{{- range $claim, $value := $oidc.requiredClaims }}
{{- $required = append $required (printf "%s=%s" $claim $value) }}
{{- end }}
{{- $given = merge $given (dict
  "oidc-issuer-url" $oidc.issuerUrl "oidc-client-id" $oidc.clientId "oidc-scope" $oidc.scopes
  "oidc-username-claim" $oidc.usernameClaim "oidc-username-prefix" $oidc.usernamePrefix
  "oidc-groups-claim" $oidc.groupsClaim "oidc-groups-prefix" $oidc.groupsPrefix "oidc-required-claim" $required
  "oidc-ca-file" (empty $oidc.caConfigMap | ternary "" "/provider/ca.crt")) }}
{{- end }}
{{- range $option, $values := $given }}
{{- range kindIs "slice" $values | ternary $values (list $values) | compact }}
{{- $arguments = append $arguments (printf "--%s=%s" $option . | replace "$" "$$") }}
{{- end }}
{{- end }}
apiVersion: apps/v1
kind: Deployment
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
spec:
  replicas: {{ int $ui.replicas }}
  strategy:
    type: RollingUpdate
    rollingUpdate: {maxSurge: 1, maxUnavailable: 0}
  selector:
    matchLabels: {{ toJson $selector }}
  template:
    metadata:
      labels: {{ merge dict $labels .Values.podLabels | toJson }}
      annotations: {{ toJson .Values.podAnnotations }}
    spec:
      serviceAccountName: {{ $name }}
      {{- include "tidemill.pod" . | nindent 6 }}
      {{- include "tidemill.placement" (dict "values" .Values "selector" $selector) | nindent 6 }}
      containers:
        - name: ui
          {{- include "tidemill.container" . | nindent 10 }}
          resources: {{ toJson $ui.resources }}
          args: {{- toYaml $arguments | nindent 12 }}
          {{- with $oidc.clientSecret }}
          env:
            - name: TIDEMILL_OIDC_CLIENT_SECRET
              valueFrom:
                secretKeyRef: {name: {{ quote . }}, key: client-secret}
          {{- end }}
          ports:
            - {name: http, containerPort: 8470}
            - {name: metrics, containerPort: 8080}
          {{- include "tidemill.probes" . | nindent 10 }}
          {{- with $oidc.caConfigMap }}
          volumeMounts:
            - {name: provider, mountPath: /provider, readOnly: true}
      volumes:
        - name: provider
          configMap: {name: {{ quote . }}}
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
    - {name: http, port: 8470, targetPort: http}
---
# The UI writes its data, which an upgrade leaves alone.
apiVersion: v1
kind: Secret
metadata:
  name: {{ $name }}-sessions
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
{{- end }}
