# ./make-secrets && docker compose up --build --scale worker=4
name: fsrace

x-store: &store
  restart: unless-stopped
  init: true
  environment:
    FSRACE_NATS: nats://nats:4222
    FSRACE_NATS_CREDENTIALS: /run/secrets/nats
    FSRACE_CLICKHOUSE: http://clickhouse:8123
    FSRACE_CLICKHOUSE_CREDENTIALS: /run/secrets/writer
    FSRACE_CLICKHOUSE_READER: /run/secrets/reader
  depends_on:
    nats: { condition: service_healthy }
    clickhouse: { condition: service_healthy }

services:
  nats:
    image: nats:2.15-alpine
    restart: unless-stopped
    entrypoint: [sh, /etc/nats/start-nats, /data]
    command: [nats-server, --config, /etc/nats/nats.conf]
    ports: ["127.0.0.1:4222:4222"]
    volumes:
      - ./start-nats:/etc/nats/start-nats:ro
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
    secrets: [nats, writer, reader]
    volumes:
      - work:/var/lib/fsrace
      - cache:/var/cache/fsrace

  worker:
    <<: *store
    build: { context: .., dockerfile: deploy/Dockerfile, target: worker }
    command: [worker, --store-traces, --vms, "${VMS:-2}"]
    environment:
      FSRACE_NATS: nats://nats:4222
      FSRACE_NATS_CREDENTIALS: /run/secrets/worker
      FSRACE_CLICKHOUSE: http://clickhouse:8123
      FSRACE_CLICKHOUSE_CREDENTIALS: /run/secrets/worker
    secrets: [worker]

  web:
    <<: *store
    build: { context: .., dockerfile: deploy/Dockerfile, target: worker }
    command: [web, --listen, ":8080", --credentials, /run/secrets/web]
    ports: ["127.0.0.1:8080:8080"]
    secrets: [nats, writer, reader, web]

secrets:
  nats: { file: ./secrets/nats }
  worker: { file: ./secrets/worker }
  writer: { file: ./secrets/writer }
  reader: { file: ./secrets/reader }
  web: { file: ./secrets/web }

volumes:
  nats:
  clickhouse:
  work:
  cache:
