# runkeel and all that surrounds it, on one machine: docker compose up --build --wait
# With no settings it serves the workshop example from a scripted model, and needs no key.
# Only the console and the gateway have a login, so every port is published on loopback only.
name: runkeel

x-runkeel: &runkeel
  build:
    context: .
    dockerfile: deploy/Dockerfile
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]
  security_opt: [no-new-privileges:true]

x-connections: &connections
  RUNKEEL_DATABASE_URL: postgresql://runkeel:${POSTGRES_PASSWORD:-runkeel}@postgres:5432/runkeel
  RUNKEEL_BROKER_URL: nats://nats:4222

x-health: &health
  interval: 10s
  timeout: 5s
  retries: 6
  start_period: 60s

services:
  postgres:
    image: postgres:17-alpine
    environment:
      POSTGRES_USER: runkeel
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:-runkeel}
    ports: ["127.0.0.1:${POSTGRES_PORT:-5432}:5432"]
    volumes: [postgres:/var/lib/postgresql/data]
    restart: unless-stopped
    healthcheck:
      <<: *health
      # Over TCP: while the image creates the database, a passing server answers on the socket.
      test: [CMD, pg_isready, --dbname, "postgresql://runkeel@127.0.0.1:5432/runkeel"]

  nats:
    image: nats:2.11-alpine
    command: [nats-server, --config, /etc/nats/runkeel.conf]
    ports: ["127.0.0.1:${NATS_PORT:-4222}:4222"]
    volumes:
      - ./deploy/nats.conf:/etc/nats/runkeel.conf:ro
      - nats:/data
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:8222/healthz"]

  # It fails while workers of runkeel 0.1.0 run: docs/how-to/upgrade-runkeel.md has the steps.
  migrate:
    <<: *runkeel
    command: [migrate]
    environment: *connections
    depends_on:
      postgres: { condition: service_healthy }
      nats: { condition: service_healthy }

  model:
    <<: *runkeel
    entrypoint: [python, -m, runkeel_examples.model_server]
    command: [--host, 0.0.0.0, --port, "8000"]
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import socket; socket.create_connection(('127.0.0.1', 8000))"]

  worker:
    <<: *runkeel
    command: [worker, runkeel_examples.workshop]
    environment:
      <<: *connections
      # Not OPENAI_*: a key that happens to be in your shell must not start to spend.
      OPENAI_BASE_URL: ${MODEL_URL:-http://model:8000/v1}
      OPENAI_API_KEY: ${MODEL_KEY:-none}
      RUNKEEL_GRACE_SECONDS: 65 # More than the time-out of a tool, so that a deploy cuts none off.
    deploy:
      replicas: 2
    stop_grace_period: 85s # RUNKEEL_GRACE_SECONDS, and 20 more to give runs back and close.
    restart: unless-stopped
    depends_on:
      migrate: { condition: service_completed_successfully }
      model: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:9464/readyz')"]

  console:
    <<: *runkeel
    command: [console, --host, 0.0.0.0, --port, "8080"]
    environment: *connections
    ports: ["127.0.0.1:8080:8080"]
    restart: unless-stopped
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8080/healthz')"]

  # It lets nobody in until a user in deploy/gateway/users.yaml has a token.
  gateway:
    <<: *runkeel
    command: [gateway, --host, 0.0.0.0, --port, "8081", --users, /etc/runkeel/users.yaml]
    environment: *connections
    ports: ["127.0.0.1:${GATEWAY_PORT:-8081}:8081"]
    # The folder, since a mount of one file goes stale when an editor replaces it.
    volumes: [./deploy/gateway:/etc/runkeel:ro]
    restart: unless-stopped
    depends_on:
      migrate: { condition: service_completed_successfully }
    healthcheck:
      <<: *health
      test: [CMD, python, -c, "import urllib.request as r; r.urlopen('http://127.0.0.1:8081/healthz')"]

  prometheus:
    image: prom/prometheus:v3.5.0
    ports: ["127.0.0.1:${PROMETHEUS_PORT:-9090}:9090"]
    volumes:
      - ./deploy/prometheus:/etc/prometheus:ro
      - prometheus:/prometheus
    restart: unless-stopped
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:9090/-/ready"]

  grafana:
    image: grafana/grafana:12.3.1
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
      GF_AUTH_DISABLE_LOGIN_FORM: "true" # Viewers only: the default admin cannot log in.
      GF_AUTH_BASIC_ENABLED: "false"
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/runkeel.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
      GF_ANALYTICS_CHECK_FOR_UPDATES: "false"
      GF_ANALYTICS_CHECK_FOR_PLUGIN_UPDATES: "false"
    ports: ["127.0.0.1:${GRAFANA_PORT:-3000}:3000"]
    volumes:
      - ./deploy/grafana/provisioning/dashboards:/etc/grafana/provisioning/dashboards:ro
      - ./deploy/grafana/provisioning/datasources:/etc/grafana/provisioning/datasources:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
    restart: unless-stopped
    depends_on:
      prometheus: { condition: service_healthy }
    healthcheck:
      <<: *health
      test: [CMD, wget, -qO-, "http://127.0.0.1:3000/api/health"]

volumes:
  postgres:
  nats:
  prometheus:
