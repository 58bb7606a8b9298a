{{- if .Values.admissionPolicy.enabled }}
{{- $name := printf "%s.%s" (include "tidemill.name" .) .Release.Namespace }}
apiVersion: admissionregistration.k8s.io/v1
kind: ValidatingAdmissionPolicy
metadata:
  name: {{ $name }}
  labels: {{- include "tidemill.labels" . | nindent 4 }}
spec:
  failurePolicy: Fail
  matchConstraints:
    resourceRules:
      - apiGroups: [tidemill.dev]
        apiVersions: ["*"]
        resources: [workflows, workflowruns]
        operations: [CREATE, UPDATE]
      # A status names a run's definition, the runs to create and the Secrets of notifications.
      - apiGroups: [tidemill.dev]
        apiVersions: ["*"]
        resources: ["*/status"]
        operations: [UPDATE]
      # Its data cannot be changed afterwards.
      - apiGroups: [apps]
        apiVersions: ["*"]
        resources: [controllerrevisions]
        operations: [CREATE]
  {{- if .Values.operator.enabled }}
  matchConditions:
    # It may create Jobs; this spares the authorizer a question for each status that it writes.
    - name: not-the-operator
      expression: request.userInfo.username != 'system:serviceaccount:{{ include "tidemill.role" . }}'
  {{- end }}
  variables:
    - name: new
      expression: dyn(object)
    - name: old
      expression: dyn(oldObject)
    # The operator takes nulls from kubectl's annotation, which makes that part of the spec. A run's `params` are
    # otherwise fixed, and must stay those that an approver has seen.
    - name: applied
      expression: |-
        [variables.new, variables.old].map(each,
          each.metadata.?annotations[?'kubectl.kubernetes.io/last-applied-configuration'].orValue(''))
    # A revision is known by its content: the operator finds it by name, so a forged one needs no label or owner.
    # An owner that does not exist would have the garbage collector delete the Workflow.
    - name: guarded
      expression: |-
        request.?subResource.orValue('') == 'status' ? 'write a status' :
        request.resource.resource == 'controllerrevisions' ? (
          has(variables.new.data) && type(variables.new.data) == map && has(variables.new.data.spec) &&
          type(variables.new.data.spec) == map && has(variables.new.data.spec.tasks)
            ? 'store a workflow definition' : '') :
        request.resource.resource == 'workflowruns' ? (
          request.operation == 'CREATE' ? (has(variables.new.spec.origin) ? 'set spec.origin' : '') :
          variables.applied[0] != variables.applied[1] && variables.applied.exists(text, text.contains(':null'))
            ? 'change a last-applied-configuration that gives a run nulls' : '') :
        request.operation == 'CREATE' ? 'create a Workflow' :
        [variables.new.spec, variables.old.spec].exists(spec, spec.exists(field, field != 'suspend' &&
          variables.new.spec[?field] != variables.old.spec[?field]))
          ? 'change more of a Workflow than spec.suspend' :
        variables.applied[0] != variables.applied[1] ? 'change the last-applied-configuration of a Workflow' :
        variables.new.metadata.?ownerReferences.orValue([]).exists(owner,
          !variables.old.metadata.?ownerReferences.orValue([]).exists(earlier,
            [earlier.apiVersion, earlier.kind, earlier.name, earlier.uid] ==
            [owner.apiVersion, owner.kind, owner.name, owner.uid]))
          ? 'give a Workflow an owner' : ''
    # What a server does to bring a pruned run back. It is known by a right, since a team's own has an unknown account.
    - name: restores
      expression: request.resource.resource in ['workflowruns', 'controllerrevisions']
  validations:
    - expression: >-
        variables.guarded == '' ||
        authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed() ||
        variables.restores &&
        authorizer.group('store.tidemill.dev').resource('storekeys').namespace(request.namespace).check('patch').allowed()
      messageExpression: >-
        'only those who may create Jobs in ' + request.namespace + ' may ' + variables.guarded +
        ' there, since Tidemill creates Jobs on their behalf; ask for the role edit'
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
  {{- with .Values.watchNamespaces }}
  matchResources:
    namespaceSelector:
      matchExpressions:
        - {key: kubernetes.io/metadata.name, operator: In, values: {{ toJson . }}}
  {{- end }}
{{- end }}
