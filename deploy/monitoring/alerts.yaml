# Prometheus rules. `skillbus doctor` and docs/operations.md lead from each to its cause.
groups:
  - name: skillbus
    rules:
      - alert: SkillbusNoAgentWorker
        expr: absent(skillbus_agent_workers)
        for: 2m
        labels: {severity: critical}
        annotations:
          summary: No agent worker is connected, so requests wait in the inbox.

      - alert: SkillbusNotReady
        expr: skillbus_ready == 0
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "A {{ $labels.program }} is not ready; its /readyz says why."

      - alert: SkillbusStorageFull
        expr: max(skillbus_storage_full) == 1
        labels: {severity: critical}
        annotations:
          summary: NATS is nearly full, so new requests are refused.

      - alert: SkillbusTurnsFailing
        expr: |
          sum by (agent) (rate(skillbus_turns_total{status="error"}[5m]))
            / sum by (agent) (rate(skillbus_turns_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: "Over 5% of the turns of the agent {{ $labels.agent }} fail."

      - alert: SkillbusModelUnavailable
        # A worker learns of a recovery only by asking, so an idle one is left out.
        expr: max by (model) (skillbus_model_unavailable == 1 and on (instance) skillbus_model_requests_open > 0)
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "The model {{ $labels.model }} is down or throttling."

      - alert: SkillbusQueueStalled
        # Messages are pending, yet no worker holds one or waits for one. Batches may be paused on purpose.
        expr: |
          max by (queue, skill, version) (
            skillbus_queue_pending{queue!="batch"} > 0 and skillbus_queue_pulls == 0 and skillbus_queue_held == 0
          )
        for: 1m
        labels: {severity: critical}
        annotations:
          summary: "Nobody takes from the queue {{ $labels.queue }} {{ $labels.skill }} {{ $labels.version }}."

      - alert: SkillbusBacklog
        expr: max by (queue, skill, version) (skillbus_queue_pending{queue!="batch"}) >= 100
        for: 10m
        labels: {severity: warning}
        annotations:
          summary: "Workers are behind on the queue {{ $labels.queue }} {{ $labels.skill }} {{ $labels.version }}."

      - alert: SkillbusCallsFailing
        expr: |
          sum by (skill, version) (rate(skillbus_calls_total{outcome=~"service_unavailable|timeout|execution_failed|output_invalid"}[5m]))
            / sum by (skill, version) (rate(skillbus_calls_total[5m])) > 0.1
        for: 5m
        labels: {severity: warning}
        annotations:
          summary: "Over 10% of the calls to {{ $labels.skill }} {{ $labels.version }} fail."

      - alert: SkillbusBreakerOpen
        expr: max by (skill, version) (max_over_time(skillbus_skill_open_breakers[1m])) > 0
        for: 3m
        labels: {severity: warning}
        annotations:
          summary: "A breaker of {{ $labels.skill }} {{ $labels.version }} keeps opening."

      - alert: SkillbusOutcomeUnknown
        # A counter appears with its first count, which increase alone would miss.
        expr: |
          increase(skillbus_calls_total{outcome="outcome_unknown"}[15m]) > 0
            or (skillbus_calls_total{outcome="outcome_unknown"} unless skillbus_calls_total offset 15m)
        labels: {severity: warning}
        annotations:
          summary: "A call to {{ $labels.skill }} may or may not have taken effect; the log line \"a call failed\" names it."

      - alert: SkillbusGatewayFailing
        expr: sum(rate(skillbus_gateway_requests_total{code=~"5.."}[5m])) / sum(rate(skillbus_gateway_requests_total[5m])) > 0.05
        for: 5m
        labels: {severity: critical}
        annotations:
          summary: Over 5% of the gateway's responses are errors of its own.
