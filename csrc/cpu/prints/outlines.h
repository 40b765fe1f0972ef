// Finding the outlines of the prints that make up one blob of an album page.
//
// A blob may be one print, or several that touch or overlap, and it has bites where a print has
// the card's own colour. As in a Hough transform, its edges vote for a few angles and lines. Each
// rectangle of those lines is rated by how much of its outline shows, and the best are chosen
// greedily. Each is then cut along any seam.
#pragma once

#include <algorithm>
#include <vector>

#include "cpu/prints/masks.h"

namespace tgir::cpu {

struct Outline {
  Rectangle box;      // The upright box around the print, within the scan.
  int height, width;  // Its own sides, which are less than the box's if it is askew.
  double shown;       // The share of its outline that shows.
  int area() const { return height * width; }
  double elongation() const { return 1.0 * std::max(height, width) / std::min(height, width); }
};

inline Outline upright_outline(const Rectangle& box, double shown) {
  return {box, box.height(), box.width(), shown};
}

// Measures how well the ellipse with a blob's moments fits it, as their intersection over union.
double ovalness(const Blob& blob);

// Returns the outlines of the rectangular prints in a blob, the best first.
std::vector<Outline> find_outlines(const Blob& blob, const Tones& grey,
                                   const Mask& has_card_colour);

}  // namespace tgir::cpu
