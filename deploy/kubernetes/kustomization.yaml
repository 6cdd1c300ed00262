# kubectl apply -k deploy/kubernetes, once the two secrets exist: see docs/operations.md.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources:
  - service.yaml
  - consumer.yaml
  # Needs KEDA. Without it, leave this out and give the consumer `replicas`.
  - consumer-scaling.yaml
  # Needs the Prometheus Operator, and the secret shiftline-metrics.
  # - metrics.yaml
images:
  # Built from this repository's Dockerfile.
  - name: shiftline
    newName: registry.example.com/shiftline
    newTag: 0.1.0
  # Your own consumer.
  - name: shiftline-consumer
    newName: registry.example.com/partners-consumer
    newTag: 1.0.0
