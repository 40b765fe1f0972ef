PYTHON ?= python3
VENV ?= .venv
DIST ?= dist
BIN := $(VENV)/bin
CXX_SOURCES := $(shell find csrc tests -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
BUILD_INPUTS := pyproject.toml CMakeLists.txt csrc/cuda/kernels.cmake $(CXX_SOURCES)

.PHONY: demo test-fast test test-full lint format bench bench-kernels gpu-check gpu-rehearsal
.PHONY: wheel test-aarch64

demo: $(VENV)/demo.installed
	$(BIN)/python examples/demo.py demo "$$IMAGES"

# The search pipeline and the public API, on tiny models.
test-fast: $(VENV)/dev.installed
	$(BIN)/pytest -m "not full" tests/search tests/index/test_searching.py tests/index/test_editing.py \
		tests/index/test_closing.py tests/index/test_upgrading.py tests/store/test_store.py \
		tests/io/test_collection.py tests/io/test_images.py tests/cli

test: lint
	$(BIN)/pytest -m "not full"

test-full: lint
	$(BIN)/pytest

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

format: $(VENV)/dev.installed
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_SOURCES)

bench: $(VENV)/dev.installed
	$(BIN)/tgir-bench

bench-kernels: $(VENV)/dev.installed
	$(BIN)/pytest benchmarks/kernels --benchmark-autosave

# These two fetch their own tools into build/, and leave $(VENV) alone.
wheel:
	PYTHON=$(PYTHON) csrc/wheel.sh "$(DIST)"

test-aarch64:
	PYTHON=$(PYTHON) tests/ops/aarch64.sh

# These use the Python at hand, not $(VENV): a GPU machine may have no network.
gpu-check:
	PYTHON=$(PYTHON) tests/gpu/check.sh

gpu-rehearsal:
	PYTHON=$(PYTHON) TGIR_TEST_GPU=simulated tests/gpu/check.sh

# Editable, so that only a change to the C++ or to the packaging installs again.
$(VENV)/%.installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	touch $@

# The first step brings the build tools. The second keeps its objects, which an isolated build
# cannot: only what has changed is compiled again, and the test of the wheel compiles nothing.
$(VENV)/dev.installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]" --config-settings=wheel.cmake=false
	$(BIN)/pip install --editable . --no-deps --no-build-isolation --config-settings=build-dir=build/dev
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
