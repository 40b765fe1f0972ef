// A linear layer in int8: one pass before the product, and the rest in its epilogue.
#pragma once

#include "cpu/simd/tile.h"

#if defined(__AMX_INT8__) || defined(TGIR_AMX_MODEL)
#include "cpu/simd/amx.h"
#endif

namespace tgir::cpu {
namespace {

// 2^x, to 1 part in 10,000.
inline Vec quick_exp2(Vec x) {
  x = max(x, splat(-100));
  const Vec shifted = x + kRounder, r = x - (shifted - kRounder);
  const Vec power = 0.99992807f + r * (0.69326099f + r * (0.24261112f + r * 0.05517167f));
  return (Vec)((UnsignedVec)power + ((UnsignedVec)shifted << 23));
}

// x * sigmoid(x * P(x^2)). That is the tanh form exactly, and within 3e-5 of the erf form.
inline Vec gelu(Vec x, bool is_tanh) {
  const float a = is_tanh ? -2.30220820f : -2.30112124f, b = is_tanh ? -0.10294324f : -0.10677574f;
  const float c = is_tanh ? 0 : 0.00101426f;
  const Vec held = min(max(x, splat(-7)), splat(7)), square = held * held;
  return x / (1 + quick_exp2(held * (a + square * (b + square * c))));
}

// Lane i of the result is lane i ^ kDistance.
template <int kDistance>
inline Vec swapped(Vec v) {
#if defined(__AVX512F__)
  if (kDistance == 8) return _mm512_maskz_shuffle_f32x4(0xffff, v, v, 0b01001110);
  if (kDistance == 4) return _mm512_maskz_shuffle_f32x4(0xffff, v, v, 0b10110001);
  return _mm512_maskz_permute_ps(0xffff, v, kDistance == 2 ? 0b01001110 : 0b10110001);
#elif defined(__AVX2__)
  if (kDistance == 4) return _mm256_permute2f128_ps(v, v, 1);
  return _mm256_permute_ps(v, kDistance == 2 ? 0b01001110 : 0b10110001);
#else
  return Vec{v[kDistance], v[1 ^ kDistance], v[2 ^ kDistance], v[3 ^ kDistance]};
#endif
}

template <int kDistance = 1>
inline Vec butterflies(Vec v) {
  if constexpr (kDistance < kLanes) {
    const Vec signs = (lane_numbers() & kDistance) == 0 ? splat(1) : splat(-1);
    return butterflies<2 * kDistance>(v * signs + swapped<kDistance>(v));
  }
  return v;
}

constexpr int kBlockVectors = kRotationBlock / kLanes;

// Fixed signs, then the fast Walsh-Hadamard transform, which lengthens by the root of the block.
[[gnu::always_inline]] inline void rotate(Vec (&block)[kBlockVectors]) {
#pragma GCC unroll 8
  for (int v = 0; v < kBlockVectors; ++v) {
    const UnsignedVec bits = (UnsignedVec{} + kRotationSigns) >> (lane_numbers() + v * kLanes);
    block[v] = butterflies((Vec)((UnsignedVec)block[v] ^ (bits << 31)));
  }
#pragma GCC unroll 3
  for (int distance = 1; distance < kBlockVectors; distance *= 2) {
#pragma GCC unroll 8
    for (int v = 0; v < kBlockVectors; ++v) {
      if (v & distance) continue;
      const Vec sum = block[v] + block[v + distance];
      block[v + distance] = block[v] - block[v + distance];
      block[v] = sum;
    }
  }
}

// The mean of term(offset) over a row, in several chains so that no addition waits for another.
template <class Term>
[[gnu::always_inline]] inline float mean_of(int64_t width, Term term) {
  Vec sums[4] = {};
  for (int64_t at = 0; at < width; at += 4 * kLanes) {
#pragma GCC unroll 4
    for (int v = 0; v < 4; ++v) sums[v] += term(at + v * kLanes);
  }
  return fold<add>(sums[0] + sums[1] + (sums[2] + sums[3])) / width;
}

// Gives a function from an offset to that vector of the row's layer norm.
inline auto normed(const float* row, int64_t width, const Norm& norm) {
  const float mean = mean_of(width, [&](int64_t at) { return load(row + at); });
  const float variance = mean_of(width, [&](int64_t at) {
    const Vec centred = load(row + at) - mean;
    return centred * centred;
  });
  const float gain = 1 / __builtin_sqrtf(variance + norm.epsilon);
  const float *gains = norm.gains, *shifts = norm.shifts;
  return [=](int64_t at) {
    return (load(row + at) - mean) * gain * load(gains + at) + load(shifts + at);
  };
}

void normalise(float* row, int64_t width, const Norm& norm) {
  const auto value = normed(row, width, norm);
  for (int64_t at = 0; at < width; at += kLanes) store(row + at, value(at), kLanes);
}

template <class Value>
[[gnu::always_inline]] inline float quantise_values(const float* row, Value value, int64_t width,
                                                    uint8_t* bytes) {
  alignas(64) float rotated[kWidestToken];
  Vec peaks = splat(1e-12f);
  for (int64_t at = 0; at < width; at += kRotationBlock) {
    for (int line = 0; line < kRotationBlock; line += 16) prefetch(row, 4 * (width + at + line));
    Vec block[kBlockVectors], peak = {};
#pragma GCC unroll 8
    for (int v = 0; v < kBlockVectors; ++v) block[v] = value(at + v * kLanes);
    rotate(block);
#pragma GCC unroll 8
    for (int v = 0; v < kBlockVectors; ++v) {
      peak = v ? max(peak, magnitude(block[v])) : magnitude(block[v]);
      store(rotated + at + v * kLanes, block[v], kLanes);
    }
    peaks = max(peaks, peak);
  }
  const float peak = fold<max>(peaks), gain = 127 / peak;
  for (int64_t at = 0; at < width; at += kLanes) {
    store_low(bytes + at, (IntVec)(load(rotated + at) * gain + (kRounder + kByteZero)));
  }
  return peak / (127 * __builtin_sqrtf(kRotationBlock));
}

float quantise(const float* row, int64_t width, const Norm* norm, uint8_t* bytes) {
  if (norm) return quantise_values(row, normed(row, width, *norm), width, bytes);
  return quantise_values(row, [&](int64_t at) { return load(row + at); }, width, bytes);
}

template <Epilogue kEpilogue>
void linear_panel(const LinearTask& task) {
#if defined(__AMX_INT8__) || defined(TGIR_AMX_MODEL)
  const AmxTiles configured;
  constexpr int kRows = kAmxSide, kColumns = kAmxSide;
#else
  constexpr int kRows = kTileRows, kColumns = kTileColumns;
#endif
  const int64_t rows = task.rows, words = task.width / 4, stride = task.out_stride;
  const Word* right = reinterpret_cast<const Word*>(task.panel.weights);
  const float *scales = task.panel.scales, *biases = task.panel.biases;
  const int32_t* totals = task.panel.totals;
  // The weights come from memory once, so the next panel is fetched bit by bit during this one.
  const int64_t bytes = kPanel * task.width;
  const int64_t share = bytes / 64 / ((rows + kRows - 1) / kRows * (kPanel / kColumns)) + 1;
  int64_t fetched = 0;

  for (int64_t column = 0; column < kPanel; column += kColumns) {
    for (int64_t first = 0; first < rows; first += kRows) {
      for (int line = 0; line < share && fetched < bytes; ++line, fetched += 64) {
        prefetch<2>(right, task.panels_ahead * bytes + fetched);
      }
      const float* steps = task.steps + first;
      float* out = task.out + first * stride;
      const int64_t left_over = rows - first;
      const auto finish = [=](int row, int64_t at, IntVec sums) __attribute__((always_inline)) {
        if (row >= left_over) return;
        const Vec exact = to_floats(sums - kByteZero * load_words(totals + at));
        Vec y = exact * steps[row] * load(scales + at) + load(biases + at);
        if (kEpilogue == Epilogue::kAdd) y += load(out + row * stride + at);
        if (kEpilogue == Epilogue::kGelu) y = gelu(y, false);
        if (kEpilogue == Epilogue::kGeluTanh) y = gelu(y, true);
        store(out + row * stride + at, y, kLanes);
      };
      const Word* left = reinterpret_cast<const Word*>(task.bytes) + first * words;
#if defined(__AMX_INT8__) || defined(TGIR_AMX_MODEL)
      amx_tile(left, right, words, column, finish);
#else
      tile<dot_bytes, kTileVectors>(left, right, words, column, finish);
#endif
    }
  }
}

void linear(const LinearTask& task) {
  switch (task.epilogue) {
    case Epilogue::kStore:
      return linear_panel<Epilogue::kStore>(task);
    case Epilogue::kAdd:
      return linear_panel<Epilogue::kAdd>(task);
    case Epilogue::kGelu:
      return linear_panel<Epilogue::kGelu>(task);
    case Epilogue::kGeluTanh:
      return linear_panel<Epilogue::kGeluTanh>(task);
  }
}

}  // namespace
}  // namespace tgir::cpu
