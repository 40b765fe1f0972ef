// Finding the two halves of a stereo card.
//
// The halves often have no gap between them, but they show almost the same. So the scan's upright
// edges correlate with themselves at one shift, which is the width of a half.
#pragma once

#include <vector>

#include "cpu/prints/masks.h"

namespace tgir::cpu {

// Returns the two halves, or nothing if the small scan is no stereo card.
std::vector<Rectangle> find_stereo_halves(const Tones& grey);

}  // namespace tgir::cpu
