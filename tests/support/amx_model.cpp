// Runs the AMX kernel on a model of the tile instructions, as Intel's manual defines them.

#include <cassert>
#include <cstdint>
#include <cstring>
#include <random>
#include <vector>

uint8_t tiles[8][16][64];
bool is_configured = false;

void configure(const void* shapes) {
  const auto* bytes = static_cast<const uint8_t*>(shapes);
  for (int at = 0; at < 64; ++at) {
    const bool is_width = at >= 16 && at < 32 && at % 2 == 0, is_height = at >= 48 && at < 56;
    assert(bytes[at] == (at == 0 ? 1 : is_width ? 64 : is_height ? 16 : 0));
  }
  is_configured = true;
}

void dot(int sums, int left, int right) {
  assert(is_configured && sums != left && sums != right && left != right);
  int32_t total[16][16];
  std::memcpy(total, tiles[sums], sizeof total);
  for (int m = 0; m < 16; ++m) {
    for (int n = 0; n < 16; ++n) {
      for (int k = 0; k < 64; ++k) {
        total[m][n] += tiles[left][m][k] * int8_t(tiles[right][k / 4][4 * n + k % 4]);
      }
    }
  }
  std::memcpy(tiles[sums], total, sizeof total);
}

#define TGIR_AMX_MODEL
#define TGIR_TILE_CONFIGURE configure
#define TGIR_TILE_RELEASE() is_configured = false
#define TGIR_TILE_ZERO(tile) std::memset(tiles[tile], 0, 1024)
#define TGIR_TILE_LOAD(tile, from, stride) \
  for (int r = 0; r < 16; ++r) std::memcpy(tiles[tile][r], (const char*)(from) + r * (stride), 64)
#define TGIR_TILE_STORE(tile, to, stride) \
  for (int r = 0; r < 16; ++r) std::memcpy((char*)(to) + r * (stride), tiles[tile][r], 64)
#define TGIR_TILE_DOT dot

#include "cpu/simd/linear.h"

int main() {
  using namespace tgir::cpu;
  constexpr int kWidth = 192;
  std::mt19937 random;
  for (const int rows : {1, 32, 47}) {
    std::vector<uint8_t> bytes((rows + kSpareRows) * kWidth);
    std::vector<int8_t> weights(kPanel * kWidth);
    for (auto& byte : bytes) byte = random();
    for (auto& weight : weights) weight = random();
    const std::vector<int32_t> totals(kPanel);
    std::vector<float> ones(kPanel, 1), zeros(kPanel), out(rows * kPanel);
    linear({bytes.data(),
            ones.data(),
            rows,
            kWidth,
            {weights.data(), totals.data(), ones.data(), zeros.data()},
            1,
            Epilogue::kStore,
            out.data(),
            kPanel});
    for (int at = 0; at < rows * kPanel; ++at) {
      int sum = 0;
      for (int k = 0, n = at % kPanel; k < kWidth; ++k) {
        const int place =
            n / kStrip * kStrip * kWidth + k / 4 * 4 * kStrip + n % kStrip * 4 + k % 4;
        sum += bytes[at / kPanel * kWidth + k] * weights[place];
      }
      assert(out[at] == sum && !is_configured);
    }
  }
}
