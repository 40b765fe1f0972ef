// Each picture's best region for a query: int8 queries against two-bit codes, read where they lie.
//
// The sums are exact integers, and only multiplications follow, so all paths give the same bits.
// Short regions would spend most of their time on sums across lanes. So kLanes regions share one
// tree of such sums, which leaves a region in each lane.
#pragma once

#include "cpu/simd/reduce.h"
#include "cpu/simd/tile.h"

namespace tgir::cpu {
namespace {

constexpr int kVectorBytes = sizeof(IntVec);

// How much of a vector one region's codes fill.
enum class RegionSize { kHalfVector, kOneVector, kAny };

inline IntVec load_packed(const void* from) {
  IntVec bytes;
  __builtin_memcpy(&bytes, from, sizeof bytes);
  return bytes;
}

// Adds the products of one vector of codes with the query's values, which come in four planes.
TGIR_INLINE inline IntVec dot_codes(IntVec sums, IntVec codes,
                                    const IntVec (&query)[kCodesPerByte]) {
#if defined(__AVX2__) && !defined(TGIR_VNNI)
  // Products this small can be added in 16 bits, and widened once for all the planes. Planes 1 and
  // 3 are multiplied where they lie in their half bytes, four times too large, which spares a
  // shift.
  using ShortVec = int16_t __attribute__((vector_size(kVectorBytes)));
  const auto pairs = [](IntVec left, IntVec right) {
#ifdef __AVX512F__
    return (ShortVec)_mm512_maddubs_epi16((__m512i)left, (__m512i)right);
#else
    return (ShortVec)_mm256_maddubs_epi16((__m256i)left, (__m256i)right);
#endif
  };
  const IntVec upper = codes >> 4;
  const ShortVec evens = pairs(codes & 0x03030303, query[0]) + pairs(upper & 0x03030303, query[2]);
  const ShortVec odds = pairs(codes & 0x0c0c0c0c, query[1]) + pairs(upper & 0x0c0c0c0c, query[3]);
  return dot_shorts(sums, (IntVec)(evens + (odds >> 2)), IntVec{} + 0x10001);
#else
  for (int at = 0; at < kCodesPerByte; ++at) {
    sums = dot_bytes(sums, (codes >> (2 * at)) & 0x03030303, query[at]);
  }
  return sums;
#endif
}

// `fold_pairs` moves lanes as floats. This adds them as the integers that they are.
inline Vec add_integers(Vec a, Vec b) { return (Vec)((IntVec)a + (IntVec)b); }

template <RegionSize kSize>
class RegionScorer {
 public:
  explicit RegionScorer(const RegionTask& task) : task_(task) {
    for (int at = 0; at < kCodesPerByte; ++at) {
      const int8_t* plane = task.query + at * task.plane_stride;
      first_[at] = load_packed(plane);
      if (kSize == RegionSize::kHalfVector) {  // The upper lanes serve a second region.
        constexpr int kHalf = kVectorBytes / 2;
        __builtin_memcpy(reinterpret_cast<char*>(&first_[at]) + kHalf, plane, kHalf);
      }
    }
  }

  // The dot products of kRegions regions, each spread over kLanes / kRegions lanes.
  template <int kRegions>
  TGIR_INLINE IntVec dots(const uint8_t* codes) const {
    if constexpr (kRegions > (kSize == RegionSize::kHalfVector ? 2 : 1)) {
      const IntVec lower = dots<kRegions / 2>(codes);
      const IntVec upper = dots<kRegions / 2>(codes + kRegions / 2 * task_.bytes);
#if defined(__AVX2__) && !defined(__AVX512F__)
      // AVX2 is slow to cross a vector's halves, so they are added last. Before that, a half's sums
      // are at most 16 * 4 * 3 * 127, and can be packed into 16 bits.
      if constexpr (kSize == RegionSize::kOneVector) {
        const __m256i a = (__m256i)lower, b = (__m256i)upper;
        if (kRegions < kLanes) {
          return dot_shorts(IntVec{}, (IntVec)_mm256_packs_epi32(a, b), IntVec{} + 0x10001);
        }
        return (IntVec)_mm256_blend_epi32(a, b, 0xf0) +
               (IntVec)_mm256_permute2x128_si256(a, b, 0x21);
      }
#endif
      return (IntVec)fold_pairs<add_integers>((Vec)lower, (Vec)upper);
    } else {
      prefetch(codes, kBytesAhead);
      IntVec sums = dot_codes(IntVec{}, load_packed(codes), first_);
      if constexpr (kSize == RegionSize::kAny) {
        for (int64_t byte = kVectorBytes; byte < task_.bytes; byte += kVectorBytes) {
          IntVec query[kCodesPerByte];
          for (int at = 0; at < kCodesPerByte; ++at) {
            query[at] = load_packed(task_.query + at * task_.plane_stride + byte);
          }
          prefetch(codes, kBytesAhead + byte);
          sums = dot_codes(sums, load_packed(codes + byte), query);
        }
      }
      return sums;
    }
  }

 private:
  const RegionTask& task_;
  IntVec first_[kCodesPerByte];  // the query's first vector in each plane, kept in registers
};

template <RegionSize kSize>
bool match_regions_sized(const RegionTask task) {
  const RegionScorer<kSize> scorer(task);
  const Vec lowest = splat(-__builtin_inff()), lanes = to_floats(lane_numbers());
  FiniteCheck check;
  for (int64_t picture = 0; picture < task.pictures; ++picture) {
    Vec best = lowest, best_at = {};
    for_each_vector(task.regions, [&](int64_t first, int count) TGIR_INLINE {
      const int64_t row = picture * task.regions + first;
      const IntVec dots = scorer.template dots<kLanes>(task.codes + row * task.bytes);
      const Vec scales = load(task.scales + row, count);
      // A level is code - 1.5, so twice the sum over the levels is a whole number.
      Vec scores = to_floats(2 * dots - 3 * task.query_total) * scales;
      check.see(scales);
      if (count < kLanes) scores = lanes_below(count) ? scores : lowest;
      best_at = scores > best ? splat(static_cast<float>(first)) : best_at;
      best = max(scores, best);
    });
    const float top = fold<max>(best);
    const Vec candidates = best == top ? best_at + lanes : splat(kMostRegions);
    task.best[picture] = top * task.half_step;
    task.best_region[picture] = static_cast<int32_t>(fold<min>(candidates));
  }
  return check.passed() && are_finite(task.best, task.pictures);
}

bool match_regions(const RegionTask& task) {
  if (2 * task.bytes == kVectorBytes) return match_regions_sized<RegionSize::kHalfVector>(task);
  if (task.bytes <= kVectorBytes) return match_regions_sized<RegionSize::kOneVector>(task);
  return match_regions_sized<RegionSize::kAny>(task);
}

}  // namespace
}  // namespace tgir::cpu
