// Matching binary descriptors in both directions: the inner loop of verification.
//
// Counting bits is slow in vector registers, but looking up a table of 16 bytes is one instruction.
// So descriptors are cut into nibbles (groups of four bits). Each lane holds a nibble of one of the
// query's descriptors, and looks up its distance from the same nibble of the picture's descriptor.
//
// Two nibbles a and x at Hamming distance d, with parities p(a) and p(x), give the "half distance"
// (d + p(a) - p(x)) / 2, which is 0, 1 or 2. So small a number lets each byte of a table answer for
// two of the picture's descriptors, in its two halves, and lets six answers be added up before the
// halves must be parted. The parities are put back once for each pair, so the result is exact.
#pragma once

#include "cpu/simd/vector.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {
namespace {

inline uint64_t word_at(const uint8_t* bytes, int64_t word) {
  uint64_t bits;
  __builtin_memcpy(&bits, bytes + 8 * word, 8);
  return bits;
}

// A constant `kWords` unrolls the innermost loop. With 0, the task gives the length.
template <int kWords>
void match_by_counting_bits(const MutualTask& task) {
  const int64_t words = kWords ? kWords : task.bytes / 8;
  for (int row = 0; row < task.query_cells; ++row) task.forward[row] = INT32_MAX;
  for (int cell = 0; cell < task.cells; ++cell) {
    const uint8_t* theirs = task.picture + cell * task.bytes;
    int32_t least = INT32_MAX;
    for (int row = 0; row < task.query_cells; ++row) {
      int32_t distance = task.penalties[cell * task.penalty_stride + row];
      for (int64_t word = 0; word < words; ++word) {
        const uint64_t ours = word_at(task.query + row * task.bytes, word);
        distance += __builtin_popcountll(ours ^ word_at(theirs, word));
      }
      const int32_t forth = distance << 16 | cell, back = distance << 16 | row;
      task.forward[row] = forth < task.forward[row] ? forth : task.forward[row];
      least = back < least ? back : least;
    }
    task.backward[cell] = least;
  }
}

#ifdef __AVX2__
using ByteVec = uint8_t __attribute__((vector_size(4 * kLanes), may_alias));
using ShortVec = uint16_t __attribute__((vector_size(4 * kLanes), may_alias));
constexpr int kShorts = 2 * kLanes, kNibbles = 2 * kNibbleBytes;

// Row a + 16 * b holds the half distances of each nibble from a, plus 16 times those from b.
struct HalfDistances {
  constexpr HalfDistances() {
    const auto half = [](int a, int x) {
      return (__builtin_popcount(a ^ x) + __builtin_parity(a) - __builtin_parity(x)) / 2;
    };
    for (int row = 0; row < 256; ++row) {
      for (int x = 0; x < 16; ++x) bytes[16 * row + x] = half(row % 16, x) + 16 * half(row / 16, x);
    }
  }
  alignas(64) uint8_t bytes[256 * 16] = {};
};
constexpr HalfDistances kHalfDistances;

inline ByteVec table_at(int offset) {
  const auto row = _mm_load_si128(reinterpret_cast<const __m128i*>(kHalfDistances.bytes + offset));
#ifdef __AVX512F__
  return (ByteVec)_mm512_maskz_broadcast_i32x4(0xffff, row);
#else
  return (ByteVec)_mm256_broadcastsi128_si256(row);
#endif
}

inline ByteVec look_up(ByteVec table, ByteVec nibbles) {
#ifdef __AVX512F__
  return (ByteVec)_mm512_shuffle_epi8((__m512i)table, (__m512i)nibbles);
#else
  return (ByteVec)_mm256_shuffle_epi8((__m256i)table, (__m256i)nibbles);
#endif
}

inline ShortVec lower(ShortVec a, ShortVec b) { return a < b ? a : b; }

// Keeps the compiler from regrouping sums, which would need more registers than there are.
template <class V>
void settle(V& value) {
  asm("" : "+v"(value));
}

// Returns the distance times 65,536, plus the query's cell, for the least of some tagged distances.
// Each has its cell's number over 16 as its tag, and the remainder as its lane.
inline int32_t least_of(ShortVec tagged) {
  uint32_t least = UINT32_MAX;
  for (int part = 0; part < kShorts / 8; ++part) {
    __m128i eight;
    __builtin_memcpy(&eight, reinterpret_cast<const uint16_t*>(&tagged) + 8 * part, sizeof eight);
    const uint32_t found = _mm_cvtsi128_si32(_mm_minpos_epu16(eight));
    const uint32_t key = (found & 0xffff) << 4 | part % 2 * 8 | found >> 16;
    least = key < least ? key : least;
  }
  return (least >> (kTagBits + 4)) << 16 | (least & 0xff);
}

// Matches two of the picture's cells, which may be the same one, with all of the query's.
// `forward` keeps each query cell's least distance, tagged with the picture's cell.
inline void match_two_cells(const MutualTask& task, const int (&cells)[2], ShortVec* forward) {
  constexpr int kVectors = 4, kSummed = 6, kAcross = kQueryBlock / sizeof(ByteVec);
  const uint8_t *first = task.picture + cells[0] * kNibbleBytes,
                *second = task.picture + cells[1] * kNibbleBytes;
  uint16_t tables[kNibbles];
  for (int at = 0; at < kNibbleBytes; ++at) {
    tables[at] = 16 * uint8_t((first[at] & 0x0f) | second[at] << 4);
    tables[kNibbleBytes + at] = 16 * uint8_t(first[at] >> 4 | (second[at] & 0xf0));
  }
  const int parities[] = {odd_nibbles(first), odd_nibbles(second)};
  ShortVec backward[] = {~ShortVec{}, ~ShortVec{}};

  for (int start = 0; start < kAcross; start += kVectors) {
    const ByteVec* nibbles = reinterpret_cast<const ByteVec*>(task.nibbles) + start;
    ByteVec both[kVectors] = {}, highs[kVectors] = {};
#pragma GCC unroll 1
    for (int at = 0; at < kNibbles; at += kSummed) {
      ByteVec sums[kVectors] = {};
#pragma GCC unroll 6
      for (int step = 0; step < kSummed; ++step, nibbles += kAcross) {
        const ByteVec table = table_at(tables[at + step]);
#pragma GCC unroll 4
        for (int v = 0; v < kVectors; ++v) settle(sums[v] += look_up(table, nibbles[v]));
      }
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) both[v] += sums[v], highs[v] += sums[v] >> 4;
    }

#pragma GCC unroll 2
    for (int side = 0; side < 2; ++side) {
      const uint16_t own = cells[side] % kTags - kTags * parities[side];
      const auto* offsets =
          reinterpret_cast<const ShortVec*>(task.offsets + cells[side] * kQueryBlock);
#pragma GCC unroll 4
      for (int v = 0; v < kVectors; ++v) {
        // The sum of whole bytes has wrapped round, but the first cell's part of it fits in one.
        const auto halves = (ShortVec)(side ? highs[v] : both[v] - (highs[v] << 4));
#pragma GCC unroll 2
        for (int odd = 0; odd < 2; ++odd) {
          const int at = start + v + odd * kAcross;
          const ShortVec tagged = (odd ? halves >> 8 : halves & 0xff) * (2 * kTags) + offsets[at];
          backward[side] = lower(backward[side], tagged);
          forward[at] = lower(forward[at], tagged + own);
        }
      }
    }
  }
  for (int side = 0; side < 2; ++side) {
    task.backward[cells[side]] = least_of(backward[side]) - (parities[side] << 16);
  }
}

