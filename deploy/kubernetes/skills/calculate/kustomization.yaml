resources: [../../skill]
nameSuffix: -calculate-1-0-0
labels:
  - {pairs: {skill: calculate-1_0_0}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/command/-, value: --skills=/skills/calculate}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumer, value: calculate-1_0_0}
