// Integer matrix products, one tile of registers at a time.
//
// A word is 32 bits: four bytes or two shorts that follow each other along the summed axis. The
// left matrix is rows of words. The right one lies in strips of 16 columns, (strips, words, 16).
// The sums are exact, so they are the same on every path and in every tiling.
#pragma once

#include "cpu/simd/vector.h"
#include "cpu/simd_path.h"

#ifdef __ARM_FEATURE_DOTPROD
#include <arm_neon.h>
#endif

namespace tgir::cpu {
namespace {

using Word = int32_t __attribute__((may_alias));

// As many sums as the registers hold.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kTileRows = 6, kTileVectors = 4;
#elif defined(__AVXVNNI__)
constexpr int kTileRows = 6, kTileVectors = 2;
#else
constexpr int kTileRows = 5, kTileVectors = 2;
#endif
constexpr int kTileColumns = kTileVectors * kLanes;

// x86 multiplies unsigned by signed bytes, so there a left byte has this added.
#ifdef __AVX2__
constexpr int kByteZero = 128;
#else
constexpr int kByteZero = 0;
#endif

// VNNI is written in assembly, as GCC copies every sum on every step around the intrinsics.
#if defined(__AVX512VNNI__)
#define TGIR_VNNI(name) asm(name " %2, %1, %0" : "+v"(sums) : "v"(left), "v"(right))
#elif defined(__AVXVNNI__)
#define TGIR_VNNI(name) asm("%{vex%} " name " %2, %1, %0" : "+x"(sums) : "x"(left), "x"(right))
#endif

using UnsignedVec = uint32_t __attribute__((vector_size(4 * kLanes)));

// The signed field of `bits` that starts at bit `start` of each word.
inline IntVec field(IntVec words, int start, int bits) {
  return (IntVec)((UnsignedVec)words << (32 - start - bits)) >> (32 - bits);
}

inline IntVec dot_shorts(IntVec sums, IntVec left, IntVec right) {
#if defined(TGIR_VNNI)
  TGIR_VNNI("vpdpwssd");
#elif defined(__AVX512F__)
  sums += (IntVec)_mm512_madd_epi16((__m512i)left, (__m512i)right);
#elif defined(__AVX2__)
  sums += (IntVec)_mm256_madd_epi16((__m256i)left, (__m256i)right);
#else
  sums += field(left, 0, 16) * field(right, 0, 16) + field(left, 16, 16) * field(right, 16, 16);
#endif
  return sums;
}

// Without VNNI, x86 adds each pair of products in 16 bits: a pair of weights sums to at most 128.
inline IntVec dot_bytes(IntVec sums, IntVec left, IntVec right) {
#if defined(TGIR_VNNI)
  TGIR_VNNI("vpdpbusd");
#elif defined(__AVX512F__)
  const IntVec pairs = (IntVec)_mm512_maddubs_epi16((__m512i)left, (__m512i)right);
  sums = dot_shorts(sums, pairs, IntVec{} + 0x10001);
#elif defined(__AVX2__)
  const IntVec pairs = (IntVec)_mm256_maddubs_epi16((__m256i)left, (__m256i)right);
  sums = dot_shorts(sums, pairs, IntVec{} + 0x10001);
#elif defined(__ARM_FEATURE_DOTPROD)
  sums = (IntVec)vdotq_s32((int32x4_t)sums, (int8x16_t)left, (int8x16_t)right);
#else
  for (int start = 0; start < 32; start += 8)
    sums += field(left, start, 8) * field(right, start, 8);
#endif
  return sums;
}

inline IntVec load_words(const Word* from) {
  IntVec words;
  __builtin_memcpy(&words, from, sizeof words);
  return words;
}

// Calls finish(row, column, sums) for each vector of kTileRows rows and kVectors vectors of
// columns. `column` is a multiple of the tile's width.
template <IntVec (*dot)(IntVec, IntVec, IntVec), int kVectors, class Finish>
[[gnu::always_inline]] inline void tile(const Word* left, const Word* right, int64_t words,
                                        int64_t column, Finish finish) {
  const Word* strips[kVectors];
  IntVec sums[kTileRows][kVectors];
#pragma GCC unroll 4
  for (int v = 0; v < kVectors; ++v) {
    const int64_t first = column + v * kLanes;
    strips[v] = right + first / kStrip * words * kStrip + first % kStrip;
#pragma GCC unroll 6
    for (int r = 0; r < kTileRows; ++r) sums[r][v] = IntVec{};
  }
  for (int64_t word = 0; word < words; ++word) {
    IntVec theirs[kVectors];
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) theirs[v] = load_words(strips[v] + word * kStrip);
#pragma GCC unroll 6
    for (int r = 0; r < kTileRows; ++r) {
      const IntVec ours = IntVec{} + left[r * words + word];
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) sums[r][v] = dot(sums[r][v], ours, theirs[v]);
    }
  }
#pragma GCC unroll 6
  for (int r = 0; r < kTileRows; ++r) {
#pragma GCC unroll 4
    for (int v = 0; v < kVectors; ++v) finish(r, column + v * kLanes, sums[r][v]);
  }
}

inline Vec to_floats(IntVec values) { return __builtin_convertvector(values, Vec); }

// Adding this leaves the nearest integer, in two's complement, in a float's low bits.
constexpr float kRounder = 0x1.8p23f;

inline IntVec rounded_bits(Vec values) { return (IntVec)(values + kRounder); }

// Stores the low bits of each lane.
template <class Narrow>
inline void store_low(Narrow* to, IntVec values) {
#if defined(__AVX512F__)
  const auto packed = [=] {
    if constexpr (sizeof(Narrow) == 1)
      return _mm512_maskz_cvtepi32_epi8(0xffff, (__m512i)values);
    else
      return _mm512_maskz_cvtepi32_epi16(0xffff, (__m512i)values);
  }();
#elif defined(__AVX2__)
  const IntVec low = values & (sizeof(Narrow) == 1 ? 0xff : 0xffff);
  __m128i packed = _mm_packus_epi32(_mm256_castsi256_si128((__m256i)low),
                                    _mm256_extracti128_si256((__m256i)low, 1));
  if (sizeof(Narrow) == 1) packed = _mm_packus_epi16(packed, packed);
#else
  typedef Narrow Packed __attribute__((vector_size(sizeof(Narrow) * kLanes)));
  const Packed packed = __builtin_convertvector(values, Packed);
#endif
  __builtin_memcpy(to, &packed, sizeof(Narrow) * kLanes);
}

}  // namespace
}  // namespace tgir::cpu
