#include "cpu/prints/card.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <functional>

namespace tgir::cpu {
namespace {

constexpr double kRim = 0.08;           // The share of a side's depth in which the card must show.
constexpr double kLeastSurround = 0.5;  // The share of the scan's outline along which it must.
constexpr int kFlatStep = 9;            // Neighbours on a card differ by at most these grey levels.
constexpr int kNearColour = 12;
// The card may depart from its surface by so many deviations of its grain, within these limits.
constexpr double kDeviations = 4.5, kLeastTolerance = 5, kMostTolerance = 22;
constexpr double kDeviationsPerMedian = 1.48;
constexpr int kSampleStep = 5, kFits = 4, kMostColours = 2, kTerms = 6;

using Terms = std::array<float, kTerms>;
using Surface = std::array<Terms, 3>;  // The weights of the terms, for each channel.

// A smooth place of the scan.
struct Sample {
  int y, x;
  std::array<int, 3> colour;
  Terms terms;
  int tone() const { return (colour[0] + colour[1] + colour[2]) / 3; }
};

int rim_depth(int length) { return std::max<int>(kSampleStep, std::lrint(kRim * length)); }

bool is_in_rim(int y, int x, int height, int width) {
  return std::min(y, height - 1 - y) < rim_depth(height) ||
         std::min(x, width - 1 - x) < rim_depth(width);
}

// Measures the share of the scan's outline at which a mask reaches into the rim.
double surround(const Mask& mask) {
  const int height = mask.height, width = mask.width;
  const int down = std::lrint(std::ceil(kRim * height)),
            across = std::lrint(std::ceil(kRim * width));
  std::vector<uint8_t> upper(width), lower(width);
  for (int y = 0; y < down; ++y) {
    for (int x = 0; x < width; ++x) upper[x] |= mask[y][x], lower[x] |= mask[height - 1 - y][x];
  }
  int reached = std::ranges::count(upper, 1) + std::ranges::count(lower, 1);
  for (int y = 0; y < height; ++y) {
    for (const uint8_t* start : {mask[y], mask[y] + width - across}) {
      reached += std::find(start, start + across, 1) != start + across;
    }
  }
  return reached / (2.0 * (height + width));
}

float centred(int at, int length) { return 2.0f * at / length - 1; }

std::vector<Sample> smooth_samples(const std::vector<Tones>& channels) {
  const int height = channels[0].height, width = channels[0].width, last = channels.size() - 1;
  std::vector<Sample> samples;
  for (int y = 1; y + 1 < height; y += kSampleStep) {
    for (int x = 1; x + 1 < width; x += kSampleStep) {
      int step = 0;
      for (const Tones& each : channels) {
        step = std::max(
            {step, std::abs(each[y][x] - each[y + 1][x]), std::abs(each[y][x] - each[y][x + 1])});
      }
      if (step > kFlatStep) continue;
      const float v = centred(y, height), u = centred(x, width);
      samples.push_back({y,
                         x,
                         {channels[0][y][x], channels[last / 2][y][x], channels[last][y][x]},
                         {1, u, v, u * u, u * v, v * v}});
    }
  }
  return samples;
}

// Returns a level surface with the median colour of the samples that have the commonest tone.
Surface commonest_colour(const std::vector<Sample>& samples) {
  constexpr int kReach = 7;
  std::array<int, 256> votes = {};
  for (const Sample& each : samples) {
    const int tone = each.tone();
    for (int at = std::max(0, tone - kReach); at <= std::min(255, tone + kReach); ++at) {
      votes[at] += kReach + 1 - std::abs(at - tone);
    }
  }
  const int commonest = std::ranges::max_element(votes) - votes.begin();
  Surface surface = {};
  for (int channel = 0; channel < 3; ++channel) {
    std::vector<int> alike;
    for (const Sample& each : samples) {
      if (std::abs(each.tone() - commonest) <= kReach) alike.push_back(each.colour[channel]);
    }
    std::ranges::nth_element(alike, alike.begin() + alike.size() / 2);
    surface[channel][0] = alike[alike.size() / 2];
  }
  return surface;
}

float departure(const Sample& sample, const Surface& surface, int channels) {
  float most = 0;
  for (int channel = 0; channel < channels; ++channel) {
    float error = -sample.colour[channel];
    for (int term = 0; term < kTerms; ++term) error += surface[channel][term] * sample.terms[term];
    most = std::max(most, std::abs(error));
  }
  return most;
}

// Fits by least squares. A ridge keeps the surface level where a narrow rim says little.
Surface fitted(const std::vector<Sample>& samples) {
  double system[kTerms][kTerms + 3] = {};
  for (const Sample& each : samples) {
    for (int row = 0; row < kTerms; ++row) {
      const double term = each.terms[row];
      for (int at = 0; at < kTerms; ++at) system[row][at] += term * each.terms[at];
      for (int at = 0; at < 3; ++at) system[row][kTerms + at] += term * each.colour[at];
    }
  }
  for (int row = 1; row < kTerms; ++row) system[row][row] += 0.003 * samples.size();
  // The matrix is positive definite, so Gauss-Jordan elimination needs no pivoting.
  for (int pivot = 0; pivot < kTerms; ++pivot) {
    for (int row = 0; row < kTerms; ++row) {
      const double factor = row == pivot ? 0 : system[row][pivot] / system[pivot][pivot];
      for (int at = 0; at < kTerms + 3; ++at) system[row][at] -= factor * system[pivot][at];
    }
  }
  Surface surface;
  for (int row = 0; row < kTerms; ++row) {
    for (int at = 0; at < 3; ++at) surface[at][row] = system[row][kTerms + at] / system[row][row];
  }
  return surface;
}

// Marks the pixels that lie near a surface which starts from the `seeds` and takes in its inliers.
Mask near_surface(const std::vector<Tones>& channels, const std::vector<Sample>& samples,
                  const std::vector<Sample>& seeds) {
  const int height = channels[0].height, width = channels[0].width, count = channels.size();
  std::vector<Sample> inliers = seeds;
  Surface surface = {};
  float tolerance = 0;
  for (int fit = 1; fit <= kFits; ++fit) {
    surface = fitted(inliers);
    std::vector<float> errors;
    for (const Sample& each : inliers) errors.push_back(departure(each, surface, count));
    std::ranges::nth_element(errors, errors.begin() + errors.size() / 2);
    const double deviation = kDeviationsPerMedian * errors[errors.size() / 2];
    tolerance = std::clamp(kDeviations * deviation, kLeastTolerance, kMostTolerance);
    if (fit == kFits) break;
    inliers = seeds;
    std::ranges::copy_if(samples, std::back_inserter(inliers), [&](const Sample& each) {
      return departure(each, surface, count) <= tolerance;
    });
  }
  Mask near(height, width);
  std::ranges::fill(near.values, 1);
  for (int channel = 0; channel < count; ++channel) {
    const Terms w = surface[channel];
    for (int y = 0; y < height; ++y) {
      const float v = centred(y, height), level = w[0] + v * (w[2] + v * w[5]);
      const float slope = w[1] + v * w[4], step = 2.0f / width;
      const uint8_t* row = channels[channel][y];
      uint8_t* out = near[y];
      for (int x = 0; x < width; ++x) {
        const float u = x * step - 1;
        out[x] &= std::abs(level + u * (slope + u * w[3]) - row[x]) <= tolerance;
      }
    }
  }
  return near;
}

// Keeps those parts of `near` that are large and reach the rim.
Mask connected_to_rim(const Mask& near) {
  const int height = near.height, width = near.width;
  Mask card(height, width);
  // Eroding first keeps the card from leaking into a print through a gap in its edge.
  const std::vector<Blob> parts = blobs_of(eroded(near, 1));
  for (const Blob& part : parts) {
    const auto [top, bottom, left, right] = part.box;
    const bool reaches =
        is_in_rim(top, left, height, width) || is_in_rim(bottom - 1, right - 1, height, width);
    if (reaches && 10 * part.area >= parts[0].area) part.draw(card);
  }
  card = dilated(std::move(card), 2);
  std::ranges::transform(card.values, near.values, card.values.begin(), std::bit_and<>());
  return card;
}

}  // namespace

std::vector<Card> find_cards(const std::vector<Tones>& channels) {
  const int height = channels[0].height, width = channels[0].width, count = channels.size();
  const std::vector<Sample> samples = smooth_samples(channels);
  std::vector<Sample> untried;
  std::ranges::copy_if(samples, std::back_inserter(untried), [&](const Sample& each) {
    return is_in_rim(each.y, each.x, height, width);
  });
  std::vector<Card> cards;
  for (int tried = 0; tried < kMostColours && !untried.empty(); ++tried) {
    const Surface colour = commonest_colour(untried);
    std::vector<Sample> seeds;
    std::erase_if(untried, [&](const Sample& each) {
      const bool is_seed = departure(each, colour, count) <= kNearColour;
      if (is_seed) seeds.push_back(each);
      return is_seed;
    });
    // This rough test on the samples alone spares most photographs all that follows.
    Mask rough((height - 3) / kSampleStep + 1, (width - 3) / kSampleStep + 1);
    for (const Sample& each : samples) {
      rough[each.y / kSampleStep][each.x / kSampleStep] =
          departure(each, colour, count) <= 2 * kNearColour;
    }
    if (seeds.empty() || surround(rough) < kLeastSurround) continue;
    Mask near = near_surface(channels, samples, seeds), card = connected_to_rim(near);
    if (surround(card) < kLeastSurround) continue;
    for (uint8_t& each : card.values) each ^= 1;
    cards.push_back({std::move(near), dilated(eroded(std::move(card), 2), 2)});
  }
  return cards;
}

}  // namespace tgir::cpu
