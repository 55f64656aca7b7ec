# Run with `promtool test rules`.
rule_files: [alerts.yml]
tests:
  - name: a finding is held while queuewatch is down or still loading, and ends when its queue is seen to be well
    interval: 1m
    input_series:
      - series: queuewatch_finding{job="queuewatch", instance="a", kind="queue", name="orders", account="1", region="r", rule="stalled", severity="critical"}
        values: 1 1 stale
      - series: queuewatch_resource_info{job="queuewatch", instance="a", kind="queue", name="orders", account="1", region="r", label="orders"}
        values: 1 1 stale _ _ _ _ 1 1 1
      - series: queuewatch_state{job="queuewatch", instance="a", kind="queue", name="orders", account="1", region="r", state="unknown"}
        values: 0 0 stale _ _ _ _ 1 1 0
      - series: queuewatch_healthy{job="queuewatch", instance="a"}
        values: 1 1 stale _ _ _ _ 1 1 1
    promql_expr_test:
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 6m
        exp_samples:
          - { labels: '{alertname="QueuewatchFinding"}', value: 1 }
          - { labels: '{alertname="QueuewatchBlind"}', value: 1 }
      - expr: count by (alertname) (ALERTS{alertstate="firing"})
        eval_time: 8m
        exp_samples:
          - { labels: '{alertname="QueuewatchFinding"}', value: 1 }
      - expr: ALERTS
        eval_time: 9m
        exp_samples: []
