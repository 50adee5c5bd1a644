# Run `make .env` once, and then `docker compose up`. See docs/containers.md.

x-belated: &belated
  build: .
  init: true
  read_only: true
  tmpfs: [/tmp]
  cap_drop: [ALL]

x-store: &store
  BELATED_DATABASE_URL: postgresql://belated:${POSTGRES_PASSWORD:?run make .env}@postgres:5432/belated
  BELATED_REDIS_URL: redis://:${REDIS_PASSWORD:?run make .env}@redis:6379/0

x-health: &health
  interval: 5s
  timeout: 5s
  retries: 3
  start_period: 60s

services:
  api:
    <<: *belated
    command: belated serve --host 0.0.0.0 --port 8000 --workers 2 --no-learner
    environment:
      <<: *store
      BELATED_API_KEYS: ${API_KEY:?run make .env}
      BELATED_ADMIN_KEYS: ${ADMIN_KEY:?run make .env}
    ports: ["127.0.0.1:8000:8000"]
    healthcheck:
      <<: *health
      test:
        - CMD
        - python
        - -c
        - from urllib.request import urlopen; urlopen("http://127.0.0.1:8000/readyz")
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 30s  # it takes 20 at most

  learner:
    <<: *belated
    command: belated learn --heartbeat-file /tmp/heartbeat
    environment: *store
    healthcheck:
      <<: *health
      test: find /tmp/heartbeat -mmin -1 | grep -q .
    depends_on:
      postgres: {condition: service_healthy}
      redis: {condition: service_healthy}
    restart: unless-stopped
    stop_grace_period: 60s  # to write its checkpoints

  postgres:
    image: postgres:15.18-bookworm
    environment:
      POSTGRES_USER: belated
      POSTGRES_DB: belated
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?run make .env}
    volumes: ["log:/var/lib/postgresql/data"]
    healthcheck:
      <<: *health
      # Over TCP, because a temporary server answers on the socket during the first start.
      test: pg_isready --host 127.0.0.1 --port 5432 --username belated
    restart: unless-stopped

  redis:
    image: redis:7.2.11-bookworm
    # It saves nothing, because every model can be had again from PostgreSQL.
    command: redis-server --bind 0.0.0.0 --port 6379 --save "" --requirepass ${REDIS_PASSWORD:?run make .env}
    environment:
      REDISCLI_AUTH: ${REDIS_PASSWORD:?run make .env}
    healthcheck:
      <<: *health
      test: redis-cli -p 6379 ping | grep -q PONG
    restart: unless-stopped

  simulator:
    <<: *belated
    profiles: [simulator]
    command: belated-sim run clicks --live --url http://api:8000 --output /data --metrics-host 0.0.0.0 --metrics-port 8001
    environment:
      BELATED_SIM_KEY: ${ADMIN_KEY:?run make .env}
    volumes: ["results:/data"]
    depends_on:
      api: {condition: service_healthy}
      learner: {condition: service_healthy}
    stop_signal: SIGINT  # on which it reports

  prometheus:
    image: prom/prometheus:v2.53.5
    # It has no password and answers any site's scripts, so its port is not published.
    # Its configuration cannot read a variable, so the key goes into a file in memory.
    entrypoint: >-
      sh -c 'printenv API_KEY > /tmp/api-key && exec prometheus
      --config.file=/etc/prometheus/prometheus.yml --storage.tsdb.path=/prometheus
      --web.listen-address=0.0.0.0:9090'
    environment:
      API_KEY: ${API_KEY:?run make .env}
    tmpfs: ["/tmp:mode=1777"]
    volumes: ["./deploy/prometheus:/etc/prometheus:ro", "metrics:/prometheus"]
    restart: unless-stopped

  grafana:
    image: grafana/grafana:12.3.0
    environment:
      GF_SECURITY_ADMIN_PASSWORD: ${GRAFANA_PASSWORD:?run make .env}
      GF_DASHBOARDS_DEFAULT_HOME_DASHBOARD_PATH: /etc/grafana/dashboards/service.json
      GF_ANALYTICS_REPORTING_ENABLED: "false"
    volumes:
      - ./deploy/grafana/provisioning:/etc/grafana/provisioning:ro
      - ./deploy/grafana/dashboards:/etc/grafana/dashboards:ro
      - grafana:/var/lib/grafana
    ports: ["127.0.0.1:3000:3000"]
    restart: unless-stopped

volumes:
  grafana:
  log:
  metrics:
  results:
