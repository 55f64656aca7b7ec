# Run with `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - name: an incident is held while its own instance is down or loading, however well another account's is
    interval: 1m
    input_series:
      - series: queuewatch_incident{job="queuewatch", instance="a", account="1", region="r", incident="i", severity="critical", name="orders", rule="stalled"}
        values: 1 1 stale
      - series: queuewatch_place_seen{job="queuewatch", instance="a", account="1", region="r"}
        values: 1 1 stale _ _ _ _ 0 0 1
      - series: queuewatch_healthy{job="queuewatch", instance="a"}
        values: 1 1 stale _ _ _ _ 1 1 1
      - series: queuewatch_place_seen{job="queuewatch", instance="b", account="2", region="r"}
        values: 1x9
      - series: queuewatch_healthy{job="queuewatch", instance="b"}
        values: 1x9
      - series: up{job="queuewatch", instance="b"}
        values: 1x9
    promql_expr_test:
      - expr: count by (alertname, account) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="QueuewatchIncident", account="1"}', value: 1 }
          - { labels: '{alertname="QueuewatchBlind", account="1"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="QueuewatchIncident"}', value: 1 }
      - expr: ALERTS
        eval_time: 9m
        exp_samples: []

  - name: two replicas raise one alert, which a silence ends
    interval: 1m
    input_series:
      - series: queuewatch_incident{job="queuewatch", instance="a", pod="a", account="1", region="r", incident="i", severity="critical", name="orders", rule="stalled"}
        values: 1 1 0
      - series: queuewatch_incident{job="queuewatch", instance="b", pod="b", account="1", region="r", incident="i", severity="critical", name="orders", rule="stalled"}
        values: 1 1 0
    alert_rule_test:
      - eval_time: 1m
        alertname: QueuewatchIncident
        exp_alerts:
          - exp_labels: { job: queuewatch, account: "1", region: r, incident: i, severity: critical }
            exp_annotations: { summary: "orders: stalled", runbook_url: "" }
      - eval_time: 2m
        alertname: QueuewatchIncident
        exp_alerts: []
