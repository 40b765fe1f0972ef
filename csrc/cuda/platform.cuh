// All that the kernels take from CUDA besides its keywords. The tests swap this one header for
// tests/gpu/shim/cuda/platform.cuh, and so run the same kernels on the host.
#pragma once

#include <cuda_fp16.h>
#include <cuda_runtime.h>

#include <stdexcept>

#include "cuda/kernels.h"

namespace tgir::cuda {

using Half = __half;

__device__ inline float widen(Half value) { return __half2float(value); }

__device__ inline float fast_pow(float base, float exponent) { return __powf(base, exponent); }

// The value that lane (this lane XOR mask) holds. The whole warp must call it together.
template <class T>
__device__ T from_lane_xor(T value, int mask) {
  return __shfl_xor_sync(0xffffffff, value, mask);
}

// One 16-byte load, of memory that the kernel does not write.
template <class T>
__device__ T load_16_bytes(const T* address) {
  static_assert(sizeof(T) == sizeof(uint4));
  const uint4 bits = __ldg(reinterpret_cast<const uint4*>(address));
  T value;
  memcpy(&value, &bits, sizeof bits);
  return value;
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, Stream stream,
            Parameters... arguments) {
  kernel<<<blocks, threads, 0, reinterpret_cast<cudaStream_t>(stream)>>>(arguments...);
  if (const cudaError_t error = cudaGetLastError()) {
    throw std::runtime_error(cudaGetErrorString(error));
  }
}

}  // namespace tgir::cuda
