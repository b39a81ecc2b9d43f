PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
INSTALL := $(BIN)/uv pip install --quiet --compile-bytecode --python $(BIN)/python

.PHONY: demo test test-full test-spark35 lint bench install java compiler browser

demo: install
	@$(BIN)/medcode demo

test: lint browser $(VENV)/horovod-built
	$(BIN)/pytest -m "not slow"

test-full: lint browser $(VENV)/horovod-built
	$(BIN)/pytest
	@$(MAKE) test-spark35

# The older Spark goes in front of the installed one, so the rest of the environment is shared.
test-spark35: $(VENV)/spark35/installed
	PYTHONPATH=$(abspath $(VENV)/spark35) $(BIN)/pytest -m "(not spark and not slow and not browser) or main_job"

$(VENV)/spark35/installed: | install
	@$(INSTALL) --no-deps --target $(@D) pyspark==3.5.7 delta-spark==3.3.2 py4j==0.10.9.7
	@PYTHONPATH=$(abspath $(@D)) $(BIN)/medcode setup --no-books > /dev/null
	@touch $@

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
	@$(BIN)/medcode setup --no-books > /dev/null
	@touch $@

$(VENV)/horovod-built: $(VENV)/installed | compiler
	@$(BIN)/medcode build-horovod
	@touch $@

java:
	@command -v java > /dev/null || test -x "$$JAVA_HOME/bin/java" || $(call system-install,openjdk-17-jre-headless)

compiler:
	@{ command -v g++ && command -v cmake; } > /dev/null || $(call system-install,g++ cmake)

browser:
	@command -v chromium > /dev/null || $(call system-install,chromium fonts-dejavu-core)

# Installs Debian packages where this user may, and otherwise gives the line that does.
system-install = { test "$$(id -u)" = 0 && apt-get update -qq && apt-get install -y -qq --no-install-recommends $(1); } \
	|| { echo "Missing: $(1). Install with: sudo apt-get install $(1)"; exit 1; }
