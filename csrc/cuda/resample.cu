// One block blurs or resizes one heatmap.
#include "cuda/block.cuh"

namespace tgir::cuda {
namespace {

__device__ float dot(const float* a, const float* b, int b_stride, float b_offset, int length) {
  float sum = 0;
  for (int i = 0; i < length; ++i) sum += a[i] * (b[i * b_stride] - b_offset);
  return sum;
}

__global__ void __launch_bounds__(kThreads) resample_maps(ResampleTask task) {
  const int64_t index = blockIdx.x;
  const int width = task.new_width, cells = task.new_height * width;
  const float* map = task.maps + index * task.height * task.width;
  float* rows = task.scratch + index * task.height * width;
  float* out = task.out + index * cells;

  // Less its first cell, a flat map is exactly zero, and rounding cannot draw a pattern in it.
  for (int at = threadIdx.x; at < task.height * width; at += kThreads) {
    const float* row = map + at / width * task.width;
    rows[at] = dot(task.across + at % width * task.width, row, 1, map[0], task.width);
  }
  __syncthreads();

  float low = INFINITY, high = -INFINITY, poison = 0;
  for (int at = threadIdx.x; at < cells; at += kThreads) {
    const float value =
        dot(task.down + at / width * task.height, rows + at % width, width, 0, task.height);
    out[at] = value;
    low = fminf(low, value);
    high = fmaxf(high, value);
    poison += value * 0;
  }
  low = -block_reduce(-low, Larger());
  const float span = block_reduce(high, Larger()) - low;
  poison = block_reduce(poison, Plus());
  for (int at = threadIdx.x; at < cells; at += kThreads) {
    out[at] = (span > 0 ? (out[at] - low) / span : 0) + poison;
  }
}

}  // namespace

void resample(const ResampleTask& task, Stream stream) {
  launch_blocks(resample_maps, task.count, stream, task);
}

}  // namespace tgir::cuda
