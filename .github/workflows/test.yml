# `make test-all` checks this file with actionlint. It has not yet run on GitHub.
name: test

on:
  push:
    branches: [main]
  pull_request:
  workflow_dispatch:

permissions:
  contents: read

jobs:
  test:
    runs-on: ubuntu-24.04
    # Debian 12 has the servers in the versions that the tests are known to pass with, and as root
    # `make test` installs them itself. The init process reaps the workers that tests kill.
    container:
      image: python:3.11-bookworm
      options: --init --shm-size=1g
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0 # The upgrade tests install an earlier release from the history.
          persist-credentials: false
      - name: Let git read a checkout that belongs to the runner's user
        run: git config --global --add safe.directory "$GITHUB_WORKSPACE"
      - run: make test

  # NOT YET RUN: runkeel has only met librdkafka's mock of Kafka. Once this job has passed, remove
  # `continue-on-error`, and correct docs/what-has-been-tested.md.
  real-kafka:
    name: real-kafka (not yet run)
    continue-on-error: true
    runs-on: ubuntu-24.04
    container:
      image: python:3.11-bookworm
      options: --init
    services:
      kafka:
        image: apache/kafka:3.9.1
        env:
          KAFKA_NODE_ID: 1
          KAFKA_PROCESS_ROLES: broker,controller
          KAFKA_LISTENERS: PLAINTEXT://:9092,CONTROLLER://:9093
          KAFKA_ADVERTISED_LISTENERS: PLAINTEXT://kafka:9092
          KAFKA_LISTENER_SECURITY_PROTOCOL_MAP: PLAINTEXT:PLAINTEXT,CONTROLLER:PLAINTEXT
          KAFKA_CONTROLLER_LISTENER_NAMES: CONTROLLER
          KAFKA_CONTROLLER_QUORUM_VOTERS: 1@localhost:9093
          KAFKA_OFFSETS_TOPIC_REPLICATION_FACTOR: 1
          KAFKA_GROUP_INITIAL_REBALANCE_DELAY_MS: 0
          # runkeel has to create its own topics, which the mock cannot show.
          KAFKA_AUTO_CREATE_TOPICS_ENABLE: "false"
        options: >-
          --health-cmd "/opt/kafka/bin/kafka-topics.sh --bootstrap-server localhost:9092 --list"
          --health-interval 10s
          --health-timeout 20s
          --health-retries 12
    timeout-minutes: 30
    steps:
      - uses: actions/checkout@v4
        with:
          persist-credentials: false
      - run: make test-kafka TEST_KAFKA_URL=kafka://kafka:9092
