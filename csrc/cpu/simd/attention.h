// One head of attention, with both products in int16.
//
// A query or key is scaled to the length kLongest, so by Cauchy-Schwarz no score overflows. A row
// of shares sums to kLongest, and a channel of values peaks at it, so no mix does either.
#pragma once

#include "cpu/simd/linear.h"

namespace tgir::cpu {
namespace {

constexpr float kLongest = 32760;
constexpr int kHeadVectors = kPanel / kLanes, kHeadWords = kPanel / 2;

// Writes kHeadWords, and returns what a step of them is worth.
inline float to_shorts(const float* row, Word* words) {
  Vec squares = {};
  for (int at = 0; at < kPanel; at += kLanes) squares += load(row + at) * load(row + at);
  const float step = __builtin_sqrtf(fold<add>(squares) + 1e-30f) / kLongest, gain = 1 / step;
  for (int at = 0; at < kPanel; at += kLanes) {
    store_low(reinterpret_cast<int16_t*>(words) + at, rounded_bits(load(row + at) * gain));
  }
  return step;
}

// As a right matrix whose columns are the keys.
inline void pack_keys(const float* keys, int64_t tokens, int64_t padded, Word* packed,
                      float* steps) {
  for (int64_t first = 0; first < padded; first += kStrip) {
    alignas(64) Word strip[kStrip][kHeadWords] = {};
    for (int64_t key = first; key < first + kStrip; ++key) {
      steps[key] = key < tokens ? to_shorts(keys + key * kPanel, strip[key - first]) : 0;
    }
    for (int key = 0; key < kStrip; key += kLanes) {
      for (int word = 0; word < kHeadWords; word += kLanes) {
        transpose_square(&strip[key][word], kHeadWords,
                         packed + first * kHeadWords + word * kStrip + key, kStrip);
      }
    }
  }
}

// As a right matrix whose columns are the channels.
inline void pack_values(const float* values, int64_t tokens, int64_t padded, Word* packed,
                        float* steps) {
  Vec peaks[kHeadVectors] = {};
  for (int64_t token = 0; token < tokens; ++token) {
    for (int v = 0; v < kHeadVectors; ++v) {
      peaks[v] = max(peaks[v], magnitude(load(values + token * kPanel + v * kLanes)));
    }
  }
  for (int at = 0; at < kPanel; at += kLanes) {
    const Vec peak = peaks[at / kLanes] + 1e-20f, gain = kLongest / peak;
    store(steps + at, peak / (kLongest * kLongest), kLanes);
    const auto bits = [&](int64_t token) {
      const Vec value = token < tokens ? load(values + token * kPanel + at) : Vec{};
      return (UnsignedVec)rounded_bits(value * gain);
    };
    Word* strip = packed + at / kStrip * (padded / 2) * kStrip + at % kStrip;
    for (int64_t token = 0; token < padded; token += 2) {
      const UnsignedVec pair = (bits(token) & 0xffff) | bits(token + 1) << 16;
      __builtin_memcpy(strip + token / 2 * kStrip, &pair, sizeof pair);
    }
  }
}

void attend(const AttentionTask& task) {
  const int64_t tokens = task.tokens, padded = (tokens + kStrip - 1) / kStrip * kStrip;
  Word *keys = reinterpret_cast<Word*>(task.scratch), *values = keys + padded * kHeadWords;
  float* key_steps = task.scratch + 2 * padded * kHeadWords;
  float *padding = key_steps + padded, *scores = padding + padded;
  Word* shares = reinterpret_cast<Word*>(scores + kTileRows * padded);
  alignas(64) float value_steps[kPanel];
  pack_keys(task.keys, tokens, padded, keys, key_steps);
  pack_values(task.values, tokens, padded, values, value_steps);
  for (int64_t key = 0; key < padded; ++key) padding[key] = key < tokens ? 0 : -__builtin_inff();

  for (int64_t first = 0; first < tokens; first += kTileRows) {
    // A last tile repeats the last query, and so writes the last row again.
    const auto token = [=](int row) { return first + row < tokens ? first + row : tokens - 1; };
    alignas(64) Word queries[kTileRows][kHeadWords];
    float sharpness[kTileRows];
    for (int row = 0; row < kTileRows; ++row) {
      constexpr float kLog2eOverRootOfHead = 1.44269504f / 8;
      sharpness[row] =
          kLog2eOverRootOfHead * to_shorts(task.queries + token(row) * kPanel, queries[row]);
    }
    const auto score = [=](int row, int64_t key, IntVec sums) __attribute__((always_inline)) {
      const Vec scaled = to_floats(sums) * load(key_steps + key) + load(padding + key);
      store(scores + row * padded + key, scaled, kLanes);
    };
    int64_t key = 0;
    for (; key + kTileColumns <= padded; key += kTileColumns) {
      tile<dot_shorts, kTileVectors>(queries[0], keys, kHeadWords, key, score);
    }
    for (; key < padded; key += kLanes)
      tile<dot_shorts, 1>(queries[0], keys, kHeadWords, key, score);

    // The rows go side by side, so that none waits for its own maximum or sum.
    const auto sweep = [&](auto visit) __attribute__((always_inline)) {
      for (int64_t at = 0; at < padded; at += kLanes) {
#pragma GCC unroll 6
        for (int row = 0; row < kTileRows; ++row) visit(row, row * padded + at);
      }
    };
    Vec tops[kTileRows], sums[kTileRows] = {};
    for (int row = 0; row < kTileRows; ++row) tops[row] = load(scores + row * padded);
    sweep([&](int row, int64_t at) { tops[row] = max(tops[row], load(scores + at)); });
    for (Vec& top : tops) top = splat(fold<max>(top));
    sweep([&](int row, int64_t at) {
      const Vec weight = quick_exp2((load(scores + at) - tops[row]) * sharpness[row]);
      sums[row] += weight;
      store(scores + at, weight, kLanes);
    });
    for (Vec& sum : sums) sum = splat(kLongest / fold<add>(sum));
    sweep([&](int row, int64_t at) {
      store_low(reinterpret_cast<int16_t*>(shares) + at,
                rounded_bits(load(scores + at) * sums[row]));
    });

    float* out = task.out;
    const int64_t stride = task.out_stride;
    const auto mix = [&](int row, int64_t at, IntVec mixed) __attribute__((always_inline)) {
      store(out + token(row) * stride + at, to_floats(mixed) * load(value_steps + at), kLanes);
    };
    for (int64_t channel = 0; channel < kPanel; channel += kTileColumns) {
      tile<dot_shorts, kTileVectors>(shares, values, padded / 2, channel, mix);
    }
  }
}

}  // namespace
}  // namespace tgir::cpu
