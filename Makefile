PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test test-full lint bench install java compiler

demo: install
	@$(BIN)/medcode demo

test: lint $(VENV)/horovod-built
	$(BIN)/pytest -m "not slow"

test-full: lint $(VENV)/horovod-built
	$(BIN)/pytest

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: $(VENV)/horovod-built
	$(BIN)/python -m benchmarks $(BENCH)

install: java $(VENV)/installed

$(VENV)/installed: pyproject.toml constraints.txt | java
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11))' || { echo "Python 3.11 or later is needed: make PYTHON=python3.11"; exit 1; }
	@echo "Installing into $(VENV); the first time takes a few minutes"
	@$(PYTHON) -m venv $(VENV)
	@$(BIN)/python -m pip install --quiet --disable-pip-version-check --constraint constraints.txt uv
	@$(INSTALL) --constraint constraints.txt --editable ".[spark,horovod,dev]"
	@$(BIN)/medcode setup > /dev/null
	@touch $@

$(VENV)/horovod-built: $(VENV)/installed | compiler
	@$(BIN)/medcode build-horovod
	@touch $@

java:
	@command -v java > /dev/null || test -x "$$JAVA_HOME/bin/java" || $(call system-install,openjdk-17-jre-headless)

compiler:
	@{ command -v g++ && command -v cmake; } > /dev/null || $(call system-install,g++ cmake)

# Installs Debian packages where this user may, and otherwise gives the line that does.
system-install = { test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -y -qq $(1); } \
	|| { echo "Missing: $(1). Install with: sudo apt-get install $(1)"; exit 1; }
