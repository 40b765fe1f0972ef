// A vector of floats as wide as the compiler's target allows, with its loads and stores.
#pragma once

#include <cstdint>

#ifdef __AVX2__
#include <immintrin.h>
#endif

namespace tgir::cpu {
namespace {

#if defined(__AVX512F__)
constexpr int kLanes = 16;
#elif defined(__AVX2__)
constexpr int kLanes = 8;
#else
constexpr int kLanes = 4;
#endif

using Half = uint16_t;
using Vec = float __attribute__((vector_size(4 * kLanes)));
using IntVec = int32_t __attribute__((vector_size(4 * kLanes)));

inline Vec splat(float value) { return value - Vec{}; }
inline Vec max(Vec a, Vec b) { return a > b ? a : b; }
inline Vec min(Vec a, Vec b) { return a < b ? a : b; }
inline Vec add(Vec a, Vec b) { return a + b; }
inline Vec magnitude(Vec v) { return (Vec)((IntVec)v & 0x7fffffff); }

inline IntVec lane_numbers() {
  static constexpr int32_t kIndices[] = {0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15};
  IntVec indices;
  __builtin_memcpy(&indices, kIndices, sizeof indices);
  return indices;
}

inline IntVec lanes_below(int count) { return lane_numbers() < count; }

inline Vec load(const float* from) {
  Vec v;
  __builtin_memcpy(&v, from, sizeof v);
  return v;
}

inline Vec load(const Half* from) {
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, _mm256_loadu_si256(reinterpret_cast<const __m256i*>(from)));
#elif defined(__AVX2__)
  return _mm256_cvtph_ps(_mm_loadu_si128(reinterpret_cast<const __m128i*>(from)));
#else
  const IntVec half = {from[0], from[1], from[2], from[3]};
  const IntVec magnitude = half & 0x7fff, exponent = half & 0x7c00;
  const IntVec normal = (magnitude << 13) + ((127 - 15) << 23);
  const IntVec subnormal = (IntVec)(__builtin_convertvector(magnitude, Vec) * 0x1p-24f);
  const IntVec bits = exponent == 0 ? subnormal : exponent == 0x7c00 ? normal | 0x7f800000 : normal;
  return (half & 0x8000) != 0 ? -(Vec)bits : (Vec)bits;
#endif
}

// `count` elements that lie `stride` apart. The other lanes are zero.
template <class T>
Vec gather(const T* from, int64_t stride, int count) {
  T elements[kLanes] = {};
  for (int lane = 0; lane < kLanes; ++lane) {
    if (lane < count) elements[lane] = from[lane * stride];
  }
  return load(elements);
}

// The first `count` elements, touching no memory past them. The other lanes are zero.
inline Vec load(const float* from, int count) {
  if (count == kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_loadu_ps((1u << count) - 1, from);
#elif defined(__AVX2__)
  return _mm256_maskload_ps(from, (__m256i)lanes_below(count));
#else
  return gather(from, 1, count);
#endif
}

inline Vec load(const Half* from, int count) {
  if (count == kLanes) return load(from);
#if defined(__AVX512F__)
  return _mm512_maskz_cvtph_ps(0xffff, _mm256_maskz_loadu_epi16((1u << count) - 1, from));
#else
  return gather(from, 1, count);
#endif
}

inline void store(float* to, Vec v, int count) {
  if (count == kLanes) {
    __builtin_memcpy(to, &v, sizeof v);
  } else {
    for (int lane = 0; lane < count; ++lane) to[lane] = v[lane];
  }
}

// Combines all lanes into one, by halving.
template <Vec (*combine)(Vec, Vec)>
float fold(Vec v) {
#if defined(__AVX512F__)
  v = combine(v, _mm512_maskz_shuffle_f32x4(0xffff, v, v, 0b01001110));
  v = combine(v, _mm512_maskz_shuffle_f32x4(0xffff, v, v, 0b10110001));
  v = combine(v, _mm512_maskz_permute_ps(0xffff, v, 0b01001110));
#elif defined(__AVX2__)
  v = combine(v, _mm256_permute2f128_ps(v, v, 1));
  v = combine(v, _mm256_permute_ps(v, 0b01001110));
#else
  v = combine(v, Vec{v[2], v[3], v[0], v[1]});
#endif
  return combine(v, splat(v[1]))[0];
}

// Combines neighbouring lanes: a's pairs fill the lower half, and b's the upper.
template <Vec (*combine)(Vec, Vec)>
Vec fold_pairs(Vec a, Vec b) {
#if defined(__AVX512F__)
  const IntVec even = {0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 20, 22, 24, 26, 28, 30};
  return combine(_mm512_permutex2var_ps(a, (__m512i)even, b),
                 _mm512_permutex2var_ps(a, (__m512i)(even + 1), b));
#elif defined(__AVX2__)
  const Vec mixed = combine(_mm256_shuffle_ps(a, b, 0x88), _mm256_shuffle_ps(a, b, 0xdd));
  return (Vec)_mm256_permute4x64_pd((__m256d)mixed, 0xd8);
#else
  return combine(Vec{a[0], a[2], b[0], b[2]}, Vec{a[1], a[3], b[1], b[3]});
#endif
}

// The processor's own prefetcher loses its way among several streams. The address may lie outside
// any array, so it is not made by pointer arithmetic.
template <int kLocality = 3>
inline void prefetch(const void* base, int64_t bytes) {
  const uintptr_t address = reinterpret_cast<uintptr_t>(base) + bytes;
  __builtin_prefetch(reinterpret_cast<const void*>(address), 0, kLocality);
}

inline Vec even(Vec a, Vec) { return a; }
inline Vec odd(Vec, Vec b) { return b; }

// Rows of kLanes 32-bit elements become columns. Strides are in elements.
inline void transpose_square(const void* from, int64_t from_stride, void* to, int64_t to_stride) {
  Vec rows[kLanes], next[kLanes];
#pragma GCC unroll 16
  for (int r = 0; r < kLanes; ++r)
    rows[r] = load(static_cast<const float*>(from) + r * from_stride);
#pragma GCC unroll 4
  for (int round = 1; round < kLanes; round *= 2) {
#pragma GCC unroll 8
    for (int r = 0; r < kLanes / 2; ++r) {
      next[r] = fold_pairs<even>(rows[2 * r], rows[2 * r + 1]);
      next[r + kLanes / 2] = fold_pairs<odd>(rows[2 * r], rows[2 * r + 1]);
    }
#pragma GCC unroll 16
    for (int r = 0; r < kLanes; ++r) rows[r] = next[r];
  }
#pragma GCC unroll 16
  for (int r = 0; r < kLanes; ++r) store(static_cast<float*>(to) + r * to_stride, rows[r], kLanes);
}

// Calls body(offset, count) for each vector of a run. Inlining makes the full ones' count constant.
template <class Body>
[[gnu::always_inline]] inline void for_each_vector(int64_t length, Body body) {
  int64_t offset = 0;
  for (; offset + kLanes <= length; offset += kLanes) body(offset, kLanes);
  if (offset < length) body(offset, static_cast<int>(length - offset));
}

}  // namespace
}  // namespace tgir::cpu
