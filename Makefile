# Each target makes the virtual environment that it needs, in .venv.
PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
SOURCES := pyproject.toml setup.py $(wildcard tbprof/agent/c/*.[ch] tbprof/agent/c/*/*.[ch])

.PHONY: demo test test-heavy lint bench clean

demo: $(VENV)/.has-tensorboard
	$(BIN)/tbprof demo

test: $(VENV)/.has-test
	$(BIN)/pytest -q -n 3 $(TESTS)

test-heavy: $(VENV)/.has-frameworks
	$(BIN)/pytest -q -n 3 -m 'heavy and not install' $(TESTS)

lint: $(VENV)/.has-lint $(VENV)/.has-test
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports
	$(BIN)/shellcheck shell/tbprof.bash .ci/run tests/data/*.sh

bench: $(VENV)/.has-bench
	$(BIN)/python benchmarks/overhead.py $(BENCH)
	$(BIN)/python benchmarks/distortion.py

clean:
	rm -rf $(VENV) build dist *.egg-info tbprof/agent/*.so

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.has-%: $(SOURCES) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable '.[$*]'
	touch $@
