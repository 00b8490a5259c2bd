# Build from the top of the repository: docker build -f examples/cluster/Dockerfile .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -o /aetheel ./cmd/aetheel

FROM debian:trixie-slim
RUN apt-get update && apt-get install -y --no-install-recommends ca-certificates curl git && rm -rf /var/lib/apt/lists/*
RUN useradd --create-home aetheel && install -d -m 700 -o aetheel -g aetheel /data /data/home /data/project
COPY --from=build /aetheel /usr/local/bin/
USER aetheel
ENV AETHEEL_HOME=/data/home
WORKDIR /data/project
EXPOSE 7420 7421
HEALTHCHECK --interval=5s CMD ["curl", "-fsS", "http://127.0.0.1:7420/healthz"]
ENTRYPOINT ["aetheel", "--config", "/etc/aetheel.toml"]
CMD ["serve"]
