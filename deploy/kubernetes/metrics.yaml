# /metrics needs a key with `read`, which a scrape by annotations cannot send. Add such a key to API_KEYS, and then:
#   kubectl create secret generic shiftline-metrics --from-file=key=FILE
apiVersion: monitoring.coreos.com/v1
kind: PodMonitor
metadata:
  name: shiftline
spec:
  selector:
    matchLabels: { app.kubernetes.io/name: shiftline }
  # Its value, "shiftline", is the job name that the alerts expect.
  jobLabel: app.kubernetes.io/name
  podMetricsEndpoints:
    - port: http
      path: /metrics
      authorization:
        credentials: { name: shiftline-metrics, key: key }