void match_by_nibbles(const MutualTask& task) {
  for (int row = 0; row < kQueryBlock; ++row) task.forward[row] = INT32_MAX;
  // A tag tells only so many cells apart, so they are matched in runs.
  for (int start = 0; start < task.cells; start += kTags) {
    ShortVec forward[kQueryBlock / kShorts];
    for (ShortVec& each : forward) each = ~ShortVec{};
    for (int cell = start; cell < start + kTags && cell < task.cells; cell += 2) {
      match_two_cells(task, {cell, cell + 1 < task.cells ? cell + 1 : cell}, forward);
    }
    uint16_t least[kQueryBlock];
    __builtin_memcpy(least, forward, sizeof least);
    for (int row = 0; row < kQueryBlock; ++row) {
      const int32_t tagged = least[row] - (row >> 4);  // This takes off the query cell's own tag.
      const int32_t key = (tagged >> kTagBits) << 16 | (start + (tagged & (kTags - 1)));
      task.forward[row] = key < task.forward[row] ? key : task.forward[row];
    }
  }
}
#endif

void match_mutually(const MutualTask& task) {
  if (task.bytes != kNibbleBytes) return match_by_counting_bits<0>(task);
#ifdef __AVX2__
  match_by_nibbles(task);
#else
  match_by_counting_bits<kNibbleBytes / 8>(task);
#endif
}

}  // namespace
}  // namespace tgir::cpu
