#!/usr/bin/env bash
# Installs NVIDIA's compiler from PyPI, as $1/nvidia/cu13/bin/nvcc. The extra `gpu` is CUDA 13 too.
set -euo pipefail
if [[ ! -e $1/nvidia/cu13/lib64 ]]; then
  python -m pip install --quiet --upgrade --target "$1" \
    'cuda-toolkit[cccl,crt,cudart,nvcc,nvvm]==13.0.*'
  ln -s lib "$1/nvidia/cu13/lib64" # where nvcc looks
fi
