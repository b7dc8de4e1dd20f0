apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: runkeel-worker
spec:
  scaleTargetRef:
    name: runkeel-worker
  minReplicaCount: 2 # Never 0: workers take the commands in, and report the queue.
  maxReplicaCount: 5 # Each may hold 17 connections, and PostgreSQL allows 100 by default.
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # Runs that have a slot or need one. Waiting runs need none.
        query: >-
          sum(max by (agent, status) (runkeel_open_runs{job="runkeel", status=~"queued|running"}))
        threshold: "150" # For each worker: three quarters of RUNKEEL_CONCURRENCY.
        ignoreNullValues: "false" # No data is an outage, not an empty queue.
