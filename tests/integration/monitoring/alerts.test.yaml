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
        exp_samples: [{labels: '{job="t"}', value: 1}]

  - name: no replica has ever answered
    promql_expr_test:
      - expr: count by (job) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 4m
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
      - series: tidemill_leader{job="t",instance="b"}
        values: 1x30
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
      - series: tidemill_leader{job="t",instance="b"}
        values: 1x30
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
      - series: tidemill_leader{job="t",instance="b"}
        values: 1x30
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

  - name: RunFailed sees what no leader was scraped for, and a new instance label invents nothing
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="o",job="t",instance="a"}
        values: 1x60
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="unseen",instance="b",reason="RunFailed"}
        values: _x30 1740x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="a",reason="RunFailed"}
        values: 0x29 stale
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="b",reason="RunFailed"}
        values: _x30 0x30
      - series: tidemill_runs_total{namespace="n",workflow="old",instance="b",phase="Failed"}
        values: _x30 1x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="other",instance="b",reason="Other"}
        values: _x30 1740x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: IntervalsSkipped sees what no leader was scraped for, and a new instance label invents nothing
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="o",job="t",instance="a"}
        values: 1x60
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="unseen",instance="b",reason="IntervalsSkipped"}
        values: _x30 1740x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="a",reason="IntervalsSkipped"}
        values: 0x29 stale
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="b",reason="IntervalsSkipped"}
        values: _x30 0x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="other",instance="b",reason="Other"}
        values: _x30 1740x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillIntervalsSkipped",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: EventsDropped sees what no leader was scraped for, and a new instance label invents nothing
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="o",job="t",instance="a"}
        values: 1x60
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="unseen",instance="b",reason="EventsDropped"}
        values: _x30 1740x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="a",reason="EventsDropped"}
        values: 0x29 stale
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="b",reason="EventsDropped"}
        values: _x30 0x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="other",instance="b",reason="Other"}
        values: _x30 1740x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillEventsDropped",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: NotificationsFailing sees what no leader was scraped for, and a new instance label invents nothing
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="o",job="t",instance="a"}
        values: 1x60
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="unseen",instance="b",reason="NotificationFailed"}
        values: _x30 1740x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="a",reason="NotificationFailed"}
        values: 0x29 stale
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="b",reason="NotificationFailed"}
        values: _x30 0x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="other",instance="b",reason="Other"}
        values: _x30 1740x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 29m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 31m
        exp_samples: [{labels: '{workflow="unseen"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillNotificationsFailing",alertstate="firing"})
        eval_time: 50m
        exp_samples: []

  - name: a failure just before a long outage is alerted after it
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="o",job="t",instance="a"}
        values: 1x9 stale
      - series: tidemill_leader{namespace="o",job="t",instance="b"}
        values: _x60 1x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="x",instance="b",reason="RunFailed"}
        values: _x60 570x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="a",reason="RunFailed"}
        values: -3600x9 stale
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="b",reason="RunFailed"}
        values: _x60 -3600x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 61m
        exp_samples: [{labels: '{workflow="x"}', value: 1}]
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 80m
        exp_samples: []

  - name: a new Prometheus alerts no old failure
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="o",job="t",instance="a"}
        values: 1x30
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="old",instance="a",reason="RunFailed"}
        values: -3600x30
    promql_expr_test:
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 1m
        exp_samples: []
      - expr: count by (workflow) (ALERTS{alertname="TidemillRunFailed",alertstate="firing"})
        eval_time: 16m
        exp_samples: []

  - name: one team's operator is gone, crashing or never up, while another's works and changes its job label
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="fine",job="t",instance="a"}
        values: 1x5 stale
      - series: tidemill_leader{namespace="fine",job="renamed",instance="a"}
        values: _x6 1x30
      - series: tidemill_leader{namespace="gone",job="t",instance="b"}
        values: 1x5 stale
      - series: tidemill_leader{namespace="crashing",job="t",instance="c"}
        values: 1x5 0 stale 0 stale 0 stale 0
      - series: up{namespace="never",job="tidemill",instance="d"}
        values: 0x30
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 5m
        exp_samples: [{labels: '{namespace="never"}', value: 1}]
      - expr: count by (namespace) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 10m
        exp_samples: [{labels: '{namespace="gone"}', value: 1}, {labels: '{namespace="crashing"}', value: 1}, {labels: '{namespace="never"}', value: 1}]

  - name: no alert resolves while its operator is down
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="o",job="t",instance="a"}
        values: 1x20 stale
      - series: tidemill_leader{namespace="o",job="t",instance="b"}
        values: _x60 1x20
      - series: tidemill_queue_depth{namespace="o",job="t",instance="a"}
        values: 500x20 stale
      - series: tidemill_workflow_ready{namespace="n",workflow="y",instance="a"}
        values: 0x20 stale
      - series: tidemill_runs_late{namespace="n",workflow="x",instance="a"}
        values: 1x20 stale
      - series: tidemill_dataset_fresh{namespace="n",dataset="x",instance="a"}
        values: 0x20 stale
      - series: tidemill_task_starting_seconds{namespace="n",workflow="x",instance="a"}
        values: 600x20 stale
      - series: tidemill_workflow_next_run_timestamp_seconds{namespace="n",workflow="x",instance="a"}
        values: -3600x20 stale
      - series: tidemill_workflow_last_failure_timestamp_seconds{namespace="n",workflow="x",instance="a",reason="RunFailed"}
        values: _x10 600x10 stale
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertname=~"Tidemill.+",alertstate="firing"})
        eval_time: 23m
        exp_samples:
          - {labels: '{alertname="TidemillWorkflowNotReady"}', value: 1}
          - {labels: '{alertname="TidemillRunLate"}', value: 1}
          - {labels: '{alertname="TidemillDatasetStale"}', value: 1}
          - {labels: '{alertname="TidemillTaskStuckStarting"}', value: 1}
          - {labels: '{alertname="TidemillScheduleOverdue"}', value: 1}
          - {labels: '{alertname="TidemillRunFailed"}', value: 1}
          - {labels: '{alertname="TidemillQueueBackingUp"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertname=~"Tidemill.+",alertstate="firing"})
        eval_time: 50m
        exp_samples:
          - {labels: '{alertname="TidemillWorkflowNotReady"}', value: 1}
          - {labels: '{alertname="TidemillRunLate"}', value: 1}
          - {labels: '{alertname="TidemillDatasetStale"}', value: 1}
          - {labels: '{alertname="TidemillTaskStuckStarting"}', value: 1}
          - {labels: '{alertname="TidemillScheduleOverdue"}', value: 1}
          - {labels: '{alertname="TidemillRunFailed"}', value: 1}
          - {labels: '{alertname="TidemillQueueBackingUp"}', value: 1}
          - {labels: '{alertname="TidemillNoLeader"}', value: 1}
      - expr: count by (alertname) (ALERTS{alertname=~"Tidemill.+",alertstate="firing"})
        eval_time: 65m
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
      - series: tidemill_leader{job="t",instance="b"}
        values: 1x30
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

  - name: a refusal that lasts is an alert, and one that passes is not
    interval: 1m
    input_series:
      - series: tidemill_leader{job="t",instance="a"}
        values: 1x30
      - series: tidemill_refusals_total{namespace="lasting",kind="Backfill",instance="a"}
        values: 1+6x15 91x15
      - series: tidemill_refusals_total{namespace="passing",kind="Backfill",instance="a"}
        values: 1 3x30
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="TidemillWritesRefused",alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{namespace="lasting"}', value: 1}]
      - expr: count by (namespace) (ALERTS{alertname="TidemillWritesRefused",alertstate="firing"})
        eval_time: 20m
        exp_samples: []

  - name: a server's restart is no alert, and its absence is one, which is not the operator's
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="gone",job="tidemill"}
        values: 1x40
      - series: tidemill_store_copying{namespace="restarts",instance="a"}
        values: 1x5 stale
      - series: tidemill_store_copying{namespace="restarts",instance="b"}
        values: _x9 1x31
      - series: tidemill_store_copying{namespace="gone",instance="c"}
        values: 1x5 stale _x20 1x10
      - series: tidemill_store_copying{namespace="standby",instance="d"}
        values: 1x5 0x20 1x10
      - series: up{namespace="crashing",job="tidemill-server"}
        values: 0x40
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="TidemillServerDown",alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillServerDown",alertstate="firing"})
        eval_time: 15m
        exp_samples: [{labels: '{namespace="gone"}', value: 1}, {labels: '{namespace="standby"}', value: 1}, {labels: '{namespace="crashing"}', value: 1}]
      - expr: count by (namespace) (ALERTS{alertname="TidemillServerDown",alertstate="firing"})
        eval_time: 30m
        exp_samples: [{labels: '{namespace="crashing"}', value: 1}]
      - expr: count by (namespace) (ALERTS{alertname="TidemillNoLeader",alertstate="firing"})
        eval_time: 15m
        exp_samples: []

  - name: a store that fails for a moment, and one that goes on failing through a restart
    interval: 1m
    input_series:
      - series: tidemill_store_failing{namespace="n",cause="unreachable",instance="a"}
        values: 0 1 0x8 stale
      - series: tidemill_store_failing{namespace="n",cause="full",instance="a"}
        values: 0 1x9 stale
      - series: tidemill_store_failing{namespace="n",cause="full",instance="b"}
        values: _x12 1x5 0x10
    promql_expr_test:
      - expr: count by (cause) (ALERTS{alertname="TidemillStoreFailing",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (cause) (ALERTS{alertname="TidemillStoreFailing",alertstate="firing"})
        eval_time: 7m
        exp_samples: [{labels: '{cause="full"}', value: 1}]
      - expr: count by (cause) (ALERTS{alertname="TidemillStoreFailing",alertstate="firing"})
        eval_time: 11m
        exp_samples: [{labels: '{cause="full"}', value: 1}]
      - expr: count by (cause) (ALERTS{alertname="TidemillStoreFailing",alertstate="firing"})
        eval_time: 22m
        exp_samples: []

  - name: a volume fills up
    interval: 1m
    input_series:
      - series: tidemill_store_size_bytes{namespace="n"}
        values: 100x40
      - series: tidemill_store_free_bytes{namespace="n"}
        values: 30-1x30
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="TidemillVolumeNearlyFull",alertstate="firing"})
        eval_time: 20m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillVolumeNearlyFull",alertstate="firing"})
        eval_time: 28m
        exp_samples: [{labels: '{namespace="n"}', value: 1}]

  - name: a namespace nears its quota
    interval: 1m
    input_series:
      - series: tidemill_store_quota_bytes{namespace="tidemill",job="server",instance="a"}
        values: 100x20
      - series: tidemill_store_used_bytes{namespace="n",job="server",instance="a"}
        values: 80+1x20
      - series: tidemill_store_used_bytes{namespace="small",job="server",instance="a"}
        values: 5x20
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="TidemillQuotaNearlyUsed",alertstate="firing"})
        eval_time: 4m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillQuotaNearlyUsed",alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{namespace="n"}', value: 1}]

  - name: runs that wait for the store are alerted long before the limit, and a fast producer by its backlog
    interval: 1m
    input_series:
      - series: tidemill_runs_unstored_oldest_seconds{namespace="n",workflow="x"}
        values: 0+60x30 stale
      - series: tidemill_runs_unstored_oldest_seconds{namespace="busy",workflow="x"}
        values: 3x40
      - series: tidemill_store_backlog_ratio{namespace="slow"}
        values: 0+0.001x40
      - series: tidemill_store_backlog_ratio{namespace="fast"}
        values: 0+0.05x20
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="TidemillRunsUnstored",alertstate="firing"})
        eval_time: 14m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillRunsUnstored",alertstate="firing"})
        eval_time: 17m
        exp_samples: [{labels: '{namespace="n"}', value: 1}]
      - expr: count by (namespace) (ALERTS{alertname="TidemillRunsUnstored",alertstate="firing"})
        eval_time: 36m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillStoreBacklogHigh",alertstate="firing"})
        eval_time: 5m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillStoreBacklogHigh",alertstate="firing"})
        eval_time: 8m
        exp_samples: [{labels: '{namespace="fast"}', value: 1}]

  - name: a loss is alerted for an hour, also one that a new server counted before its first scrape
    interval: 1m
    input_series:
      - series: tidemill_leader{namespace="system"}
        values: 1x200
      - series: tidemill_pruned_unstored_total{namespace="system",kind="Job"}
        values: 0x80 7x120
      - series: tidemill_store_logs_lost_total{namespace="restarted",instance="b"}
        values: _x80 2x120
      - series: tidemill_store_runs_lost_total{namespace="long-ago"}
        values: 5x200
    promql_expr_test:
      - expr: count by (namespace) (ALERTS{alertname="TidemillHistoryLost",alertstate="firing"})
        eval_time: 30m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillHistoryLost",alertstate="firing"})
        eval_time: 75m
        exp_samples: []
      - expr: count by (namespace) (ALERTS{alertname="TidemillHistoryLost",alertstate="firing"})
        eval_time: 90m
        exp_samples: [{labels: '{namespace="system"}', value: 1}, {labels: '{namespace="restarted"}', value: 1}]
      - expr: count by (namespace) (ALERTS{alertname="TidemillHistoryLost",alertstate="firing"})
        eval_time: 150m
        exp_samples: []
