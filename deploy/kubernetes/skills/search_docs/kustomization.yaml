resources: [../../skill]
nameSuffix: -search-docs-1-0-0
labels:
  - {pairs: {skill: search_docs-1_0_0}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/command/-, value: --skills=/skills/search_docs}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumer, value: search_docs-1_0_0}
