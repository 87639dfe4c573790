PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
export PATH := $(abspath $(BIN)):$(PATH)

COMPILED := $(shell find fastexec -name '*.pyx' -o -name '*.pxd')
EXTENSIONS := $(subst /,.,$(basename $(shell find fastexec -name '*.pyi')))
COMPILE ?= fastexec
SOURCES := $(shell find fastexec -name '*.py')

SANITIZED := $(abspath build/sanitize)
SANITIZERS := -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer
SANITIZED_TESTS ?= $(addprefix tests/,executor reactor process model stress)
REPORTS := $(SANITIZED)/reports

.PHONY: demo test test-free-threaded test-packaging stress sanitize lint bench compare clean

demo: $(VENV)/.built
	$(BIN)/fastexec render examples/sample.pdf -o demo-output
	@ls demo-output/*/*.png

test: $(VENV)/.dev
	$(BIN)/pytest $(ARGS)

# PYTHON must be a free-threaded build. The executor, unlike the renderer, also runs on 3.14's.
test-free-threaded:
	PIP_IGNORE_REQUIRES_PYTHON=1 $(MAKE) test VENV=.venv-free-threaded COMPILE=fastexec/_* \
		ARGS="$(addprefix tests/,executor reactor process futures faults model stress) -k 'not renderer' $(ARGS)"

test-packaging: $(VENV)/.dev
	TEST_PACKAGING=1 $(BIN)/pytest tests/project/test_packaging.py -o faulthandler_timeout=900 $(ARGS)

stress: $(VENV)/.dev
	$(BIN)/pytest tests/stress --stress-percent=100 $(ARGS)

# It runs from inside the instrumented copy, so that child interpreters import that one too.
# ASan reports to files, since a test may expect a child to die. UBSan cannot, beside it.
# Some tests raise SIGSEGV on purpose, Python leaks at exit, and the long chains are too slow.
sanitize: $(VENV)/.dev
	FASTEXEC_DEBUG=1 CC=gcc CFLAGS="$(SANITIZERS)" $(BIN)/python setup.py --quiet \
		build --parallel 2 --build-base $(SANITIZED) --build-lib $(SANITIZED)/lib
	rm -rf $(REPORTS) && mkdir $(REPORTS)
	cd $(SANITIZED)/lib && PYTHONMALLOC=malloc LD_PRELOAD=$$(gcc -print-file-name=libasan.so) \
		ASAN_OPTIONS=detect_leaks=0:handle_segv=0:quarantine_size_mb=16:log_path=$(REPORTS)/asan \
		UBSAN_OPTIONS=print_stacktrace=1 \
		python -m pytest --capture=sys -k "not very_long_chain" $(abspath $(SANITIZED_TESTS)) $(ARGS); \
		status=$$?; ! grep -rh '' $(REPORTS) && exit $$status

lint: $(VENV)/.dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/cython-lint $(COMPILED)
	$(BIN)/mypy
	$(BIN)/stubtest --concise --ignore-missing-stub --ignore-disjoint-bases \
		--allowlist tests/project/stubtest-allowlist.txt --mypy-config-file pyproject.toml $(EXTENSIONS)

bench: $(VENV)/.peers
	$(BIN)/pytest bench -o faulthandler_timeout=0 --benchmark-columns=median,iqr,rounds $(ARGS)

# ARGS may name another folder of PDFs.
compare: $(VENV)/.dev
	$(BIN)/python bench/compare.py $(ARGS)

clean:
	rm -rf $(VENV) build demo-output *.egg-info
	find fastexec -name '*.so' -delete

$(BIN)/python:
	$(PYTHON) -m venv $(VENV)

$(VENV)/.compiled: pyproject.toml setup.py $(COMPILED) | $(BIN)/python
	$(BIN)/python -m pip install --quiet --editable . --config-settings editable_mode=compat
	touch $@

# An editable install has no bytecode, and each worker process would compile its own.
$(VENV)/.built: $(VENV)/.compiled $(SOURCES)
	$(BIN)/python -m compileall -q $(COMPILE)
	touch $@

# Qt, for one example in the manual, has no free-threaded build, and no marker can say so.
$(VENV)/.dev: requirements-dev.txt | $(VENV)/.built
	$(BIN)/python -m pip install --quiet --requirement requirements-dev.txt
	$(BIN)/python -VV | grep -q free-threading || $(BIN)/python -m pip install --quiet PySide6-Essentials
	touch $@

# A peer that does not install is reported as skipped.
$(VENV)/.peers: | $(VENV)/.dev
	-$(BIN)/python -m pip install --quiet mpire pdf2image PyMuPDF pylopdf wheel
	-$(BIN)/python -m pip install --quiet --no-build-isolation fastthreadpool
	touch $@
