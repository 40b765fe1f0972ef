#include "cpu/prints/masks.h"

#include <algorithm>
#include <cstring>
#include <functional>

namespace tgir::cpu {
namespace {

// Combines each pixel with its neighbours, `radius` times over.
template <typename Combine>
Mask spread(Mask mask, int radius, Combine combine) {
  const int height = mask.height, width = mask.width;
  std::vector<uint8_t> padded(width + 2);
  for (int step = 0; step < radius; ++step) {
    const Mask before = mask;
    for (int y = 0; y < height; ++y) {
      const uint8_t *above = before[std::max(y - 1, 0)], *here = before[y];
      const uint8_t* below = before[std::min(y + 1, height - 1)];
      uint8_t *row = padded.data(), *out = mask[y];
      for (int x = 0; x < width; ++x) row[x + 1] = combine(combine(above[x], here[x]), below[x]);
      row[0] = row[1], row[width + 1] = row[width];
      for (int x = 0; x < width; ++x) out[x] = combine(combine(row[x], row[x + 1]), row[x + 2]);
    }
  }
  return mask;
}

// Returns the first place from `start` on that holds the value, or else the row's width.
int next_with(const uint8_t* row, int start, int width, int value) {
  const auto* found = static_cast<const uint8_t*>(std::memchr(row + start, value, width - start));
  return found ? found - row : width;
}

}  // namespace

void Blob::draw(Mask& mask) const {
  for (const Run& run : runs) std::fill(mask[run.y] + run.left, mask[run.y] + run.right, 1);
}

Mask eroded(Mask mask, int radius) { return spread(std::move(mask), radius, std::bit_and<>()); }
Mask dilated(Mask mask, int radius) { return spread(std::move(mask), radius, std::bit_or<>()); }

// This is union-find over the runs: each is joined to those of the row above that it touches.
std::vector<Blob> blobs_of(const Mask& mask) {
  std::vector<Blob::Run> runs;
  std::vector<int> parents;
  const auto root = [&](int at) {
    while (parents[at] != at) at = parents[at] = parents[parents[at]];
    return at;
  };
  for (int y = 0, above = 0; y < mask.height; ++y) {
    const int first = runs.size();
    for (int x = next_with(mask[y], 0, mask.width, 1); x < mask.width;) {
      const int end = next_with(mask[y], x, mask.width, 0), own = runs.size();
      runs.push_back({y, x, end}), parents.push_back(own);
      while (above < first && runs[above].right <= x) ++above;
      for (int at = above; at < first && runs[at].left < end; ++at) parents[root(own)] = root(at);
      x = next_with(mask[y], end, mask.width, 1);
    }
    above = first;
  }
  std::vector<Blob> blobs;
  std::vector<int> numbers(runs.size(), -1);
  for (int at = 0; at < std::ssize(runs); ++at) {
    const auto [y, left, right] = runs[at];
    int& number = numbers[root(at)];
    if (number < 0) number = blobs.size(), blobs.push_back({{}, {y, y, left, right}, 0});
    Blob& blob = blobs[number];
    blob.runs.push_back(runs[at]), blob.area += right - left;
    blob.box = {blob.box.top, y + 1, std::min(blob.box.left, left),
                std::max(blob.box.right, right)};
  }
  std::ranges::stable_sort(blobs, std::greater<>(), &Blob::area);
  return blobs;
}

}  // namespace tgir::cpu
