// A thread for each query, so that a warp reads one row of scores together. Few candidates beat
// the k-th best, about k * ln(N / k) in all, so the sorted lists can stay in global memory.
#include "cuda/block.cuh"

namespace tgir::cuda {
namespace {

constexpr int kScoresInFlight = 8;

__global__ void __launch_bounds__(kThreads) merge_candidates(KeepBestTask task) {
  const int64_t query = thread_in_grid();
  if (query >= task.queries) return;
  float* scores = task.best_scores + query * task.k;
  int64_t* positions = task.best_positions + query * task.k;
  if (task.first_position == 0) {
    for (int place = 0; place < task.k; ++place) {
      scores[place] = -INFINITY;
      positions[place] = -1;
    }
  }

  float to_beat = scores[task.k - 1];
  for (int64_t first = 0; first < task.candidates; first += kScoresInFlight) {
    float loaded[kScoresInFlight];
#pragma unroll
    for (int i = 0; i < kScoresInFlight; ++i) {
      loaded[i] =
          first + i < task.candidates ? task.scores[(first + i) * task.queries + query] : -INFINITY;
    }
#pragma unroll
    for (int i = 0; i < kScoresInFlight; ++i) {
      if (!(loaded[i] > to_beat)) continue;
      int place = task.k - 1;
      for (; place > 0 && scores[place - 1] < loaded[i]; --place) {
        scores[place] = scores[place - 1];
        positions[place] = positions[place - 1];
      }
      scores[place] = loaded[i];
      positions[place] = task.first_position + first + i;
      to_beat = scores[task.k - 1];
    }
  }
}

}  // namespace

void keep_best(const KeepBestTask& task, Stream stream) {
  launch_threads(merge_candidates, task.queries, stream, task);
}

}  // namespace tgir::cuda
