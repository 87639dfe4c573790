PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

COMPILED := $(shell find fastexec -name '*.pyx' -o -name '*.pxd')
SOURCES := $(shell find fastexec -name '*.py')

.PHONY: demo test lint bench clean

demo: $(VENV)/.built
	$(BIN)/fastexec render examples/sample.pdf -o demo-output
	@ls demo-output/*/*.png

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(COMPILED)
	$(BIN)/mypy

bench: $(VENV)/.dev
	$(BIN)/pytest bench -o faulthandler_timeout=0 --benchmark-columns=median,iqr,rounds $(ARGS)

clean:
	rm -rf $(VENV) build demo-output *.egg-info
	find fastexec -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.compiled: pyproject.toml setup.py $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable .
	touch $@

# An editable install has no bytecode, and each worker process would compile its own.
$(VENV)/.built: $(VENV)/.compiled $(SOURCES)
	$(BIN)/python -m compileall -q fastexec
	touch $@

$(VENV)/.dev: requirements-dev.txt | $(VENV)/.built
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	touch $@
