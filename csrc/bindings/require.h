#pragma once

#include <cmath>
#include <stdexcept>

#include "common/pooling.h"

namespace tgir::bindings {

// Reaches Python as ValueError, which tgir.ops turns into tgir.InputError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline void require_pool_settings(float beta, float exponent) {
  require(beta >= 0 && std::isfinite(beta), "beta must be finite and at least 0.");
  require(exponent > 0 && std::isfinite(exponent), "p must be finite and above 0.");
}

// Turns the bits of `Fault` that a pooling kernel has reported into an error.
inline void require_valid_values(int32_t faults) {
  require(!(faults & kHeatOutOfRange),
          "heatmap values must lie in [0, 1]. Scale each map by its minimum and maximum.");
  require(!(faults & kInvalidMask),
          "mask weights must be at least 0, with a finite sum. Clip them, or scale them down.");
  require(!(faults & kNotFinite),
          "The input holds NaN or infinity, or overflows float32. Check where it came from.");
}

inline void require_walk_settings(double alpha, int iterations) {
  require(alpha >= 0 && alpha <= 1, "alpha must lie in [0, 1].");
  require(iterations >= 0, "iterations must be at least 0.");
}

inline constexpr char kHeatmapShape[] =
    "heatmap must have shape (N, H, W), as the features do. Resize it first.";
inline constexpr char kMasksShape[] =
    "masks must have shape (N, M, H, W), with M at least 1 and the features' N, H and W.";
inline constexpr char kPriorShape[] = "prior must have shape (H, W).";
inline constexpr char kRestartShape[] =
    "restart must have shape (Q, N) for an affinity of shape (N, N).";

}  // namespace tgir::bindings
