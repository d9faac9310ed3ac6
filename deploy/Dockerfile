# Build from the top of the repository:
#   docker build -f deploy/Dockerfile --target coordinator -t fsrace .
#   docker build -f deploy/Dockerfile --target worker -t fsrace-worker .
FROM golang:1.26-bookworm AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /fsrace ./cmd/fsrace

# Both images share this layer, so workers have the coordinator's QEMU and repeat its runs.
# The file systems' tools are only for the fsck after a trial.
FROM debian:bookworm-slim AS base
RUN apt-get update \
 && apt-get install --yes --no-install-recommends ca-certificates qemu-system-x86 qemu-utils e2fsprogs btrfs-progs xfsprogs f2fs-tools \
 && rm -rf /var/lib/apt/lists/* \
 && useradd --uid 10001 --home-dir /var/lib/fsrace --create-home fsrace \
 && install -d -o fsrace /var/cache/fsrace
COPY --from=build /fsrace /usr/local/bin/fsrace
ENV FSRACE_CACHE=/var/cache/fsrace
WORKDIR /var/lib/fsrace
ENTRYPOINT ["fsrace"]

FROM base AS worker
USER 10001
CMD ["worker"]

FROM base AS coordinator
RUN apt-get update \
 && fsrace doctor --apt-packages > /tmp/packages \
 && xargs apt-get install --yes --no-install-recommends < /tmp/packages \
 && rm -rf /var/lib/apt/lists/* /tmp/packages
USER 10001
CMD ["serve", "--fs", "ext4"]
