# Each target sets up what it needs, in .venv. `make help` lists them.

# Arguments reach the recipes through the environment, unexpanded, so that a path may hold any
# character.
override CUDA := $(value CUDA)
override HEADERS := $(value HEADERS)
override LIBRARIES := $(value LIBRARIES)
override DEST := $(value DEST)
override FROM := $(value FROM)
override TO := $(value TO)
export CUDA HEADERS LIBRARIES DEST FROM TO

RELEASES := 11.8.0 12.4.1 12.9.1 13.0.2
TESTS :=
WORKERS := auto
UPGRADE :=
PRELOAD :=
# The tests that make calls through the bindings, and so may reach the accelerator.
CALLING_TESTS := tests/benchmarks tests/bindings tests/cudajit --ignore tests/cudajit/compiler

ENVIRONMENT := PYTHON="$(PYTHON)" sh scripts/environment.sh
VENV_DIR := $(or $(shell $(ENVIRONMENT) folder),$(error PYTHON=$(PYTHON) is not Python 3.11 or newer))
VENV := $(VENV_DIR)/bin/python
FURTHER := --libraries="$$LIBRARIES"
GENERATE := -m generator generate --cuda="$$CUDA" --headers="$$HEADERS" $(FURTHER)
BINDINGS := generated/cudajit_bindings/__init__.py
# Without a compiler this only prints a note, except in CI, where a warning is an error too.
ACCELERATE := -B -m cudajit_bindings._runtime.speedups cudajit/_launch/native \
	$(if $(CI),--strict) >/dev/null
SOURCES := $(shell find generator templates headers -path headers/nvidia -prune \
	-o -type f ! -name '*.pyc' -print)

# Machines with a GPU are often offline, so these jobs install nothing where a Python has their
# dependencies already.
READY_PYTHON := $(if $(filter test-gpu bench gpu-bindings,$(MAKECMDGOALS)),$(shell \
	$(ENVIRONMENT) ready-python $(VENV_DIR)))
GPU_PYTHON := $(or $(READY_PYTHON),$(VENV))
GPU_NEEDS := $(if $(READY_PYTHON),,$(VENV_DIR)/.has-gpu)

.PHONY: help generate diff pin docs lint test test-no-speedups test-asan test-releases
.PHONY: test-free-threaded test-install test-gpu bench gpu-bindings lock always
.PRECIOUS: $(VENV_DIR)/.has-% $(VENV) $(BINDINGS)

help:
	@echo 'make generate [CUDA=12.9.1 | HEADERS=dir] [DEST=dir]   write the bindings'
	@echo 'make generate LIBRARIES="cublas my/lib.toml"   with further libraries, or "all" of ours'
	@echo 'make generate CUDAJIT_DOCSTRINGS=0   with no prose from the headers'
	@echo 'make diff FROM=12.9.1 TO=13.0.2    what changes, breaking changes first'
	@echo 'make pin CUDA=13.5                 make a release the default'
	@echo 'make docs                          the manual and the reference, in docs/_build/html'
	@echo 'make lint                          ruff, import-linter and mypy'
	@echo 'make test [PYTHON=python3.14t] [TESTS=tests/generator]   the tests that need no GPU'
	@echo 'make test CUDA=12.9.1 | HEADERS=dir   the tests of the bindings, for those headers'
	@echo 'make test-no-speedups              the tests that make calls, without the C accelerator'
	@echo 'make test-asan                     the same, with it under AddressSanitizer'
	@echo 'make test-free-threaded            the soak and the Ctrl-Cs, on python3.14t or PYTHON'
	@echo 'make test-releases                 the tests of the bindings, for $(RELEASES)'
	@echo 'make test-install                  build and install, with pip and with uv'
	@echo 'make test-gpu [DEST=dir]           the tests that need a GPU'
	@echo 'make bench                         the benchmarks'
	@echo 'make lock [UPGRADE="ruff mypy" | UPGRADE=all]   refresh requirements.lock'

generate: $(VENV_DIR)/.has-run
	@$(VENV) $(GENERATE) --dest="$$DEST"
	@[ -n "$$DEST" ] || $(VENV) $(ACCELERATE)

diff: $(VENV_DIR)/.has-run
	@$(VENV) -m generator diff $(FURTHER) -- "$$FROM" "$$TO"

pin: $(VENV_DIR)/.has-run
	@$(VENV) -m generator pin $(FURTHER) -- "$$CUDA"

docs: $(VENV_DIR)/.has-docs $(BINDINGS)
	$(VENV) -m sphinx -W --keep-going -q -j auto docs docs/_build/html

lint: $(VENV_DIR)/.has-dev $(BINDINGS)
	$(VENV) -m ruff check .
	$(VENV) -m ruff format --check .
	$(VENV_DIR)/bin/lint-imports --no-cache --no-logo
	$(VENV) -m mypy generator cudajit templates/runtime benchmarks examples hatch_build.py \
		docs/conf.py docs/_ext generated/cudajit_bindings \
		$$([ -f generated/cudajit-stubs/cublas.pyi ] || echo --exclude=examples/cublas_gemm.py)

