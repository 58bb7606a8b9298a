{{- if .Values.admissionPolicy.enabled }}
{{- $name := printf "%s.%s.signatures" (include "tidemill.name" .) .Release.Namespace }}
# A signature is an annotation that says who acts. The operator moves it into a status, which the other policy guards.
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
        resources: [workflows, workflowruns, backfills]
        operations: [CREATE, UPDATE]
  matchConditions:
    - name: signed
      expression: |-
        [dyn(object), dyn(oldObject)].exists(each, each != null &&
          each.metadata.?annotations.orValue({}).exists(key, key.startsWith('act.tidemill.dev/')))
  variables:
    - name: new
      expression: dyn(object)
    - name: old
      expression: "request.operation == 'CREATE' ? dyn({'metadata': {}, 'spec': {}}) : dyn(oldObject)"
    - name: now
      expression: dyn(variables.new.metadata.?annotations.orValue({}))
    - name: before
      expression: dyn(variables.old.metadata.?annotations.orValue({}))
    - name: earlier
      expression: variables.before.filter(key, key.startsWith('act.tidemill.dev/'))
    # What follows the prefix is the act's id, and for a request its key in `spec.requests`.
    - name: added
      expression: |-
        variables.now.filter(key, key.startsWith('act.tidemill.dev/') && !(key in variables.before))
          .map(key, {'id': dyn(key.split('/')[1]), 'lines': dyn(variables.now[key].split('\n'))})
    - name: signer
      expression: "'user: ' + request.userInfo.username"
    - name: groups
      expression: "request.userInfo.?groups.orValue([]).map(group, 'group: ' + group)"
    # The right is in the store's group, so that a role for all of tidemill.dev lacks it.
    - name: vouches
      expression: authorizer.group('store.tidemill.dev').resource('names').namespace(request.namespace).check('vouch').allowed()
    # The acts that this very write does, other than requests.
    - name: done
      expression: |-
        request.resource.resource == 'workflowruns' ? (request.operation == 'CREATE' ? ['Start'] : []) :
        request.resource.resource == 'backfills' ?
          (request.operation == 'CREATE' ? ['Backfill'] : []) +
          ('tidemill.dev/cancelled' in variables.now ? ['Cancel'] : []) :
        [variables.new.spec.?suspend.orValue(false) ||
          variables.now[?'tidemill.dev/suspended'].orValue('false').lowerAscii() != 'false' ? 'Suspend' : 'Resume'] +
        ([variables.new.spec, variables.old.spec].exists(spec, spec.exists(field, field != 'suspend' &&
          variables.new.spec[?field] != variables.old.spec[?field])) ? ['Deploy'] : [])
  validations:
    - expression: |-
        variables.added.all(each, each.lines.size() <= 310 && each.lines.all(line,
          line.size() <= (line.startsWith('note: ') ? 506 : 1000)))
      message: a signature may have a note of 500 characters, 300 groups, and lines of 1,000 characters
      reason: Invalid
    - expression: |-
        variables.added.all(each, each.lines.all(line, !line.startsWith('user: ') || line == variables.signer)) ||
        variables.vouches
      messageExpression: "'a signature must have your own name, which is ' + request.userInfo.username"
      reason: Forbidden
    - expression: |-
        variables.added.all(each, each.lines.all(line, !line.startsWith('group: ') || line in variables.groups)) ||
        variables.vouches
      message: a signature may name only groups that you are in; `kubectl auth whoami` lists them
      reason: Forbidden
    # A backup tool creates objects with whatever signatures they had.
    - expression: |-
        variables.added.all(each,
          each.lines.all(line, !line.startsWith('generation: ') ||
            line == 'generation: ' + string(variables.new.metadata.generation)) &&
          (variables.done.exists(action, each.lines[0] == 'action: ' + action) ||
            !variables.old.spec.?requests[?each.id].hasValue() &&
            each.lines[0] == 'action: ' + variables.new.spec.?requests[?each.id].?action.orValue('\n'))) ||
        request.operation == 'CREATE' && variables.vouches
      message: "a signature must begin with `action: ` and the act that the same write does; a request's has the request's id"
      reason: Forbidden
    - expression: |-
        variables.earlier.all(key, !(key in variables.now) || variables.now[key] == variables.before[key] &&
          variables.new.spec.?requests[?key.split('/')[1]] == variables.old.spec.?requests[?key.split('/')[1]])
      message: neither a signature nor the request that it signs can be changed; make a new request
      reason: Forbidden
    # An operator is known by the rights with which it could rewrite the record anyway.
    - expression: |-
        variables.earlier.all(key, key in variables.now || variables.signer in variables.before[key].split('\n')) ||
        authorizer.group('tidemill.dev').resource(request.resource.resource).subresource('status')
          .namespace(request.namespace).check('patch').allowed() &&
        authorizer.group('batch').resource('jobs').namespace(request.namespace).check('create').allowed()
      message: >-
        this would remove somebody else's signature (act.tidemill.dev/...) before the operator has recorded it;
        keep the annotation, or try again once the operator has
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
