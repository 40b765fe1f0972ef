#pragma once

#include "cpu/simd/vector.h"

namespace tgir::cpu {
namespace {

// x^exponent for x in [0, 1] and a positive exponent, as 2^(exponent * log2 x).
inline Vec power(Vec x, float exponent) {
  constexpr float kLn2 = 0.69314718f;
  constexpr int32_t kRootHalfBits = 0x3f3504f3;

  // x = m * 2^e with m in [sqrt(1/2), sqrt(2)), where ln m = 2 atanh(t) converges fast.
  const IntVec e = ((IntVec)x - kRootHalfBits) >> 23;
  const Vec m = (Vec)((IntVec)x - e * (1 << 23));
  const Vec t = (m - 1) / (m + 1), t2 = t * t;
  const Vec atanh = t * (1 + t2 * (1.f / 3 + t2 * (1.f / 5 + t2 * (1.f / 7))));
  const Vec log2 = __builtin_convertvector(e, Vec) + atanh * (2 / kLn2);

  // 2^y = 2^n * exp(r), with n the integer nearest to y. The floor keeps 2^n a normal number.
  const Vec y = max(log2 * exponent, splat(-125));
  const IntVec n = __builtin_convertvector(y - 0.5f, IntVec);
  const Vec r = (y - __builtin_convertvector(n, Vec)) * kLn2;
  const Vec tail = 1.f / 6 + r * (1.f / 24 + r * (1.f / 120 + r * (1.f / 720)));
  const Vec exp = 1 + r * (1 + r * (0.5f + r * tail));
  return x > 0 ? exp * (Vec)((n + 127) << 23) : Vec{};
}

}  // namespace
}  // namespace tgir::cpu
