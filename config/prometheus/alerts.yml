# Alert rules for `queuewatch serve`. They need Prometheus 2.42 or later, and a scrape job named queuewatch.
# Several instances can watch one account: each resource still raises one alert.
groups:
  - name: queuewatch
    rules:
      # queuewatch has already waited until it was sure, so there is no `for`.
      # The last two terms keep an alert firing while its resource cannot be seen, for silence is no recovery.
      - alert: QueuewatchFinding
        expr: |
          max without (instance) (
            queuewatch_finding{severity=~"warning|critical", rule!="no-data"}
            * ignoring (rule, severity, part, label, owner, impact, runbook) group_left (label, owner, impact, runbook)
            queuewatch_resource_info
          )
          or
          max without (alertname, alertstate) (ALERTS{alertname="QueuewatchFinding"})
          unless on (job) queuewatch_healthy == 1
          or
          max without (alertname, alertstate) (ALERTS{alertname="QueuewatchFinding"})
          and on (job, account, region, kind, name) min without (instance) (queuewatch_state{state="unknown"}) == 1
        annotations:
          summary: "{{ $labels.label }}: {{ $labels.rule }}"
          description: "The {{ $labels.kind }} {{ $labels.name }} in {{ $labels.account }} {{ $labels.region }} has the finding {{ $labels.rule }}."
          impact: "{{ $labels.impact }}"
          runbook_url: "{{ $labels.runbook }}"

      - alert: QueuewatchCannotSee
        expr: count by (job, account, region) (min without (instance) (queuewatch_state{state="unknown"}) == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "queuewatch cannot see {{ $value }} of the resources in {{ $labels.account }} {{ $labels.region }}"

      - alert: QueuewatchCannotList
        expr: max without (instance) (queuewatch_target_up) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "queuewatch cannot list the queues or streams in {{ $labels.region }}"

      - alert: QueuewatchBlind
        expr: absent(queuewatch_healthy{job="queuewatch"} == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: No queuewatch is running and able to read from AWS

      - alert: QueuewatchFailing
        expr: queuewatch_failing == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "On {{ $labels.instance }}, this is failing: {{ $labels.what }}"
