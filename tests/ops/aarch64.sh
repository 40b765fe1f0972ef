#!/usr/bin/env bash
# Cross-compiles the CPU kernels for AArch64, and runs their tests under qemu. Arguments go to pytest.
set -euo pipefail
cd "$(dirname "$0")/../.."
python=${PYTHON:-python3}
work=$PWD/build/aarch64

for tool in aarch64-linux-gnu-g++ qemu-aarch64 cmake micromamba; do
  command -v $tool > /dev/null || {
    echo "$tool is missing. Install micromamba, cmake, qemu-user and g++-aarch64-linux-gnu." >&2
    exit 1
  }
done

if [[ ! -e $work/installed ]]; then
  rm -rf "$work"
  micromamba create --quiet --yes --prefix "$work/python" --platform linux-aarch64 \
    --override-channels -c conda-forge python=3.11
  "$python" -m pip install --quiet --no-compile --target "$work/packages" --only-binary=:all: \
    --python-version 3.11 --platform manylinux_2_28_aarch64 --platform manylinux2014_aarch64 \
    hypothesis numpy pillow pybind11 pytest scipy
  touch "$work/installed"
fi

# CMake takes an interpreter as one program.
cat > "$work/emulated" << 'END'
#!/bin/sh
exec qemu-aarch64 -L /usr/aarch64-linux-gnu "$(dirname "$0")/python/bin/python3.11" "$@"
END
chmod +x "$work/emulated"

cmake -S . -B "$work/objects" --log-level=WARNING -DCMAKE_BUILD_TYPE=Release -DTGIR_CUDA=OFF \
  -DCMAKE_SYSTEM_NAME=Linux -DCMAKE_SYSTEM_PROCESSOR=aarch64 \
  -DCMAKE_CXX_COMPILER=aarch64-linux-gnu-g++ -DPython_EXECUTABLE="$work/emulated" \
  -DPython_INCLUDE_DIR="$work/python/include/python3.11" \
  -Dpybind11_DIR="$work/packages/pybind11/share/cmake/pybind11"
cmake --build "$work/objects" --parallel "$(nproc)"
rm -rf "$work/site"
cmake --install "$work/objects" --prefix "$work/site"
cp -R python/tgir benchmarks/tgir_bench "$work/site"

export PYTHONPATH=$work/site:$work/packages
# test_on PROCESSOR PATH. The first has no dot products, so any in the portable path would stop it.
test_on() {
  local -x QEMU_CPU=$1
  local path=$2 chosen
  shift 2
  chosen=$(env -u TGIR_SIMD "$work/emulated" -c 'import tgir; print(tgir.ops.simd_path())')
  echo "== $QEMU_CPU chooses $chosen"
  [[ $chosen == "$path" ]] || { echo "It should choose $path." >&2; exit 1; }
  # qemu 7.2 itself aborts when the forked child of any threaded program starts a thread.
  "$work/emulated" -m pytest --quiet -p no:cacheprovider --confcutdir=tests/ops tests/ops \
    -k "$path and not forked_child" "$@"
}
test_on cortex-a72 portable "$@"
test_on neoverse-n1 dotprod "$@"
