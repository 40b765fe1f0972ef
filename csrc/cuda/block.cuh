// The block shape that every kernel uses, and what a block's threads do together.
#pragma once

#include <cmath>
#include <stdexcept>

#include "cuda/platform.cuh"

namespace tgir::cuda {

constexpr int kLanes = 32, kWarps = 8, kThreads = kLanes * kWarps;

template <class T, int kCount>
struct alignas(sizeof(T) * kCount < 16 ? sizeof(T) * kCount : 16) Pack {
  T values[kCount];
};

struct Plus {
  template <class T>
  __device__ T operator()(T a, T b) const {
    return a + b;
  }
};

struct Larger {
  __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

// Every thread calls it, and gets the same result. It is also a barrier.
template <class T, class Merge>
__device__ T block_reduce(T value, Merge merge) {
  __shared__ T of_warp[kWarps];
  for (int mask = 1; mask < kLanes; mask *= 2) value = merge(value, from_lane_xor(value, mask));
  __syncthreads();  // the last call's result may still be being read
  if (threadIdx.x % kLanes == 0) of_warp[threadIdx.x / kLanes] = value;
  __syncthreads();
  value = of_warp[0];
  for (int warp = 1; warp < kWarps; ++warp) value = merge(value, of_warp[warp]);
  return value;
}

__device__ inline int64_t thread_in_grid() { return int64_t{blockIdx.x} * kThreads + threadIdx.x; }

__device__ inline void report(int32_t* faults, Fault fault) {
  if (faults) atomicOr(faults, fault);
}

template <class... Parameters>
void launch_blocks(void (*kernel)(Parameters...), int64_t blocks, Stream stream,
                   Parameters... arguments) {
  if (blocks > INT32_MAX) throw std::invalid_argument("The batch is too large. Split it.");
  if (blocks > 0) launch(kernel, static_cast<unsigned>(blocks), kThreads, stream, arguments...);
}

template <class... Parameters>
void launch_threads(void (*kernel)(Parameters...), int64_t threads, Stream stream,
                    Parameters... arguments) {
  launch_blocks(kernel, (threads + kThreads - 1) / kThreads, stream, arguments...);
}

}  // namespace tgir::cuda
