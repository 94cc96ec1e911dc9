# isoline on a simulated fleet. Run `docker compose up`, and open http://localhost:7420 with any user name and the
# password `isoline`, or ISOLINE_TOKEN if you set it. See docs/deployment.md.
name: isoline

x-environment: &environment
  ISOLINE_BROKERS: kafka:19092

x-isoline: &isoline
  build: .
  environment: *environment
  # Without it, a command that has no signal handler would ignore SIGTERM.
  init: true
  read_only: true
  cap_drop: [ALL]
  security_opt: ["no-new-privileges:true"]
  restart: unless-stopped
  # A role takes up to 15 s to hand over.
  stop_grace_period: 20s
  depends_on:
    monitors: { condition: service_completed_successfully }

x-kafka-image: &kafka-image apache/kafka:4.1.1

services:
  kafka:
    image: *kafka-image
    ports: ["127.0.0.1:9092:9092"]
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: INSIDE://:19092,HOST://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: INSIDE://kafka:19092,HOST://127.0.0.1:9092
      KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: INSIDE:PLAINTEXT,HOST:PLAINTEXT,CONTROLLER:PLAINTEXT
      KAFKA_INTER_BROKER_LISTENER_NAME: INSIDE
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_LOG_DIRS: /var/lib/kafka/data
      KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
      KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
      # The defaults need three brokers.
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_REPLICATION_FACTOR: 1
      KAFKA_TRANSACTION_STATE_LOG_MIN_ISR: 1
    volumes: ["kafka:/var/lib/kafka/data"]
    restart: unless-stopped

  # Kafka's tool waits for the broker, so this is also the sign that it is up.
  topic:
    image: *kafka-image
    command: >-
      /opt/kafka/bin/kafka-topics.sh --bootstrap-server kafka:19092
      --create --if-not-exists --topic racks --partitions 8
    restart: on-failure
    depends_on: [kafka]

  monitors:
    <<: *isoline
    command: apply /monitors.toml
    volumes: ["./examples/live-fleet.toml:/monitors.toml:ro"]
    restart: "no"
    depends_on:
      topic: { condition: service_completed_successfully }

  coordinator:
    <<: *isoline
    # The default token is no secret, so a site that points its own name at loopback must not get in with it.
    command: coordinator --localhost-only
    environment:
      <<: *environment
      ISOLINE_LISTEN: 0.0.0.0:7420
      ISOLINE_TOKEN: ${ISOLINE_TOKEN:-isoline}
    ports: ["127.0.0.1:7420:7420"]

  worker:
    <<: *isoline
    command: worker
    deploy: { replicas: 2 }

  fleet:
    <<: *isoline
    command: simulate racks

  # Feeds a PROTON of your own: PROTON_URL=... docker compose --profile proton up
  proton-sink:
    <<: *isoline
    profiles: [proton]
    command: sink proton --from-beginning
    environment:
      <<: *environment
      ISOLINE_SINK_URL: ${PROTON_URL:-http://host.docker.internal:8080/ProtonOnWebServer}
    extra_hosts: ["host.docker.internal:host-gateway"]

volumes:
  kafka:
