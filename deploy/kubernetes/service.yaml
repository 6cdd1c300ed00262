apiVersion: apps/v1
kind: Deployment
metadata:
  name: shiftline
spec:
  replicas: 3
  strategy:
    rollingUpdate: { maxUnavailable: 0, maxSurge: 1 }
  selector:
    matchLabels: { app.kubernetes.io/name: shiftline }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shiftline }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # The pause below, and the 25 seconds that the service may take to stop.
      terminationGracePeriodSeconds: 35
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      topologySpreadConstraints:
        - topologyKey: kubernetes.io/hostname
          maxSkew: 1
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: { app.kubernetes.io/name: shiftline }
      containers:
        - name: shiftline
          image: shiftline
          ports:
            - { name: http, containerPort: 5000 }
          envFrom:
            - secretRef: { name: shiftline }
          env:
            # Named, so that a pod without it does not start. It would use an embedded store of its own.
            - name: DATABASE_URL
              valueFrom:
                secretKeyRef: { name: shiftline, key: DATABASE_URL }
            - { name: AMQP_QUEUE_TYPE, value: quorum }
            - { name: NODE_OPTIONS, value: --max-old-space-size=640 }
          resources:
            # No CPU limit: a replica has one busy thread, and throttling it delays every command in its batch.
            requests: { cpu: 500m, memory: 512Mi }
            limits: { memory: 1Gi }
          # It is live, and not ready, for as long as a migration takes.
          startupProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 2
            failureThreshold: 300
          readinessProbe:
            httpGet: { path: /health/ready, port: http }
            periodSeconds: 5
            timeoutSeconds: 4
          livenessProbe:
            httpGet: { path: /health/live, port: http }
            periodSeconds: 10
            timeoutSeconds: 5
            failureThreshold: 6
          lifecycle:
            # Requests keep arriving until every proxy has heard that the pod is going.
            preStop:
              exec: { command: [sleep, "5"] }
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: v1
kind: Service
metadata:
  name: shiftline
spec:
  selector: { app.kubernetes.io/name: shiftline }
  ports:
    - { name: http, port: 5000, targetPort: http }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shiftline
spec:
  maxUnavailable: 1
  # While Postgres is down no replica is ready, which must not block a node's drain.
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: shiftline }
