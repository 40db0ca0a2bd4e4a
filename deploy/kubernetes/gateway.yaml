apiVersion: apps/v1
kind: Deployment
metadata:
  name: gateway
  labels: {app: gateway}
spec:
  replicas: 2
  selector:
    matchLabels: {app: gateway}
  template:
    metadata:
      labels: {app: gateway}
    spec:
      terminationGracePeriodSeconds: 30
      topologySpreadConstraints:
        - maxSkew: 1
          topologyKey: kubernetes.io/hostname
          whenUnsatisfiable: ScheduleAnyway
          labelSelector:
            matchLabels: {app: gateway}
      containers:
        - name: gateway
          image: skillbus
          command: [skillbus, gateway, --http, ":8080", --config, /app/skillbus.yaml]
          envFrom:
            - secretRef: {name: gateway}
          env:
            - name: NATS_PASSWORD
              valueFrom:
                secretKeyRef: {name: nats, key: GATEWAY_PASSWORD}
            - {name: NATS_URL, value: "nats://gateway:$(NATS_PASSWORD)@nats:4222"}
          ports:
            - {name: http, containerPort: 8080}
          lifecycle:
            preStop: # serves on until the Service has stopped sending here
              sleep: {seconds: 5}
          resources:
            requests: {cpu: 250m, memory: 256Mi}
            limits: {memory: 1Gi}
          volumeMounts:
            - {name: config, mountPath: /app}
      volumes:
        - name: config
          configMap: {name: skillbus}
---
apiVersion: v1
kind: Service
metadata: {name: gateway}
spec:
  selector: {app: gateway}
  ports:
    - {name: http, port: 8080}
---
apiVersion: policy/v1
kind: PodDisruptionBudget
metadata: {name: gateway}
spec:
  maxUnavailable: 1
  selector:
    matchLabels: {app: gateway}
