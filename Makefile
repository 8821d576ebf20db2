PYTHON ?= python3
BIN := .venv/bin
INSTALLED := .venv/.installed

.PHONY: install test test-quick lint differential benchmark

install: $(INSTALLED)

$(INSTALLED): pyproject.toml
	test -x $(BIN)/python || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[dev]'
	touch $@

# Every test. The first run fetches Kafka and the Kubernetes control plane.
test: $(INSTALLED)
	$(BIN)/pytest $(ARGS)

# The tests that need no servers.
test-quick: $(INSTALLED)
	$(BIN)/pytest -m "not stack" $(ARGS)

lint: $(INSTALLED)
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# Our feasible nodes against the real kube-scheduler's, on random clusters.
differential: $(INSTALLED)
	$(BIN)/python -m tests.differential --verdicts 10000 $(ARGS)

# Speed and memory against their targets; see docs/performance.md.
benchmark: $(INSTALLED)
	$(BIN)/python -m tests.benchmark $(ARGS)
