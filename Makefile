PYTHON ?= python3
VENV ?= .venv
DIST ?= dist
BIN := $(VENV)/bin
CXX_SOURCES := $(shell find csrc tests -name '*.cpp' -o -name '*.h' -o -name '*.cu' -o -name '*.cuh')
BUILD_INPUTS := pyproject.toml CMakeLists.txt csrc/cuda/kernels.cmake $(CXX_SOURCES)
WORKERS ?= auto

# Each file stays on one worker, so its fixtures are made once. Workers share the cores, so the
# idle threads of OpenMP and OpenBLAS must sleep rather than spin.
PYTEST := OMP_WAIT_POLICY=passive OPENBLAS_THREAD_TIMEOUT=4 $(BIN)/pytest -p no:benchmark
PARALLEL := --numprocesses=$(WORKERS) --maxprocesses=8 --dist=loadfile
QUICK := -m "not full and not reproduce"

# CMake reads these, here and in the builds that tests start. They are empty without ccache.
export CMAKE_CXX_COMPILER_LAUNCHER ?= $(shell command -v ccache)
export CMAKE_CUDA_COMPILER_LAUNCHER ?= $(CMAKE_CXX_COMPILER_LAUNCHER)

.PHONY: demo test-fast test test-full reproduce lint format docs bench bench-kernels
.PHONY: gpu-check gpu-rehearsal
.PHONY: wheel test-aarch64

demo: $(VENV)/demo.installed
	$(BIN)/python examples/demo.py demo "$$IMAGES"

# The search pipeline and the public API, on tiny models.
test-fast: $(VENV)/dev.installed
	$(PYTEST) $(PARALLEL) $(QUICK) tests/search tests/cli tests/index/test_searching.py \
		tests/index/test_editing.py tests/index/test_closing.py tests/index/test_upgrading.py \
		tests/store/test_store.py tests/sources/test_collection.py tests/pictures/test_images.py

test: lint
	$(PYTEST) $(PARALLEL) $(QUICK)

test-full: lint
	$(PYTEST) $(PARALLEL) -m "not reproduce"

# The papers' sweeps and training runs. Each keeps all the cores busy.
reproduce: $(VENV)/dev.installed
	$(PYTEST) -m reproduce tests/evaluate

lint: $(VENV)/dev.installed
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache
	$(BIN)/clang-format --dry-run --Werror $(CXX_SOURCES)

format: $(VENV)/dev.installed
	$(BIN)/ruff format .
	$(BIN)/clang-format -i $(CXX_SOURCES)

docs: $(VENV)/dev.installed
	$(BIN)/python docs/python_reference.py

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
# iiif-prezi3 only validates manifests here, and its cap on Pillow would hold back the decoders.
$(VENV)/dev.installed: $(BUILD_INPUTS) | $(BIN)/pip
	$(BIN)/pip install --editable ".[dev]" --config-settings=wheel.cmake=false
	$(BIN)/pip install --no-deps "iiif-prezi3>=3.1"
	$(BIN)/pip install --editable . --no-deps --no-build-isolation --config-settings=build-dir=build/dev
	touch $@

$(BIN)/pip:
	$(PYTHON) -m venv $(VENV)
