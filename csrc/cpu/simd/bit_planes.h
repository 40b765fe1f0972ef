// Adding up bit planes with carry-save adders (the Harley-Seal method), for a block of pictures.
//
// A plane has one bit for each picture of the block. The totals are bit-sliced too: their plane b
// holds bit b of every picture's total. So one logical instruction works on hundreds of pictures.
#pragma once

#include "cpu/simd/vector.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {
namespace {

// Adds 2^kDepth planes to the lowest kDepth bits of the totals, and returns what is carried out.
template <int kDepth>
[[gnu::always_inline]] inline IntVec carry_of(const uint8_t* block, const PlaneTerm* terms,
                                              int64_t ahead, IntVec* totals) {
  if constexpr (kDepth == 0) {
    IntVec plane;
    __builtin_memcpy(&plane, block + terms->offset, sizeof plane);
    prefetch<2>(block + terms->offset, ahead);
    return plane ^ terms->flip;
  } else {
    const IntVec a = carry_of<kDepth - 1>(block, terms, ahead, totals);
    const IntVec b = carry_of<kDepth - 1>(block, terms + (1 << (kDepth - 1)), ahead, totals);
    const IntVec old = totals[kDepth - 1], differ = old ^ a;
    totals[kDepth - 1] = differ ^ b;
    return (old & a) | (differ & b);
  }
}

// Adds as many whole groups of 2^kDepth planes as there are, and returns the first term left over.
template <int kDepth>
const PlaneTerm* add_groups(const uint8_t* block, const PlaneTerm* terms, const PlaneTerm* end,
                            int64_t ahead, IntVec* totals, int bits) {
  if (end - terms < 1 << kDepth) return terms;
  IntVec low[kDepth + 1];  // These stay in registers.
  for (int bit = 0; bit < kDepth; ++bit) low[bit] = totals[bit];
  for (; end - terms >= 1 << kDepth; terms += 1 << kDepth) {
    IntVec carry = carry_of<kDepth>(block, terms, ahead, low);
    for (int bit = kDepth; bit < bits; ++bit) {
      const IntVec old = totals[bit];
      totals[bit] = old ^ carry, carry &= old;
    }
  }
  for (int bit = 0; bit < kDepth; ++bit) totals[bit] = low[bit];
  return terms;
}

void add_planes(const PlaneTask& task) {
  for (int start = 0; start < kPlaneBytes; start += sizeof(IntVec)) {
    IntVec totals[kTotalBits];
    for (int bit = 0; bit < task.bits; ++bit) totals[bit] = IntVec{};
    const uint8_t* block = task.block + start;
    const PlaneTerm* terms = task.terms;
    for (int level = 0; level < kPlaneLevels; ++level) {
      const PlaneTerm* end = terms + task.counts[level];
      const int bits = task.bits - level;
      terms = add_groups<5>(block, terms, end, task.ahead, totals + level, bits);
      terms = add_groups<2>(block, terms, end, task.ahead, totals + level, bits);
      terms = add_groups<0>(block, terms, end, task.ahead, totals + level, bits);
    }
    for (int bit = 0; bit < task.bits; ++bit) {
      __builtin_memcpy(task.totals + bit * kPlaneBytes + start, totals + bit, sizeof(IntVec));
    }
  }
}

}  // namespace
}  // namespace tgir::cpu
