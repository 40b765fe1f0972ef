// Byte products on Intel's matrix unit, with the operands laid out as in tile.h.
#pragma once

#include "cpu/simd/tile.h"

// In assembly, as GCC's intrinsics do not tell the compiler which memory they read.
#ifndef TGIR_AMX_MODEL
#define TGIR_TILE_CONFIGURE(shapes) asm volatile("ldtilecfg (%0)" ::"r"(shapes) : "memory")
#define TGIR_TILE_RELEASE() asm volatile("tilerelease" ::: "memory")
#define TGIR_TILE_ZERO(tile) asm volatile("tilezero %%tmm" #tile::: "memory")
#define TGIR_TILE_LOAD(tile, from, stride) \
  asm volatile("tileloadd (%0,%1,1), %%tmm" #tile::"r"(from), "r"(int64_t{stride}) : "memory")
#define TGIR_TILE_STORE(tile, to, stride) \
  asm volatile("tilestored %%tmm" #tile ", (%0,%1,1)" ::"r"(to), "r"(int64_t{stride}) : "memory")
#define TGIR_TILE_DOT(sums, left, right) \
  asm volatile("tdpbusd %%tmm" #right ", %%tmm" #left ", %%tmm" #sums::: "memory")
#endif

namespace tgir::cpu {
namespace {

constexpr int kAmxSide = 32;  // two tiles of 16 rows and 16 columns each way

// While one lives, this thread has eight tiles of 16 rows of 64 bytes.
struct AmxTiles {
  AmxTiles() {
    struct alignas(64) Shapes {
      uint8_t palette, first_row, reserved[14];
      uint16_t bytes[16];
      uint8_t rows[16];
    };
    static constexpr Shapes kShapes = {
        1, 0, {}, {64, 64, 64, 64, 64, 64, 64, 64}, {16, 16, 16, 16, 16, 16, 16, 16}};
    TGIR_TILE_CONFIGURE(&kShapes);
  }
  ~AmxTiles() { TGIR_TILE_RELEASE(); }
};

// As `tile<dot_bytes>`, for kAmxSide rows and columns. `words` is a multiple of 16.
template <class Finish>
[[gnu::always_inline]] inline void amx_tile(const Word* left, const Word* right, int64_t words,
                                            int64_t column, Finish finish) {
  const Word *lower = left + 16 * words, *first = right + column * words;
  const Word* second = first + kStrip * words;
  TGIR_TILE_ZERO(0);
  TGIR_TILE_ZERO(1);
  TGIR_TILE_ZERO(2);
  TGIR_TILE_ZERO(3);
  for (int64_t word = 0; word < words; word += 16) {
    TGIR_TILE_LOAD(4, left + word, 4 * words);
    TGIR_TILE_LOAD(6, first + word * kStrip, 64);
    TGIR_TILE_DOT(0, 4, 6);
    TGIR_TILE_LOAD(7, second + word * kStrip, 64);
    TGIR_TILE_DOT(1, 4, 7);
    TGIR_TILE_LOAD(5, lower + word, 4 * words);
    TGIR_TILE_DOT(2, 5, 6);
    TGIR_TILE_DOT(3, 5, 7);
  }
  alignas(64) Word sums[kAmxSide][kAmxSide];
  TGIR_TILE_STORE(0, &sums[0][0], 4 * kAmxSide);
  TGIR_TILE_STORE(1, &sums[0][16], 4 * kAmxSide);
  TGIR_TILE_STORE(2, &sums[16][0], 4 * kAmxSide);
  TGIR_TILE_STORE(3, &sums[16][16], 4 * kAmxSide);
  for (int r = 0; r < kAmxSide; ++r) {
    for (int c = 0; c < kAmxSide; c += kLanes) finish(r, column + c, load_words(&sums[r][c]));
  }
}

}  // namespace
}  // namespace tgir::cpu
