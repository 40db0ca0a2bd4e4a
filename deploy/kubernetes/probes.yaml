# Every skillbus program serves metrics and health on one port.
- {op: add, path: /spec/template/spec/containers/0/env/-, value: {name: METRICS_ADDR, value: ":9090"}}
- {op: add, path: /spec/template/spec/containers/0/ports/-, value: {name: metrics, containerPort: 9090}}
- op: add
  path: /spec/template/spec/containers/0/livenessProbe
  value: {httpGet: {path: /healthz, port: metrics}, timeoutSeconds: 5, failureThreshold: 6}
- op: add
  path: /spec/template/spec/containers/0/readinessProbe
  value: {httpGet: {path: /readyz, port: metrics}, periodSeconds: 5}
