# A control service, a gateway, the heat example, Prometheus, and Grafana at http://127.0.0.1:3000.
#   export FARSIDE_TOKEN=$(openssl rand -hex 32)
#   docker compose -f deploy/compose/compose.yml up --build
name: farside

x-build: &build
  context: ../..
  dockerfile: deploy/image/Dockerfile

x-environment: &environment
  FARSIDE_TOKEN: ${FARSIDE_TOKEN:?set it, for example to the output of openssl rand -hex 32}

secrets:
  token: {environment: FARSIDE_TOKEN}

services:
  control:
    build: *build
    command: [control, --listen, "0.0.0.0:7400", --metrics, "0.0.0.0:9400"]
    environment: *environment
    ports: ["127.0.0.1:7400:7400"]

  gateway:
    build: *build
    command: [gateway, --control, "control:7400", --listen, "0.0.0.0:7401", --metrics, "0.0.0.0:9401"]
    environment: *environment
    ports: ["127.0.0.1:7401:7401"]

  # Only built, for heat.
  sdk:
    build: {<<: *build, target: sdk}
    scale: 0

  heat:
    build:
      context: ../../examples
      dockerfile: ../deploy/image/Dockerfile.heat
      additional_contexts: {sdk: "service:sdk", runtime: "service:control"}
      args: {SDK: sdk, RUNTIME: runtime}
    command: [run, --control, "control:7400", --metrics, "0.0.0.0:0", --job, heat, -n, "4",
              --, heat, --forever]
    environment: *environment
    cpus: 1

  prometheus:
    image: prom/prometheus:v3.5.0
    volumes:
      - ../prometheus/prometheus.yml:/etc/prometheus/prometheus.yml:ro
      - ../../dashboards/alerts.yml:/etc/prometheus/alerts.yml:ro
    secrets: [{source: token, target: /etc/prometheus/farside-token}]
    ports: ["127.0.0.1:9090:9090"]

  grafana:
    image: grafana/grafana:12.1.0
    environment:
      GF_AUTH_ANONYMOUS_ENABLED: "true"
    volumes:
      - ../../dashboards/provisioning:/etc/grafana/provisioning:ro
      - ../../dashboards/grafana:/usr/share/farside/dashboards:ro
    ports: ["127.0.0.1:3000:3000"]
