apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: runkeel-worker
spec:
  scaleTargetRef:
    name: runkeel-worker
  minReplicaCount: 2 # Never 0: workers take the commands in, and report the queue.
  # A deploy adds two: one that is new, and one that is draining. Each may hold 17 connections, so
  # these five take 85 of the 100 that PostgreSQL allows by default. Raise both together.
  maxReplicaCount: 3
  triggers:
    - type: prometheus
      metadata:
        serverAddress: http://prometheus-operated.monitoring.svc:9090
        # Runs that have a slot or need one. Waiting runs need none.
        # kustomization.yaml fills in the namespace, so that another one's runs are not counted.
        query: >-
          sum(max by (agent, status)
          (runkeel_open_runs{namespace="default", job="runkeel", status=~"queued|running"}))
        threshold: "150" # For each worker: three quarters of RUNKEEL_CONCURRENCY.
        ignoreNullValues: "false" # No data is an outage, not an empty queue.
