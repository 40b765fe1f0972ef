// The loops that compare one query with a run of gallery pictures.
#pragma once

#include "cpu/simd/tile.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {
namespace {

template <class T>
float squared_length(const T* row, int64_t width) {
  Vec sum = {};
  for_each_vector(width, [&](int64_t at, int count) {
    const Vec values = load(row + at, count);
    sum += values * values;
  });
  return fold<add>(sum);
}

// Twelve sums and their operands fill AVX2's sixteen registers.
constexpr int kQueryRows = 4, kGalleryRows = 3;

// Rows past the last repeat it, which changes no minimum and keeps the loop free of branches.
template <int kRows, class T>
void point_at_rows(const T* first, int64_t from, int64_t rows, int64_t width, const T** pointers) {
  for (int row = 0; row < kRows; ++row) {
    pointers[row] = first + (from + row < rows ? from + row : rows - 1) * width;
  }
}

template <class T>
void match_picture(const PatchTask& task, const T* patches, float* squares, int32_t* nearest) {
  const int64_t width = task.width;
  for (int64_t first = 0; first < task.patches; first += kGalleryRows) {
    const T* theirs[kGalleryRows];
    point_at_rows<kGalleryRows>(patches, first, task.patches, width, theirs);
    float lengths[kGalleryRows];
    for (int g = 0; g < kGalleryRows; ++g) lengths[g] = squared_length(theirs[g], width);

    for (int64_t from = 0; from < task.query_patches; from += kQueryRows) {
      const float* ours[kQueryRows];
      point_at_rows<kQueryRows>(task.query, from, task.query_patches, width, ours);
      Vec dots[kQueryRows][kGalleryRows] = {};
      for_each_vector(width, [&](int64_t at, int count) __attribute__((always_inline)) {
        Vec values[kGalleryRows];
        for (int g = 0; g < kGalleryRows; ++g) values[g] = load(theirs[g] + at, count);
        for (int q = 0; q < kQueryRows; ++q) {
          const Vec query = load(ours[q] + at, count);
          for (int g = 0; g < kGalleryRows; ++g) dots[q][g] += query * values[g];
        }
      });
      float sums[kQueryRows][kGalleryRows];
      for (int q = 0; q < kQueryRows; ++q) {
        for (int g = 0; g < kGalleryRows; ++g) sums[q][g] = fold<add>(dots[q][g]);
      }
      for (int q = 0; q < kQueryRows && from + q < task.query_patches; ++q) {
        for (int g = 0; g < kGalleryRows && first + g < task.patches; ++g) {
          const float square = task.query_lengths[from + q] + lengths[g] - 2 * sums[q][g];
          // square - square is 0 unless it is not finite. Then NaN is kept, to be reported.
          if (first + g == 0 || square < squares[from + q] || square - square != 0) {
            squares[from + q] = square + (square - square);
            nearest[from + q] = static_cast<int32_t>(first + g);
          }
        }
      }
    }
  }
}

void match_patches(const PatchTask& task, int64_t picture, float* squares, int32_t* nearest) {
  const int64_t offset = picture * task.patches * task.width;
  if (task.dtype == Dtype::kFloat16) {
    match_picture(task, static_cast<const Half*>(task.gallery) + offset, squares, nearest);
  } else {
    match_picture(task, static_cast<const float*>(task.gallery) + offset, squares, nearest);
  }
}

// A high half stays where it is, so its differences come out sixteen times too large.
inline int32_t code_distance(const uint8_t* query, const uint8_t* code, int64_t bytes) {
  int64_t at = 0, total = 0;
#ifdef __AVX2__
  const __m256i low_half = _mm256_set1_epi8(0x0f);
  __m256i lows = {}, highs = {};
  for (; at + 32 <= bytes; at += 32) {
    const __m256i a = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(query + at));
    const __m256i b = _mm256_loadu_si256(reinterpret_cast<const __m256i*>(code + at));
    lows += _mm256_sad_epu8(a & low_half, b & low_half);
    highs += _mm256_sad_epu8(a & ~low_half, b & ~low_half);
  }
  const __m256i sums = lows + (highs >> 4);
  total = sums[0] + sums[1] + sums[2] + sums[3];
#endif
  // In this form, compilers use their processor's own sum of absolute differences.
  int rest_low = 0, rest_high = 0;
  for (; at < bytes; ++at) {
    rest_low += __builtin_abs(uint8_t(query[at] & 0x0f) - uint8_t(code[at] & 0x0f));
    rest_high += __builtin_abs(uint8_t(query[at] & 0xf0) - uint8_t(code[at] & 0xf0));
  }
  return static_cast<int32_t>(total + rest_low + rest_high / 16);
}

void city_block(const uint8_t* query, const uint8_t* codes, int64_t count, int64_t bytes,
                int32_t* out) {
  for (int64_t row = 0; row < count; ++row) {
    out[row] = code_distance(query, codes + row * bytes, bytes);
  }
}

