# Alert rules for `queuewatch serve`. They need Prometheus 2.42 or later, and a scrape job named queuewatch.
# Several instances can watch one account: each incident still raises one alert.
groups:
  - name: queuewatch
    rules:
      # queuewatch has already waited until it was sure, so there is no `for`.
      # The second term keeps an alert firing until some instance can see its place, for silence is no recovery.
      # What changes during an incident is in the annotations, since a change of labels would make a new alert.
      - alert: QueuewatchIncident
        expr: |
          max by (job, account, region, incident, severity, owner) (queuewatch_incident) == 1
          or
          max by (job, account, region, incident, severity, owner) (ALERTS{alertname="QueuewatchIncident"})
          unless on (job, account, region) queuewatch_place_seen == 1
          unless on (job, incident) queuewatch_incident
        annotations:
          summary: >-
            {{ with printf "queuewatch_incident{incident='%s'}" $labels.incident | query }}
            {{- . | first | label "name" }}: {{ . | first | label "rule" }}
            {{- else }}An incident that can no longer be seen{{ end }}
          runbook_url: >-
            {{ with printf "queuewatch_resource_info and on (account, region, kind, name) queuewatch_incident{incident='%s'}" $labels.incident | query }}
            {{- . | first | label "runbook" }}{{ end }}

      - alert: QueuewatchCannotSee
        expr: count by (job, account, region) (min by (job, account, region, kind, name) (queuewatch_state{state="unknown"}) == 1)
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "queuewatch cannot see {{ $value }} of the resources in {{ $labels.account }} {{ $labels.region }}"

      - alert: QueuewatchCannotList
        expr: max by (job, account, profile, region) (queuewatch_target_up) == 0
        for: 10m
        labels:
          severity: warning
        annotations:
          summary: "queuewatch cannot list the queues or streams in {{ $labels.region }}"

      # A place that was watched in the last day, and that no running instance can read now.
      - alert: QueuewatchBlind
        expr: |
          group by (job, account, region) (max_over_time(queuewatch_place_seen[1d]))
          unless on (job, account, region) queuewatch_place_seen == 1
          unless on (job, account, region) (queuewatch_place_seen and on (job, instance) queuewatch_healthy == 1)
        for: 3m
        labels:
          severity: critical
        annotations:
          summary: "No queuewatch is running and able to read {{ $labels.account }} {{ $labels.region }}"

      # This finds one that has never signed in, and so has no place.
      - alert: QueuewatchDown
        expr: up{job="queuewatch"} unless on (job, instance) queuewatch_healthy == 1 or absent(up{job="queuewatch"})
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "The queuewatch on {{ $labels.instance }} is not running, or cannot read from AWS"

      - alert: QueuewatchFailing
        expr: queuewatch_failing == 1
        for: 5m
        labels:
          severity: warning
        annotations:
          summary: "On {{ $labels.instance }}, this is failing: {{ $labels.what }}"
