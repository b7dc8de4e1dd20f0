apiVersion: apps/v1
kind: Deployment
metadata:
  name: runkeel-worker
spec:
  # No `replicas`: the autoscaler sets them, and each apply would set them back.
  selector:
    matchLabels: { app.kubernetes.io/name: runkeel-worker }
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  # A pod that is draining does not count as surge, but still holds its connections. With the grace
  # period here, each is gone before the next one stops.
  minReadySeconds: 85
  template:
    metadata:
      labels: { app.kubernetes.io/name: runkeel-worker }
    spec:
      # RUNKEEL_GRACE_SECONDS, and 20 more to give runs back, send events and close.
      terminationGracePeriodSeconds: 85
      automountServiceAccountToken: false
      enableServiceLinks: false # A Service named runkeel-* would set RUNKEEL_* variables.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: runkeel-worker }
      containers:
        - name: worker
          image: runkeel
          args: [worker, $(AGENTS)]
          envFrom:
            - configMapRef: { name: runkeel }
            - secretRef: { name: runkeel }
          ports:
            - { name: http, containerPort: 9464 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /readyz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          # Patient: a kill turns each write in flight into an unknown outcome.
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 15
            timeoutSeconds: 10
            failureThreshold: 8
          resources:
            requests: { cpu: 500m, memory: 512Mi }
            limits: { cpu: "2", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: tmp, mountPath: /tmp }
      volumes:
        - name: tmp
          emptyDir: { sizeLimit: 256Mi }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runkeel-worker
spec:
  maxUnavailable: 1
  # An outage of the database makes every worker unready, and must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: runkeel-worker }
