# Each target makes the virtual environment that it needs, in .venv, with the versions in requirements/main.txt.
PYTHON ?= python3
VENV ?= .venv
WORKERS ?= 4
BIN := $(VENV)/bin
LOCK := requirements/main.txt
VERSIONS := --constraints $(LOCK) --build-constraints $(LOCK)
OLDEST_DATE := 2025-01-01
SOURCES := pyproject.toml setup.py tbprof/agent/__init__.py $(shell find tbprof -name '*.[ch]')
INSTALL := $(BIN)/uv pip install --quiet --python $(BIN)/python $(VERSIONS)
COMPILE := $(BIN)/uv pip compile --quiet --universal --no-annotate --custom-compile-command 'make lock' $(UPGRADE)

.PHONY: demo test test-heavy test-newest lint lock bench clean

demo: $(VENV)/.demo
	$(BIN)/tbprof demo

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n $(WORKERS) $(TESTS)

test-heavy: $(VENV)/.has-frameworks
	$(BIN)/pytest -q -n $(WORKERS) -m 'heavy and not install' $(TESTS)

test-newest:
	rm -rf .venv-newest
	$(MAKE) test-heavy VENV=.venv-newest VERSIONS=

lint: $(VENV)/.has-lint $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck --external-sources shell/tbprof.bash .ci/run tests/data/*.sh

# Adds what is new and keeps the other versions. `make lock UPGRADE=--upgrade` moves all to their newest releases.
lock: | $(BIN)/uv
	$(COMPILE) --python-version 3.10 pyproject.toml --all-extras requirements/tools.in --output-file $(LOCK)
	$(COMPILE) --python-version 3.13 requirements/mitmproxy.in --output-file requirements/mitmproxy.txt
	$(COMPILE) --python-version 3.11 requirements/oldest.in --output-file $(VENV)/oldest.txt \
	  --exclude-newer $(OLDEST_DATE) --exclude-newer-package duckdb=false
	$(COMPILE) --python-version 3.11 pyproject.toml --extra test $(VENV)/oldest.txt --output-file requirements/oldest.txt

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/overhead.py $(BENCH)
	$(BIN)/python benchmarks/distortion.py

clean:
	rm -rf $(VENV) .venv-newest build dist *.egg-info tbprof/*/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

# A newcomer's first command uses pip, which knows their mirror and certificates.
$(VENV)/.demo: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint $(LOCK) --editable '.[tensorboard]'
	touch $@

$(BIN)/uv: | $(BIN)/python
	$(BIN)/python -m pip install --quiet --constraint $(LOCK) uv

$(VENV)/.built: $(SOURCES) | $(BIN)/uv
	$(INSTALL) --no-deps --reinstall --editable .
	touch $@

# Bytecode is compiled here, or the first test to import a library would profile the compiler.
$(VENV)/.has-%: $(LOCK) $(VENV)/.built
	$(INSTALL) --compile-bytecode --requirements pyproject.toml --extra $*
	touch $@
