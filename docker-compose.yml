# No secret has a default. Make them once, then start:
#
#   for name in SHIFTLINE_API_KEY CONSUMER_API_KEY POSTGRES_PASSWORD RABBITMQ_PASSWORD; do
#     echo "$name=$(openssl rand -hex 24)"
#   done >> .env
#   docker compose up --build
name: shiftline

x-amqp-url: &amqp-url amqp://shiftline:${RABBITMQ_PASSWORD:?see the top of docker-compose.yml}@rabbitmq:5672

services:
  postgres:
    image: postgres:17
    restart: unless-stopped
    environment:
      POSTGRES_USER: shiftline
      POSTGRES_PASSWORD: ${POSTGRES_PASSWORD:?see the top of docker-compose.yml}
    volumes:
      - postgres:/var/lib/postgresql/data
    healthcheck:
      # Over TCP, because the image's first, temporary server answers on the socket.
      test: [CMD, pg_isready, --host=127.0.0.1, --username=shiftline]
      interval: 2s
      retries: 30

  rabbitmq:
    image: rabbitmq:4.2-management
    restart: unless-stopped
    # RabbitMQ keeps its data under the host's name: without a fixed one, a new container starts empty.
    hostname: rabbitmq
    environment:
      RABBITMQ_DEFAULT_USER: shiftline
      RABBITMQ_DEFAULT_PASS: ${RABBITMQ_PASSWORD:?see the top of docker-compose.yml}
    ports:
      - 127.0.0.1:5672:5672
      - 127.0.0.1:15672:15672
    volumes:
      - rabbitmq:/var/lib/rabbitmq
    healthcheck:
      # Only the port: rabbitmq-diagnostics, run as root during the first boot, writes a cookie the server cannot read.
      test: [CMD, bash, -c, "</dev/tcp/127.0.0.1/5672"]
      interval: 5s
      retries: 30

  shiftline:
    build: .
    restart: unless-stopped
    init: true
    stop_grace_period: 30s
    environment:
      DATABASE_URL: postgres://shiftline:${POSTGRES_PASSWORD:?see the top of docker-compose.yml}@postgres:5432/shiftline
      AMQP_URL: *amqp-url
      API_KEYS: >-
        [{"name": "admin", "key": "${SHIFTLINE_API_KEY:?see the top of docker-compose.yml}", "permissions": ["*"]},
        {"name": "consumer", "key": "${CONSUMER_API_KEY:?see the top of docker-compose.yml}", "permissions": ["task:work"]}]
    ports:
      - 127.0.0.1:5000:5000
    depends_on:
      postgres: { condition: service_healthy }
      rabbitmq: { condition: service_healthy }

  consumer:
    build: .
    command: [node, consumers/sample.js]
    restart: unless-stopped
    init: true
    environment:
      AMQP_URL: *amqp-url
      SHIFTLINE_URL: http://shiftline:5000
      SHIFTLINE_API_KEY: ${CONSUMER_API_KEY:?see the top of docker-compose.yml}
    # The image's check is for the service. The consumer exits when it loses the broker.
    healthcheck:
      disable: true
    depends_on:
      shiftline: { condition: service_healthy }

volumes:
  postgres:
  rabbitmq:
