# One for each of your consumers. This one calls the SDK's startConsumer with health: {port: 8080, host: '0.0.0.0'}.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: shiftline-consumer
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: shiftline-consumer }
  template:
    metadata:
      labels: { app.kubernetes.io/name: shiftline-consumer }
    spec:
      automountServiceAccountToken: false
      enableServiceLinks: false
      # Longer than the consumer's drainTimeout, which is 25 seconds by default.
      terminationGracePeriodSeconds: 30
      securityContext:
        runAsNonRoot: true
        runAsUser: 1000
        seccompProfile: { type: RuntimeDefault }
      containers:
        - name: consumer
          image: shiftline-consumer
          ports:
            - { name: health, containerPort: 8080 }
          envFrom:
            - secretRef: { name: shiftline-consumer }
          env:
            - { name: SHIFTLINE_URL, value: "http://shiftline:5000" }
            - { name: AMQP_QUEUE_TYPE, value: quorum }
          resources:
            requests: { cpu: 100m, memory: 128Mi }
            limits: { memory: 512Mi }
          readinessProbe:
            httpGet: { path: /, port: health }
            timeoutSeconds: 4
          # Only the port: a consumer is unhealthy while the broker is down, and a restart would not help.
          livenessProbe:
            tcpSocket: { port: health }
            failureThreshold: 6
          securityContext:
            allowPrivilegeEscalation: false
            readOnlyRootFilesystem: true
            capabilities: { drop: [ALL] }
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata:
  name: shiftline-consumer
spec:
  maxUnavailable: 1
  unhealthyPodEvictionPolicy: AlwaysAllow
  selector:
    matchLabels: { app.kubernetes.io/name: shiftline-consumer }
