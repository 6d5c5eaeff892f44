PYTHON ?= python3
BIN := .venv/bin
# Where a library's newest release has no wheel, an older wheel is better than compiling it.
PIP_INSTALL := $(BIN)/pip install --quiet --prefer-binary

.PHONY: install install-dev run test lint

install: .venv/installed

install-dev: .venv/installed-dev

.venv/installed: pyproject.toml
	$(PYTHON) -m venv .venv
	$(PIP_INSTALL) --editable .
	touch $@

.venv/installed-dev: .venv/installed
	$(PIP_INSTALL) --editable ".[dev]"
	touch $@

run: install
	$(BIN)/iabsim run scenarios/dense.toml

test: install-dev
	OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses 2

lint: install-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
