# Redis holds only snapshots, which the journal can replace. It needs no disk, replica or disruption budget.
apiVersion: apps/v1
kind: Deployment
metadata:
  name: redis
spec:
  strategy: {type: Recreate}
  selector:
    matchLabels: {app: redis}
  template:
    metadata:
      labels: {app: redis}
    spec:
      containers:
        - name: redis
          image: redis:8-alpine
          command:
            - sh
            - -c
            - exec redis-server --requirepass "${REDIS_PASSWORD:?}" --save "" --maxmemory 768mb --maxmemory-policy allkeys-lru
          envFrom:
            - secretRef: {name: redis}
          ports:
            - {name: redis, containerPort: 6379}
          readinessProbe:
            tcpSocket: {port: redis}
          livenessProbe:
            tcpSocket: {port: redis}
          resources:
            requests: {cpu: 100m, memory: 1Gi}
            limits: {memory: 1Gi}
---
apiVersion: v1
kind: Service
metadata: {name: redis}
spec:
  selector: {app: redis}
  ports:
    - {name: redis, port: 6379}