// A constant `kWords` unrolls the innermost loop. With 0, the task gives the length.
template <int kWords>
void match_cells_of(const CellTask& task, const uint8_t* cells, int32_t* distances,
                    int32_t* nearest) {
  const int64_t words = kWords ? kWords : task.bytes / 8;
  for (int64_t row = 0; row < task.query_cells; ++row) {
    const uint8_t* query = task.query + row * task.bytes;
    uint64_t least = ~uint64_t{0};  // the distance, then the cell's number
    for (int64_t cell = 0; cell < task.cells; ++cell) {
      uint64_t distance = 0;
      for (int64_t word = 0; word < words; ++word) {
        uint64_t ours, theirs;
        __builtin_memcpy(&ours, query + 8 * word, 8);
        __builtin_memcpy(&theirs, cells + 8 * (cell * words + word), 8);
        distance += __builtin_popcountll(ours ^ theirs);
      }
      const uint64_t key = distance << 32 | static_cast<uint64_t>(cell);
      least = key < least ? key : least;
    }
    distances[row] = static_cast<int32_t>(least >> 32);
    nearest[row] = static_cast<int32_t>(least);
  }
}

#ifdef __AVX2__
// The bits in each byte, by looking up its halves in a register.
inline IntVec count_by_byte(IntVec words) {
  const __m128i table = _mm_setr_epi8(0, 1, 1, 2, 1, 2, 2, 3, 1, 2, 2, 3, 2, 3, 3, 4);
  const auto look_up = [=](IntVec halves) {
#ifdef __AVX512F__
    return (IntVec)_mm512_shuffle_epi8(_mm512_maskz_broadcast_i32x4(0xffff, table),
                                       (__m512i)halves);
#else
    return (IntVec)_mm256_shuffle_epi8(_mm256_broadcastsi128_si256(table), (__m256i)halves);
#endif
  };
  return look_up(words & 0x0f0f0f0f) + look_up(words >> 4 & 0x0f0f0f0f);
}

// For 384 bits, with a query's cell in each lane. A carry-save adder turns three words into two.
void match_cells_in_lanes(const CellTask task, const uint8_t* cells, int32_t* distances,
                          int32_t* nearest) {
  constexpr int kWords = 12;
  for (int64_t first = 0; first < task.query_cells; first += kLanes) {
    const int count = task.query_cells - first < kLanes ? task.query_cells - first : kLanes;
    IntVec ours[kWords] = {}, least = IntVec{} + INT32_MAX;
    for (int lane = 0; lane < count; ++lane) {
      int32_t row[kWords];
      __builtin_memcpy(row, task.query + (first + lane) * sizeof row, sizeof row);
      for (int word = 0; word < kWords; ++word) ours[word][lane] = row[word];
    }
    for (int cell = 0; cell < task.cells; ++cell) {
      const auto differing = [&](int word) {
        int32_t theirs;
        __builtin_memcpy(&theirs, cells + 4 * (cell * kWords + word), 4);
        return ours[word] ^ theirs;
      };
      IntVec ones = {}, twos = {};
#pragma GCC unroll 4
      for (int word = 0; word < kWords; word += 3) {
        const IntVec a = differing(word), b = differing(word + 1), c = differing(word + 2);
        ones += count_by_byte(a ^ b ^ c);
        twos += count_by_byte((a & b) | (c & (a ^ b)));
      }
      const IntVec key =
          dot_bytes(IntVec{}, ones + twos + twos, IntVec{} + 0x01010101) << 16 | cell;
      least = key < least ? key : least;
    }
    for (int lane = 0; lane < count; ++lane) {
      distances[first + lane] = least[lane] >> 16;
      nearest[first + lane] = least[lane] & 0xffff;
    }
  }
}
#endif

void match_cells(const CellTask& shared, int64_t pictures, int32_t* distances, int32_t* nearest) {
  const CellTask task = shared;  // No result can overwrite a copy, so it stays in registers.
  const auto each_picture = [&](auto match) __attribute__((always_inline)) {
    for (int64_t at = 0; at < pictures; ++at) {
      match(task, task.gallery + at * task.cells * task.bytes, distances + at * task.query_cells,
            nearest + at * task.query_cells);
    }
  };
#ifdef __AVX2__
  if (task.bytes == 48 && task.query_cells >= kLanes && task.cells >= 64 && task.cells <= 0xffff) {
    return each_picture(match_cells_in_lanes);
  }
#endif
  // Local descriptors have 48 bytes, and the hashes of spectra 32.
  if (task.bytes == 48) return each_picture(match_cells_of<6>);
  if (task.bytes == 32) return each_picture(match_cells_of<4>);
  each_picture(match_cells_of<0>);
}

}  // namespace
}  // namespace tgir::cpu
