{{- if and .Values.admissionPolicy.enabled .Values.operator.enabled }}
{{- $name := printf "%s-attach.%s" (include "tidemill.name" .) .Release.Namespace }}
# RBAC cannot limit pods/attach to some of a namespace's pods.
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tidemill.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [""]
        apiVersions: ["*"]
        resources: [pods/attach]
        operations: [CONNECT]
  matchConditions:
    - name: the-operator
      expression: request.userInfo.username == 'system:serviceaccount:{{ include "tidemill.role" . }}'
  validations:
    # Admission is shown the options of the request and the pod's name, but not the pod.
    - expression: request.name.startsWith('tidemill-worker-')
      message: the operator may attach only to Tidemill's workers and checkers
      reason: Forbidden
    - expression: >-
        dyn(object).?container.orValue('') == 'main' &&
        !dyn(object).?stdout.orValue(false) && !dyn(object).?tty.orValue(false)
      message: the operator may attach only to the stdin and stderr of the container main
      reason: Forbidden
---
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicyBinding
metadata:
  name: {{ $name }}
  labels: {{- include "tidemill.labels" . | nindent 4 }}
spec:
  policyName: {{ $name }}
  validationActions: [Deny]
{{- end }}
