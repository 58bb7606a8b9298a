# Generated from controller/tidemill/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: backfills.tidemill.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: tidemill.dev
  scope: Namespaced
  names:
    kind: Backfill
    plural: backfills
    singular: backfill
    shortNames: [tbf]
    categories: [tidemill]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Workflow
      type: string
      jsonPath: .spec.workflow
    - name: Phase
      type: string
      jsonPath: .status.phase
    - name: Progress
      type: string
      jsonPath: .status.progress
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: From
      type: string
      jsonPath: .spec.from
    - name: To
      type: string
      jsonPath: .spec.to
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Message
      type: string
      jsonPath: .status.message
      priority: 1
    schema:
      openAPIV3Schema:
        type: object
        properties:
          apiVersion:
            type: string
            description: The API group and version.
            enum:
            - tidemill.dev/v1
          kind:
            type: string
            description: The kind of resource.
          metadata:
            type: object
          spec:
            type: object
            properties:
              workflow:
                type: string
                maxLength: 253
                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                description: The Workflow to run. It needs a `cron` or `every`.
              from:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                  message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                title: time
                description: The first logical date, inclusive.
              to:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                  message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                title: time
                description: The last logical date, inclusive. A bare date covers its whole day.
              maxActiveRuns:
                type: integer
                maximum: 1000
                minimum: 1
                description: 'How many of its runs are unfinished at once. The workflow''s own `maxActiveRuns` also holds. Default: `4`.'
              rerun:
                enum: [Missing, Failed, All]
                type: string
                description: 'Which intervals get a run: those that never had one, those and the failed ones, or all. Default: `Missing`.'
              params:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Values for the workflow's `params`.
              emit:
                type: boolean
                description: 'False keeps the outlets of its runs quiet. Default: `true`.'
            required: [workflow, from, to]
            x-kubernetes-validations:
            - rule: 'has(self.workflow) ? has(oldSelf.workflow) && self.workflow == oldSelf.workflow : !has(oldSelf.workflow)'
              message: workflow cannot be changed; create a new object
            - rule: 'has(self.from) ? has(oldSelf.from) && self.from == oldSelf.from : !has(oldSelf.from)'
              message: from cannot be changed; create a new object
            - rule: 'has(self.to) ? has(oldSelf.to) && self.to == oldSelf.to : !has(oldSelf.to)'
              message: to cannot be changed; create a new object
            - rule: 'has(self.rerun) ? has(oldSelf.rerun) && self.rerun == oldSelf.rerun : !has(oldSelf.rerun)'
              message: rerun cannot be changed; create a new object
            - rule: 'has(self.params) ? has(oldSelf.params) && self.params == oldSelf.params : !has(oldSelf.params)'
              message: params cannot be changed; create a new object
            - rule: 'has(self.emit) ? has(oldSelf.emit) && self.emit == oldSelf.emit : !has(oldSelf.emit)'
              message: emit cannot be changed; create a new object
            description: What to run. Only `maxActiveRuns` can be changed.
          status:
            type: object
            properties:
              phase:
                enum: [Queued, Running, Succeeded, Failed, Cancelled]
                type: string
                description: Where the backfill stands. It fails if any of its runs does.
              reason:
                type: string
                description: Why it is held, or how it ended, in one word.
              message:
                type: string
                description: The same in full.
              waitingFor:
                type: object
                properties:
                  kind:
                    enum: [Workflow, WorkflowRun, Dataset, Pool, ResourceQuota]
                    type: string
                    description: The kind of object that is waited for.
                  names:
                    type: array
                    items:
                      type: string
                    description: The names of those objects.
                  logicalDate:
                    type: string
                    description: The logical date that a run or an event must have.
                  until:
                    type: string
                    description: The time that is waited for.
                  question:
                    type: string
                    description: What an approval asks.
                  users:
                    type: array
                    items:
                      type: string
                    description: The users who may give it, if it names any.
                  groups:
                    type: array
                    items:
                      type: string
                    description: The groups whose members may.
                description: What the reason is about, in fields that a program can follow.
              conditions:
                type: array
                items:
                  type: object
                  properties:
                    type:
                      type: string
                      description: What the condition is about.
                    status:
                      enum: ["True", "False", Unknown]
                      type: string
                      description: Whether it holds.
                    reason:
                      type: string
                      description: Why, in one word.
                    message:
                      type: string
                      description: Why, in full.
                    lastTransitionTime:
                      type: string
                      description: When `status` last changed.
                description: '`Succeeded` and `Finished`, for `kubectl wait`.'
              progress:
                type: string
                description: Intervals dealt with, out of all.
              intervals:
                type: integer
                description: How many intervals the range holds.
              countedThrough:
                type: string
                description: The logical date of the last of them.
              cursor:
                type: string
                description: The logical date of the last interval that was given a run or passed over.
              succeeded:
                type: integer
                description: How many of its runs succeeded.
              failed:
                type: integer
                description: How many failed, were cancelled or were deleted.
              passedOver:
                type: integer
                description: How many intervals needed no run.
              active:
                type: array
                items:
                  type: string
                description: Its unfinished runs.
              outbox:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Runs that were decided on and are being created. The fields of each: name, spec.'
              acts:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Who asked for it, and who stopped it, oldest first. The fields of each: action, at, user, unverified, note, tasks, definition, id.'
              actsDropped:
                type: integer
                description: How many older acts no longer fit.
              identity:
                type: object
                properties:
                  uid:
                    type: string
                    description: The UID that the object was first created with.
                  creationTimestamp:
                    type: string
                    description: When that was.
                  nameGenerated:
                    type: boolean
                    description: It had a `generateName`, which some backup tools drop.
                description: What it was before any restore from a backup.
            description: How far it has come.
            x-kubernetes-map-type: atomic
        required: [apiVersion, kind, metadata, spec]
        title: Tidemill 0.2.0
        description: Runs for a range of a workflow's past intervals, oldest first, created as room allows.
