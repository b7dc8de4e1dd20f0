PYTHON ?= python3
VENV ?= .venv
BROKER ?= nats
FORM ?= single
PROCESSES ?= 4
HISTORIES ?= 2000
DATABASE ?= sqlite
SEED ?= 1
# Every worker that a test starts would otherwise compile its imports again.
unexport PYTHONDONTWRITEBYTECODE
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: help demo test test-all test-kafka lint tools chaos promises bench real-model real-services

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-14s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/$(if $(filter --console --web,$(ARGS)),.pages,.runtime) ## Run an agent through an approval, with no key, server or root (ARGS=--yes)
	@$(BIN)/runkeel demo $(ARGS)

# Many tests wait for a lease or a server, so there are more test processes than cores.
test: ## Install what is missing, then run the linters and all but the slow tests
	$(MAKE) --no-print-directory --jobs=2 tools lint
	$(BIN)/pytest -n $(PROCESSES) --dist worksteal -m "not slow" $(ARGS)

test-all: test ## The same, and then the slow tests, which need conda-forge's programs
	$(PYTHON) -m tests.support.programs --all
	$(BIN)/pytest -n $(PROCESSES) --dist worksteal -m slow $(ARGS)

test-kafka: ## Test the brokers with a real Kafka in place of the mock (TEST_KAFKA_URL=kafka://host:9092)
	$(if $(TEST_KAFKA_URL),,$(error Name a test cluster, as in TEST_KAFKA_URL=kafka://localhost:9092))
	$(MAKE) --no-print-directory tools $(VENV)/.development
	$(BIN)/pytest -n $(PROCESSES) --dist worksteal -m "not slow" tests/integration/brokers $(ARGS)

lint: $(VENV)/.development ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: ## Install the servers and programs that tests need, if missing
	$(PYTHON) -m tests.support.programs

chaos: tools $(VENV)/.development ## Break workers and servers under load (BROKER=nats, rabbitmq or redis; FORM=cluster)
	$(BIN)/python -m tests.crash.chaos --form $(FORM) --broker $(BROKER) $(ARGS)

promises: tools $(VENV)/.development ## Search generated histories for a broken promise (DATABASE=sqlite or postgres)
	$(BIN)/python -m tests.promises --histories $(HISTORIES) --database $(DATABASE) --seed $(SEED) --processes $(PROCESSES) $(ARGS)

bench: tools $(VENV)/.development ## Measure throughput and latency
	$(BIN)/python -m tests.benchmarks $(ARGS)

real-model: $(VENV)/.development ## Run agents against a real model
	$(BIN)/python -m tests.real_model $(ARGS)

# The first run installs each server, and converts a model for Ollama.
real-services: tools $(VENV)/.development ## Test against LiteLLM, Ollama and the reference MCP servers
	$(BIN)/pytest --timeout 3600 tests/real_services $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "runkeel needs Python 3.11 or later: name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	@echo "Installing runkeel and its dependencies from PyPI into $(VENV)"
	@$(PIP) --editable .
	@touch $@

$(VENV)/.pages: pyproject.toml | $(BIN)/python
	$(PIP) --editable '.[console,gateway]'
	@touch $@ $(VENV)/.runtime

# pip reads dependency groups from 25.1 on.
$(VENV)/.development: pyproject.toml | $(BIN)/python
	@echo "Installing runkeel's extras and test tools from PyPI into $(VENV)"
	@$(PIP) 'pip>=25.1'
	@$(PIP) --no-compile --editable '.[all]' --group dev
	@touch $@ $(VENV)/.runtime $(VENV)/.pages
