#pragma once

#include "cpu/aligned.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {

// Grey or RGB. Each row is dense.
struct Pixels {
  const uint8_t* data;
  int64_t height, width, channels, stride;
};

enum class Filter { kBox, kHamming, kBicubic };

// Gives one picture at any sizes, with the arithmetic of Pillow's `resize`: along its rows first,
// in fixed point, and rounded to bytes in between. Each pass mixes whole rows of a transposed copy,
// and all sizes share the first copy.
class Resizer {
 public:
  Resizer(const SimdPath& path, const Pixels& picture);

  // Writes (height, width, channels), dense. `channels` is the picture's own, or 3.
  void resize(int64_t width, int64_t height, Filter filter, int64_t channels, uint8_t* out) const;

 private:
  const SimdPath& path_;
  const Pixels picture_;
  Aligned<uint8_t> columns_;
};

}  // namespace tgir::cpu
