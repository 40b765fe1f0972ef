PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
CXX_SOURCES := $(shell find csrc tests -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')

.PHONY: demo test-fast test test-full lint format bench bench-kernels gpu-check gpu-rehearsal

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

# These use the Python at hand, not $(VENV): a GPU machine may have no network.
gpu-check:
	PYTHON=$(PYTHON) tests/gpu/check.sh

gpu-rehearsal:
	PYTHON=$(PYTHON) TGIR_TEST_GPU=simulated tests/gpu/check.sh

# Editable, so that only a change to the C++ or to the packaging installs again.
$(VENV)/%.installed: pyproject.toml CMakeLists.txt csrc/cuda/kernels.cmake $(CXX_SOURCES) | $(BIN)/pip
	$(BIN)/pip install --editable ".[$*]"
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
