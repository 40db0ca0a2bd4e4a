apiVersion: apps/v1
kind: Deployment
metadata:
  name: agent-worker
  labels: {app: agent-worker}
spec:
  replicas: 2
  selector:
    matchLabels: {app: agent-worker}
  template:
    metadata:
      labels: {app: agent-worker}
    spec:
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: agent-worker}
      containers:
        - name: agent-worker
          image: skillbus
          command: [agent-worker, --config, /app/skillbus.yaml]
          envFrom:
            - secretRef: {name: model}
          env:
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: nats, key: AGENT_PASSWORD}
            - {name: NATS_URL, value: "nats://agent:$(NATS_PASSWORD)@nats:4222"}
            - name: REDIS_PASSWORD
              valueFrom:
                secretKeyRef: {name: redis, key: REDIS_PASSWORD}
            - {name: REDIS_URL, value: "redis://:$(REDIS_PASSWORD)@redis:6379"}
          ports: []
          resources:
            requests: {cpu: 500m, memory: 512Mi}
            limits: {memory: 2Gi}
          volumeMounts:
            - {name: config, mountPath: /app}
      volumes:
        - name: config
          configMap: {name: skillbus}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: agent-worker}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: agent-worker}
