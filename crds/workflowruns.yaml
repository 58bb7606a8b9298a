# Generated from controller/tidemill/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflowruns.tidemill.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: tidemill.dev
  scope: Namespaced
  names:
    kind: WorkflowRun
    plural: workflowruns
    singular: workflowrun
    shortNames: [twr]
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
    - name: Logical date
      type: string
      jsonPath: .status.logicalDate
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Trigger
      type: string
      jsonPath: .status.trigger
      priority: 1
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
                description: The Workflow to run. The run waits for it to exist and be ready.
              params:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Values for the workflow's `params`.
              logicalDate:
                type: string
                maxLength: 40
                x-kubernetes-validations:
                - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                  message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                title: time
                description: The date that the run is about. Unset, it is the run's creation time.
              emit:
                type: boolean
                description: 'If false, the run''s tasks add no dataset events. Default: `true`.'
              origin:
                type: object
                properties:
                  trigger:
                    enum: [manual, scheduled, dataset_triggered, backfill]
                    type: string
                    description: What started the run.
                  intervalStart:
                    type: string
                    maxLength: 40
                    x-kubernetes-validations:
                    - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                      message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                    title: time
                    description: The start of the data interval.
                  intervalEnd:
                    type: string
                    maxLength: 40
                    x-kubernetes-validations:
                    - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                      message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                    title: time
                    description: The end of the data interval.
                  events:
                    type: array
                    items:
                      type: object
                      properties:
                        dataset:
                          type: string
                          description: The Dataset's name, where the event is kept outside it.
                        sequence:
                          type: integer
                          description: Its number, from 1.
                        key:
                          type: string
                          description: Its identity. The same key again is the same event.
                        time:
                          type: string
                          description: When it was stored.
                        source:
                          type: string
                          description: '`RUN/TASK` of the producer, or `annotation`.'
                        logicalDate:
                          type: string
                          description: The date that the data is about.
                        wallTime:
                          type: boolean
                          description: The date was given with no offset, so each consumer reads it in its own time zone.
                        undated:
                          type: boolean
                          description: No date was given, so `logicalDate` is its arrival time.
                        wholeDay:
                          type: boolean
                          description: The date was given with no time of day, so under `Partition` it meets any time of that day.
                        intervalStart:
                          type: string
                          description: The start of the producer's interval.
                        intervalEnd:
                          type: string
                          description: The end of the producer's interval.
                        output:
                          description: The producer's output, if it is under 1 KiB.
                          x-kubernetes-preserve-unknown-fields: true
                        outputTooLarge:
                          type: boolean
                          description: The producer had an output, but one over that limit. A template that reads it fails.
                        outputText:
                          type: string
                          description: The output as it was written, where `output` does not keep its spelling, its order or its Python types.
                        workflowsVersion:
                          type: string
                          description: 'In a Dataset: the resourceVersion of the list of Workflows when it was stored, which tells who was there.'
                        waitingSince:
                          type: string
                          description: 'In a restored run''s outbox: since when it has waited for its Dataset.'
                        datasetUID:
                          type: string
                          description: 'In a run''s outbox: the first UID of the Dataset that had the name when the task succeeded.'
                    maxItems: 5000
                    description: The dataset events that the run consumed, oldest first.
                  parent:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: The run whose task started this one.
                  depth:
                    type: integer
                    maximum: 1000000
                    minimum: 0
                    description: 'How many such runs lie above this one. Default: `0`.'
                  paramsText:
                    type: object
                    additionalProperties:
                      type: string
                    maxProperties: 1000
                    description: The `params` that the parent took from outputs, each as the JSON that was written.
                  act:
                    type: object
                    properties:
                      action:
                        enum:
                        - Start
                        - Cancel
                        - Rerun
                        - Approve
                        - Reject
                        - MarkSucceeded
                        - MarkFailed
                        - Backfill
                        - Suspend
                        - Resume
                        - Deploy
                        type: string
                        description: What was done.
                      at:
                        type: string
                        description: When the object was created, for `Start` and `Backfill`. For any other act, when the operator took it up.
                      user:
                        type: string
                        description: Who did it, as Kubernetes knows them. Absent if the act was not signed.
                      unverified:
                        type: boolean
                        description: No admission policy has checked the name.
                      note:
                        type: string
                        description: Why, in their words.
                      tasks:
                        type: string
                        description: The first of the tasks that a request named.
                      definition:
                        type: string
                        description: A digest of the spec that a `Deploy` gave the workflow.
                      id:
                        type: string
                        description: The id of the signature or the request.
                    required: [action, at]
                    description: Who asked for the backfill that this run is of.
                required: [trigger, intervalStart, intervalEnd]
                description: Set by the operator on the runs that it creates.
              requests:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    action:
                      enum: [Cancel, Rerun, Approve, Reject, MarkSucceeded, MarkFailed]
                      type: string
                      description: What to do.
                    tasks:
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                      maxItems: 5000
                      description: Tasks, groups or instances (`load[3]`). None means the failed ones for `Rerun` and `MarkSucceeded`, the unfinished ones for `MarkFailed`, and all that wait for approval for `Approve` and `Reject`.
                    downstream:
                      type: boolean
                      description: '`Rerun` also repeats the tasks that follow. A mark lets those that never ran be decided again. Default: `true`.'
                    failed:
                      type: boolean
                      description: '`Rerun` takes only those of `tasks`, and of their instances, that failed, could not run or were cancelled. Default: `false`.'
                    latest:
                      type: boolean
                      description: '`Rerun` moves the run to today''s definition. Default: `false`.'
                    after:
                      type: array
                      items:
                        type: string
                      maxItems: 1000
                      description: The ids of all the requests that had no answer yet when this one was made. Tidemill's clients set it.
                  required: [action]
                maxProperties: 1000
                description: Things to do to the run, each under an id of your choice and handled once.
            required: [workflow]
            x-kubernetes-validations:
            - rule: 'has(self.workflow) ? has(oldSelf.workflow) && self.workflow == oldSelf.workflow : !has(oldSelf.workflow)'
              message: workflow cannot be changed; create a new object
            - rule: 'has(self.params) ? has(oldSelf.params) && self.params == oldSelf.params : !has(oldSelf.params)'
              message: params cannot be changed; create a new object
            - rule: 'has(self.logicalDate) ? has(oldSelf.logicalDate) && self.logicalDate == oldSelf.logicalDate : !has(oldSelf.logicalDate)'
              message: logicalDate cannot be changed; create a new object
            - rule: 'has(self.emit) ? has(oldSelf.emit) && self.emit == oldSelf.emit : !has(oldSelf.emit)'
              message: emit cannot be changed; create a new object
            - rule: 'has(self.origin) ? has(oldSelf.origin) && self.origin == oldSelf.origin : !has(oldSelf.origin)'
              message: origin cannot be changed; create a new object
            description: What to run. Only `requests` can be changed.
          status:
            type: object
            properties:
              phase:
                enum: [Queued, Running, Succeeded, Failed, Cancelled]
                type: string
                description: Where the run stands.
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
              runId:
                type: string
                description: The trigger and the logical date, as in `scheduled__2024-03-05T20:29:00+00:00`.
              url:
                type: string
                description: Its page in the shared UI, if the chart has a `server.url`.
              trigger:
                enum: [manual, scheduled, dataset_triggered, backfill]
                type: string
                description: What started the run.
              logicalDate:
                type: string
                description: The date that the run is about.
              intervalStart:
                type: string
                description: The start of the data interval.
              intervalEnd:
                type: string
                description: The end of the data interval.
              startedAt:
                type: string
                description: When the run first started.
              restartedAt:
                type: string
                description: When a rerun or a mark last started it again. The workflow's `timeout` then counts from here.
              previouslyFinishedAt:
                type: string
                description: When it had ended, while a rerun or a mark has it open again.
              finishedAt:
                type: string
                description: When it ended.
              broughtBackAt:
                type: string
                description: When the server brought it back from the store. It counts for nothing until a rerun or a mark opens it.
              progress:
                type: string
                description: Finished tasks, out of all.
              revision:
                type: string
                description: The ControllerRevision that holds the definition which the run follows.
              stopping:
                enum: [Cancelled, RunTimeout]
                type: string
                description: Why the run's tasks are being stopped.
              requests:
                type: object
                additionalProperties:
                  type: string
                description: What came of each request, by id.
              lateCreateUntil:
                type: string
                description: Until when a request to create a Job, which got no reply, may still arrive. No Job is deleted before then.
              lateSince:
                type: string
                description: When the run passed the workflow's `alertAfter`.
              vars:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: What `varsFrom` gave at the run's start, if that is small.
              stored:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'The ControllerRevisions that hold its large outputs and lists, and the pages of a large run that is going on. The fields of each: name, bytes, tasks.'
              notifications:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Its notifications, sent or not. The fields of each: id, event, connection, to, title, body, callback, sentTo, delivery.'
              outbox:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Events that their Datasets have yet to store. The fields of each: dataset, sequence, key, time, source, logicalDate, wallTime, undated, wholeDay, intervalStart, intervalEnd, output, outputTooLarge, outputText, workflowsVersion, waitingSince, datasetUID.'
              pools:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'The pool slots that the run holds and waits for. The fields of each: pool, slots, waiting, priority.'
              tasks:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: 'The tasks that have been reached, by name. While a run of over 300 tasks goes on, most are in its pages. The fields of each: phase, attempt, attemptPhase, reason, message, waitingFor, exitCode, output, outputText, outputStored, startedAt, finishedAt, retryAt, failures, disruptions, losses, outOfMemory, startingSince, jobUID, worker, window, waitingSince, check, checker, nextCheckAt, listing, resume, childRun, childUID, stopping, count, progress, items, itemsText, instances.'
              workers:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'The workers that it has now. The fields of each: number, job, pod, state, podUID, window, windowSize, idleSince, unreachableSince, stoppingSince.'
              workersStarted:
                type: integer
                description: How many workers it has had in all.
              withoutWorkers:
                type: object
                additionalProperties:
                  type: string
                description: Why tasks that ask for `workers` get a Job each, by a digest of their pod or cause. `*` is for all.
              podTimes:
                type: object
                properties:
                  pods:
                    type: integer
                    description: How many attempts have ended in a Job of their own, of tasks that do not ask for `workers`.
                  running:
                    type: integer
                    description: The seconds that their containers ran, in all.
                  overhead:
                    type: number
                    description: The seconds that it took to start them and to see them end, in all.
                description: Where the time of its Jobs went.
              withoutChecker:
                type: string
                description: Why built-in sensors last got a Job for each check, and no shared checker.
              removedTasks:
                type: object
                additionalProperties:
                  type: integer
                description: The last attempt of each task that a rerun with `latest` has removed. It counts on if the task comes back.
              lastFailures:
                type: object
                additionalProperties:
                  type: string
                description: When it last had `RunFailed`, `EventsDropped` or `NotificationFailed`, for the alerts.
              acts:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Who started it, and who made each request that was done, oldest first. The fields of each: action, at, user, unverified, note, tasks, definition, id.'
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
            description: How far the run has come.
            x-kubernetes-map-type: atomic
        required: [apiVersion, kind, metadata, spec]
        title: Tidemill 0.2.0
        description: One execution of a Workflow.
