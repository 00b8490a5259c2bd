# PostgreSQL and three nodes. Set AETHEEL_STORE_PASSWORD, AETHEEL_TOKEN and a provider's key, then: docker compose up
x-node: &node
  build:
    context: ../..
    dockerfile: examples/cluster/Dockerfile
  environment:
    AETHEEL_STORE_PASSWORD: ${AETHEEL_STORE_PASSWORD:?choose a password for the database}
    AETHEEL_TOKEN: ${AETHEEL_TOKEN:?choose a token for the API}
    ANTHROPIC_API_KEY:
    OPENAI_API_KEY:
  volumes:
    - data:/data
    - ./node.toml:/etc/aetheel.toml:ro
  depends_on:
    postgres:
      condition: service_healthy
  init: true
  restart: unless-stopped
  stop_grace_period: 30s # more than server.drain_seconds

services:
  postgres:
    image: postgres:15
    environment:
      POSTGRES_USER: aetheel
      POSTGRES_PASSWORD: ${AETHEEL_STORE_PASSWORD:?choose a password for the database}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      test: [CMD, pg_isready, -h, 127.0.0.1, -U, aetheel]
      interval: 2s
      retries: 30
    restart: unless-stopped

  node1:
    <<: *node
    hostname: node1
    ports: ["127.0.0.1:7431:7420"]
  node2:
    <<: *node
    hostname: node2
    ports: ["127.0.0.1:7432:7420"]
  node3:
    <<: *node
    hostname: node3
    ports: ["127.0.0.1:7433:7420"]

volumes:
  data:
  postgres:
