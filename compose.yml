# Claw with separate workers. It reads the .env that `claw setup` wrote, and needs E2B_API_KEY there to write code.
x-claw: &claw
  build: .
  env_file: .env
  environment:
    REDIS_URL: redis://redis:6379
    HOST: 0.0.0.0
    PORT: "3000"
    CLAW_WORKER_PORT: "3000"
    CLAW_DATA_DIR: /data
  volumes:
    - mirrors:/data
  depends_on:
    redis:
      condition: service_healthy
  restart: unless-stopped
  stop_grace_period: 30s

services:
  claw:
    <<: *claw
    command: serve
    # For a proxy on this machine that speaks HTTPS.
    ports:
      - 127.0.0.1:3000:3000

  worker:
    <<: *claw
    command: worker
    deploy:
      replicas: 2

  redis:
    image: redis:7.4-alpine
    command: redis-server --appendonly yes --appendfsync always --maxmemory-policy noeviction
    volumes:
      - redis:/data
    healthcheck:
      test: ["CMD-SHELL", "redis-cli ping | grep -q PONG"]
      interval: 5s
      start_period: 60s
    restart: unless-stopped

volumes:
  mirrors:
  redis:
