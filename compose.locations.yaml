# A centre and two locations, each with its own Kafka cluster. Run `docker compose -f compose.locations.yaml up`, and open
# http://localhost:7420 with any user name and the password `isoline`, or ISOLINE_TOKEN. See docs/locations.md.
name: isoline-locations

x-centre: &centre
  ISOLINE_BROKERS: kafka-centre:9092

x-isoline: &isoline
  build: .
  environment: *centre
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # A role takes up to 15 s to hand over.
  stop_grace_period: 20s

x-kafka-image: &kafka-image apache/kafka:4.1.1

x-broker: &broker
  KAFKA_NODE_ID: 1
  KAFKA_PROCESS_ROLES: broker,controller
  KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
  KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
  KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
  KAFKA_LOG_DIRS: /var/lib/kafka/data
  KAFKA_HEAP_OPTS: -Xmx512m
  KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
  KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
  # The defaults need three brokers.
  KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
  KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
  KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1

services:
  kafka-centre:
    image: *kafka-image
    environment:
      <<: *broker
      # Without one, every container of the image has the same.
      CLUSTER_ID: aXNvbGluZS1jZW50cmUtMQ
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-centre:9092
    volumes: ["kafka-centre:/var/lib/kafka/data"]
    restart: unless-stopped

  # It fails until the broker is up.
  monitors:
    <<: *isoline
    command: apply /monitors.toml
    volumes: ["./examples/locations.toml:/monitors.toml:ro"]
    restart: on-failure
    depends_on: [kafka-centre]

  coordinator:
    <<: *isoline
    # The default token is no secret, so a site that points its own name at loopback must not get in with it.
    command: coordinator --localhost-only
    environment:
      <<: *centre
      ISOLINE_LISTEN: 0.0.0.0:7420
      ISOLINE_TOKEN: ${ISOLINE_TOKEN:-isoline}
    ports: ["127.0.0.1:7420:7420"]
    depends_on: [kafka-centre]

  kafka-east:
    image: *kafka-image
    environment:
      <<: *broker
      CLUSTER_ID: aXNvbGluZS1lYXN0LTAwMQ
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-east:9092
    volumes: ["kafka-east:/var/lib/kafka/data"]
    restart: unless-stopped

  topic-east:
    image: *kafka-image
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka-east:9092
      --create --if-not-exists --topic halls --partitions 4
    restart: on-failure
    depends_on: [kafka-east]

  fleet-east:
    <<: *isoline
    command: simulate halls --node-prefix east-
    environment:
      ISOLINE_BROKERS: kafka-east:9092
    depends_on:
      topic-east: { condition: service_completed_successfully }

  worker-east:
    <<: *isoline
    command: worker --location east --source-brokers kafka-east:9092
    depends_on:
      topic-east: { condition: service_completed_successfully }

  kafka-west:
    image: *kafka-image
    environment:
      <<: *broker
      CLUSTER_ID: aXNvbGluZS13ZXN0LTAwMQ
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka-west:9092
    volumes: ["kafka-west:/var/lib/kafka/data"]
    restart: unless-stopped

  topic-west:
    image: *kafka-image
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka-west:9092
      --create --if-not-exists --topic halls --partitions 4
    restart: on-failure
    depends_on: [kafka-west]

  fleet-west:
    <<: *isoline
    command: simulate halls --node-prefix west-
    environment:
      ISOLINE_BROKERS: kafka-west:9092
    depends_on:
      topic-west: { condition: service_completed_successfully }

  worker-west:
    <<: *isoline
    command: worker --location west --source-brokers kafka-west:9092
    depends_on:
      topic-west: { condition: service_completed_successfully }

volumes:
  kafka-centre:
  kafka-east:
  kafka-west:
