#!/usr/bin/env bash
# Builds tgir with the tools at hand and checks it on the GPU, with no network and no weights.
# TGIR_TEST_GPU=simulated rehearses it on a CPU. Every step runs, even after one has failed.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-python3}
site=build/gpu-check/site
export TGIR_TEST_GPU=${TGIR_TEST_GPU:-real} PYTHONUNBUFFERED=1

if [[ $TGIR_TEST_GPU == real ]]; then
  nvidia-smi || { echo "gpu-check needs a GPU. Without one, run: make gpu-rehearsal" >&2; exit 1; }
  export CUDAARCHS=${CUDAARCHS:-native}
fi
rm -rf "$site"
"$python" -m pip install --quiet --no-index --no-deps --no-build-isolation --target "$site" .
export PYTHONPATH=$PWD/$site:$PWD/tests

export TGIR_TEST_SKIPS=build/gpu-check/skipped
: > "$TGIR_TEST_SKIPS"

failed=()
step() {
  local name=$1
  shift
  echo "== $name"
  "$@" | tee build/gpu-check/log || failed+=("$name")
  grep '^SKIPPED' build/gpu-check/log >> "$TGIR_TEST_SKIPS" || true
}
tests=("$python" -m pytest --quiet -rfEs --confcutdir=tests/gpu)

step "kernels and pipeline" "${tests[@]}" tests/gpu/hardware
step benchmarks "$python" tests/gpu/benchmark.py
if [[ $TGIR_TEST_GPU == real ]]; then
  for tool in memcheck racecheck synccheck; do
    # Without its pool, CuPy gives each array its own allocation, whose ends memcheck can guard.
    step "compute-sanitizer $tool" env TGIR_TEST_UNPOOLED=1 compute-sanitizer --tool "$tool" \
      --error-exitcode 1 --report-api-errors no "${tests[@]}" tests/gpu/hardware/test_kernels.py
  done
else
  echo "SKIPPED compute-sanitizer: it needs a real GPU" >> "$TGIR_TEST_SKIPS"
fi

if ((${#failed[@]})); then
  printf 'Failed: %s\n' "${failed[@]}" >&2
  exit 1
fi
if [[ -s $TGIR_TEST_SKIPS ]]; then
  echo "Passed in part on a $TGIR_TEST_GPU GPU. This did not run:"
  sort -u "$TGIR_TEST_SKIPS"
else
  echo "Passed on a $TGIR_TEST_GPU GPU, with nothing skipped."
fi
