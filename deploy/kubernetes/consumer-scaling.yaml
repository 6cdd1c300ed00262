apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata:
  name: shiftline-consumer
spec:
  scaleTargetRef: { name: shiftline-consumer }
  # Not zero: the queue's length leaves out the tasks that consumers have in hand.
  minReplicaCount: 1
  maxReplicaCount: 20
  triggers:
    - type: rabbitmq
      metadata:
        protocol: amqp
        queueName: partners
        mode: QueueLength
        # One pod for this many waiting tasks.
        value: "500"
      authenticationRef: { name: shiftline-consumer }
---
apiVersion: keda.sh/v1alpha1
kind: TriggerAuthentication
metadata:
  name: shiftline-consumer
spec:
  secretTargetRef:
    # One address, where AMQP_URL may be a list. KEDA runs in another namespace, so give the host's full name.
    - { parameter: host, name: shiftline-consumer, key: KEDA_AMQP_URL }
