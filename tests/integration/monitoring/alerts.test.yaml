# For `promtool test rules`. A series has one value a minute. Instances a and b are two replicas.
rule_files: [../../../helm/tidemill/files/alerts.yaml]
evaluation_interval: 1m
tests:
  - name: a change of leader is no alert, and only standbys are one
    interval: 1m
    input_series:
      - series: tidemill_leader{job="t",instance="a"}
        values: 1x5 stale
      - series: tidemill_leader{job="t",instance="b"}
        values: 0x7 1x7 0x10
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 7m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 10m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 20m
        exp_samples: [{labels: '{job="t"}', value: 1}]

  - name: no replica answers
    interval: 1m
    input_series:
      - series: tidemill_leader{job="t",instance="a"}
        values: 1x5 stale
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{}', value: 1}]

  - name: a burst drains, and a backlog does not
    interval: 1m
    input_series:
      - series: tidemill_queue_depth{job="t",instance="a"}
        values: 0 5000x4 0x4 500x20
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="TidemillQueueBackingUp",alertstate="firing"})
        eval_time: 12m
        exp_samples: []
      - expr: count by (job) (ALERTS{alertname="TidemillQueueBackingUp",alertstate="firing"})
        eval_time: 25m
        exp_samples: [{labels: '{job="t"}', value: 1}]

  - name: WorkflowNotReady lasts through a change of leader, and ends with its cause
    interval: 1m
    input_series:
      - series: tidemill_workflow_ready{namespace="n",workflow="fine",instance="a"}
        values: 1x30
      - series: tidemill_workflow_ready{namespace="n",workflow="x",instance="a"}
        values: 1x2 0x7 stale
      - series: tidemill_workflow_ready{namespace="n",workflow="x",instance="b"}
        values: _x12 0x7 1x10
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillWorkflowNotReady",alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillWorkflowNotReady",alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{workflow="x"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillWorkflowNotReady",alertstate="firing"})
        eval_time: 13m
        exp_samples: [{labels: '{workflow="x"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillWorkflowNotReady",alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: DatasetStale lasts through a change of leader, and ends with its cause
    interval: 1m
    input_series:
      - series: tidemill_dataset_fresh{namespace="n",dataset="fine",instance="a"}
        values: 1x30
      - series: tidemill_dataset_fresh{namespace="n",dataset="x",instance="a"}
        values: 1x2 0x7 stale
      - series: tidemill_dataset_fresh{namespace="n",dataset="x",instance="b"}
        values: _x12 0x7 1x10
    promql_expr_test:
      - expr: count by (dataset) (ALERTS{alertname="TidemillDatasetStale",alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (dataset) (ALERTS{alertname="TidemillDatasetStale",alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{dataset="x"}', value: 1}]
      - expr: count by (dataset) (ALERTS{alertname="TidemillDatasetStale",alertstate="firing"})
        eval_time: 13m
        exp_samples: [{labels: '{dataset="x"}', value: 1}]
      - expr: count by (dataset) (ALERTS{alertname="TidemillDatasetStale",alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: RunLate lasts through a change of leader, and ends with its cause
    interval: 1m
    input_series:
      - series: tidemill_runs_late{namespace="n",workflow="fine",instance="a"}
        values: 0x30
      - series: tidemill_runs_late{namespace="n",workflow="x",instance="a"}
        values: 0x2 1x7 stale
      - series: tidemill_runs_late{namespace="n",workflow="x",instance="b"}
        values: _x12 1x7 0x10
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunLate",alertstate="firing"})
        eval_time: 2m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunLate",alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{workflow="x"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunLate",alertstate="firing"})
        eval_time: 13m
        exp_samples: [{labels: '{workflow="x"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunLate",alertstate="firing"})
        eval_time: 25m
        exp_samples: []

  - name: RunFailed sees the first time, even if that was before a new leader's first scrape
    interval: 1m
    input_series:
      - series: tidemill_runs_total{namespace="n",workflow="first",instance="a",phase="Failed"}
        values: 0x4 1x60
      - series: tidemill_runs_total{namespace="n",workflow="fine",instance="a",phase="Failed"}
        values: 0x60
      - series: tidemill_runs_total{namespace="n",workflow="fine",instance="a",phase="Succeeded"}
        values: 0+1x60
      - series: tidemill_runs_total{namespace="n",workflow="unseen",instance="b",phase="Failed"}
        values: _x30 1x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{workflow="first"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: IntervalsSkipped sees the first time, even if that was before a new leader's first scrape
    interval: 1m
    input_series:
      - series: tidemill_intervals_skipped_total{namespace="n",workflow="first",instance="a"}
        values: 0x4 1x60
      - series: tidemill_intervals_skipped_total{namespace="n",workflow="fine",instance="a"}
        values: 0x60
      - series: tidemill_intervals_skipped_total{namespace="n",workflow="unseen",instance="b"}
        values: _x30 1x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{workflow="first"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: EventsDropped sees the first time, even if that was before a new leader's first scrape
    interval: 1m
    input_series:
      - series: tidemill_events_dropped_total{namespace="n",workflow="first",instance="a"}
        values: 0x4 1x60
      - series: tidemill_events_dropped_total{namespace="n",workflow="fine",instance="a"}
        values: 0x60
      - series: tidemill_events_dropped_total{namespace="n",workflow="unseen",instance="b"}
        values: _x30 1x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{workflow="first"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: NotificationsFailing sees the first time, even if that was before a new leader's first scrape
    interval: 1m
    input_series:
      - series: tidemill_notifications_total{namespace="n",workflow="first",instance="a",result="Failed"}
        values: 0x4 1x60
      - series: tidemill_notifications_total{namespace="n",workflow="fine",instance="a",result="Failed"}
        values: 0x60
      - series: tidemill_notifications_total{namespace="n",workflow="fine",instance="a",result="Retrying"}
        values: 0+1x60
      - series: tidemill_notifications_total{namespace="n",workflow="unseen",instance="b",result="Failed"}
        values: _x30 1x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 6m
        exp_samples: [{labels: '{workflow="first"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 25m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: only a schedule that stands still is overdue
    interval: 1m
    input_series:
      - series: tidemill_workflow_next_run_timestamp_seconds{namespace="n",workflow="held",instance="a"}
        values: 600x40
      - series: tidemill_workflow_next_run_timestamp_seconds{namespace="n",workflow="later",instance="a"}
        values: 86400x40
      - series: tidemill_workflow_next_run_timestamp_seconds{namespace="n",workflow="catching-up",instance="a"}
        values: -90000+60x40
      - series: tidemill_workflow_next_run_timestamp_seconds{namespace="n",workflow="invalid",instance="a"}
        values: 600x40
      - series: tidemill_workflow_ready{namespace="n",workflow="invalid",instance="a"}
        values: 0x40
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillScheduleOverdue",alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillScheduleOverdue",alertstate="firing"})
        eval_time: 35m
        exp_samples: [{labels: '{workflow="held"}', value: 1}]

  - name: many short waits are not one long one
    interval: 1m
    input_series:
      - series: tidemill_task_starting_seconds{namespace="n",workflow="busy",instance="a"}
        values: 30x30
      - series: tidemill_task_starting_seconds{namespace="n",workflow="stuck",instance="a"}
        values: 0+60x15 stale
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillTaskStuckStarting",alertstate="firing"})
        eval_time: 8m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillTaskStuckStarting",alertstate="firing"})
        eval_time: 12m
        exp_samples: [{labels: '{workflow="stuck"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillTaskStuckStarting",alertstate="firing"})
        eval_time: 20m
        exp_samples: []
