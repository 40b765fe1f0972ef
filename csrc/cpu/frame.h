// Finding the photograph in a scan.
//
// A surround is one flat colour that ends in straight edges on at least three sides. Rulers,
// charts, tape and lettering lie on it, outside those edges. A blank sky or a dark background has
// no such edges, and is left alone. No step favours light over dark, or one side over another.
#pragma once

#include <array>

#include "cpu/resize.h"

namespace tgir::cpu {

using Box = std::array<double, 4>;  // x0, y0, x1, y1, in normalised coordinates

// The upright box inside any surround. Stored vectors depend on it, so an index names its
// `version`. Version 2 also finds ovals and prints of their mount's own colour, and cuts deep only
// on clear edges.
Box find_frame(const SimdPath& path, const Pixels& scan, int version);

}  // namespace tgir::cpu
