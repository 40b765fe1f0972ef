#pragma once

#include <cmath>
#include <stdexcept>

namespace tgir::bindings {

// Reaches Python as ValueError, which tgir.ops turns into tgir.InputError.
inline void require(bool condition, const char* message) {
  if (!condition) throw std::invalid_argument(message);
}

inline void require_pool_settings(float beta, float exponent) {
  require(beta >= 0 && std::isfinite(beta), "beta must be finite and at least 0.");
  require(exponent > 0 && std::isfinite(exponent), "p must be finite and above 0.");
}

inline void require_walk_settings(double alpha, int iterations) {
  require(alpha >= 0 && alpha <= 1, "alpha must lie in [0, 1].");
  require(iterations >= 0, "iterations must be at least 0.");
}

inline constexpr char kHeatmapShape[] =
    "heatmap must have shape (N, H, W), as the features do. Resize it first.";
inline constexpr char kPriorShape[] = "prior must have shape (H, W).";
inline constexpr char kRestartShape[] =
    "restart must have shape (Q, N) for an affinity of shape (N, N).";

}  // namespace tgir::bindings
