# `make up` writes a random key and password to .env, and starts this.
name: fitline

x-environment: &environment
  FITLINE_DATABASE_URL: postgresql://fitline:${POSTGRES_PASSWORD:?run make up}@database/fitline
  FITLINE_SCHEDULER_URL: ${FITLINE_SCHEDULER_URL:-}

x-image: &image
  build: .
  init: true
  restart: unless-stopped
  stop_grace_period: 30s

x-service: &service
  <<: *image
  volumes:
    - files:/data
  depends_on:
    database:
      condition: service_healthy

services:
  api:
    <<: *service
    command: [fitline, serve, --host, 0.0.0.0, --no-worker]
    environment:
      <<: *environment
      FITLINE_API_KEY: ${FITLINE_API_KEY:?run make up}
    ports:
      - ${FITLINE_LISTEN:-127.0.0.1:8000}:8000
    healthcheck:
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/health")
      interval: 10s
      start_period: 60s

  worker:
    <<: *service
    command: [fitline, worker]
    environment: *environment
    networks: [default, cluster]
    healthcheck:
      test: [CMD, fitline, worker, --check]
      interval: 30s
      start_period: 60s

  database:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: fitline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make up}
    volumes:
      - database:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, --host, 127.0.0.1, --username, fitline]
      interval: 5s
      start_period: 30s

  # COMPOSE_PROFILES=dask FITLINE_SCHEDULER_URL=tcp://scheduler:8786 make up
  scheduler:
    <<: *image
    profiles: [dask]
    command: [dask, scheduler, --no-dashboard]
    networks: [cluster]

  node:
    <<: *image
    profiles: [dask]
    command: [dask, worker, "tcp://scheduler:8786", --no-dashboard, --preload, fitline.worker.preload]
    networks: [cluster]
    depends_on: [scheduler]
    deploy:
      replicas: 2

networks:
  # Dask runs whatever code it is sent, so only the workers can reach it.
  cluster:
    internal: true

volumes:
  database:
  files:
