# The workers of one skill version. Each folder in ../skills names it and fills it in.
apiVersion: kustomize.config.k8s.io/v1beta1
kind: Kustomization
resources: [skill.yaml]
configurations: [references.yaml]
