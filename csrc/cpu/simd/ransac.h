// The loops of RANSAC over all of a pair's matches: scoring maps, and the sums that refit one.
#pragma once

#include "cpu/simd/vector.h"
#include "cpu/simd_path.h"

namespace tgir::cpu {
namespace {

// Each lane has a map of its own, so that no sum has to be folded, and each runs in one order.
void score_maps(const MatchList& matches, const float* maps, int stride, int count, float* scores) {
  for (int first = 0; first < count; first += kLanes) {
    Vec m[kMapTerms], sum = {};
    for (int term = 0; term < kMapTerms; ++term) m[term] = load(maps + term * stride + first);
    // With the distances scaled beforehand, each match takes one multiplication fewer.
    for (int term = 0; term < 6; ++term) m[term] *= m[6];
#pragma GCC unroll 4
    for (int at = 0; at < matches.count; ++at) {
      const float x = matches.x[at], y = matches.y[at];
      const Vec du = m[2] + m[0] * x + m[1] * y - m[6] * matches.u[at];
      const Vec dv = m[5] + m[3] * x + m[4] * y - m[6] * matches.v[at];
      const Vec left = max(1 - du * du - dv * dv, Vec{});
      sum += left * left * (left * matches.weights[at]);
    }
    store(scores + first, sum, kLanes);
  }
}

void inlier_moments(const MatchList& matches, const float* m, float* moments) {
  Vec sums[kMoments] = {};
  for (int at = 0; at < matches.count; at += kLanes) {
    const Vec x = load(matches.x + at), y = load(matches.y + at);
    const Vec u = load(matches.u + at), v = load(matches.v + at);
    const Vec du = (m[2] + m[0] * x + m[1] * y - u) * m[6];
    const Vec dv = (m[5] + m[3] * x + m[4] * y - v) * m[6];
    const Vec left = max(1 - du * du - dv * dv, Vec{});
    const Vec w = left * left * (left * load(matches.weights + at)), wx = w * x, wy = w * y;
    const Vec terms[] = {w,      wx,     wy,     w * u,  w * v,  wx * x,
                         wx * y, wy * y, wx * u, wy * u, wx * v, wy * v};
#pragma GCC unroll 12
    for (int term = 0; term < kMoments; ++term) sums[term] += terms[term];
  }
  for (int term = 0; term < kMoments; ++term) moments[term] = fold<add>(sums[term]);
}

void sum_fits(const CoherenceTask& task) {
  const float* m = task.linear;
  for (int at = 0; at < task.length; at += kLanes) {
    const Vec u = load(task.u + at), v = load(task.v + at);
    Vec sum = {};
#pragma GCC unroll 5
    for (int dy = -kCoherenceReach; dy <= kCoherenceReach; ++dy) {
#pragma GCC unroll 5
      for (int dx = -kCoherenceReach; dx <= kCoherenceReach; ++dx) {
        const int other = at + dy * task.width + dx;
        const Vec du = load(task.u + other) - u, dv = load(task.v + other) - v;
        const Vec off_u = du - (m[0] * dx + m[1] * dy), off_v = dv - (m[2] * dx + m[3] * dy);
        const Vec fit = max(1 - (off_u * off_u + off_v * off_v) * task.unit, Vec{});
        // A plain surface sends many cells to one match, which says nothing of their order.
        sum += ((IntVec)du | (IntVec)dv) == 0 ? Vec{} : fit;
      }
    }
    store(task.sums + at, sum, kLanes);
  }
}

}  // namespace
}  // namespace tgir::cpu
