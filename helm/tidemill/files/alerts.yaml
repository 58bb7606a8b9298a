# Generated from dev/alerts.py by `make generate`. Do not edit.
groups:
- name: tidemill-operator
  rules:
  - alert: TidemillNoLeader
    expr: |
      max by (namespace, job) (tidemill_leader) == 0
      or max by (namespace, job) (up{job=~".*tidemill.*",job!~".*tidemill-server.*"}) == 0
        unless on (namespace, job) tidemill_leader
      or max by (namespace, job) (last_over_time(tidemill_leader[1d])) unless on (namespace) tidemill_leader == 1
      or on () absent(tidemill_leader)
    for: 3m
    labels:
      severity: critical
    annotations:
      summary: No Tidemill operator is working{{ with $labels.namespace }} in {{ . }}{{ end }}.
      description: No replica holds the Lease, or none can be scraped. Without a leader, no run or task starts.
      runbook: docs/monitoring.md#tidemillnoleader
  - alert: TidemillQueueBackingUp
    expr: |
      max by (namespace, job) (min_over_time(tidemill_queue_depth[2m])) > 100
      or max by (namespace, job) (ALERTS{alertname="TidemillQueueBackingUp",alertstate="firing"}) and on (namespace) ALERTS{alertname="TidemillNoLeader"}
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The Tidemill operator is falling behind.
      description: Over 100 objects are waiting for the operator, so runs and tasks start late.
      runbook: docs/monitoring.md#tidemillqueuebackingup
  - alert: TidemillWritesRefused
    expr: |
      sum by (namespace, kind) (increase(tidemill_refusals_total[3m])) > 0
      or max by (namespace, kind) (ALERTS{alertname="TidemillWritesRefused",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: The cluster refuses the operator's calls for a {{ $labels.kind }} in {{ $labels.namespace }}.
      description: 'Run: kubectl get events -n {{ $labels.namespace }} --field-selector reason=Refused'
      runbook: docs/monitoring.md#tidemillwritesrefused
      url: http://127.0.0.1:8470/?namespace={{ $labels.namespace }}
- name: tidemill-store
  rules:
  - alert: TidemillServerDown
    expr: |
      (max by (namespace) (last_over_time(tidemill_store_copying[1d]))
        or max by (namespace) (up{job=~".*tidemill-server.*"}))
        unless on (namespace) tidemill_store_copying == 1
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: No Tidemill server is storing logs and runs in {{ $labels.namespace }}.
      description: 'Runs go on and pruning waits, but a log is lost if its pod goes. Run: tidemill doctor --skip-task -n NAMESPACE, for a namespace that has workflows.'
      runbook: docs/monitoring.md#tidemillserverdown
  - alert: TidemillStoreFailing
    expr: |
      max by (namespace, cause) (max_over_time(tidemill_store_failing[2m])) == 1
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: 'The Tidemill server in {{ $labels.namespace }} cannot store: {{ $labels.cause }}.'
      description: 'Runs go on and pruning waits, but a log is lost if its pod goes. Run: tidemill doctor --skip-task -n NAMESPACE, for a namespace that has workflows.'
      runbook: docs/monitoring.md#tidemillstorefailing
  - alert: TidemillVolumeNearlyFull
    expr: |
      min by (namespace) (last_over_time(tidemill_store_free_bytes[3m]))
        / max by (namespace) (last_over_time(tidemill_store_size_bytes[3m])) < 0.15
    for: 10m
    labels:
      severity: warning
    annotations:
      summary: The volume of the Tidemill server in {{ $labels.namespace }} is over 85% full.
      description: Raise the chart's store.volume.size, or lower store.retention.
      runbook: docs/monitoring.md#tidemillvolumenearlyfull
  - alert: TidemillQuotaNearlyUsed
    expr: |
      max by (namespace) (
        tidemill_store_used_bytes / on (job, instance) group_left () tidemill_store_quota_bytes
      ) > 0.85
    labels:
      severity: warning
    annotations:
      summary: Code, environments and files take over 85% of the store's quota for {{ $labels.namespace }}.
      description: Tasks that leave files will fail at the quota. Raise the chart's store.quota, or lower store.filesRetention.
      runbook: docs/monitoring.md#tidemillquotanearlyused
  - alert: TidemillRunsUnstored
    expr: |
      max by (namespace) (last_over_time(tidemill_runs_unstored_oldest_seconds[3m])) > 900
    labels:
      severity: warning
    annotations:
      summary: A run in {{ $labels.namespace }} ended over 15 minutes ago, and is not stored.
      description: 'Run: tidemill doctor --skip-task -n {{ $labels.namespace }}'
      runbook: docs/monitoring.md#tidemillrunsunstored
  - alert: TidemillStoreBacklogHigh
    expr: |
      max by (namespace) (last_over_time(tidemill_store_backlog_ratio[3m])) > 0.25
    for: 1m
    labels:
      severity: critical
    annotations:
      summary: The Tidemill operator in {{ $labels.namespace }} is nearing its limit of unstored runs or Jobs.
      description: 'At the limit it prunes them, and they are lost. Run: tidemill doctor --skip-task -n NAMESPACE, for a namespace that has workflows.'
      runbook: docs/monitoring.md#tidemillstorebackloghigh
  - alert: TidemillHistoryLost
    expr: |
      max by (namespace) (increase(tidemill_pruned_unstored_total[1h]) > 0
        or tidemill_pruned_unstored_total > 0 unless last_over_time(tidemill_pruned_unstored_total[1d] offset 1h)
        and on () last_over_time(tidemill_leader[1d] offset 1h))
      or max by (namespace) (increase(tidemill_store_logs_lost_total[1h]) > 0
        or tidemill_store_logs_lost_total > 0 unless last_over_time(tidemill_store_logs_lost_total[1d] offset 1h)
        and on () last_over_time(tidemill_leader[1d] offset 1h))
      or max by (namespace) (increase(tidemill_store_runs_lost_total[1h]) > 0
        or tidemill_store_runs_lost_total > 0 unless last_over_time(tidemill_store_runs_lost_total[1d] offset 1h)
        and on () last_over_time(tidemill_leader[1d] offset 1h))
    labels:
      severity: warning
    annotations:
      summary: Logs or runs went before they were stored ({{ $labels.namespace }}).
      description: The Operator dashboard says how many.
      runbook: docs/monitoring.md#tidemillhistorylost
- name: tidemill-pipelines
  rules:
  - alert: TidemillWorkflowNotReady
    expr: |
      max by (namespace, workflow) (last_over_time(tidemill_workflow_ready[3m])) == 0
      or max by (namespace, workflow) (ALERTS{alertname="TidemillWorkflowNotReady",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Workflow {{ $labels.namespace }}/{{ $labels.workflow }} is not ready, and starts no runs.
      description: 'Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}'
      runbook: docs/monitoring.md#tidemillworkflownotready
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}
  - alert: TidemillRunFailed
    expr: |
      max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="RunFailed"}[3m])) > time() - 900
      or max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="RunFailed"}[3m])) > time() - 6 * 3600
        unless max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="RunFailed"}[3m]))
          <= max by (namespace, workflow) (max_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="RunFailed"}[6h] offset 15m))
        and on () last_over_time(tidemill_leader[6h] offset 15m)
      or max by (namespace, workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    labels:
      severity: warning
    annotations:
      summary: A run of {{ $labels.namespace }}/{{ $labels.workflow }} failed.
      description: 'Run: kubectl get twr -n {{ $labels.namespace }} -l tidemill.dev/workflow={{ $labels.workflow }}'
      runbook: docs/monitoring.md#tidemillrunfailed
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}/failed
  - alert: TidemillRunLate
    expr: |
      max by (namespace, workflow) (last_over_time(tidemill_runs_late[3m])) > 0
      or max by (namespace, workflow) (ALERTS{alertname="TidemillRunLate",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    labels:
      severity: warning
    annotations:
      summary: A run of {{ $labels.namespace }}/{{ $labels.workflow }} is past its alertAfter.
      description: 'Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}'
      runbook: docs/monitoring.md#tidemillrunlate
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}/late
  - alert: TidemillScheduleOverdue
    expr: |
      time() - max by (namespace, workflow) (last_over_time(tidemill_workflow_next_run_timestamp_seconds[3m])) > 900
        unless on (namespace, workflow) changes(tidemill_workflow_next_run_timestamp_seconds[15m]) > 0
        unless on (namespace, workflow) last_over_time(tidemill_workflow_ready[3m]) == 0
      or max by (namespace, workflow) (ALERTS{alertname="TidemillScheduleOverdue",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: A scheduled run of {{ $labels.namespace }}/{{ $labels.workflow }} is due and has not been created.
      description: 'Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}'
      runbook: docs/monitoring.md#tidemillscheduleoverdue
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}
  - alert: TidemillIntervalsSkipped
    expr: |
      max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="IntervalsSkipped"}[3m])) > time() - 900
      or max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="IntervalsSkipped"}[3m])) > time() - 6 * 3600
        unless max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="IntervalsSkipped"}[3m]))
          <= max by (namespace, workflow) (max_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="IntervalsSkipped"}[6h] offset 15m))
        and on () last_over_time(tidemill_leader[6h] offset 15m)
      or max by (namespace, workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    labels:
      severity: warning
    annotations:
      summary: Intervals of {{ $labels.namespace }}/{{ $labels.workflow }} got no run.
      description: 'Run: kubectl describe twf {{ $labels.workflow }} -n {{ $labels.namespace }}'
      runbook: docs/monitoring.md#tidemillintervalsskipped
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}
  - alert: TidemillEventsDropped
    expr: |
      max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="EventsDropped"}[3m])) > time() - 900
      or max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="EventsDropped"}[3m])) > time() - 6 * 3600
        unless max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="EventsDropped"}[3m]))
          <= max by (namespace, workflow) (max_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="EventsDropped"}[6h] offset 15m))
        and on () last_over_time(tidemill_leader[6h] offset 15m)
      or max by (namespace, workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    labels:
      severity: warning
    annotations:
      summary: Dataset events of {{ $labels.namespace }}/{{ $labels.workflow }} were dropped.
      description: 'Run: kubectl get events -n {{ $labels.namespace }} --field-selector reason=EventsDropped'
      runbook: docs/monitoring.md#tidemilleventsdropped
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}
  - alert: TidemillDatasetStale
    expr: |
      max by (namespace, dataset) (last_over_time(tidemill_dataset_fresh[3m])) == 0
      or max by (namespace, dataset) (ALERTS{alertname="TidemillDatasetStale",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_dataset_fresh
    for: 5m
    labels:
      severity: warning
    annotations:
      summary: Dataset {{ $labels.namespace }}/{{ $labels.dataset }} has had no event within its freshness.
      description: 'Run: kubectl describe tds {{ $labels.dataset }} -n {{ $labels.namespace }}'
      runbook: docs/monitoring.md#tidemilldatasetstale
      url: http://127.0.0.1:8470/datasets/{{ $labels.namespace }}/{{ $labels.dataset }}
  - alert: TidemillTaskStuckStarting
    expr: |
      max by (namespace, workflow) (last_over_time(tidemill_task_starting_seconds[3m])) > 540
      or max by (namespace, workflow) (ALERTS{alertname="TidemillTaskStuckStarting",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    for: 1m
    labels:
      severity: warning
    annotations:
      summary: A task of {{ $labels.namespace }}/{{ $labels.workflow }} has been starting for over 10 minutes.
      description: 'Run: tidemill why workflow/{{ $labels.workflow }} -n {{ $labels.namespace }}'
      runbook: docs/monitoring.md#tidemilltaskstuckstarting
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}/starting
  - alert: TidemillNotificationsFailing
    expr: |
      max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="NotificationFailed"}[3m])) > time() - 900
      or max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="NotificationFailed"}[3m])) > time() - 6 * 3600
        unless max by (namespace, workflow) (last_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="NotificationFailed"}[3m]))
          <= max by (namespace, workflow) (max_over_time(tidemill_workflow_last_failure_timestamp_seconds{reason="NotificationFailed"}[6h] offset 15m))
        and on () last_over_time(tidemill_leader[6h] offset 15m)
      or max by (namespace, workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        and on () ALERTS{alertname="TidemillNoLeader"} unless on (namespace) tidemill_workflow_info
    labels:
      severity: warning
    annotations:
      summary: A notification of {{ $labels.namespace }}/{{ $labels.workflow }} could not be sent.
      description: 'Run: kubectl get events -n {{ $labels.namespace }} --field-selector reason=NotificationFailed'
      runbook: docs/monitoring.md#tidemillnotificationsfailing
      url: http://127.0.0.1:8470/workflows/{{ $labels.namespace }}/{{ $labels.workflow }}
