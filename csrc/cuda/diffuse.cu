// Each node pulls scores along its incoming edges, so there are no atomics and results repeat
// exactly. A node's scores for up to 64 queries lie side by side, and are read 16 bytes a thread.
// Scores of nodes that no query has reached are neither read nor written.
#include <algorithm>

#include "cuda/block.cuh"

namespace tgir::cuda {
namespace {

constexpr int kPerThread = 4, kWidest = 64, kEdgesInFlight = 4;
using Scores = Pack<float, kPerThread>;

// `groups` Scores for each node. They hold a value only where `reached` is set.
struct Table {
  Scores* scores;
  uint8_t* reached;
  int groups;
};

__global__ void __launch_bounds__(kThreads) load_restart(DiffuseTask task, Table seeds) {
  const int64_t node = thread_in_grid();
  if (node >= task.nodes) return;
  bool seeded = false;
  float poison = 0;
  for (int query = 0; query < task.queries; ++query) {
    const float score = task.restart[query * task.nodes + node];
    seeded |= score != 0;
    poison += score * 0;
  }
  if (poison != 0) report(task.faults, kNotFinite);
  seeds.reached[node] = seeded;
  if (!seeded) return;
  for (int group = 0; group < seeds.groups; ++group) {
    Scores scores;
    for (int i = 0; i < kPerThread; ++i) {
      const int query = group * kPerThread + i;
      scores.values[i] = query < task.queries ? task.restart[query * task.nodes + node] : 0;
    }
    seeds.scores[node * seeds.groups + group] = scores;
  }
}

__global__ void __launch_bounds__(kThreads)
    step(DiffuseTask task, Table seeds, Table current, Table next) {
  const int groups = seeds.groups;
  const int64_t node = int64_t{blockIdx.x} * (kThreads / groups) + threadIdx.x / groups;
  const int group = threadIdx.x % groups;
  if (node >= task.nodes) return;

  Scores total{};
  bool reached = false;
  const int64_t end = task.row_starts[node + 1];
  for (int64_t first = task.row_starts[node]; first < end; first += kEdgesInFlight) {
    int64_t sources[kEdgesInFlight];
    float shares[kEdgesInFlight];
    bool live[kEdgesInFlight];
    Scores theirs[kEdgesInFlight] = {};
#pragma unroll
    for (int e = 0; e < kEdgesInFlight; ++e) {
      const int64_t edge = first + e < end ? first + e : first;
      sources[e] = task.sources[edge];
      shares[e] = task.shares[edge];
      live[e] = (current.reached[sources[e]] != 0) & (first + e < end);
    }
#pragma unroll
    for (int e = 0; e < kEdgesInFlight; ++e) {
      if (live[e]) theirs[e] = load_16_bytes(current.scores + sources[e] * groups + group);
    }
#pragma unroll
    for (int e = 0; e < kEdgesInFlight; ++e) {
      reached |= live[e];
      for (int i = 0; i < kPerThread; ++i) total.values[i] += shares[e] * theirs[e].values[i];
    }
  }

  Scores own{};
  if (seeds.reached[node]) {
    own = load_16_bytes(seeds.scores + node * groups + group);
    reached = true;
  }
  for (int i = 0; i < kPerThread; ++i) {
    total.values[i] = task.alpha * total.values[i] + task.keep * own.values[i];
  }
  if (reached) next.scores[node * groups + group] = total;
  if (group == 0) next.reached[node] = reached;
}

__global__ void __launch_bounds__(kThreads) store_result(DiffuseTask task, Table result) {
  const int64_t node = thread_in_grid();
  if (node >= task.nodes) return;
  const bool reached = result.reached[node];
  for (int group = 0; group < result.groups; ++group) {
    const Scores scores =
        reached ? load_16_bytes(result.scores + node * result.groups + group) : Scores{};
    for (int i = 0; i < kPerThread; ++i) {
      const int query = group * kPerThread + i;
      if (query < task.queries) task.out[query * task.nodes + node] = scores.values[i];
    }
  }
}

void diffuse_side_by_side(const DiffuseTask& task, Stream stream) {
  const int groups = diffuse_width(task.queries) / kPerThread;
  const auto table = [&](int at) {
    return Table{reinterpret_cast<Scores*>(task.scratch) + at * task.nodes * groups,
                 task.marks + at * task.nodes, groups};
  };
  const Table seeds = table(2);
  launch_threads(load_restart, task.nodes, stream, task, seeds);
  Table current = seeds;
  for (int iteration = 0; iteration < task.iterations; ++iteration) {
    const Table next = table(iteration % 2);
    launch_threads(step, task.nodes * groups, stream, task, seeds, current, next);
    current = next;
  }
  launch_threads(store_result, task.nodes, stream, task, current);
}

}  // namespace

int diffuse_width(int64_t queries) {
  int width = kPerThread;
  while (width < kWidest && width < queries) width *= 2;
  return width;
}

void diffuse(const DiffuseTask& task, Stream stream) {
  for (int64_t first = 0; first < task.queries; first += kWidest) {
    DiffuseTask some = task;
    some.restart += first * task.nodes;
    some.out += first * task.nodes;
    some.queries = std::min<int64_t>(kWidest, task.queries - first);
    diffuse_side_by_side(some, stream);
  }
}

}  // namespace tgir::cuda
