{{- define "tidemill.ports" -}}
[{{ range . }}{port: {{ int . }}}, {{ end }}]
{{- end }}

{{- $policy := .Values.networkPolicy }}
{{- range $part := $policy.enabled | ternary (include "tidemill.allParts" . | fromYamlArray) list }}
---
apiVersion: networking.k8s.io/v1
kind: NetworkPolicy
metadata:
  name: {{ .name }}
  namespace: {{ $.Release.Namespace | quote }}
  labels: {{ toJson .labels }}
spec:
  podSelector:
    matchLabels: {{ toJson .selector }}
  policyTypes: [Ingress, Egress]
  {{- if or .isServer .isUi $policy.metricsFrom }}
  ingress:
    {{- /* A rule with no peers would admit everybody. */}}
    {{- with $policy.metricsFrom }}
    - from: {{ toJson . }}
      ports: [{port: 8080}]
    {{- end }}
    {{- if .isUi }}
    - from: {{ toJson $.Values.ui.networkPolicy.from }}
      ports: [{port: 8470}]
    {{- end }}
    {{- if .isServer }}
    - from: {{ toJson $policy.apiServer.from }}
      ports: [{port: 10250}]
    # Task pods fetch code and store files.
    - from:
        - podSelector:
            matchExpressions: [{key: tidemill.dev/run, operator: Exists}]
          {{- with $.Values.watchNamespaces }}
          namespaceSelector:
            matchExpressions: [{key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}]
          {{- else }}
          namespaceSelector: {}
          {{- end }}
      ports: [{port: 10250}]
    {{- end }}
  {{- end }}
  egress:
    - to: {{ toJson $policy.apiServer.to }}
      ports: {{ include "tidemill.ports" $policy.apiServer.ports }}
    # Some providers give pods the API server's address as a name.
    - ports: [{port: 53, protocol: UDP}, {port: 53, protocol: TCP}]
    {{- if and .isUi $.Values.ui.oidc.issuerUrl }}
    - to: {{ toJson $.Values.ui.networkPolicy.provider.to }}
      ports: {{ include "tidemill.ports" $.Values.ui.networkPolicy.provider.ports }}
    {{- end }}
    {{- if and .isServer $.Values.store.url }}
    - to: {{ toJson $policy.bucket.to }}
      ports: {{ include "tidemill.ports" $policy.bucket.ports }}
    {{- end }}
{{- end }}
