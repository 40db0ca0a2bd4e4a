apiVersion: apps/v1
kind: Deployment
metadata:
  name: skill
  labels: {app: skill-worker}
spec:
  # No replicas field: the first pod registers the skill and creates its consumer, and then KEDA decides.
  selector:
    matchLabels: {app: skill-worker}
  template:
    metadata:
      labels: {app: skill-worker}
    spec:
      terminationGracePeriodSeconds: 60 # longer than --drain
      containers:
        - name: skill-worker
          image: skillbus
          command: [skill-worker, --drain, 45s]
          env:
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: nats, key: SKILLS_PASSWORD}
            - {name: NATS_URL, value: "nats://skills:$(NATS_PASSWORD)@nats:4222"}
          ports: []
          resources:
            requests: {cpu: 100m, memory: 64Mi}
            limits: {memory: 512Mi}
          volumeMounts:
            - {name: scratch, mountPath: /tmp}
      volumes:
        - name: scratch
          emptyDir: {sizeLimit: 1Gi}
---
apiVersion: keda.sh/v1alpha1
kind: ScaledObject
metadata: {name: skill}
spec:
  scaleTargetRef: {name: skill}
  minReplicaCount: 0
  maxReplicaCount: 20
  pollingInterval: 5
  cooldownPeriod: 300
  initialCooldownPeriod: 600 # time for the first pod to start
  # A consumer that does not exist yet is an error to KEDA, and only a pod can create it.
  fallback: {failureThreshold: 3, replicas: 1, behavior: currentReplicasIfHigher}
  triggers:
    - type: nats-jetstream
      metadata:
        natsServerMonitoringEndpoint: nats.skillbus.svc:8222
        account: SKILLBUS
        stream: SKILLBUS_CALLS
        lagThreshold: "100" # calls, waiting or running, for each pod
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: skill}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: skill-worker}
