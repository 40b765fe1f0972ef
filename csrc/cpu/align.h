// Where one picture lies in another. Thumbnails are grey squares of one size.
#pragma once

#include <optional>

#include "cpu/frame.h"

namespace tgir::cpu {

// A box in the other picture's normalised coordinates. It may overhang.
struct Placement {
  Box box;
  double strength;
  bool mirrored;
  double salient = 0;  // from `align`: the strength where both have marks, not on a stained sky
};

// Normalised cross-correlation of fine detail, over scales and mirrored too. The strength is that
// correlation.
std::optional<Placement> slide(const SimdPath& path, const Pixels& query, const Pixels& picture,
                               double stretch);

// Gauss-Newton steps from `start` fit an affine map, with a gain and an offset that may invert the
// tones. The strength is the size of the correlation of the aligned pictures' fine detail.
std::optional<Placement> align(const SimdPath& path, const Pixels& part, const Pixels& whole,
                               const Box& start);

}  // namespace tgir::cpu
