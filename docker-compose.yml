# One machine. NATS and Redis have no passwords here, so NATS is published on loopback only and Redis not at all.
name: skillbus

x-worker: &worker
  build: {context: ., target: runtime}
  init: true
  restart: unless-stopped
  stop_grace_period: 30s
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  extra_hosts: ["host.docker.internal:host-gateway"]

services:
  nats:
    image: nats:2.15-alpine
    command: [--config, /etc/skillbus/single.conf]
    restart: unless-stopped
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - ./deploy/nats/single.conf:/etc/skillbus/single.conf:ro
      - nats:/data

  redis:
    image: redis:8-alpine
    # It holds only snapshots, which the journal can replace.
    command: [redis-server, --save, "", --maxmemory, 256mb, --maxmemory-policy, allkeys-lru]
    restart: unless-stopped

  agent-worker:
    <<: *worker
    command: [agent-worker]
    depends_on: [nats, redis]
    environment:
      NATS_URL: nats://nats:4222
      REDIS_URL: redis://redis:6379
      LLM_BASE_URL: ${LLM_BASE_URL:?name an OpenAI-compatible endpoint, here or in .env}
      LLM_MODEL: ${LLM_MODEL:?name the model, here or in .env}
      LLM_API_KEY: ${LLM_API_KEY:-}

  skill-worker:
    <<: *worker
    build: {context: ., target: python}
    command: [skill-worker, --skills, /skills]
    depends_on: [nats]
    environment:
      NATS_URL: nats://nats:4222
    volumes: ["${SKILLS_DIR:-./skills}:/skills:ro"]

volumes:
  nats:
