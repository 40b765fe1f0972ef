// CUDA on the host: a thread for each CUDA thread, one block at a time. It shows what a kernel
// computes, and races inside a block. It cannot show speed, or races between blocks.
#pragma once

#include <pthread.h>

#include <atomic>
#include <cmath>
#include <cstdlib>
#include <cstring>
#include <functional>
#include <mutex>
#include <stdexcept>
#include <thread>

#include "cuda/kernels.h"

#define __global__
#define __device__
#define __host__
#define __launch_bounds__(...)
#define __shared__ static

namespace tgir::cuda {

struct Index {
  unsigned x;
};
inline thread_local Index threadIdx, blockIdx;

namespace shim {

constexpr unsigned kBlock = 256, kWarp = 32;

class Barrier {
 public:
  explicit Barrier(unsigned threads = kWarp) { pthread_barrier_init(&barrier_, nullptr, threads); }
  void wait() { pthread_barrier_wait(&barrier_); }

 private:
  pthread_barrier_t barrier_;
};

struct Machine {
  std::mutex launching;
  Barrier start{kBlock + 1}, finish{kBlock + 1}, between_blocks{kBlock}, block{kBlock};
  Barrier warps[kBlock / kWarp];
  uint64_t shuffled[2][kBlock];  // two sets in turn, so that a shuffle needs only one barrier
  unsigned blocks;
  std::function<void()> kernel;

  Machine() {
    for (unsigned thread = 0; thread < kBlock; ++thread) {
      std::thread(&Machine::work, this, thread).detach();
    }
  }

  void work(unsigned thread) {
    for (threadIdx.x = thread;; finish.wait()) {
      start.wait();
      for (blockIdx.x = 0; blockIdx.x < blocks; ++blockIdx.x) {
        if (blockIdx.x > 0) between_blocks.wait();
        kernel();
      }
    }
  }
};

inline Machine& machine() {
  static Machine* const forever = new Machine;
  return *forever;
}

inline thread_local unsigned shuffles = 0;

}  // namespace shim

using Half = _Float16;

inline float widen(Half value) { return value; }

inline float fast_pow(float base, float exponent) { return exp2f(exponent * log2f(base)); }

inline void __syncthreads() { shim::machine().block.wait(); }

inline void atomicOr(int32_t* address, int32_t bits) {
  std::atomic_ref(*address).fetch_or(bits, std::memory_order_relaxed);
}

template <class T>
T from_lane_xor(T value, int mask) {
  uint64_t* slots = shim::machine().shuffled[shim::shuffles++ % 2];
  std::memcpy(slots + threadIdx.x, &value, sizeof value);
  shim::machine().warps[threadIdx.x / shim::kWarp].wait();
  std::memcpy(&value, slots + (threadIdx.x ^ mask), sizeof value);
  return value;
}

template <class T>
T load_16_bytes(const T* address) {
  static_assert(sizeof(T) == 16);
  if (reinterpret_cast<uintptr_t>(address) % 16) std::abort();  // as a GPU would fault
  return *address;
}

template <class... Parameters>
void launch(void (*kernel)(Parameters...), unsigned blocks, unsigned threads, Stream,
            Parameters... arguments) {
  if (blocks == 0 || threads != shim::kBlock) throw std::runtime_error("invalid configuration");
  shim::Machine& machine = shim::machine();
  const std::lock_guard lock(machine.launching);
  machine.blocks = blocks;
  machine.kernel = [=] { kernel(arguments...); };
  machine.start.wait();
  machine.finish.wait();
}

}  // namespace tgir::cuda
