{{- /* `helm test`: the operator must take a run to its end. The task needs no pod, and so no image. */}}
{{- if .Values.operator.enabled }}
{{- $name := printf "%s-test" (include "tidemill.name" .) }}
{{- $namespace := first .Values.watchNamespaces | default .Release.Namespace }}
apiVersion: tidemill.dev/v1
kind: Workflow
metadata:
  name: {{ $name }}
  namespace: {{ quote $namespace }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-weight: "-1"
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  description: Made by `helm test`, and deleted when that succeeds.
  tasks:
    - {name: nothing, join: true}
---
apiVersion: v1
kind: Pod
metadata:
  name: {{ $name }}
  namespace: {{ .Release.Namespace | quote }}
  annotations:
    helm.sh/hook: test
    helm.sh/hook-delete-policy: before-hook-creation,hook-succeeded
spec:
  serviceAccountName: {{ include "tidemill.name" . }}
  {{- include "tidemill.pod" . | nindent 2 }}
  restartPolicy: Never
  activeDeadlineSeconds: 240
  containers:
    - name: test
      {{- include "tidemill.container" . | nindent 6 }}
      resources: {{ toJson .Values.resources }}
      args: [run, {{ quote $name }}, --namespace={{ $namespace }}, --watch]
{{- end }}
