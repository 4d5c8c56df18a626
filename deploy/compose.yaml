# Frazil with Kafka and MinIO, to try out. See docs/install.md.
name: frazil

services:
  frazil:
    build: { context: .., dockerfile: deploy/Dockerfile }
    command:
      - serve
      - /etc/frazil/pipeline.sql
      - --listen=0.0.0.0
      - --catalog=sqlite:///catalog.db
      - --warehouse=s3://lake
      - --set=s3.endpoint=http://minio:9000
    environment:
      FRAZIL_PASSWORD: ${FRAZIL_PASSWORD}
      AWS_ACCESS_KEY_ID: frazil
      AWS_SECRET_ACCESS_KEY: ${FRAZIL_PASSWORD}
      AWS_REGION: us-east-1
      AWS_EC2_METADATA_DISABLED: "true"
    ports: ["127.0.0.1:6875:6875", "127.0.0.1:6876:6876"]
    volumes: ["frazil:/var/lib/frazil", "./pipeline.sql:/etc/frazil/pipeline.sql:ro"]
    stop_grace_period: 1m
    depends_on:
      topic: { condition: service_completed_successfully }
      minio: { condition: service_started }

  kafka:
    image: apache/kafka:4.1.0
    hostname: kafka
    environment:
      KAFKA_NODE_ID: 1
      KAFKA_PROCESS_ROLES: broker,controller
      KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
      KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
      KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
      KAFKA_CONTROLLER_QUORUM_VOTERS: 1@kafka:9093
      KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
      KAFKA_LOG_DIRS: /var/lib/kafka/data
    volumes: ["kafka:/var/lib/kafka/data"]

  topic:
    image: apache/kafka:4.1.0
    entrypoint: /opt/kafka/bin/kafka-topics.sh
    command: --bootstrap-server kafka:9092 --create --if-not-exists --topic clicks --partitions 4
    depends_on: [kafka]

  minio:
    image: minio/minio:RELEASE.2025-01-20T14-49-07Z
    entrypoint: [sh, -c, "mkdir -p /data/lake && exec minio server /data"]
    environment:
      MINIO_ROOT_USER: frazil
      MINIO_ROOT_PASSWORD: ${FRAZIL_PASSWORD:?set it to 8 or more characters}
    ports: ["127.0.0.1:9000:9000"]
    volumes: ["minio:/data"]

volumes: { frazil: {}, kafka: {}, minio: {} }
