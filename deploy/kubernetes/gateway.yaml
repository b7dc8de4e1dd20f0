# It has no Ingress, and it speaks plain HTTP: put your own, with TLS, in front of the Service.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: runkeel-gateway
spec:
  # kustomization.yaml sets the replicas.
  selector:
    matchLabels: { app.kubernetes.io/name: runkeel-gateway }
  strategy:
    rollingUpdate: { maxSurge: 1, maxUnavailable: 0 }
  minReadySeconds: 15 # The grace period, so that only one old pod at a time holds connections.
  template:
    metadata:
      labels: { app.kubernetes.io/name: runkeel-gateway }
    spec:
      # It keeps nothing. A caller whose stream is cut goes on at another pod, by Last-Event-ID.
      terminationGracePeriodSeconds: 15
      automountServiceAccountToken: false
      enableServiceLinks: false # Its own Service would set RUNKEEL_GATEWAY_PORT.
      securityContext:
        runAsNonRoot: true
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: runkeel-gateway }
      containers:
        - name: gateway
          image: runkeel
          args: [gateway, --host, 0.0.0.0, --port, "8081", --users, /etc/runkeel/users.yaml]
          envFrom:
            - configMapRef: { name: runkeel }
          # Only these two of the Secret: what faces callers does not get the model's key.
          env:
            - name: RUNKEEL_DATABASE_URL
              valueFrom: { secretKeyRef: { name: runkeel, key: RUNKEEL_DATABASE_URL } }
            - name: RUNKEEL_BROKER_URL
              valueFrom: { secretKeyRef: { name: runkeel, key: RUNKEEL_BROKER_URL } }
          ports:
            - { name: http, containerPort: 8081 }
          startupProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 2
            failureThreshold: 60
          readinessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 5
            timeoutSeconds: 3
          livenessProbe:
            httpGet: { path: /healthz, port: http }
            periodSeconds: 15
            timeoutSeconds: 10
          lifecycle:
            preStop:
              sleep: { seconds: 5 } # Until the Service has stopped sending it new requests.
          resources:
            requests: { cpu: 250m, memory: 256Mi }
            limits: { cpu: "1", memory: 1Gi }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
          volumeMounts:
            - { name: users, mountPath: /etc/runkeel, readOnly: true }
      volumes:
        - name: users
          secret: { secretName: runkeel-gateway-users }
---
apiVersion: v1
kind: Service
metadata:
  name: runkeel-gateway
spec:
  type: ClusterIP
  selector: { app.kubernetes.io/name: runkeel-gateway }
  ports:
    - { name: http, port: 80, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: runkeel-gateway
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: runkeel-gateway }
