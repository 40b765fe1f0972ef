// Finding the prints on an album page, a contact sheet or a stereo card.
//
// The scan is shrunk, and the card is told from what is pasted on it. Each blob of that is split
// into rectangles or taken as an oval. A scan counts as a page only if nearly all that is not card
// is explained by prints, and some of those have a nearly whole outline. Windows and shop fronts
// fail that, as the rest of their picture stays unexplained.
#pragma once

#include <vector>

#include "cpu/frame.h"

namespace tgir::cpu {

// Returns the upright box of each print in reading order, or nothing if there are fewer than two.
// Stored vectors depend on this, so a change to its results needs a new `versions.print_finder`.
std::vector<Box> find_prints(const SimdPath& path, const Pixels& scan);

}  // namespace tgir::cpu
