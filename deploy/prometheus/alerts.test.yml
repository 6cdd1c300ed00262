# promtool test rules alerts.test.yml
# Each series is healthy for half an hour, and then goes wrong.
rule_files: [alerts.yml]
tests:
  - interval: 1m
    input_series:
      - series: 'up{job="shiftline", instance="a"}'
        values: 1x30 0x30
    alert_rule_test:
      - { alertname: ShiftlineDown, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlineDown
        eval_time: 55m
        exp_alerts:
          - exp_labels: { severity: critical }
            exp_annotations:
              summary: No replica answers.
  - interval: 1m
    input_series:
      - series: 'shiftline_database_up{job="shiftline", instance="a"}'
        values: 1x30 0x30
    alert_rule_test:
      - { alertname: ShiftlineDatabaseDown, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlineDatabaseDown
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, instance: a, severity: critical }
            exp_annotations:
              summary: The replica cannot read Postgres.
  - interval: 1m
    input_series:
      - series: 'shiftline_broker_up{job="shiftline", instance="a"}'
        values: 1x30 0x30
    alert_rule_test:
      - { alertname: ShiftlineBrokerDown, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlineBrokerDown
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, instance: a, severity: critical }
            exp_annotations:
              summary: The replica cannot publish. Its tasks wait in the outbox.
  - interval: 1m
    input_series:
      - series: 'shiftline_outbox_age_seconds{job="shiftline", instance="a", queue="pay"}'
        values: 2x30 90+60x30
    alert_rule_test:
      - { alertname: ShiftlineOutboxOld, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlineOutboxOld
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, queue: pay, severity: warning }
            exp_annotations:
              summary: Messages wait because the queue refuses them, or too few consumers poll it.
  - interval: 1m
    input_series:
      - series: 'shiftline_timer_lag_seconds_bucket{job="shiftline", instance="a", le="10"}'
        values: 0+10x30 300x30
      - series: 'shiftline_timer_lag_seconds_bucket{job="shiftline", instance="a", le="30"}'
        values: 0+10x30 310+10x30
      - series: 'shiftline_timer_lag_seconds_bucket{job="shiftline", instance="a", le="+Inf"}'
        values: 0+10x30 310+10x30
    alert_rule_test:
      - { alertname: ShiftlineTimersLate, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlineTimersLate
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, severity: warning }
            exp_annotations:
              summary: Timers fire more than 10 s late.
  - interval: 1m
    input_series:
      - series: 'shiftline_pipelines_active{job="shiftline", instance="a", plan="order", phase="stuck"}'
        values: 0x30 1x30
    alert_rule_test:
      - { alertname: ShiftlinePipelinesStuck, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlinePipelinesStuck
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, plan: order, severity: warning }
            exp_annotations:
              summary: Pipelines need a person. Ask their /why.
  - interval: 1m
    input_series:
      - series: 'shiftline_pipelines_ended_total{job="shiftline", instance="a", plan="order", phase="failed"}'
        values: 0+1x30 80+50x30
      - series: 'shiftline_pipelines_ended_total{job="shiftline", instance="a", plan="order", phase="completed"}'
        values: 0+99x30 3020+50x30
    alert_rule_test:
      - { alertname: ShiftlinePipelinesFailing, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlinePipelinesFailing
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, plan: order, severity: warning }
            exp_annotations:
              summary: More than a tenth of the pipelines of this plan fail.
  - interval: 1m
    input_series:
      - series: 'shiftline_errors_total{job="shiftline", instance="a", source="request", code="OVERLOADED"}'
        values: 0x30 5+5x30
      - series: 'shiftline_errors_total{job="shiftline", instance="a", source="request", code="NOT_FOUND"}'
        values: 0+5x30 155+5x30
    alert_rule_test:
      - { alertname: ShiftlineRefusingRequests, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlineRefusingRequests
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, code: OVERLOADED, severity: warning }
            exp_annotations:
              summary: Requests keep failing through no fault of their callers.
  - interval: 1m
    input_series:
      - series: 'shiftline_tasks_overdue{job="shiftline", instance="a", queue="pay"}'
        values: _x30 3x30
    alert_rule_test:
      - { alertname: ShiftlineTasksOverdue, eval_time: 30m, exp_alerts: [] }
      - alertname: ShiftlineTasksOverdue
        eval_time: 55m
        exp_alerts:
          - exp_labels: { job: shiftline, queue: pay, severity: warning }
            exp_annotations:
              summary: Tasks on this queue have gone silent. List their pipelines with overdue=true.
