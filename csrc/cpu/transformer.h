#pragma once

#include <span>

#include "cpu/simd_path.h"

namespace tgir::cpu {

// With C channels, each has rows of weights in multiples of C, in the order in which they are used.
enum class SublayerKind {
  kAttention,        // x += Attention(Norm(x)). Each head's queries, keys and values; the output
  kFeedForward,      // x += Down(Gelu(Up(Norm(x)))). Up and down, for each C hidden channels
  kFeedForwardTanh,  // the same, with GELU's tanh form
  kProjection,       // x = Linear(x)
  kNorm,             // x = Norm(x)
};

struct Sublayer {
  SublayerKind kind;
  Norm norm;
  Weights weights;
  int64_t outputs;
};

// Runs the sublayers on `x`, (sequences, tokens, width), in place. Width is a multiple of kPanel,
// up to kWidestToken. No sequence's result depends on the others, or on `threads`.
void transformer(const SimdPath& path, std::span<const Sublayer> sublayers, float* x,
                 int64_t sequences, int64_t tokens, int64_t width, int threads);

}  // namespace tgir::cpu
