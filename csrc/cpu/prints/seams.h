// Finding the lines at which one print ends and the next begins, with no card between them.
#pragma once

#include <vector>

#include "cpu/prints/masks.h"

namespace tgir::cpu {

constexpr int kShortestPrint = 16;  // This and all lengths are in pixels of the small scan.
// Nearly all single prints are less than this many times as long as they are wide.
constexpr double kLongestUsual = 1.7;

// Marks the level edges: those whose step is `contrast` times the steps a few rows away. Row y
// compares the rows y - 1 and y - 1 + `gap`.
Mask level_edges(const Tones& grey, int gap, float contrast);

// Cuts a rectangle along each seam, and returns its parts. A seam is a sharp step from one picture
// to another, or a narrow gutter of one tone or of the card's colour.
std::vector<Rectangle> cut_at_seams(const Tones& grey, const Mask& has_card_colour,
                                    const Rectangle& whole);

}  // namespace tgir::cpu
