apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: runkeel-worker
  labels:
    # kube-prometheus-stack takes only the PodMonitors that name its Helm release. Put yours here.
    release: kube-prometheus-stack
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: runkeel-worker }
  podMetricsEndpoints:
    - port: http
      interval: 15s
      relabelings:
        # The dashboard and the alerts take one job to mean one database. Give a second
        # installation another name, here and in the autoscaler's query.
        - { targetLabel: job, replacement: runkeel }
