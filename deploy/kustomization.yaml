# docs/deployment.md says which secrets to create first.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
namespace: skillbus

resources:
  - kubernetes/nats.yaml
  - kubernetes/redis.yaml
  - kubernetes/agent-worker.yaml
  - kubernetes/gateway.yaml
  - kubernetes/network.yaml
  - kubernetes/skills/calculate
  - kubernetes/skills/get_current_weather
  - kubernetes/skills/search_docs

configMapGenerator:
  - name: nats
    files: [nats/cluster.conf, nats/accounts.conf, nats/apps.conf, nats/start.sh]
  - name: skillbus
    files: [kubernetes/skillbus.yaml]

images:
  - {name: skillbus, newName: skillbus, newTag: 0.1.0}

patches:
  - path: kubernetes/restricted.yaml
    target: {kind: Deployment|StatefulSet}
  - path: kubernetes/probes.yaml
    target: {kind: Deployment, labelSelector: "app in (agent-worker, gateway, skill-worker)"}
