# Prometheus rules for the detector. With the Prometheus Operator, this is the spec of a PrometheusRule.
groups:
  - name: sprmq
    rules:
      - alert: RabbitMQTopologyDrift
        expr: sprmq_drift == 1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: The broker differs from its topology files. The detector's log has the plan.
      - alert: RabbitMQTopologyUnchecked
        expr: sprmq_check_success == 0 or absent(sprmq_check_success)
        for: 15m
        labels: {severity: warning}
        annotations:
          summary: Drift is unknown, because the detector is down or its checks fail.
