#include "cpu/resize.h"

#include <algorithm>
#include <cmath>
#include <cstring>
#include <numbers>
#include <numeric>
#include <vector>

namespace tgir::cpu {
namespace {

using Line = uint8_t __attribute__((vector_size(16)));

#ifdef __clang__
#define TGIR_PICK(a, b, ...) __builtin_shufflevector(a, b, __VA_ARGS__)
#else
#define TGIR_PICK(a, b, ...) __builtin_shuffle(a, b, Line{__VA_ARGS__})
#endif

// Four perfect shuffles transpose a square of 16.
void transpose_square(const uint8_t* from, int64_t from_stride, uint8_t* to, int64_t to_stride) {
  Line lines[16], next[16];
#pragma GCC unroll 16
  for (int r = 0; r < 16; ++r) std::memcpy(&lines[r], from + r * from_stride, 16);
#pragma GCC unroll 4
  for (int round = 0; round < 4; ++round) {
#pragma GCC unroll 8
    for (int r = 0; r < 8; ++r) {
      const Line a = lines[r], b = lines[r + 8];
      next[2 * r] = TGIR_PICK(a, b, 0, 16, 1, 17, 2, 18, 3, 19, 4, 20, 5, 21, 6, 22, 7, 23);
      next[2 * r + 1] =
          TGIR_PICK(a, b, 8, 24, 9, 25, 10, 26, 11, 27, 12, 28, 13, 29, 14, 30, 15, 31);
    }
#pragma GCC unroll 16
    for (int r = 0; r < 16; ++r) lines[r] = next[r];
  }
#pragma GCC unroll 16
  for (int r = 0; r < 16; ++r) std::memcpy(to + r * to_stride, &lines[r], 16);
}

int64_t padded(int64_t bytes) { return (bytes + 63) / 64 * 64; }

// (columns, padded(rows)), with zeros for padding.
Aligned<uint8_t> transposed(const uint8_t* from, int64_t rows, int64_t columns, int64_t stride) {
  const int64_t length = padded(rows);
  auto to = aligned<uint8_t>(columns * length);
  for (int64_t x = 0; x < columns; ++x) std::fill_n(&to[x * length + rows], length - rows, 0);
  if (std::min(rows, columns) < 16) {
    for (int64_t y = 0; y < rows; ++y) {
      for (int64_t x = 0; x < columns; ++x) to[x * length + y] = from[y * stride + x];
    }
    return to;
  }
  for (int64_t band = 0; band < rows; band += 64) {  // so that each cache line is written at once
    for (int64_t left = 0; left < columns; left += 16) {
      for (int64_t top = band; top < std::min(rows, band + 64); top += 16) {
        const int64_t y = std::min(top, rows - 16), x = std::min(left, columns - 16);
        transpose_square(from + y * stride + x, stride, &to[x * length + y], length);
      }
    }
  }
  return to;
}

double weight(Filter filter, double x) {
  if (filter == Filter::kBox) return x > -0.5 && x <= 0.5;
  x = std::abs(x);
  if (filter == Filter::kHamming) {
    const double angle = x * std::numbers::pi;
    return x == 0 ? 1 : x >= 1 ? 0 : std::sin(angle) / angle * (0.54f + 0.46f * std::cos(angle));
  }
  return x < 1 ? (1.5 * x - 2.5) * x * x + 1 : x < 2 ? (((x - 5) * x + 8) * x - 4) * -0.5 : 0;
}

// From `given` dense rows of `bytes`, to `wanted`.
Aligned<uint8_t> resampled(const SimdPath& path, const uint8_t* rows, int64_t bytes, int64_t given,
                           int64_t wanted, Filter filter) {
  const double scale = static_cast<double>(given) / wanted, spread = std::max(scale, 1.0);
  const double reach = spread * (filter == Filter::kBox ? 0.5 : filter == Filter::kHamming ? 1 : 2);
  auto out = aligned<uint8_t>(wanted * bytes);
  std::vector<double> shares;
  std::vector<int32_t> weights;
  for (int64_t row = 0; row < wanted; ++row) {
    const double centre = (row + 0.5) * scale;
    const int64_t first = std::max<int64_t>(0, centre - reach + 0.5);
    const int64_t end = std::min<int64_t>(given, centre + reach + 0.5);
    shares.clear();
    weights.clear();
    for (int64_t at = first; at < end; ++at) {
      shares.push_back(weight(filter, (at - centre + 0.5) * (1 / spread)));
    }
    const double total = std::accumulate(shares.begin(), shares.end(), 0.0);
    for (const double share : shares) {
      weights.push_back(std::copysign(0.5, share) +
                        share / (total ? total : 1) * (1 << kWeightBits));
    }
    path.mix_rows(rows + first * bytes, bytes, weights.data(), end - first, &out[row * bytes]);
  }
  return out;
}

}  // namespace

Resizer::Resizer(const SimdPath& path, const Pixels& picture)
    : path_(path),
      picture_(picture),
      columns_(transposed(picture.data, picture.height, picture.width * picture.channels,
                          picture.stride)) {}

void Resizer::resize(int64_t width, int64_t height, Filter filter, int64_t channels,
                     uint8_t* out) const {
  const int64_t tall = padded(picture_.height), own = picture_.channels, wide = padded(width * own);
  const auto narrow = resampled(path_, columns_.get(), own * tall, picture_.width, width, filter);
  const auto rows = transposed(narrow.get(), width * own, picture_.height, tall);
  const auto small = resampled(path_, rows.get(), wide, picture_.height, height, filter);
  for (int64_t y = 0; y < height; ++y, out += width * channels) {
    const uint8_t* row = &small[y * wide];
    if (channels == own) {
      std::copy_n(row, width * own, out);
    } else {
      for (int64_t x = 0; x < width; ++x) out[3 * x] = out[3 * x + 1] = out[3 * x + 2] = row[x];
    }
  }
}

}  // namespace tgir::cpu
