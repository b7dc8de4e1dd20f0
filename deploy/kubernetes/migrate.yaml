# Safe to run again, and beside running workers. New workers exit and restart until it is done.
# It fails while workers of runkeel 0.1.0 run: docs/how-to/upgrade-runkeel.md has the steps.
apiVersion: batch/v1
kind: Job
metadata:
  name: runkeel-migrate
spec:
  ttlSecondsAfterFinished: 60 # A Job cannot be changed, so it makes way for the next deploy's.
  # A Job that hangs, on a lock or for want of its image, would block every later deploy.
  activeDeadlineSeconds: 900
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: false
      enableServiceLinks: false
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: migrate
          image: runkeel
          args: [migrate]
          envFrom:
            - configMapRef: { name: runkeel }
            - secretRef: { name: runkeel }
          resources:
            requests: { cpu: 100m, memory: 256Mi }
            limits: { cpu: "1", memory: 512Mi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
