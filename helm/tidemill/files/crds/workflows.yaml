# Generated from controller/tidemill/api by `make generate`. Do not edit.
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata:
  name: workflows.tidemill.dev
  annotations:
    helm.sh/resource-policy: keep
spec:
  group: tidemill.dev
  scope: Namespaced
  names:
    kind: Workflow
    plural: workflows
    singular: workflow
    shortNames: [twf]
    categories: [tidemill]
  versions:
  - name: v1
    served: true
    storage: true
    subresources:
      status: {}
    additionalPrinterColumns:
    - name: Ready
      type: string
      jsonPath: .status.conditions[?(@.type=="Ready")].status
    - name: Schedule
      type: string
      jsonPath: .status.schedule
    - name: Active
      type: integer
      jsonPath: .status.activeRuns
    - name: Last run
      type: string
      jsonPath: .status.lastRun.phase
    - name: Next run
      type: string
      jsonPath: .status.nextRunAt
    - name: Reason
      type: string
      jsonPath: .status.reason
    - name: Age
      type: date
      jsonPath: .metadata.creationTimestamp
    - name: Owner
      type: string
      jsonPath: .spec.owner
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
              description:
                type: string
                maxLength: 4096
                description: What the workflow is for.
              owner:
                type: string
                minLength: 1
                maxLength: 253
                description: The team or person that is responsible for the workflow.
              tags:
                type: array
                items:
                  type: string
                  minLength: 1
                  maxLength: 253
                maxItems: 100
                description: Words to filter on.
              timezone:
                type: string
                minLength: 1
                maxLength: 253
                description: 'The IANA zone of the cron, of times without an offset, and of dates in templates. Default: `UTC`.'
              templateTimezone:
                type: string
                minLength: 1
                maxLength: 253
                description: Another zone for dates in templates. `UTC` is what Airflow does.
              schedule:
                type: object
                properties:
                  cron:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: Five cron fields, or `@hourly`, `@daily`, `@weekly`, `@monthly`, `@yearly` or `@once`.
                  every:
                    x-kubernetes-int-or-string: true
                    pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                    minimum: 0
                    title: duration
                    description: A period, counted from `startDate`, or else from the Workflow's creation. Whole days or weeks follow the clock of `timezone`; `24h` is elapsed time.
                  startDate:
                    type: string
                    maxLength: 40
                    x-kubernetes-validations:
                    - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                      message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                    title: time
                    description: The earliest logical date. Unset, the first run comes at the first tick after creation.
                  endDate:
                    type: string
                    maxLength: 40
                    x-kubernetes-validations:
                    - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                      message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                    title: time
                    description: The latest logical date. A bare date covers its whole day.
                  catchup:
                    type: boolean
                    description: True runs every due interval, oldest first; false runs only the newest. Required with `startDate`.
                  maxLateness:
                    x-kubernetes-int-or-string: true
                    pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                    minimum: 0
                    title: duration
                    description: An interval whose run has not started this long after it was due is skipped.
                  logicalDate:
                    enum: [Start, End]
                    type: string
                    description: 'Which end of its interval gives a run its logical date, and so its `ds`. Default: `Start`.'
                  datasets:
                    type: object
                    properties:
                      all:
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        maxItems: 100
                        description: Every one of these Datasets needs a new event.
                      any:
                        type: array
                        items:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                        maxItems: 100
                        description: One of these needs a new event.
                      mode:
                        enum: [Each, Batch, Partition]
                        type: string
                        description: '`Each`: one run for each event. `Batch`: one run takes all waiting events. `Partition`: one run for each logical date that all have reached. Unset: `Each` for one dataset or `any` alone; `Batch` otherwise, or with `And`.'
                    description: Start runs when these Datasets have new events.
                  combine:
                    enum: [Or, And]
                    type: string
                    description: 'With both a time and `datasets`. `Or`: either starts a run. `And`: an interval''s run also needs new events.'
                  takeOver:
                    type: object
                    properties:
                      after:
                        type: string
                        maxLength: 40
                        x-kubernetes-validations:
                        - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                          message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                        title: time
                        description: The end of the last interval that was scheduled there. All intervals from then until the workflow is first resumed are run, with or without `catchup`, and `every` counts from it.
                      runs:
                        type: array
                        items:
                          type: object
                          properties:
                            start:
                              type: string
                              maxLength: 40
                              x-kubernetes-validations:
                              - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                                message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                              title: time
                              description: The start of the first of some neighbouring intervals.
                            end:
                              type: string
                              maxLength: 40
                              x-kubernetes-validations:
                              - rule: self.matches(r'^([12][0-9]{3})[-/]([0-9]{1,2})[-/]([0-9]{1,2})(?:[Tt ]([0-9]{1,2}):([0-9]{2})(?::([0-9]{2})(\.[0-9]{1,9})?)? ?([Zz]|UTC|[-+][0-9]{2}(?::?[0-9]{2})?)?)?$')
                                message: 'this is not a time; put the year first (up to 2999): 2024-03-05, 2024-03-05 20:29 or RFC 3339'
                              title: time
                              description: The end of the last. For a run of no interval, both are its logical date.
                            phase:
                              enum: [Succeeded, Failed]
                              type: string
                              description: How their runs ended. It also stands for each of their tasks.
                          required: [start, end, phase]
                        maxItems: 1000
                        description: The results that `dependsOnPast`, sensors and backfills go by, wherever the workflow has none of its own.
                    description: What another scheduler has run. `tidemill deploy` sets it from Airflow's list of runs.
                x-kubernetes-validations:
                - rule: '!(has(self.cron) && has(self.every))'
                  message: a schedule has cron or every, not both
                - rule: '!has(self.datasets) || !has(self.cron) && !has(self.every) || has(self.combine)'
                  message: 'with both a time and datasets, set combine: Or (either starts a run) or And (a run needs both)'
                - rule: '!has(self.startDate) || has(self.catchup) || has(self.cron) && self.cron.lowerAscii() == ''@once'''
                  message: 'with startDate, set catchup: true to run every interval since then, or false to run only the newest'
                description: When runs start. Without it the workflow runs only on request.
              suspend:
                type: boolean
                description: 'Start no scheduled or dataset runs. Started runs finish, manual runs still start, and events wait. Default: `false`.'
              params:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    default:
                      description: The value when a run gives none. With no default the parameter is required, unless it is `optional`.
                      nullable: true
                      x-kubernetes-preserve-unknown-fields: true
                    optional:
                      type: boolean
                      description: 'A run may leave it out, and it is then null. `default: null` means the same, but Helm 3 drops that. Default: `false`.'
                    type:
                      enum: [string, integer, number, boolean, array, object]
                      type: string
                      description: The value's type. Unset, any value is accepted.
                    enum:
                      type: array
                      items:
                        x-kubernetes-preserve-unknown-fields: true
                      minItems: 1
                      maxItems: 1000
                      description: The only values allowed.
                    pattern:
                      type: string
                      maxLength: 4096
                      description: An RE2 expression that a text value must contain. Anchor it with `^` and `$` to match the whole.
                    description:
                      type: string
                      maxLength: 4096
                      description: What the parameter is for.
                maxProperties: 500
                description: Values that each run may set, by name.
              vars:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: Constants that templates read as `vars.NAME`. A run cannot override them.
              varsFrom:
                type: array
                items:
                  type: string
                  maxLength: 253
                  pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                maxItems: 20
                description: ConfigMaps whose keys are more `vars`, read at a run's start. Later ones win, and `vars` over all.
              maxActiveRuns:
                type: integer
                maximum: 1000000
                minimum: 1
                description: 'How many runs may be running at once. Others stay `Queued`, oldest logical date first. Default: `16`.'
              maxActiveTasks:
                type: integer
                maximum: 1000000
                minimum: 1
                description: 'How many task Jobs one run has at once. Default: `256`.'
              timeout:
                x-kubernetes-int-or-string: true
                pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                minimum: 0
                title: duration
                description: The limit for a run, from its start. Past it the tasks are stopped and the run fails.
              alertAfter:
                x-kubernetes-int-or-string: true
                pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                minimum: 0
                title: duration
                description: Report `RunLate`, once, if a run is unfinished this long after it was due. It stops nothing.
              notify:
                type: array
                items:
                  type: object
                  properties:
                    events:
                      type: array
                      items:
                        enum:
                        - TaskRetrying
                        - TaskFailed
                        - RunFailed
                        - RunSucceeded
                        - RunLate
                        - EventsDropped
                        type: string
                      minItems: 1
                      maxItems: 6
                      description: What to tell about. `RunFailed` and `RunLate` each include `EventsDropped`.
                    connection:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: 'A Secret whose key `URL` holds an Apprise URL: e-mail, Slack, Teams, PagerDuty, a webhook and more.'
                    to:
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                      maxItems: 100
                      description: Recipients, such as e-mail addresses or channels.
                    tasks:
                      type: array
                      items:
                        type: string
                        minLength: 1
                        maxLength: 253
                      maxItems: 1000
                      description: Limit the task events to these tasks and groups.
                    message:
                      type: string
                      maxLength: 4096
                      description: The text to send instead. A template, which can also read `event`, `workflow`, `run`, `task` and `cause`.
                  required: [events, connection]
                maxItems: 10
                description: Whom to tell about what.
              history:
                type: object
                properties:
                  succeeded:
                    type: integer
                    maximum: 1000000
                    minimum: 0
                    description: 'How many succeeded runs are kept. Default: `20`.'
                  failed:
                    type: integer
                    maximum: 1000000
                    minimum: 0
                    description: 'How many failed and cancelled runs are kept. Default: `20`.'
                  jobs:
                    x-kubernetes-int-or-string: true
                    pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                    minimum: 0
                    title: duration
                    description: 'How long after a run ends its succeeded Jobs and their pods are kept. Failed Jobs stay with their run. Default: `1d`.'
                description: What is kept of finished runs. A run that a user created under a fixed name is never pruned.
              code:
                type: object
                properties:
                  archive:
                    type: string
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    description: The SHA-256 of the project's archive in the store.
                  commit:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: The Git commit that it was made from.
                required: [archive]
                description: The project's code, which tasks find at `$TIDEMILL_CODE`. Deploying uploads it and sets this.
              airflow:
                type: object
                properties:
                  file:
                    type: string
                    minLength: 1
                    maxLength: 4096
                    description: 'The DAG file: a path in the project''s code, or an absolute one in the image.'
                  dag:
                    type: string
                    minLength: 1
                    maxLength: 253
                    description: The `dag_id`.
                  dagsFolder:
                    type: string
                    maxLength: 4096
                    description: The folder that DAG files import their modules from.
                  pluginsFolder:
                    type: string
                    maxLength: 4096
                    description: The folder of Airflow plugins.
                  variables:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: 'The Secret whose key `variables.json` holds Airflow''s Variables. Unless this is set, it may be missing. Default: `airflow-variables`.'
                  connections:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: 'The Secret whose key `connections.json` holds Airflow''s connections. Unless this is set, it may be missing. Default: `airflow-connections`.'
                  taskIds:
                    type: object
                    additionalProperties:
                      type: string
                      minLength: 1
                      maxLength: 253
                    maxProperties: 5000
                    description: The `task_id` of each task that has another action than `airflow`, where that differs from its name.
                  callbacks:
                    type: array
                    items:
                      enum: [success, failure]
                      type: string
                    maxItems: 2
                    description: The DAG's own callbacks. Each runs in a pod once a run has ended that way.
                description: The DAG that its `airflow` tasks belong to.
              defaults:
                type: object
                properties:
                  image:
                    type: string
                    maxLength: 4096
                    description: The container image. A template.
                  resources:
                    type: object
                    properties:
                      requests:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 32
                        description: 'What the container is guaranteed, such as `{cpu: 500m, memory: 1Gi}`.'
                      limits:
                        type: object
                        additionalProperties:
                          x-kubernetes-preserve-unknown-fields: true
                        maxProperties: 32
                        description: What the container may use at most.
                    description: The container's CPU and memory, as in a Pod.
                  serviceAccountName:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: The pod's identity. Only a pod that names one gets an API token.
                  env:
                    type: object
                    additionalProperties:
                      type: string
                      maxLength: 120000
                    maxProperties: 1000
                    description: Environment variables, each a template. Quote values such as `"1.10"` and `"NO"`.
                  secretEnv:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        secret:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret's name.
                        key:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The key in it.
                      required: [secret, key]
                    maxProperties: 1000
                    description: Environment variables taken from Secrets.
                  envFrom:
                    type: array
                    items:
                      type: object
                      properties:
                        prefix:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: Put before each variable's name.
                        configMapRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name.
                            optional:
                              type: boolean
                              description: 'Start even if the object is missing. Default: `false`.'
                          required: [name]
                          description: Take the variables from this ConfigMap.
                        secretRef:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: The object's name.
                            optional:
                              type: boolean
                              description: 'Start even if the object is missing. Default: `false`.'
                          required: [name]
                          description: Take the variables from this Secret.
                    maxItems: 100
                    description: ConfigMaps and Secrets whose keys become environment variables, as in a Pod.
                  connections:
                    type: array
                    items:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    maxItems: 100
                    description: Secret names. The key `URL` of the Secret `my-db` arrives as `MY_DB_URL`.
                  mounts:
                    type: array
                    items:
                      type: object
                      properties:
                        path:
                          type: string
                          maxLength: 4096
                          pattern: ^/
                          description: The absolute path in the container.
                        readOnly:
                          type: boolean
                          description: 'Forbid writing. Default: `false`.'
                        claim:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The PersistentVolumeClaim to mount.
                        secret:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Secret to mount, one file per key.
                        configMap:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The ConfigMap to mount, one file per key.
                      required: [path]
                      x-kubernetes-validations:
                      - rule: '(has(self.claim) ? 1 : 0) + (has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) == 1'
                        message: a mount needs exactly one of claim, secret and configMap
                    maxItems: 100
                    description: Claims, Secrets and ConfigMaps to mount.
                  podTemplate:
                    type: object
                    properties:
                      metadata:
                        type: object
                        properties:
                          labels:
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 4096
                            maxProperties: 100
                            description: Labels for the pod and for its Job.
                          annotations:
                            type: object
                            additionalProperties:
                              type: string
                              maxLength: 120000
                            maxProperties: 100
                            description: Annotations for the pod.
                        description: Labels and annotations.
                      spec:
                        type: object
                        x-kubernetes-preserve-unknown-fields: true
                        description: Any part of a Pod's spec. Lists of named things are merged by name; the task's container is `main`.
                    description: Anything else about the pod, as in a Job's `template`.
                  triggerRule:
                    enum:
                    - all_success
                    - all_failed
                    - all_done
                    - all_done_min_one_success
                    - all_skipped
                    - one_success
                    - one_failed
                    - one_done
                    - none_failed
                    - none_failed_min_one_success
                    - none_skipped
                    - always
                    type: string
                    description: 'Which results of the tasks in `dependsOn` let this one run. Default: `all_success`.'
                  when:
                    type: string
                    maxLength: 4096
                    description: An expression, checked once the trigger rule allows the task. False skips it.
                  inputs:
                    type: object
                    x-kubernetes-preserve-unknown-fields: true
                    description: Values that the task's templates read as `inputs.NAME`. Each is itself a template.
                  retries:
                    type: integer
                    maximum: 1000000
                    minimum: 0
                    description: 'How many more attempts follow a failed one. Default: `0`.'
                  retryDelay:
                    x-kubernetes-int-or-string: true
                    pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                    minimum: 0
                    title: duration
                    description: 'The wait before the first retry. Default: `30s`.'
                  retryBackoff:
                    type: number
                    maximum: 100
                    minimum: 1
                    description: 'Each further wait is this many times longer. Default: `1`.'
                  maxRetryDelay:
                    x-kubernetes-int-or-string: true
                    pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                    minimum: 0
                    title: duration
                    description: 'The longest wait that back-off reaches. It never cuts `retryDelay`. Default: `1h`.'
                  retryOnDisruption:
                    type: boolean
                    description: Run again, without spending a retry, after the pod is evicted, preempted or deleted (5 times at most). Unset, it is true if the task has `retries`.
                  timeout:
                    x-kubernetes-int-or-string: true
                    pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                    minimum: 0
                    title: duration
                    description: The limit for one attempt, from the container's start.
                  startTimeout:
                    x-kubernetes-int-or-string: true
                    pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                    minimum: 0
                    title: duration
                    description: 'The limit for an attempt that cannot start. Waiting for quota, a node, a volume or Kueue does not count. Default: `15m`.'
                  onOutOfMemory:
                    type: object
                    properties:
                      multiply:
                        type: number
                        maximum: 100
                        minimum: 1
                        description: 'The factor for the container''s memory request and limit, for each kill. Default: `2`.'
                      upTo:
                        description: The most that either may reach, such as `8Gi`.
                        x-kubernetes-preserve-unknown-fields: true
                    required: [upTo]
                    description: Give the retry more memory after the container is killed for it.
                  skipExitCodes:
                    type: array
                    items:
                      type: integer
                      maximum: 255
                      minimum: 1
                    maxItems: 255
                    description: Exit codes that mean `Skipped`.
                  allowFailure:
                    type: boolean
                    description: 'A failure of this task does not fail the run. Downstream rules still see it. Default: `false`.'
                  dependsOnPast:
                    type: boolean
                    description: 'Wait until this task succeeded or was skipped in the previous run by logical date. Default: `false`.'
                  pool:
                    type: string
                    maxLength: 253
                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    description: The Pool whose slots the task needs.
                  poolSlots:
                    type: integer
                    maximum: 1000000
                    minimum: 1
                    description: 'How many of the Pool''s slots the task takes. Default: `1`.'
                  priority:
                    type: integer
                    maximum: 1000000
                    minimum: -1000000
                    description: 'Higher starts first, in its pool and within the run''s `maxActiveTasks`. Default: `0`.'
                  workers:
                    type: integer
                    maximum: 256
                    minimum: 0
                    description: 'Let the run''s tasks that have the same pod share up to this many workers. With 0, each attempt gets a Job. Default: `0`.'
                  code:
                    type: boolean
                    description: Unpack the workflow's `code` at `$TIDEMILL_CODE`. Unset, it is true for `python`, `call` and `airflow`, with `packages`, and where the task's text names that variable.
                  packages:
                    type: array
                    items:
                      type: string
                      maxLength: 4096
                    maxItems: 200
                    description: Python requirements of the task's own, such as `pandas>=2`, which deploying locks and installs.
                  environment:
                    type: string
                    maxLength: 64
                    pattern: ^[0-9a-f]{64}$
                    description: The installed packages that the task gets from the store. Deploying sets it.
                  files:
                    type: boolean
                    description: Keep what the task leaves in `$TIDEMILL_FILES`. Unset, it is true where the task's text names that variable, where a template reads `tasks.NAME.files`, and for a Python function in a workflow with `code`.
                  airflowCallbacks:
                    type: array
                    items:
                      enum: [success, failure, retry, skipped]
                      type: string
                    maxItems: 4
                    description: The callbacks that the task has in its DAG file. One that no pod of the task has run gets a pod afterwards.
                  dependsOn:
                    type: array
                    items:
                      type: string
                      maxLength: 253
                      pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                    maxItems: 5000
                    description: The tasks and groups that come before this one.
                  dependsOnEach:
                    type: string
                    maxLength: 100
                    pattern: ^[A-Za-z0-9_-]+$
                    description: A `forEach` task. This one gets the same items, and each instance waits only for its counterpart.
                  forEach:
                    description: A list of up to 10,000 items, or an expression that gives one. Each gets an instance, with `item` and `index`.
                    x-kubernetes-preserve-unknown-fields: true
                  parallelism:
                    type: integer
                    maximum: 1000000
                    minimum: 1
                    description: The most instances of a `forEach` or `dependsOnEach` task that run or wait at once, in each run.
                  cleanup:
                    type: object
                    properties:
                      of:
                        type: array
                        items:
                          type: string
                          maxLength: 100
                          pattern: ^[A-Za-z0-9_-]+$
                        maxItems: 100
                        description: The setup tasks that it undoes. It is skipped unless one of them started.
                    description: Run once all tasks before it have ended in any way, also after a cancel or the run's timeout.
                  outlets:
                    type: array
                    items:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                    maxItems: 100
                    description: Datasets that get one event each time the task succeeds.
                  group:
                    type: string
                    maxLength: 253
                    pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                    description: The group that it belongs to.
                description: 'Fields for every task: any but `name`, `use` and an action. Maps merge; lists and scalars are replaced.'
              templates:
                type: object
                additionalProperties:
                  type: object
                  properties:
                    image:
                      type: string
                      maxLength: 4096
                      description: The container image. A template.
                    resources:
                      type: object
                      properties:
                        requests:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 32
                          description: 'What the container is guaranteed, such as `{cpu: 500m, memory: 1Gi}`.'
                        limits:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 32
                          description: What the container may use at most.
                      description: The container's CPU and memory, as in a Pod.
                    serviceAccountName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The pod's identity. Only a pod that names one gets an API token.
                    env:
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 120000
                      maxProperties: 1000
                      description: Environment variables, each a template. Quote values such as `"1.10"` and `"NO"`.
                    secretEnv:
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          secret:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The Secret's name.
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: The key in it.
                        required: [secret, key]
                      maxProperties: 1000
                      description: Environment variables taken from Secrets.
                    envFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          prefix:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Put before each variable's name.
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The object's name.
                              optional:
                                type: boolean
                                description: 'Start even if the object is missing. Default: `false`.'
                            required: [name]
                            description: Take the variables from this ConfigMap.
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The object's name.
                              optional:
                                type: boolean
                                description: 'Start even if the object is missing. Default: `false`.'
                            required: [name]
                            description: Take the variables from this Secret.
                      maxItems: 100
                      description: ConfigMaps and Secrets whose keys become environment variables, as in a Pod.
                    connections:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      maxItems: 100
                      description: Secret names. The key `URL` of the Secret `my-db` arrives as `MY_DB_URL`.
                    mounts:
                      type: array
                      items:
                        type: object
                        properties:
                          path:
                            type: string
                            maxLength: 4096
                            pattern: ^/
                            description: The absolute path in the container.
                          readOnly:
                            type: boolean
                            description: 'Forbid writing. Default: `false`.'
                          claim:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The PersistentVolumeClaim to mount.
                          secret:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The Secret to mount, one file per key.
                          configMap:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The ConfigMap to mount, one file per key.
                        required: [path]
                        x-kubernetes-validations:
                        - rule: '(has(self.claim) ? 1 : 0) + (has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) == 1'
                          message: a mount needs exactly one of claim, secret and configMap
                      maxItems: 100
                      description: Claims, Secrets and ConfigMaps to mount.
                    podTemplate:
                      type: object
                      properties:
                        metadata:
                          type: object
                          properties:
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                                maxLength: 4096
                              maxProperties: 100
                              description: Labels for the pod and for its Job.
                            annotations:
                              type: object
                              additionalProperties:
                                type: string
                                maxLength: 120000
                              maxProperties: 100
                              description: Annotations for the pod.
                          description: Labels and annotations.
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Any part of a Pod's spec. Lists of named things are merged by name; the task's container is `main`.
                      description: Anything else about the pod, as in a Job's `template`.
                    triggerRule:
                      enum:
                      - all_success
                      - all_failed
                      - all_done
                      - all_done_min_one_success
                      - all_skipped
                      - one_success
                      - one_failed
                      - one_done
                      - none_failed
                      - none_failed_min_one_success
                      - none_skipped
                      - always
                      type: string
                      description: 'Which results of the tasks in `dependsOn` let this one run. Default: `all_success`.'
                    when:
                      type: string
                      maxLength: 4096
                      description: An expression, checked once the trigger rule allows the task. False skips it.
                    inputs:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Values that the task's templates read as `inputs.NAME`. Each is itself a template.
                    retries:
                      type: integer
                      maximum: 1000000
                      minimum: 0
                      description: 'How many more attempts follow a failed one. Default: `0`.'
                    retryDelay:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: 'The wait before the first retry. Default: `30s`.'
                    retryBackoff:
                      type: number
                      maximum: 100
                      minimum: 1
                      description: 'Each further wait is this many times longer. Default: `1`.'
                    maxRetryDelay:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: 'The longest wait that back-off reaches. It never cuts `retryDelay`. Default: `1h`.'
                    retryOnDisruption:
                      type: boolean
                      description: Run again, without spending a retry, after the pod is evicted, preempted or deleted (5 times at most). Unset, it is true if the task has `retries`.
                    timeout:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: The limit for one attempt, from the container's start.
                    startTimeout:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: 'The limit for an attempt that cannot start. Waiting for quota, a node, a volume or Kueue does not count. Default: `15m`.'
                    onOutOfMemory:
                      type: object
                      properties:
                        multiply:
                          type: number
                          maximum: 100
                          minimum: 1
                          description: 'The factor for the container''s memory request and limit, for each kill. Default: `2`.'
                        upTo:
                          description: The most that either may reach, such as `8Gi`.
                          x-kubernetes-preserve-unknown-fields: true
                      required: [upTo]
                      description: Give the retry more memory after the container is killed for it.
                    skipExitCodes:
                      type: array
                      items:
                        type: integer
                        maximum: 255
                        minimum: 1
                      maxItems: 255
                      description: Exit codes that mean `Skipped`.
                    allowFailure:
                      type: boolean
                      description: 'A failure of this task does not fail the run. Downstream rules still see it. Default: `false`.'
                    dependsOnPast:
                      type: boolean
                      description: 'Wait until this task succeeded or was skipped in the previous run by logical date. Default: `false`.'
                    pool:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The Pool whose slots the task needs.
                    poolSlots:
                      type: integer
                      maximum: 1000000
                      minimum: 1
                      description: 'How many of the Pool''s slots the task takes. Default: `1`.'
                    priority:
                      type: integer
                      maximum: 1000000
                      minimum: -1000000
                      description: 'Higher starts first, in its pool and within the run''s `maxActiveTasks`. Default: `0`.'
                    workers:
                      type: integer
                      maximum: 256
                      minimum: 0
                      description: 'Let the run''s tasks that have the same pod share up to this many workers. With 0, each attempt gets a Job. Default: `0`.'
                    code:
                      type: boolean
                      description: Unpack the workflow's `code` at `$TIDEMILL_CODE`. Unset, it is true for `python`, `call` and `airflow`, with `packages`, and where the task's text names that variable.
                    packages:
                      type: array
                      items:
                        type: string
                        maxLength: 4096
                      maxItems: 200
                      description: Python requirements of the task's own, such as `pandas>=2`, which deploying locks and installs.
                    environment:
                      type: string
                      maxLength: 64
                      pattern: ^[0-9a-f]{64}$
                      description: The installed packages that the task gets from the store. Deploying sets it.
                    files:
                      type: boolean
                      description: Keep what the task leaves in `$TIDEMILL_FILES`. Unset, it is true where the task's text names that variable, where a template reads `tasks.NAME.files`, and for a Python function in a workflow with `code`.
                    airflowCallbacks:
                      type: array
                      items:
                        enum: [success, failure, retry, skipped]
                        type: string
                      maxItems: 4
                      description: The callbacks that the task has in its DAG file. One that no pod of the task has run gets a pod afterwards.
                    dependsOn:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                      maxItems: 5000
                      description: The tasks and groups that come before this one.
                    dependsOnEach:
                      type: string
                      maxLength: 100
                      pattern: ^[A-Za-z0-9_-]+$
                      description: A `forEach` task. This one gets the same items, and each instance waits only for its counterpart.
                    forEach:
                      description: A list of up to 10,000 items, or an expression that gives one. Each gets an instance, with `item` and `index`.
                      x-kubernetes-preserve-unknown-fields: true
                    parallelism:
                      type: integer
                      maximum: 1000000
                      minimum: 1
                      description: The most instances of a `forEach` or `dependsOnEach` task that run or wait at once, in each run.
                    cleanup:
                      type: object
                      properties:
                        of:
                          type: array
                          items:
                            type: string
                            maxLength: 100
                            pattern: ^[A-Za-z0-9_-]+$
                          maxItems: 100
                          description: The setup tasks that it undoes. It is skipped unless one of them started.
                      description: Run once all tasks before it have ended in any way, also after a cancel or the run's timeout.
                    outlets:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      maxItems: 100
                      description: Datasets that get one event each time the task succeeds.
                    group:
                      type: string
                      maxLength: 253
                      pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                      description: The group that it belongs to.
                    shell:
                      type: string
                      maxLength: 120000
                      description: 'Action: a script for `/bin/sh -e`, with `pipefail` where the shell has it. A template.'
                    bash:
                      type: string
                      maxLength: 120000
                      description: 'Action: a script for `bash -eo pipefail`. A template.'
                    python:
                      type: string
                      maxLength: 120000
                      description: 'Action: source code for `python3 -u`. Never a template; pass values through `env`.'
                    call:
                      type: object
                      properties:
                        function:
                          type: string
                          maxLength: 4096
                          pattern: ^[^\s:]+:[^\s:]+$
                          description: The function to call, as `package.module:function`.
                        kwargs:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Its keyword arguments. Each is a template, and one that is a single expression keeps its type.
                      required: [function]
                      description: 'Action: call a Python function in the image. Its return value is the task''s output.'
                    airflow:
                      type: object
                      properties:
                        file:
                          type: string
                          minLength: 1
                          maxLength: 4096
                          description: 'The DAG file: a path in the project''s code, or an absolute one in the image.'
                        dag:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The `dag_id`.
                        task:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The `task_id`, with its groups, such as `extract.load`. Unset, it is the task's name.
                        externalDates:
                          type: boolean
                          description: 'Do not run the task, which is an `ExternalTaskSensor`. Output the dates that its `execution_date_fn` gives. Default: `false`.'
                      description: 'Action: run one task of a DAG file with the image''s Airflow. Its XComs are the task''s output.'
                    command:
                      type: array
                      items:
                        type: string
                        maxLength: 120000
                      maxItems: 1000
                      description: 'Action: the container''s command. Each word is a template.'
                    args:
                      type: array
                      items:
                        type: string
                        maxLength: 120000
                      maxItems: 1000
                      description: 'Action: the container''s arguments, with or without `command`. `[]` runs the image as it is.'
                    wait:
                      type: object
                      properties:
                        delay:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: 'Condition: this long has passed.'
                        until:
                          type: string
                          maxLength: 4096
                          description: 'Condition: this time has come. A template.'
                        workflow:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 4096
                              description: The Workflow, in this namespace. A template.
                            task:
                              type: string
                              maxLength: 4096
                              description: Wait only for this task or group of its runs. A template.
                            offset:
                              x-kubernetes-int-or-string: true
                              pattern: ^-?(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              title: duration
                              description: Wait for the run at this run's logical date less this much, or for a later one if it is negative. With days or weeks it follows the clock of `timezone`; `24h` is elapsed time. Unset, it waits for the runs whose interval ends within this run's, or else for the last one before.
                            logicalDate:
                              type: string
                              maxLength: 4096
                              description: Wait for the run with this logical date, in place of an `offset`. A template.
                            phases:
                              type: array
                              items:
                                enum: [Succeeded, Failed, Skipped, UpstreamFailed, Cancelled]
                                type: string
                              minItems: 1
                              maxItems: 5
                              description: 'The phases to accept. Any other fails the task at once. Default: `[''Succeeded'']`.'
                          required: [name]
                          description: 'Condition: another workflow''s runs, or one of their tasks, have ended in one of `phases`.'
                        dataset:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 4096
                              description: The Dataset, in this namespace. A template.
                            logicalDate:
                              type: string
                              maxLength: 4096
                              description: Wait for an event with this logical date. A template. Unset, and without `newerThan`, it is this run's.
                            newerThan:
                              x-kubernetes-int-or-string: true
                              pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              minimum: 0
                              title: duration
                              description: Wait for an event younger than this.
                          required: [name]
                          description: 'Condition: a Dataset has an event.'
                        approval:
                          type: object
                          properties:
                            message:
                              type: string
                              maxLength: 4096
                              description: The question, shown in the task's status. A template.
                            users:
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                              minItems: 1
                              maxItems: 50
                              description: Only these users, and the members of `groups`, may answer. With neither, anybody who may patch the run may.
                            groups:
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                              minItems: 1
                              maxItems: 50
                              description: Only the members of these groups, and `users`, may answer.
                          description: 'Condition: somebody approves.'
                        file:
                          type: object
                          properties:
                            path:
                              type: string
                              maxLength: 4096
                              description: A path or glob under one of the task's `mounts`. A template.
                            ignoreEmptyFolders:
                              type: boolean
                              description: 'A folder matches only once a file lies below it, as for Airflow''s FileSensor. Default: `false`.'
                            quietFor:
                              x-kubernetes-int-or-string: true
                              pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              minimum: 0
                              title: duration
                              description: Also wait until nothing that matches has changed for this long.
                          required: [path]
                          description: 'Condition, checked in a pod: a file exists.'
                        object:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 4096
                              description: An `s3://`, `gs://` or `az://` key, prefix or glob. A template.
                            connection:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret with the provider's usual variables. Unset, the pod's own identity is used.
                            quietFor:
                              x-kubernetes-int-or-string: true
                              pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              minimum: 0
                              title: duration
                              description: Also wait until nothing that matches has changed for this long.
                          required: [url]
                          description: 'Condition, checked in a pod: an object exists in a bucket.'
                        http:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 4096
                              description: The URL to GET, or a path below the connection's. A template.
                            connection:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret whose key `URL` holds the base URL, with any credentials.
                            status:
                              type: integer
                              maximum: 599
                              minimum: 100
                              description: The status code to wait for. Unset, any 2xx is accepted.
                            contains:
                              type: string
                              maxLength: 4096
                              description: Text that the body must contain. A template.
                          description: 'Condition, checked in a pod: a URL answers.'
                        sql:
                          type: object
                          properties:
                            connection:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret whose key `URL` holds a `postgresql://` or `mysql://` URL.
                            query:
                              type: string
                              maxLength: 120000
                              description: Wait until the first cell of its result is true. A template, whose values are bound and never pasted.
                            parameters:
                              description: 'Values to bind: a map for `:name` or `%(name)s`, or a list for `%s`. Each is a template.'
                              x-kubernetes-preserve-unknown-fields: true
                          required: [connection, query]
                          description: 'Condition, checked in a pod: a query gives true.'
                        shell:
                          type: string
                          maxLength: 120000
                          description: 'Condition, checked in the task''s image: a script exits 0. Exit 1 is "not yet", and any other an error.'
                        timeout:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: 'The limit from the first check, across restarts and retries. Unset: 7d; none for `delay` and `until`.'
                        softFail:
                          type: boolean
                          description: 'A timeout skips the task instead of failing it. Default: `false`.'
                        interval:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: The time between checks in a pod. Unset, it grows from 15 seconds to 5 minutes.
                        mode:
                          enum: [reschedule, poke]
                          type: string
                          description: '`reschedule` holds no pod of the task''s own between checks. `poke` has one that loops. Default: `reschedule`.'
                        shared:
                          type: boolean
                          description: 'Under `reschedule`, a built-in condition goes to a checker that sensors share. If false, each check has a Job. Default: `true`.'
                      x-kubernetes-validations:
                      - rule: '(has(self.delay) ? 1 : 0) + (has(self.until) ? 1 : 0) + (has(self.workflow) ? 1 : 0) + (has(self.dataset) ? 1 : 0) + (has(self.approval) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.object) ? 1 : 0) + (has(self.http) ? 1 : 0) + (has(self.sql) ? 1 : 0) + (has(self.shell) ? 1 : 0) == 1'
                        message: 'wait needs exactly one condition: delay, until, workflow, dataset, approval, file, object, http, sql, shell'
                      description: 'Action: wait for a condition. A waiting task holds no pool slot.'
                    run:
                      type: object
                      properties:
                        workflow:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Workflow to start, for the same logical date.
                        params:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Its parameters. Each is a template, and one that is a single expression keeps its type.
                        wait:
                          type: boolean
                          description: 'Take the run''s result. If false, succeed as soon as the run exists. Default: `true`.'
                      required: [workflow]
                      description: 'Action: start another workflow. The run''s name is the task''s output.'
                    join:
                      type: boolean
                      description: 'Action: succeed at once, with no Job.'
                      enum: [true]
                maxProperties: 500
                description: Task fields by name, action included, for tasks to `use`.
              groups:
                type: array
                items:
                  type: object
                  properties:
                    name:
                      type: string
                      maxLength: 253
                      pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                      description: 'Unique among tasks and groups. Dots nest it: `extract.eu` lies in `extract`.'
                    dependsOn:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                      maxItems: 5000
                      description: The tasks and groups that come before its first tasks.
                    defaults:
                      type: object
                      properties:
                        image:
                          type: string
                          maxLength: 4096
                          description: The container image. A template.
                        resources:
                          type: object
                          properties:
                            requests:
                              type: object
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              maxProperties: 32
                              description: 'What the container is guaranteed, such as `{cpu: 500m, memory: 1Gi}`.'
                            limits:
                              type: object
                              additionalProperties:
                                x-kubernetes-preserve-unknown-fields: true
                              maxProperties: 32
                              description: What the container may use at most.
                          description: The container's CPU and memory, as in a Pod.
                        serviceAccountName:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The pod's identity. Only a pod that names one gets an API token.
                        env:
                          type: object
                          additionalProperties:
                            type: string
                            maxLength: 120000
                          maxProperties: 1000
                          description: Environment variables, each a template. Quote values such as `"1.10"` and `"NO"`.
                        secretEnv:
                          type: object
                          additionalProperties:
                            type: object
                            properties:
                              secret:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The Secret's name.
                              key:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: The key in it.
                            required: [secret, key]
                          maxProperties: 1000
                          description: Environment variables taken from Secrets.
                        envFrom:
                          type: array
                          items:
                            type: object
                            properties:
                              prefix:
                                type: string
                                minLength: 1
                                maxLength: 253
                                description: Put before each variable's name.
                              configMapRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The object's name.
                                  optional:
                                    type: boolean
                                    description: 'Start even if the object is missing. Default: `false`.'
                                required: [name]
                                description: Take the variables from this ConfigMap.
                              secretRef:
                                type: object
                                properties:
                                  name:
                                    type: string
                                    maxLength: 253
                                    pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                    description: The object's name.
                                  optional:
                                    type: boolean
                                    description: 'Start even if the object is missing. Default: `false`.'
                                required: [name]
                                description: Take the variables from this Secret.
                          maxItems: 100
                          description: ConfigMaps and Secrets whose keys become environment variables, as in a Pod.
                        connections:
                          type: array
                          items:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          maxItems: 100
                          description: Secret names. The key `URL` of the Secret `my-db` arrives as `MY_DB_URL`.
                        mounts:
                          type: array
                          items:
                            type: object
                            properties:
                              path:
                                type: string
                                maxLength: 4096
                                pattern: ^/
                                description: The absolute path in the container.
                              readOnly:
                                type: boolean
                                description: 'Forbid writing. Default: `false`.'
                              claim:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The PersistentVolumeClaim to mount.
                              secret:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The Secret to mount, one file per key.
                              configMap:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The ConfigMap to mount, one file per key.
                            required: [path]
                            x-kubernetes-validations:
                            - rule: '(has(self.claim) ? 1 : 0) + (has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) == 1'
                              message: a mount needs exactly one of claim, secret and configMap
                          maxItems: 100
                          description: Claims, Secrets and ConfigMaps to mount.
                        podTemplate:
                          type: object
                          properties:
                            metadata:
                              type: object
                              properties:
                                labels:
                                  type: object
                                  additionalProperties:
                                    type: string
                                    maxLength: 4096
                                  maxProperties: 100
                                  description: Labels for the pod and for its Job.
                                annotations:
                                  type: object
                                  additionalProperties:
                                    type: string
                                    maxLength: 120000
                                  maxProperties: 100
                                  description: Annotations for the pod.
                              description: Labels and annotations.
                            spec:
                              type: object
                              x-kubernetes-preserve-unknown-fields: true
                              description: Any part of a Pod's spec. Lists of named things are merged by name; the task's container is `main`.
                          description: Anything else about the pod, as in a Job's `template`.
                        triggerRule:
                          enum:
                          - all_success
                          - all_failed
                          - all_done
                          - all_done_min_one_success
                          - all_skipped
                          - one_success
                          - one_failed
                          - one_done
                          - none_failed
                          - none_failed_min_one_success
                          - none_skipped
                          - always
                          type: string
                          description: 'Which results of the tasks in `dependsOn` let this one run. Default: `all_success`.'
                        when:
                          type: string
                          maxLength: 4096
                          description: An expression, checked once the trigger rule allows the task. False skips it.
                        inputs:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Values that the task's templates read as `inputs.NAME`. Each is itself a template.
                        retries:
                          type: integer
                          maximum: 1000000
                          minimum: 0
                          description: 'How many more attempts follow a failed one. Default: `0`.'
                        retryDelay:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: 'The wait before the first retry. Default: `30s`.'
                        retryBackoff:
                          type: number
                          maximum: 100
                          minimum: 1
                          description: 'Each further wait is this many times longer. Default: `1`.'
                        maxRetryDelay:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: 'The longest wait that back-off reaches. It never cuts `retryDelay`. Default: `1h`.'
                        retryOnDisruption:
                          type: boolean
                          description: Run again, without spending a retry, after the pod is evicted, preempted or deleted (5 times at most). Unset, it is true if the task has `retries`.
                        timeout:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: The limit for one attempt, from the container's start.
                        startTimeout:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: 'The limit for an attempt that cannot start. Waiting for quota, a node, a volume or Kueue does not count. Default: `15m`.'
                        onOutOfMemory:
                          type: object
                          properties:
                            multiply:
                              type: number
                              maximum: 100
                              minimum: 1
                              description: 'The factor for the container''s memory request and limit, for each kill. Default: `2`.'
                            upTo:
                              description: The most that either may reach, such as `8Gi`.
                              x-kubernetes-preserve-unknown-fields: true
                          required: [upTo]
                          description: Give the retry more memory after the container is killed for it.
                        skipExitCodes:
                          type: array
                          items:
                            type: integer
                            maximum: 255
                            minimum: 1
                          maxItems: 255
                          description: Exit codes that mean `Skipped`.
                        allowFailure:
                          type: boolean
                          description: 'A failure of this task does not fail the run. Downstream rules still see it. Default: `false`.'
                        dependsOnPast:
                          type: boolean
                          description: 'Wait until this task succeeded or was skipped in the previous run by logical date. Default: `false`.'
                        pool:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Pool whose slots the task needs.
                        poolSlots:
                          type: integer
                          maximum: 1000000
                          minimum: 1
                          description: 'How many of the Pool''s slots the task takes. Default: `1`.'
                        priority:
                          type: integer
                          maximum: 1000000
                          minimum: -1000000
                          description: 'Higher starts first, in its pool and within the run''s `maxActiveTasks`. Default: `0`.'
                        workers:
                          type: integer
                          maximum: 256
                          minimum: 0
                          description: 'Let the run''s tasks that have the same pod share up to this many workers. With 0, each attempt gets a Job. Default: `0`.'
                        code:
                          type: boolean
                          description: Unpack the workflow's `code` at `$TIDEMILL_CODE`. Unset, it is true for `python`, `call` and `airflow`, with `packages`, and where the task's text names that variable.
                        packages:
                          type: array
                          items:
                            type: string
                            maxLength: 4096
                          maxItems: 200
                          description: Python requirements of the task's own, such as `pandas>=2`, which deploying locks and installs.
                        environment:
                          type: string
                          maxLength: 64
                          pattern: ^[0-9a-f]{64}$
                          description: The installed packages that the task gets from the store. Deploying sets it.
                        files:
                          type: boolean
                          description: Keep what the task leaves in `$TIDEMILL_FILES`. Unset, it is true where the task's text names that variable, where a template reads `tasks.NAME.files`, and for a Python function in a workflow with `code`.
                        airflowCallbacks:
                          type: array
                          items:
                            enum: [success, failure, retry, skipped]
                            type: string
                          maxItems: 4
                          description: The callbacks that the task has in its DAG file. One that no pod of the task has run gets a pod afterwards.
                        dependsOn:
                          type: array
                          items:
                            type: string
                            maxLength: 253
                            pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                          maxItems: 5000
                          description: The tasks and groups that come before this one.
                        dependsOnEach:
                          type: string
                          maxLength: 100
                          pattern: ^[A-Za-z0-9_-]+$
                          description: A `forEach` task. This one gets the same items, and each instance waits only for its counterpart.
                        forEach:
                          description: A list of up to 10,000 items, or an expression that gives one. Each gets an instance, with `item` and `index`.
                          x-kubernetes-preserve-unknown-fields: true
                        parallelism:
                          type: integer
                          maximum: 1000000
                          minimum: 1
                          description: The most instances of a `forEach` or `dependsOnEach` task that run or wait at once, in each run.
                        cleanup:
                          type: object
                          properties:
                            of:
                              type: array
                              items:
                                type: string
                                maxLength: 100
                                pattern: ^[A-Za-z0-9_-]+$
                              maxItems: 100
                              description: The setup tasks that it undoes. It is skipped unless one of them started.
                          description: Run once all tasks before it have ended in any way, also after a cancel or the run's timeout.
                        outlets:
                          type: array
                          items:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          maxItems: 100
                          description: Datasets that get one event each time the task succeeds.
                      description: 'Fields for its tasks, over those of the groups around it: any but `name`, `use`, `group` and an action.'
                  required: [name]
                maxItems: 1000
                description: Named sets of tasks, to depend on together and to share settings.
              tasks:
                type: array
                items:
                  type: object
                  properties:
                    image:
                      type: string
                      maxLength: 4096
                      description: The container image. A template.
                    resources:
                      type: object
                      properties:
                        requests:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 32
                          description: 'What the container is guaranteed, such as `{cpu: 500m, memory: 1Gi}`.'
                        limits:
                          type: object
                          additionalProperties:
                            x-kubernetes-preserve-unknown-fields: true
                          maxProperties: 32
                          description: What the container may use at most.
                      description: The container's CPU and memory, as in a Pod.
                    serviceAccountName:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The pod's identity. Only a pod that names one gets an API token.
                    env:
                      type: object
                      additionalProperties:
                        type: string
                        maxLength: 120000
                      maxProperties: 1000
                      description: Environment variables, each a template. Quote values such as `"1.10"` and `"NO"`.
                    secretEnv:
                      type: object
                      additionalProperties:
                        type: object
                        properties:
                          secret:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The Secret's name.
                          key:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: The key in it.
                        required: [secret, key]
                      maxProperties: 1000
                      description: Environment variables taken from Secrets.
                    envFrom:
                      type: array
                      items:
                        type: object
                        properties:
                          prefix:
                            type: string
                            minLength: 1
                            maxLength: 253
                            description: Put before each variable's name.
                          configMapRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The object's name.
                              optional:
                                type: boolean
                                description: 'Start even if the object is missing. Default: `false`.'
                            required: [name]
                            description: Take the variables from this ConfigMap.
                          secretRef:
                            type: object
                            properties:
                              name:
                                type: string
                                maxLength: 253
                                pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                                description: The object's name.
                              optional:
                                type: boolean
                                description: 'Start even if the object is missing. Default: `false`.'
                            required: [name]
                            description: Take the variables from this Secret.
                      maxItems: 100
                      description: ConfigMaps and Secrets whose keys become environment variables, as in a Pod.
                    connections:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      maxItems: 100
                      description: Secret names. The key `URL` of the Secret `my-db` arrives as `MY_DB_URL`.
                    mounts:
                      type: array
                      items:
                        type: object
                        properties:
                          path:
                            type: string
                            maxLength: 4096
                            pattern: ^/
                            description: The absolute path in the container.
                          readOnly:
                            type: boolean
                            description: 'Forbid writing. Default: `false`.'
                          claim:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The PersistentVolumeClaim to mount.
                          secret:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The Secret to mount, one file per key.
                          configMap:
                            type: string
                            maxLength: 253
                            pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                            description: The ConfigMap to mount, one file per key.
                        required: [path]
                        x-kubernetes-validations:
                        - rule: '(has(self.claim) ? 1 : 0) + (has(self.secret) ? 1 : 0) + (has(self.configMap) ? 1 : 0) == 1'
                          message: a mount needs exactly one of claim, secret and configMap
                      maxItems: 100
                      description: Claims, Secrets and ConfigMaps to mount.
                    podTemplate:
                      type: object
                      properties:
                        metadata:
                          type: object
                          properties:
                            labels:
                              type: object
                              additionalProperties:
                                type: string
                                maxLength: 4096
                              maxProperties: 100
                              description: Labels for the pod and for its Job.
                            annotations:
                              type: object
                              additionalProperties:
                                type: string
                                maxLength: 120000
                              maxProperties: 100
                              description: Annotations for the pod.
                          description: Labels and annotations.
                        spec:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Any part of a Pod's spec. Lists of named things are merged by name; the task's container is `main`.
                      description: Anything else about the pod, as in a Job's `template`.
                    triggerRule:
                      enum:
                      - all_success
                      - all_failed
                      - all_done
                      - all_done_min_one_success
                      - all_skipped
                      - one_success
                      - one_failed
                      - one_done
                      - none_failed
                      - none_failed_min_one_success
                      - none_skipped
                      - always
                      type: string
                      description: 'Which results of the tasks in `dependsOn` let this one run. Default: `all_success`.'
                    when:
                      type: string
                      maxLength: 4096
                      description: An expression, checked once the trigger rule allows the task. False skips it.
                    inputs:
                      type: object
                      x-kubernetes-preserve-unknown-fields: true
                      description: Values that the task's templates read as `inputs.NAME`. Each is itself a template.
                    retries:
                      type: integer
                      maximum: 1000000
                      minimum: 0
                      description: 'How many more attempts follow a failed one. Default: `0`.'
                    retryDelay:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: 'The wait before the first retry. Default: `30s`.'
                    retryBackoff:
                      type: number
                      maximum: 100
                      minimum: 1
                      description: 'Each further wait is this many times longer. Default: `1`.'
                    maxRetryDelay:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: 'The longest wait that back-off reaches. It never cuts `retryDelay`. Default: `1h`.'
                    retryOnDisruption:
                      type: boolean
                      description: Run again, without spending a retry, after the pod is evicted, preempted or deleted (5 times at most). Unset, it is true if the task has `retries`.
                    timeout:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: The limit for one attempt, from the container's start.
                    startTimeout:
                      x-kubernetes-int-or-string: true
                      pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                      minimum: 0
                      title: duration
                      description: 'The limit for an attempt that cannot start. Waiting for quota, a node, a volume or Kueue does not count. Default: `15m`.'
                    onOutOfMemory:
                      type: object
                      properties:
                        multiply:
                          type: number
                          maximum: 100
                          minimum: 1
                          description: 'The factor for the container''s memory request and limit, for each kill. Default: `2`.'
                        upTo:
                          description: The most that either may reach, such as `8Gi`.
                          x-kubernetes-preserve-unknown-fields: true
                      required: [upTo]
                      description: Give the retry more memory after the container is killed for it.
                    skipExitCodes:
                      type: array
                      items:
                        type: integer
                        maximum: 255
                        minimum: 1
                      maxItems: 255
                      description: Exit codes that mean `Skipped`.
                    allowFailure:
                      type: boolean
                      description: 'A failure of this task does not fail the run. Downstream rules still see it. Default: `false`.'
                    dependsOnPast:
                      type: boolean
                      description: 'Wait until this task succeeded or was skipped in the previous run by logical date. Default: `false`.'
                    pool:
                      type: string
                      maxLength: 253
                      pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      description: The Pool whose slots the task needs.
                    poolSlots:
                      type: integer
                      maximum: 1000000
                      minimum: 1
                      description: 'How many of the Pool''s slots the task takes. Default: `1`.'
                    priority:
                      type: integer
                      maximum: 1000000
                      minimum: -1000000
                      description: 'Higher starts first, in its pool and within the run''s `maxActiveTasks`. Default: `0`.'
                    workers:
                      type: integer
                      maximum: 256
                      minimum: 0
                      description: 'Let the run''s tasks that have the same pod share up to this many workers. With 0, each attempt gets a Job. Default: `0`.'
                    code:
                      type: boolean
                      description: Unpack the workflow's `code` at `$TIDEMILL_CODE`. Unset, it is true for `python`, `call` and `airflow`, with `packages`, and where the task's text names that variable.
                    packages:
                      type: array
                      items:
                        type: string
                        maxLength: 4096
                      maxItems: 200
                      description: Python requirements of the task's own, such as `pandas>=2`, which deploying locks and installs.
                    environment:
                      type: string
                      maxLength: 64
                      pattern: ^[0-9a-f]{64}$
                      description: The installed packages that the task gets from the store. Deploying sets it.
                    files:
                      type: boolean
                      description: Keep what the task leaves in `$TIDEMILL_FILES`. Unset, it is true where the task's text names that variable, where a template reads `tasks.NAME.files`, and for a Python function in a workflow with `code`.
                    airflowCallbacks:
                      type: array
                      items:
                        enum: [success, failure, retry, skipped]
                        type: string
                      maxItems: 4
                      description: The callbacks that the task has in its DAG file. One that no pod of the task has run gets a pod afterwards.
                    dependsOn:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                      maxItems: 5000
                      description: The tasks and groups that come before this one.
                    dependsOnEach:
                      type: string
                      maxLength: 100
                      pattern: ^[A-Za-z0-9_-]+$
                      description: A `forEach` task. This one gets the same items, and each instance waits only for its counterpart.
                    forEach:
                      description: A list of up to 10,000 items, or an expression that gives one. Each gets an instance, with `item` and `index`.
                      x-kubernetes-preserve-unknown-fields: true
                    parallelism:
                      type: integer
                      maximum: 1000000
                      minimum: 1
                      description: The most instances of a `forEach` or `dependsOnEach` task that run or wait at once, in each run.
                    cleanup:
                      type: object
                      properties:
                        of:
                          type: array
                          items:
                            type: string
                            maxLength: 100
                            pattern: ^[A-Za-z0-9_-]+$
                          maxItems: 100
                          description: The setup tasks that it undoes. It is skipped unless one of them started.
                      description: Run once all tasks before it have ended in any way, also after a cancel or the run's timeout.
                    outlets:
                      type: array
                      items:
                        type: string
                        maxLength: 253
                        pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                      maxItems: 100
                      description: Datasets that get one event each time the task succeeds.
                    group:
                      type: string
                      maxLength: 253
                      pattern: ^[A-Za-z0-9_-]+(\.[A-Za-z0-9_-]+)*$
                      description: The group that it belongs to.
                    shell:
                      type: string
                      maxLength: 120000
                      description: 'Action: a script for `/bin/sh -e`, with `pipefail` where the shell has it. A template.'
                    bash:
                      type: string
                      maxLength: 120000
                      description: 'Action: a script for `bash -eo pipefail`. A template.'
                    python:
                      type: string
                      maxLength: 120000
                      description: 'Action: source code for `python3 -u`. Never a template; pass values through `env`.'
                    call:
                      type: object
                      properties:
                        function:
                          type: string
                          maxLength: 4096
                          pattern: ^[^\s:]+:[^\s:]+$
                          description: The function to call, as `package.module:function`.
                        kwargs:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Its keyword arguments. Each is a template, and one that is a single expression keeps its type.
                      required: [function]
                      description: 'Action: call a Python function in the image. Its return value is the task''s output.'
                    airflow:
                      type: object
                      properties:
                        file:
                          type: string
                          minLength: 1
                          maxLength: 4096
                          description: 'The DAG file: a path in the project''s code, or an absolute one in the image.'
                        dag:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The `dag_id`.
                        task:
                          type: string
                          minLength: 1
                          maxLength: 253
                          description: The `task_id`, with its groups, such as `extract.load`. Unset, it is the task's name.
                        externalDates:
                          type: boolean
                          description: 'Do not run the task, which is an `ExternalTaskSensor`. Output the dates that its `execution_date_fn` gives. Default: `false`.'
                      description: 'Action: run one task of a DAG file with the image''s Airflow. Its XComs are the task''s output.'
                    command:
                      type: array
                      items:
                        type: string
                        maxLength: 120000
                      maxItems: 1000
                      description: 'Action: the container''s command. Each word is a template.'
                    args:
                      type: array
                      items:
                        type: string
                        maxLength: 120000
                      maxItems: 1000
                      description: 'Action: the container''s arguments, with or without `command`. `[]` runs the image as it is.'
                    wait:
                      type: object
                      properties:
                        delay:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: 'Condition: this long has passed.'
                        until:
                          type: string
                          maxLength: 4096
                          description: 'Condition: this time has come. A template.'
                        workflow:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 4096
                              description: The Workflow, in this namespace. A template.
                            task:
                              type: string
                              maxLength: 4096
                              description: Wait only for this task or group of its runs. A template.
                            offset:
                              x-kubernetes-int-or-string: true
                              pattern: ^-?(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              title: duration
                              description: Wait for the run at this run's logical date less this much, or for a later one if it is negative. With days or weeks it follows the clock of `timezone`; `24h` is elapsed time. Unset, it waits for the runs whose interval ends within this run's, or else for the last one before.
                            logicalDate:
                              type: string
                              maxLength: 4096
                              description: Wait for the run with this logical date, in place of an `offset`. A template.
                            phases:
                              type: array
                              items:
                                enum: [Succeeded, Failed, Skipped, UpstreamFailed, Cancelled]
                                type: string
                              minItems: 1
                              maxItems: 5
                              description: 'The phases to accept. Any other fails the task at once. Default: `[''Succeeded'']`.'
                          required: [name]
                          description: 'Condition: another workflow''s runs, or one of their tasks, have ended in one of `phases`.'
                        dataset:
                          type: object
                          properties:
                            name:
                              type: string
                              maxLength: 4096
                              description: The Dataset, in this namespace. A template.
                            logicalDate:
                              type: string
                              maxLength: 4096
                              description: Wait for an event with this logical date. A template. Unset, and without `newerThan`, it is this run's.
                            newerThan:
                              x-kubernetes-int-or-string: true
                              pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              minimum: 0
                              title: duration
                              description: Wait for an event younger than this.
                          required: [name]
                          description: 'Condition: a Dataset has an event.'
                        approval:
                          type: object
                          properties:
                            message:
                              type: string
                              maxLength: 4096
                              description: The question, shown in the task's status. A template.
                            users:
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                              minItems: 1
                              maxItems: 50
                              description: Only these users, and the members of `groups`, may answer. With neither, anybody who may patch the run may.
                            groups:
                              type: array
                              items:
                                type: string
                                minLength: 1
                                maxLength: 253
                              minItems: 1
                              maxItems: 50
                              description: Only the members of these groups, and `users`, may answer.
                          description: 'Condition: somebody approves.'
                        file:
                          type: object
                          properties:
                            path:
                              type: string
                              maxLength: 4096
                              description: A path or glob under one of the task's `mounts`. A template.
                            ignoreEmptyFolders:
                              type: boolean
                              description: 'A folder matches only once a file lies below it, as for Airflow''s FileSensor. Default: `false`.'
                            quietFor:
                              x-kubernetes-int-or-string: true
                              pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              minimum: 0
                              title: duration
                              description: Also wait until nothing that matches has changed for this long.
                          required: [path]
                          description: 'Condition, checked in a pod: a file exists.'
                        object:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 4096
                              description: An `s3://`, `gs://` or `az://` key, prefix or glob. A template.
                            connection:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret with the provider's usual variables. Unset, the pod's own identity is used.
                            quietFor:
                              x-kubernetes-int-or-string: true
                              pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                              minimum: 0
                              title: duration
                              description: Also wait until nothing that matches has changed for this long.
                          required: [url]
                          description: 'Condition, checked in a pod: an object exists in a bucket.'
                        http:
                          type: object
                          properties:
                            url:
                              type: string
                              maxLength: 4096
                              description: The URL to GET, or a path below the connection's. A template.
                            connection:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret whose key `URL` holds the base URL, with any credentials.
                            status:
                              type: integer
                              maximum: 599
                              minimum: 100
                              description: The status code to wait for. Unset, any 2xx is accepted.
                            contains:
                              type: string
                              maxLength: 4096
                              description: Text that the body must contain. A template.
                          description: 'Condition, checked in a pod: a URL answers.'
                        sql:
                          type: object
                          properties:
                            connection:
                              type: string
                              maxLength: 253
                              pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                              description: A Secret whose key `URL` holds a `postgresql://` or `mysql://` URL.
                            query:
                              type: string
                              maxLength: 120000
                              description: Wait until the first cell of its result is true. A template, whose values are bound and never pasted.
                            parameters:
                              description: 'Values to bind: a map for `:name` or `%(name)s`, or a list for `%s`. Each is a template.'
                              x-kubernetes-preserve-unknown-fields: true
                          required: [connection, query]
                          description: 'Condition, checked in a pod: a query gives true.'
                        shell:
                          type: string
                          maxLength: 120000
                          description: 'Condition, checked in the task''s image: a script exits 0. Exit 1 is "not yet", and any other an error.'
                        timeout:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: 'The limit from the first check, across restarts and retries. Unset: 7d; none for `delay` and `until`.'
                        softFail:
                          type: boolean
                          description: 'A timeout skips the task instead of failing it. Default: `false`.'
                        interval:
                          x-kubernetes-int-or-string: true
                          pattern: ^(?:[0-9]{1,10}|(?:([0-9]{1,10}(?:\.[0-9]{1,3})?) ?([wdhmsWDHS]) ?){1,5})$
                          minimum: 0
                          title: duration
                          description: The time between checks in a pod. Unset, it grows from 15 seconds to 5 minutes.
                        mode:
                          enum: [reschedule, poke]
                          type: string
                          description: '`reschedule` holds no pod of the task''s own between checks. `poke` has one that loops. Default: `reschedule`.'
                        shared:
                          type: boolean
                          description: 'Under `reschedule`, a built-in condition goes to a checker that sensors share. If false, each check has a Job. Default: `true`.'
                      x-kubernetes-validations:
                      - rule: '(has(self.delay) ? 1 : 0) + (has(self.until) ? 1 : 0) + (has(self.workflow) ? 1 : 0) + (has(self.dataset) ? 1 : 0) + (has(self.approval) ? 1 : 0) + (has(self.file) ? 1 : 0) + (has(self.object) ? 1 : 0) + (has(self.http) ? 1 : 0) + (has(self.sql) ? 1 : 0) + (has(self.shell) ? 1 : 0) == 1'
                        message: 'wait needs exactly one condition: delay, until, workflow, dataset, approval, file, object, http, sql, shell'
                      description: 'Action: wait for a condition. A waiting task holds no pool slot.'
                    run:
                      type: object
                      properties:
                        workflow:
                          type: string
                          maxLength: 253
                          pattern: ^[a-z0-9]([-a-z0-9]*[a-z0-9])?(\.[a-z0-9]([-a-z0-9]*[a-z0-9])?)*$
                          description: The Workflow to start, for the same logical date.
                        params:
                          type: object
                          x-kubernetes-preserve-unknown-fields: true
                          description: Its parameters. Each is a template, and one that is a single expression keeps its type.
                        wait:
                          type: boolean
                          description: 'Take the run''s result. If false, succeed as soon as the run exists. Default: `true`.'
                      required: [workflow]
                      description: 'Action: start another workflow. The run''s name is the task''s output.'
                    join:
                      type: boolean
                      description: 'Action: succeed at once, with no Job.'
                      enum: [true]
                    name:
                      type: string
                      maxLength: 100
                      pattern: ^[A-Za-z0-9_-]+$
                      description: 'Unique in the workflow: 1 to 100 letters, digits, `_` and `-`.'
                    use:
                      type: string
                      minLength: 1
                      maxLength: 253
                      description: The entry of `templates` to take its fields from.
                  required: [name]
                  x-kubernetes-validations:
                  - rule: '(has(self.shell) ? 1 : 0) + (has(self.bash) ? 1 : 0) + (has(self.python) ? 1 : 0) + (has(self.call) ? 1 : 0) + (has(self.airflow) ? 1 : 0) + (has(self.wait) ? 1 : 0) + (has(self.run) ? 1 : 0) + (has(self.join) ? 1 : 0) + (has(self.command) || has(self.args) ? 1 : 0) in (has(self.use) ? [0, 1] : [1])'
                    message: 'a task needs exactly one action: shell, bash, python, call, airflow, wait, run, join, command (or args)'
                minItems: 1
                maxItems: 5000
                description: The tasks, in any order.
                x-kubernetes-list-type: map
                x-kubernetes-list-map-keys: [name]
            required: [tasks]
            description: What to run, and when.
          status:
            type: object
            properties:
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
                description: '`Ready`: the workflow can run. If false, the message names the place and the cure. `Stalled`: it is invalid. `Stored`, which is only ever false: pruning waits for the server.'
              observedGeneration:
                type: integer
                description: The generation that this status describes.
                default: 0
              reason:
                type: string
                description: Why no run is being created, in one word.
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
              warnings:
                type: array
                items:
                  type: string
                description: 'The first of the warnings that `tidemill lint` gives: what is allowed, but probably a mistake.'
              schedule:
                type: string
                description: What starts runs, in a few words.
              nextRunAt:
                type: string
                description: When the next scheduled run is due.
              lastRun:
                type: object
                properties:
                  name:
                    type: string
                    description: The WorkflowRun's name.
                  phase:
                    enum: [Queued, Running, Succeeded, Failed, Cancelled]
                    type: string
                    description: Its phase.
                  logicalDate:
                    type: string
                    description: Its logical date.
                  startedAt:
                    type: string
                    description: When it started, or failed to.
                  dataThrough:
                    type: string
                    description: The later of its logical date and its interval's end, but no later than its start. Runs are compared by this.
                  finishedAt:
                    type: string
                    description: When it ended.
                description: The started run of the newest data. A cancelled run shows only if there is no other.
              lastResult:
                type: object
                properties:
                  name:
                    type: string
                    description: The WorkflowRun's name.
                  phase:
                    enum: [Queued, Running, Succeeded, Failed, Cancelled]
                    type: string
                    description: Its phase.
                  logicalDate:
                    type: string
                    description: Its logical date.
                  startedAt:
                    type: string
                    description: When it started, or failed to.
                  dataThrough:
                    type: string
                    description: The later of its logical date and its interval's end, but no later than its start. Runs are compared by this.
                  finishedAt:
                    type: string
                    description: When it ended.
                description: Of the runs that succeeded or failed, that of the newest data. If it failed, the workflow is failing.
              lastSuccessAt:
                type: string
                description: When a run last succeeded that was not for older data than `lastResult`.
              totals:
                type: object
                additionalProperties:
                  type: integer
                description: How many runs have ended in each phase, and the `SkippedIntervals`. Pruning does not lower them.
              counted:
                type: object
                additionalProperties:
                  type: string
                description: When the last runs in `totals` ended, by a digest of each, so that none is counted twice.
              countedThrough:
                type: string
                description: Runs that ended by this time are in `totals`.
              lastFailures:
                type: object
                additionalProperties:
                  type: string
                description: When it or a run last had `RunFailed`, `IntervalsSkipped`, `EventsDropped` or `NotificationFailed`.
              activeRuns:
                type: integer
                description: How many runs are queued or running.
              cursor:
                type: string
                description: The end of the last interval that was run or skipped.
              catchupUntil:
                type: string
                description: When it took over from another scheduler. No interval that was due by then is skipped for lack of `catchup`.
              scheduledSince:
                type: string
                description: Since when the workflow has had a `cron` or `every`.
              scheduleEnd:
                type: object
                properties:
                  atMidnightOf:
                    type: string
                    description: The schedule ended while this bare `endDate` meant midnight, and stays ended until that is edited.
                description: How the schedule's `endDate` is read.
              releasedAt:
                type: string
                description: When a `Restored` hold was lifted, until the cursor has been moved there.
              lateThrough:
                type: string
                description: Runs that were due by this time have been reported late.
              notifications:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Its last notifications, about runs that were late before they existed. The fields of each: id, event, connection, to, title, body, callback, sentTo, delivery.'
              datasets:
                type: object
                x-kubernetes-preserve-unknown-fields: true
                description: 'For each Dataset that triggers it, the events that it has yet to take. The fields of each: firstUID, uid, since, version, waiting, examined, dates.'
              datasetCursors:
                type: object
                additionalProperties:
                  type: integer
                description: 'What version 0.1.0 stored in place of `datasets`: for each Dataset''s UID, the number of the last event taken.'
              partialEvents:
                type: array
                items:
                  type: object
                  x-kubernetes-preserve-unknown-fields: true
                description: 'Copies of a few waiting events: those of incomplete partitions and skipped runs, and one for any dropped. The fields of each: dataset, sequence, key, time, source, logicalDate, wallTime, undated, wholeDay, intervalStart, intervalEnd, output, outputTooLarge, outputText, workflowsVersion, waitingSince, datasetUID.'
              ledger:
                type: object
                properties:
                  runs:
                    type: object
                    properties:
                      results:
                        type: array
                        items:
                          type: string
                        description: '`START/END RESULT` for a range of intervals, and `DATE RESULT` for a run that is of no interval.'
                      earlierIntervals:
                        type: string
                        description: The results of older ranges, compressed.
                      earlierDates:
                        type: string
                        description: The results of older dates, compressed.
                      intervalsForgottenBefore:
                        type: string
                        description: Older ranges were dropped to keep the ledger small.
                      datesForgottenBefore:
                        type: string
                        description: Older dates were dropped to keep the ledger small.
                    description: The results of the runs. `Missed` was skipped by the schedule, and `Deleted` went before it finished.
                  tasks:
                    type: object
                    additionalProperties:
                      type: object
                      properties:
                        results:
                          type: array
                          items:
                            type: string
                          description: '`START/END RESULT` for a range of intervals, and `DATE RESULT` for a run that is of no interval.'
                        earlierIntervals:
                          type: string
                          description: The results of older ranges, compressed.
                        earlierDates:
                          type: string
                          description: The results of older dates, compressed.
                        intervalsForgottenBefore:
                          type: string
                          description: Older ranges were dropped to keep the ledger small.
                        datesForgottenBefore:
                          type: string
                          description: Older dates were dropped to keep the ledger small.
                    description: The results of the tasks that later runs ask about.
                  entered:
                    type: array
                    items:
                      type: string
                    description: Digests of the existing runs that have been entered.
                  unfinished:
                    type: object
                    additionalProperties:
                      type: string
                    description: '`START/END` for each unfinished run, by a digest of its name, so that its deletion is noticed.'
                description: The results of finished runs, which outlive their pruning.
              lateCreateUntil:
                type: string
                description: Until when a request to create a run, which got no reply, may still arrive. No run is pruned before then.
              pruned:
                type: string
                description: Digests of the names of the last pruned runs, so that none of them runs again.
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
                description: 'Who deployed, suspended and resumed it, oldest first. The fields of each: action, at, user, unverified, note, tasks, definition, id.'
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
            description: What the operator has seen and decided.
            x-kubernetes-map-type: atomic
            default: {}
        required: [apiVersion, kind, metadata, spec]
        title: Tidemill 0.2.0
        description: A graph of tasks, and when to run it.