# The tests get bindings of their own, because those in generated/ may be of any release.
# xdist must keep the order of tests/conftest.py, or it would start the site's long test last.
test: $(VENV_DIR)/.has-dev
	CUDAJIT_DOCSTRINGS=1 $(VENV) $(GENERATE) --dest="$${DEST:-build/test}" --quiet
	PYTHONPATH="$${DEST:-build/test}" $(PRELOAD) $(VENV) $(ACCELERATE)
	CUDAJIT_CUDA="$$CUDA" CUDAJIT_HEADERS="$$HEADERS" CUDAJIT_LIBRARIES="$$LIBRARIES" \
		CUDAJIT_TEST_BINDINGS="$${DEST:-build/test}" \
		$(PRELOAD) $(VENV) -m pytest -n $(WORKERS) --dist loadfile --no-loadscope-reorder \
		$(if $(CUDA)$(HEADERS),-m release --ignore tests/gpu --ignore tests/docs) $(TESTS)

# Outside launches, the accelerator does not change which calls the driver gets. So the faults that
# are injected at those calls are left to `make test`.
test-no-speedups:
	@CUDAJIT_NO_SPEEDUPS=1 $(MAKE) --no-print-directory test \
		TESTS='$(or $(TESTS),$(CALLING_TESTS) -k "launch or not each_driver_call")'

# Python is not built with the sanitizer, so that is preloaded, with libstdc++ for NVRTC's
# exceptions. Its dlopen ignores the run path by which NVRTC finds its builtins. Python frees little
# at exit, so leaks are left to the tests that count references. Of the injected faults, which are
# slow here, only those in launches reach the C.
test-asan: $(VENV_DIR)/.has-dev
	@LD_LIBRARY_PATH="$$(echo "$$PWD"/$(VENV_DIR)/lib/python*/site-packages/nvidia/cu*/lib)" \
		CFLAGS='-g -O1 -fno-omit-frame-pointer -fsanitize=address' CC=gcc \
		ASAN_OPTIONS=detect_leaks=0:allocator_may_return_null=1 PYTHONMALLOC=malloc CI=true \
		$(MAKE) --no-print-directory test DEST=build/asan \
		PRELOAD="LD_PRELOAD=$$(gcc -print-file-name=libasan.so):$$(gcc -print-file-name=libstdc++.so)" \
		TESTS='--capture=sys $(or $(TESTS),$(CALLING_TESTS) -k "launch or not test_faults")'

test-free-threaded:
	@$(MAKE) --no-print-directory test DEST=build/free-threaded \
		PYTHON="$$($(ENVIRONMENT) free-threaded-python)" \
		TESTS='$(or $(TESTS),--dist load tests/cudajit/ownership/faults -k "soak or ctrl_c")'

# Each has a folder of its own, so that `make -j` can run them side by side.
test-releases: $(addprefix test-release-,$(RELEASES))

test-release-%: $(VENV_DIR)/.has-dev
	@$(MAKE) --no-print-directory test CUDA=$* DEST="$${DEST:-build/test-$*}"

test-install: $(VENV_DIR)/.has-dev
	$(VENV) -m pytest -m install tests/project

test-gpu: gpu-bindings
	$(if $(DEST),CUDAJIT_TEST_BINDINGS="$$DEST") $(GPU_PYTHON) -m pytest tests/gpu --require-gpu

bench: gpu-bindings
	PYTHONPATH="$${DEST:-generated}$${PYTHONPATH:+:$$PYTHONPATH}" $(GPU_PYTHON) -m benchmarks

gpu-bindings: $(GPU_NEEDS)
ifeq ($(CUDA)$(HEADERS)$(LIBRARIES)$(DEST),)
	@[ -f $(BINDINGS) ] || $(GPU_PYTHON) -m generator generate --quiet --no-listing
else ifneq ($(CUDA)$(HEADERS)$(LIBRARIES),)
	@$(GPU_PYTHON) $(GENERATE) --dest="$$DEST" --quiet --no-listing
else
	@[ -d "$$DEST/cudajit_bindings" ] \
		|| { echo "error: $$DEST holds no bindings. Run make generate with this DEST." >&2; exit 1; }
endif
	@PYTHONPATH="$${DEST:-generated}$${PYTHONPATH:+:$$PYTHONPATH}" $(GPU_PYTHON) $(ACCELERATE)

# The "gpu" group includes all the others. The result holds for every Python and platform.
lock: $(VENV_DIR)/.has-lock
	$(VENV) -m uv pip compile -q --universal --python-version 3.11 --group gpu \
		--no-emit-index-url --no-emit-find-links --custom-compile-command 'make lock' \
		$(if $(filter all,$(UPGRADE)),--upgrade,$(UPGRADE:%=--upgrade-package %)) -o requirements.lock

# The listing stays as it is, so that the tests can tell whether it is current.
# No date tells whether they have the LIBRARIES that are asked for.
$(BINDINGS): $(SOURCES) $(if $(LIBRARIES),always) | $(VENV_DIR)/.has-run
	$(VENV) -m generator generate $(FURTHER) --quiet --no-listing
	@$(VENV) $(ACCELERATE)

# One of pyproject.toml's dependency groups.
$(VENV_DIR)/.has-%: pyproject.toml requirements.lock | $(VENV)
	@rm -f $@
	@$(ENVIRONMENT) install $(VENV_DIR) $*
	@touch $@

$(VENV):
	@$(ENVIRONMENT) create $(VENV_DIR)
