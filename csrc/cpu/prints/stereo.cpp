#include "cpu/prints/stereo.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tgir::cpu {
namespace {

constexpr double kLeastElongation = 1.55, kMostElongation = 2.7;
// A half takes up this share of the scan's width, at least and at most.
constexpr double kNarrowestHalf = 0.3, kWidestHalf = 0.5;
constexpr double kLeastCorrelation = 0.35;
// A row of windows correlates at many shifts, so the best must be this many times any other.
constexpr double kLeastLead = 2;
constexpr int kShrink = 2, kPeakWidth = 4;

// Returns the steps along the rows, so coarse that parallax moves them little. Square roots keep
// the card's own edges from deciding.
Grid<float> upright_edges(const Tones& grey) {
  Grid<float> edges(grey.height / (2 * kShrink), grey.width / kShrink);
  for (int y = 0; y < edges.height; ++y) {
    for (int x = 2; x + 2 < edges.width; ++x) {
      int step = 0;
      for (int row = 2 * kShrink * y; row < 2 * kShrink * (y + 1); ++row) {
        const uint8_t* at = grey[row] + kShrink * x;
        for (int away = 0; away < 2 * kShrink; ++away) step += at[away] - at[-1 - away];
      }
      edges[y][x] = std::copysign(std::sqrt(1.0f * std::abs(step)), 1.0f * step);
    }
  }
  return edges;
}

// Returns, for each column, its product with the column that lies `shift` further on.
std::vector<float> products(const Grid<float>& edges, int shift) {
  std::vector<float> sums(edges.width - shift);
  for (int y = 0; y < edges.height; ++y) {
    const float* row = edges[y];
    for (int x = 0; x < std::ssize(sums); ++x) sums[x] += row[x] * row[x + shift];
  }
  return sums;
}

double sum(const std::vector<float>& values, int start, int length) {
  return std::accumulate(values.begin() + start, values.begin() + start + length, 0.0);
}

}  // namespace

std::vector<Rectangle> find_stereo_halves(const Tones& grey) {
  const double elongation = 1.0 * grey.width / grey.height;
  if (elongation < kLeastElongation || elongation > kMostElongation) return {};
  const Grid<float> edges = upright_edges(grey);
  const std::vector<float> energies = products(edges, 0);
  const int width = edges.width, widest = kWidestHalf * width, first = 2 * kPeakWidth;
  std::vector<double> correlations(widest + 1);
  // The halves meet near the middle, so that is where each shift is measured.
  for (int shift = first; shift <= widest; ++shift) {
    const int length = std::max<int>(shift, kNarrowestHalf * width);
    const int start = (width - shift - length) / 2;
    const double scale =
        std::sqrt(sum(energies, start, length) * sum(energies, start + shift, length));
    correlations[shift] = sum(products(edges, shift), start, length) / (scale + 1);
  }
  const int half = std::ranges::max_element(correlations) - correlations.begin();
  if (half < kNarrowestHalf * width || correlations[half] < kLeastCorrelation) return {};
  for (int shift = first; shift <= widest; ++shift) {
    const bool is_other = std::abs(shift - half) > kPeakWidth;
    if (is_other && kLeastLead * correlations[shift] > correlations[half]) return {};
  }
  const std::vector<float> alike = products(edges, half);
  int left = 0;
  for (int start = 1; start + 2 * half <= width; ++start) {
    if (sum(alike, start, half) > sum(alike, left, half)) left = start;
  }
  const int middle = kShrink * (left + half), across = kShrink * half;
  return {{0, grey.height, middle - across, middle}, {0, grey.height, middle, middle + across}};
}

}  // namespace tgir::cpu
