#pragma once

#include <cstdint>
#include <memory>
#include <new>

namespace tgir::cpu {

struct AlignedDelete {
  void operator()(void* memory) const { ::operator delete(memory, std::align_val_t{64}); }
};

template <class T>
using Aligned = std::unique_ptr<T[], AlignedDelete>;

// Scratch memory that starts on a cache line. It is not cleared.
template <class T>
Aligned<T> aligned(int64_t count) {
  return Aligned<T>(static_cast<T*>(::operator new(count * sizeof(T), std::align_val_t{64})));
}

}  // namespace tgir::cpu
