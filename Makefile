PYTHON ?= python3
VENV ?= .venv
BROKER ?= nats
BIN := $(VENV)/bin
PIP := $(BIN)/python -m pip install --quiet --disable-pip-version-check

.PHONY: help demo test lint tools chaos bench real-model

help: ## List the targets
	@awk -F ':.*## ' '/^[a-z-]+:.*## / {printf "make %-11s %s\n", $$1, $$2}' Makefile

demo: $(VENV)/.runtime ## Run an agent through an approval, with no key, server or root (ARGS=--yes)
	@$(BIN)/runkeel demo $(ARGS)

test: tools lint ## Set up everything, then run the linters and every test
	$(BIN)/pytest -n 2 $(ARGS)

lint: $(VENV)/.development ## Check style, types and the direction of imports
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

tools: $(VENV)/.development ## Install the servers and programs that tests need, if missing
	$(BIN)/python -m tests.support.programs

chaos: tools ## Break workers and servers under load (BROKER=nats, rabbitmq or redis)
	$(BIN)/python -m tests.crash.chaos --broker $(BROKER) $(ARGS)

bench: tools ## Measure throughput and latency
	$(BIN)/python -m tests.benchmarks $(ARGS)

real-model: $(VENV)/.development ## Run agents against a real model
	$(BIN)/python -m tests.real_model $(ARGS)

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "runkeel needs Python 3.11 or later: name one with PYTHON=")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.runtime: pyproject.toml | $(BIN)/python
	$(PIP) --editable .
	@touch $@

# pip reads dependency groups from 25.1 on.
$(VENV)/.development: pyproject.toml | $(BIN)/python
	$(PIP) 'pip>=25.1'
	$(PIP) --editable '.[all]' --group dev
	@touch $@ $(VENV)/.runtime
