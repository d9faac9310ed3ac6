# ./make-secrets && docker compose up --build --scale worker=4
name: fsrace

x-nats: &nats
  FSRACE_NATS: nats://nats:4222
  FSRACE_NATS_CREDENTIALS: /run/secrets/nats

x-store: &store
  restart: unless-stopped
  init: true
  environment:
    <<: *nats
    FSRACE_CLICKHOUSE: http://clickhouse:8123
    FSRACE_CLICKHOUSE_CREDENTIALS: /run/secrets/writer
  depends_on:
    nats: { condition: service_healthy }
    clickhouse: { condition: service_healthy }

services:
  nats:
    image: nats:2.15-alpine
    restart: unless-stopped
    command: [nats-server, --config, /etc/nats/nats.conf]
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - ./nats.conf:/etc/nats/nats.conf:ro
      - ./secrets/nats.conf:/etc/nats/secrets/nats.conf:ro
      - nats:/data
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8222/healthz"]
      interval: 5s

  clickhouse:
    image: clickhouse/clickhouse-server:26.7
    restart: unless-stopped
    environment:
      CLICKHOUSE_SKIP_USER_SETUP: "1"
    ports: ["127.0.0.1:8123:8123", "127.0.0.1:9000:9000"]
    ulimits:
      nofile: 262144
    volumes:
      - ./secrets/users.xml:/etc/clickhouse-server/users.d/fsrace.xml:ro
      - clickhouse:/var/lib/clickhouse
    healthcheck:
      test: [CMD, wget, --quiet, --spider, "http://127.0.0.1:8123/ping"]
      interval: 5s

  coordinator:
    <<: *store
    build: { context: .., dockerfile: deploy/Dockerfile, target: coordinator }
    command: [serve, --fs, "${FSTYP:-ext4}", --max-disk, "${MAX_DISK:-100GB}"]
    stop_grace_period: 150s
    secrets: [nats, writer]
    volumes:
      - work:/var/lib/fsrace
      - cache:/var/cache/fsrace

  worker:
    build: { context: .., dockerfile: deploy/Dockerfile, target: worker }
    restart: unless-stopped
    init: true
    command: [worker, --vms, "${VMS:-2}"]
    environment: *nats
    secrets: [nats]
    depends_on:
      nats: { condition: service_healthy }

  web:
    <<: *store
    build: { context: .., dockerfile: deploy/Dockerfile, target: worker }
    command: [web, --listen, ":8080", --credentials, /run/secrets/web]
    ports: ["127.0.0.1:8080:8080"]
    secrets: [nats, writer, web]

secrets:
  nats: { file: ./secrets/nats }
  writer: { file: ./secrets/writer }
  web: { file: ./secrets/web }

volumes:
  nats:
  clickhouse:
  work:
  cache:
