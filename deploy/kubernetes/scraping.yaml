apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: runkeel-worker
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: runkeel-worker }
  podMetricsEndpoints:
    - port: http
      interval: 15s
      relabelings:
        # The dashboard, the alerts and the autoscaler take one job to mean one database.
        - { targetLabel: job, replacement: runkeel }
