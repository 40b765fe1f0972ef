#include "cpu/prints/seams.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tgir::cpu {
namespace {

constexpr int kFaintestEdge = 4, kSmoothing = 5;
constexpr float kSeamContrast = 2.2;
// The share of a seam that must show in a rectangle of the usual proportions, and in a longer one.
constexpr double kWholeSeam = 0.88, kPartSeam = 0.55, kChanceLength = 9;
constexpr int kGutterTones = 10, kWidestGutter = 8;
constexpr double kEvenGutter = 0.95, kGutterLength = 0.8;

struct Seam {
  double strength = 0;  // From 1 up, the seam is believed.
  int row = 0;
};

Tones cropped(const Tones& grid, const Rectangle& box) {
  Tones part(box.height(), box.width());
  for (int y = 0; y < part.height; ++y)
    std::copy_n(grid[box.top + y] + box.left, part.width, part[y]);
  return part;
}

// Returns the share of the columns that pass a test.
template <typename Test>
double share(int width, Test passes) {
  int count = 0;
  for (int x = 0; x < width; ++x) count += passes(x);
  return 1.0 * count / width;
}

// Returns the smaller of two shares: that of the best row a little above `y`, and a little below.
template <typename Share>
double on_both_sides(int y, Share of_row) {
  double above = 0, below = 0;
  for (int away = 1; away <= kWidestGutter; ++away) {
    above = std::max(above, of_row(y - away)), below = std::max(below, of_row(y + away));
  }
  return std::min(above, below);
}

// Measures along how much of its length a row is a gutter, with something else on both sides.
double gutter_length(const Tones& grey, const Mask& card, int y) {
  const int width = grey.width;
  const uint8_t *above = card[y - 1], *here = card[y], *below = card[y + 1], *row = grey[y];
  if (share(width, [&](int x) { return above[x] | here[x] | below[x]; }) >= kWholeSeam) {
    return on_both_sides(y,
                         [&](int at) { return share(width, [&](int x) { return !card[at][x]; }); });
  }
  const int tone = std::accumulate(row, row + width, 0) / width;
  const auto apart = [&](int at, int least) {
    const uint8_t* other = grey[at];
    return share(width, [&](int x) { return std::abs(other[x] - tone) > least; });
  };
  if (apart(y, kGutterTones) > 1 - kEvenGutter) return 0;
  return on_both_sides(y, [&](int at) { return apart(at, 2 * kGutterTones); });
}

Seam level_seam(const Tones& grey, const Mask& card) {
  const int height = grey.height, width = grey.width;
  Seam best;
  const auto offer = [&](double strength, int row) {
    if (strength > best.strength) best = {strength, row};
  };
  // A step could be a horizon or a mast, so it must leave two pictures of the usual proportions.
  const int usual = std::max<int>(kShortestPrint, std::lrint(width / kLongestUsual));
  if (2 * usual <= height) {
    const Mask sharp = level_edges(grey, 2, kSeamContrast);
    // A short line shows by chance more easily than a long one.
    const double needed =
        height < kLongestUsual * width ? kWholeSeam : kPartSeam + kChanceLength / width;
    for (int y = usual; y <= height - usual; ++y) {
      offer(share(width, [&](int x) { return sharp[y - 1][x] | sharp[y][x]; }) / needed, y);
    }
  }
  const int nearest = std::max({kShortestPrint, height / 8, std::min(usual, height / 4)});
  for (int y = nearest; y <= height - nearest; ++y) {
    offer(gutter_length(grey, card, y) / kGutterLength, y);
  }
  return best;
}

}  // namespace

Mask level_edges(const Tones& grey, int gap, float contrast) {
  const int height = grey.height, width = grey.width, reach = kSmoothing / 2;
  Grid<uint16_t> steps(height, width);
  std::vector<uint16_t> padded(width + 2 * reach);
  for (int y = 1; y - 1 + gap < height; ++y) {
    const uint8_t *above = grey[y - 1], *below = grey[y - 1 + gap];
    uint16_t *row = padded.data(), *out = steps[y];
    for (int x = 0; x < width; ++x) row[x + reach] = std::abs(above[x] - below[x]);
    for (int x = 0; x < width; ++x) out[x] = std::accumulate(row + x, row + x + kSmoothing, 0);
  }
  Mask edges(height, width);
  for (int y = 0; y < height; ++y) {
    const auto away = [&](int by) { return steps[std::clamp(y + by, 0, height - 1)]; };
    const uint16_t *a = away(-4), *b = away(-3), *c = away(3), *d = away(4), *here = steps[y];
    uint8_t* out = edges[y];
    for (int x = 0; x < width; ++x) {
      out[x] = here[x] >= contrast / 4 * (a[x] + b[x] + c[x] + d[x]) + kSmoothing * kFaintestEdge;
    }
  }
  return edges;
}

std::vector<Rectangle> cut_at_seams(const Tones& grey, const Mask& has_card_colour,
                                    const Rectangle& whole) {
  const Tones inside = cropped(grey, whole), card = cropped(has_card_colour, whole);
  const Seam level = level_seam(inside, card);
  const Seam upright = level_seam(inside.transposed(), card.transposed());
  if (std::max(level.strength, upright.strength) < 1) return {whole};
  Rectangle first = whole, second = whole;
  if (level.strength > upright.strength) {
    first.bottom = second.top = whole.top + level.row;
  } else {
    first.right = second.left = whole.left + upright.row;
  }
  std::vector<Rectangle> parts = cut_at_seams(grey, has_card_colour, first);
  std::ranges::copy(cut_at_seams(grey, has_card_colour, second), std::back_inserter(parts));
  return parts;
}

}  // namespace tgir::cpu
