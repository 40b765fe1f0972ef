// The diffusion loop. Scores are pushed along the edges of nodes that the walk has reached, so the
// matrix needs no transpose, and edges far from every query are never read.
#pragma once

#include "cpu/simd/vector.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {
namespace {

enum NodeState : uint8_t { kUnreached, kJustReached, kFrontier, kInterior };

// Scores is float for one query, and Vec for several.
template <class Scores>
void walk_lanes(const WalkTask& task) {
  constexpr int64_t kWidth = sizeof(Scores) / sizeof(float);
  const auto [nodes, row_starts, columns, values] = task.graph;
  constexpr int64_t kEdgesAhead = 24;
  const int64_t edges = row_starts[nodes];
  uint8_t* const states = task.states;

  for (int query = 0; query < task.queries; ++query) {
    for (int64_t node = 0; node < nodes; ++node) {
      if (const float score = task.restart[query * nodes + node]; score != 0) {
        task.scratch[node * kWidth + query] = score;
        task.scratch[(nodes + node) * kWidth + query] = score;
        states[node] = kJustReached;
      }
    }
  }

  const Scores* restart = reinterpret_cast<Scores*>(task.scratch);
  Scores* current = reinterpret_cast<Scores*>(task.scratch) + nodes;
  Scores* next = current + nodes;
  for (int iteration = 0; iteration < task.iterations; ++iteration) {
    for (int64_t node = 0; node < nodes; ++node) {
      if (states[node] == kUnreached) continue;
      if (states[node] == kJustReached) states[node] = kFrontier;
      next[node] = restart[node] * task.keep;
    }
    for (int64_t node = 0; node < nodes; ++node) {
      if (states[node] < kFrontier) continue;
      const int64_t first = row_starts[node], last = row_starts[node + 1];
      const Scores score = current[node];
      const double step = task.step[node];
      for (int64_t edge = first; edge < last; ++edge) {
        if (edge + kEdgesAhead < edges) __builtin_prefetch(next + columns[edge + kEdgesAhead], 1);
        next[columns[edge]] += score * static_cast<float>(values[edge] * step);
      }
      if (states[node] == kFrontier) {
        for (int64_t edge = first; edge < last; ++edge) {
          if (states[columns[edge]] == kUnreached) states[columns[edge]] = kJustReached;
        }
        states[node] = kInterior;
      }
    }
    Scores* const spent = current;
    current = next;
    next = spent;
  }

  const float* result = reinterpret_cast<const float*>(current);
  for (int query = 0; query < task.queries; ++query) {
    for (int64_t node = 0; node < nodes; ++node) {
      task.out[query * nodes + node] =
          states[node] == kUnreached ? 0 : result[node * kWidth + query];
    }
  }
}

void walk(const WalkTask& task) {
  task.queries == 1 ? walk_lanes<float>(task) : walk_lanes<Vec>(task);
}

}  // namespace
}  // namespace tgir::cpu
