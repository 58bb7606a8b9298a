# Each alert has an entry in docs/runbook.md.
#
# A gauge is read with last_over_time, which bridges the gap between two leaders, so that an alert neither resolves nor
# starts its wait again. A counter is read twice: increase() misses what was counted before a series' first scrape.
groups:
  - name: tidemill-operator
    rules:
      - alert: TidemillNoLeader
        expr: max by (namespace, job) (tidemill_leader) == 0 or absent(tidemill_leader)
        for: 3m
        labels: {severity: critical}
        annotations:
          summary: No Tidemill operator is working.
          description: No replica holds the Lease, or none can be scraped. Without a leader, no run or task starts.
          runbook: docs/runbook.md#tidemillnoleader

      - alert: TidemillQueueBackingUp
        expr: max by (namespace, job) (min_over_time(tidemill_queue_depth[2m])) > 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: The Tidemill operator is falling behind.
          description: "{{ $value }} objects are waiting for the operator, so runs and tasks start late."
          runbook: docs/runbook.md#tidemillqueuebackingup

  - name: tidemill-pipelines
    rules:
      - alert: TidemillWorkflowNotReady
        expr: max by (namespace, workflow) (last_over_time(tidemill_workflow_ready[3m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Workflow {{ $labels.namespace }}/{{ $labels.workflow }} is not ready, and starts no runs.
          description: "Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}"
          runbook: docs/runbook.md#tidemillworkflownotready

      - alert: TidemillRunFailed
        expr: |
          sum by (namespace, workflow) (
            increase(tidemill_runs_total{phase="Failed"}[15m]) > 0
            or max_over_time(tidemill_runs_total{phase="Failed"}[15m]) > 0
              unless last_over_time(tidemill_runs_total{phase="Failed"}[1h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.namespace }}/{{ $labels.workflow }} failed in the last 15 minutes.
          description: "Run: kubectl get twr -n {{ $labels.namespace }} -l tidemill.dev/workflow={{ $labels.workflow }}"
          runbook: docs/runbook.md#tidemillrunfailed

      - alert: TidemillRunLate
        expr: max by (namespace, workflow) (last_over_time(tidemill_runs_late[3m])) > 0
        labels: {severity: warning}
        annotations:
          summary: A run of {{ $labels.namespace }}/{{ $labels.workflow }} is past its alertAfter.
          description: "Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}"
          runbook: docs/runbook.md#tidemillrunlate

      # A catch-up that is getting on is not overdue, and a workflow that is not ready has its own alert.
      - alert: TidemillScheduleOverdue
        expr: |
          time() - max by (namespace, workflow) (last_over_time(tidemill_workflow_next_run_timestamp_seconds[3m])) > 900
          unless on (namespace, workflow) changes(tidemill_workflow_next_run_timestamp_seconds[15m]) > 0
          unless on (namespace, workflow) last_over_time(tidemill_workflow_ready[3m]) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: A scheduled run of {{ $labels.namespace }}/{{ $labels.workflow }} is due and has not been created.
          description: "Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}"
          runbook: docs/runbook.md#tidemillscheduleoverdue

      - alert: TidemillIntervalsSkipped
        expr: |
          sum by (namespace, workflow) (
            increase(tidemill_intervals_skipped_total[15m]) > 0
            or max_over_time(tidemill_intervals_skipped_total[15m]) > 0
              unless last_over_time(tidemill_intervals_skipped_total[1h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Intervals of {{ $labels.namespace }}/{{ $labels.workflow }} got no run.
          description: "Run: kubectl describe twf {{ $labels.workflow }} -n {{ $labels.namespace }}"
          runbook: docs/runbook.md#tidemillintervalsskipped

      - alert: TidemillEventsDropped
        expr: |
          sum by (namespace, workflow) (
            increase(tidemill_events_dropped_total[15m]) > 0
            or max_over_time(tidemill_events_dropped_total[15m]) > 0
              unless last_over_time(tidemill_events_dropped_total[1h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: Dataset events of {{ $labels.namespace }}/{{ $labels.workflow }} were dropped.
          description: "Run: kubectl get events -n {{ $labels.namespace }} --field-selector reason=EventsDropped"
          runbook: docs/runbook.md#tidemilleventsdropped

      - alert: TidemillDatasetStale
        expr: max by (namespace, dataset) (last_over_time(tidemill_dataset_fresh[3m])) == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: Dataset {{ $labels.namespace }}/{{ $labels.dataset }} has had no event within its freshness.
          description: "Run: kubectl describe tds {{ $labels.dataset }} -n {{ $labels.namespace }}"
          runbook: docs/runbook.md#tidemilldatasetstale

      # Ten minutes in all, so before the default startTimeout fails the task.
      - alert: TidemillTaskStuckStarting
        expr: max by (namespace, workflow) (last_over_time(tidemill_task_starting_seconds[3m])) > 540
        for: 1m
        labels: {severity: warning}
        annotations:
          summary: A task of {{ $labels.namespace }}/{{ $labels.workflow }} has been starting for over 10 minutes.
          description: "Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}"
          runbook: docs/runbook.md#tidemilltaskstuckstarting

      - alert: TidemillNotificationsFailing
        expr: |
          sum by (namespace, workflow) (
            increase(tidemill_notifications_total{result="Failed"}[15m]) > 0
            or max_over_time(tidemill_notifications_total{result="Failed"}[15m]) > 0
              unless last_over_time(tidemill_notifications_total{result="Failed"}[1h] offset 15m)
          )
        labels: {severity: warning}
        annotations:
          summary: A notification of {{ $labels.namespace }}/{{ $labels.workflow }} could not be sent.
          description: "Run: kubectl get events -n {{ $labels.namespace }} --field-selector reason=NotificationFailed"
          runbook: docs/runbook.md#tidemillnotificationsfailing
