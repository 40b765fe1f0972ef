// Where one picture lies in another. Thumbnails are grey squares of one size.
#pragma once

#include <array>
#include <optional>

#include "cpu/resize.h"

namespace tgir::cpu {

// A map between normalised coordinates: (x, y) goes to (m0 x + m1 y + m2, m3 x + m4 y + m5).
using Affine = std::array<double, 6>;

// Where a picture lies in another, which it may overhang. Only `align` sets the last two members.
struct Placement {
  Affine map;
  double strength;
  double salient = 0;     // the strength where both have marks, and so not on a stained sky
  bool negative = false;  // whether one's tones are the inverse of the other's
};

// Normalised cross-correlation of fine detail, over scales and mirrored too. The strength is that
// correlation.
std::optional<Placement> slide(const SimdPath& path, const Pixels& query, const Pixels& picture,
                               double stretch, int threads);

// Gauss-Newton steps from `start` fit an affine map, with a gain and an offset that may invert the
// tones. The strength is the size of the correlation of the aligned pictures' fine detail.
std::optional<Placement> align(const SimdPath& path, const Pixels& part, const Pixels& whole,
                               const Affine& start);

}  // namespace tgir::cpu
