# UNTRIED: this file has never been run. See docs/scaling.md.
#
# Put POSTGRES_PASSWORD, the bots' tokens and the model's key in .env beside this file, and the rest of the
# settings in deploy/cluster/config.toml. Then: docker compose up --build
name: sayso

x-sayso: &sayso
  build:
    context: .
    args:
      EXTRAS: "[cluster]"
  restart: unless-stopped
  stop_grace_period: 30s
  env_file: .env
  environment:
    PGPASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
  volumes:
    - home:/data # Across machines, this must be a shared volume.
    - ./deploy/cluster/config.toml:/data/config.toml:ro
  depends_on:
    postgres:
      condition: service_healthy
    temporal:
      condition: service_healthy
  deploy:
    replicas: 2

services:
  gateway:
    <<: *sayso
    command: [run, --role, gateway]
    ports:
      - 127.0.0.1:8642-8643:8642

  worker:
    <<: *sayso
    command: [run, --role, worker]
    healthcheck:
      disable: true # A worker serves /healthz only if runtime.worker_listen is set.

  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: sayso
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?set it in .env}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, sayso]
      interval: 2s
      retries: 30

  # Temporal's single-process server. It keeps nothing, because Sayso finds all its work again in PostgreSQL.
  temporal:
    image: temporalio/temporal
    restart: unless-stopped
    command: [server, start-dev, --ip, 0.0.0.0, --headless]
    healthcheck:
      test: [CMD, temporal, operator, namespace, describe, -n, default]
      interval: 5s
      retries: 30

volumes:
  home:
  postgres:
