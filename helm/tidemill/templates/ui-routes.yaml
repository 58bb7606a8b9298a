{{- if include "tidemill.hasUi" . }}
{{- $name := include "tidemill.ui.name" . }}
{{- $labels := include "tidemill.ui.labels" . | fromYaml }}
{{- $ui := .Values.ui }}
{{- if and (or $ui.ingress.enabled $ui.httpRoute.enabled) (not (hasPrefix "https://" .Values.server.url)) }}
{{- fail "ui.ingress and ui.httpRoute take their host from server.url. Set it, as in https://tidemill.example.com." }}
{{- end }}
{{- $host := (urlParse .Values.server.url).hostname | lower }}
{{- if $ui.ingress.enabled }}
---
apiVersion: networking.k8s.io/v1
kind: Ingress
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
  annotations: {{ toJson $ui.ingress.annotations }}
spec:
  {{- with $ui.ingress.className }}
  ingressClassName: {{ quote . }}
  {{- end }}
  tls:
    - hosts: [{{ quote $host }}]
      {{- with $ui.ingress.tlsSecret }}
      secretName: {{ quote . }}
      {{- end }}
  rules:
    - host: {{ quote $host }}
      http:
        paths:
          - path: /
            pathType: Prefix
            backend:
              service: {name: {{ $name }}, port: {name: http}}
{{- end }}
{{- if $ui.httpRoute.enabled }}
---
apiVersion: gateway.networking.k8s.io/v1
kind: HTTPRoute
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  labels: {{ toJson $labels }}
  annotations: {{ toJson $ui.httpRoute.annotations }}
spec:
  parentRefs: {{ $ui.httpRoute.parentRefs | default nil | required "ui.httpRoute.parentRefs must name a Gateway." | toJson }}
  hostnames: [{{ quote $host }}]
  rules:
    - backendRefs: [{name: {{ $name }}, port: 8470}]
{{- end }}
{{- end }}
