PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin

.PHONY: demo test test-arm test-windows test-install lint benchmark

demo: $(VENV)/.demo
	$(BIN)/python examples/demo.py

test: lint
	$(BIN)/pytest -q

test-arm: $(VENV)/.test
	PYTHON=$(BIN)/python tests/arm/run

test-windows: $(VENV)/.test
	PATH=$(abspath $(BIN)):$$PATH PYTHON=$(BIN)/python tests/windows/run

test-install: $(VENV)/.test
	PATH=$(abspath $(BIN)):$$PATH tests/install/run

lint: $(VENV)/.test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

benchmark: $(VENV)/.test
	$(BIN)/pip install -q --group benchmark
	$(BIN)/python -m benchmarks

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
	$(BIN)/pip install -q "pip>=25.1"

$(VENV)/.demo: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[langchain]"
	touch $@

$(VENV)/.test: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -q -e ".[all]" --group test
	touch $@
