resources: [../../skill]
nameSuffix: -get-current-weather-1-0-0
labels:
  - {pairs: {skill: get_current_weather-1_0_0}, includeSelectors: true}
patches:
  - target: {kind: Deployment}
    patch: |
      - {op: add, path: /spec/template/spec/containers/0/command/-, value: --skills=/skills/get_current_weather}
  - target: {kind: ScaledObject}
    patch: |
      - {op: add, path: /spec/triggers/0/metadata/consumer, value: get_current_weather-1_0_0}
