#!/usr/bin/env bash
# Builds a manylinux wheel with the CPU and CUDA kernels, into the folder $1. `make wheel` calls it.
set -euo pipefail
dist=$(realpath -m "${1:-dist}")
cd "$(dirname "$0")/.."
python=${PYTHON:-python3}
work=$PWD/build/wheel
machine=$(uname -m)

command -v micromamba > /dev/null ||
  { echo "make wheel needs micromamba, to get a compiler for glibc 2.28. Install it." >&2; exit 1; }

# A module needs the glibc that it was linked against. 2.28 is the oldest that ONNX Runtime takes.
if [[ ! -e $work/compiler/installed ]]; then
  subdir=linux-${machine/x86_/}
  rm -rf "$work/compiler"
  micromamba create --quiet --yes --prefix "$work/compiler" --override-channels -c conda-forge \
    "gxx_impl_$subdir=14" "sysroot_$subdir=2.28"
  touch "$work/compiler/installed"
fi
"$python" -m venv --clear "$work/tools"
export PATH=$work/tools/bin:$PATH
pip install --quiet auditwheel build patchelf wheel

cuda=${TGIR_CUDA:-REQUIRED}
if [[ $cuda != OFF && -z ${CUDACXX:-} ]]; then
  csrc/cuda/toolkit.sh "$work/cuda"
  export CUDACXX=$work/cuda/nvidia/cu13/bin/nvcc
fi

export CXX=$work/compiler/bin/$machine-conda-linux-gnu-g++
export CUDAHOSTCXX=$CXX
# The libstdc++ of such systems is too old for C++20, so each module carries what it uses.
export LDFLAGS="-static-libstdc++ -Wl,--version-script=$PWD/csrc/bindings/exports.map"

rm -rf "$work/plain"
python -m build --wheel --outdir "$work/plain" -C "cmake.define.TGIR_CUDA=$cuda"

# This compiler has each module look for libraries in its own folder, which users do not have.
wheel unpack --dest "$work/plain" "$work"/plain/*.whl
patchelf --remove-rpath "$work"/plain/*/tgir/*.so
wheel pack --dest-dir "$work/plain" "$work"/plain/*/

auditwheel repair --plat "manylinux_2_28_$machine" --only-plat --wheel-dir "$dist" "$work"/plain/*.whl
