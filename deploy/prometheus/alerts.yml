# Add this file to `rule_files`. ShiftlineDown expects the scrape job to be called "shiftline".
groups:
  - name: shiftline
    rules:
      - alert: ShiftlineDown
        expr: absent(up{job="shiftline"} == 1)
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: No replica answers.
      - alert: ShiftlineDatabaseDown
        expr: shiftline_database_up == 0
        for: 1m
        labels: { severity: critical }
        annotations:
          summary: The replica cannot read Postgres.
      - alert: ShiftlineBrokerDown
        expr: shiftline_broker_up == 0
        for: 2m
        labels: { severity: critical }
        annotations:
          summary: The replica cannot publish. Its tasks wait in the outbox.
      - alert: ShiftlineOutboxOld
        expr: max by (job, queue) (shiftline_outbox_age_seconds) > 60
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Messages wait because the queue refuses them, or too few consumers poll it.
      - alert: ShiftlineTimersLate
        expr: |
          max by (job) (shiftline_timer_overdue_seconds) > 10
          or histogram_quantile(0.99, sum by (job, le) (rate(shiftline_timer_lag_seconds_bucket[5m]))) > 10
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Timers fire more than 10 s late.
      - alert: ShiftlinePipelinesStuck
        expr: max by (job, plan) (shiftline_pipelines_active{phase="stuck"}) > 0
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: Pipelines need a person. Ask their /why.
      - alert: ShiftlineTasksOverdue
        expr: max by (job, queue) (shiftline_tasks_overdue) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Tasks on this queue have gone silent. List their pipelines with overdue=true.
      - alert: ShiftlinePipelinesFailing
        expr: |
          sum by (job, plan) (rate(shiftline_pipelines_ended_total{phase="failed"}[10m]))
          / sum by (job, plan) (rate(shiftline_pipelines_ended_total[10m])) > 0.1
        for: 10m
        labels: { severity: warning }
        annotations:
          summary: More than a tenth of the pipelines of this plan fail.
      - alert: ShiftlineRefusingRequests
        expr: sum by (job, code) (rate(shiftline_errors_total{source="request", code=~"INTERNAL|OVERLOADED|UNAVAILABLE"}[2m])) > 0
        for: 5m
        labels: { severity: warning }
        annotations:
          summary: Requests keep failing through no fault of their callers.
