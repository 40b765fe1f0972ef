// One block pools one map from start to finish, so a batch is one launch. It follows cpu/pool.cpp.
#include "cuda/layout.cuh"
#include "cuda/reduce.cuh"

namespace tgir::cuda {
namespace {

// Keeps each map's scratch 16-byte aligned.
__host__ __device__ int64_t padded(int64_t count) { return (count + 3) / 4 * 4; }

// Each thread's view of its block's map. Its scratch holds a number for each position and each
// channel, never a map. Between reductions, thread t alone touches channels t, t + kThreads, ...
template <class T, int kChannels, int kColumns>
class Pooler {
 public:
  __device__ explicit Pooler(const PoolTask& task)
      : task_(task),
        channels_(static_cast<int>(task.first_map.channels)),
        cells_(static_cast<int>(task.first_map.height * task.first_map.width)),
        weights_(task.scratch + blockIdx.x * (padded(cells_) + padded(channels_))),
        per_channel_(weights_ + padded(cells_)),
        out_(task.out + int64_t{blockIdx.x} * channels_) {}

  __device__ void pool() {
    set_weights();
    switch (task_.pooling) {
      case Pooling::kSum:
        fold_channels(whole(), Sum(), out_);
        break;
      case Pooling::kMax:
        fold_channels(whole(), Max(), out_);
        break;
      case Pooling::kCrow:
      case Pooling::kCrowSpatial:
      case Pooling::kCrowChannel:
        crow();
        break;
      case Pooling::kRegionalMax:
        regional_max();
        break;
      case Pooling::kGem:
        gem();
        break;
    }
    const double scale = inverse_norm(out_);
    for (int c = threadIdx.x; c < channels_; c += kThreads) out_[c] *= scale;
    if (threadIdx.x == 0 && scale != scale) report(task_.faults, kNotFinite);
  }

 private:
  __device__ Slab<T> whole() const {
    const FeatureMap& map = task_.first_map;
    const int height = static_cast<int>(map.height), width = static_cast<int>(map.width);
    return {static_cast<const T*>(map.data) + blockIdx.x * task_.map_stride,
            channels_,
            height,
            width,
            map.channel_stride,
            map.row_stride,
            map.column_stride,
            weights_,
            width};
  }

  __device__ Slab<T> window(const Region& region) const {
    const auto within = [](int64_t value, int64_t limit) {
      return static_cast<int>(value < 0 ? 0 : value > limit ? limit : value);
    };
    Slab<T> slab = whole();
    const int top = within(region.top, slab.rows), left = within(region.left, slab.columns);
    slab.data += top * slab.row_stride + left * slab.column_stride;
    slab.weights += top * slab.weight_stride + left;
    slab.rows = within(region.height, slab.rows - top);
    slab.columns = within(region.width, slab.columns - left);
    return slab;
  }

  __device__ void set_weights() {
    for (int cell = threadIdx.x; cell < cells_; cell += kThreads) {
      const float heat = task_.heatmaps ? task_.heatmaps[int64_t{blockIdx.x} * cells_ + cell] : 0;
      if (!(heat >= 0 && heat <= 1)) {
        poison_ = NAN;
        report(task_.faults, kHeatOutOfRange);
      }
      weights_[cell] = (1 + task_.beta * heat) * (task_.prior ? task_.prior[cell] : 1);
    }
    __syncthreads();
  }

  template <class F>
  __device__ void fold_channels(const Slab<T>& slab, F fold, float* totals) {
    reduce<kChannels, kColumns>(slab, fold, poison_,
                                [=](int channel, float total) { totals[channel] = total; });
    __syncthreads();
  }

  // In double, so that squares neither overflow nor vanish. NaN if any thread has met a fault.
  __device__ double inverse_norm(const float* values) const {
    double squares = poison_;
    for (int c = threadIdx.x; c < channels_; c += kThreads) {
      squares += double{values[c]} * values[c];
    }
    squares = block_reduce(squares, Plus());
    return squares == 0 ? 0 : squares < INFINITY ? 1 / sqrt(squares) : NAN;
  }

  __device__ float largest_result() const {
    float largest = 0;
    for (int c = threadIdx.x; c < channels_; c += kThreads) largest = fmaxf(largest, out_[c]);
    return block_reduce(largest, Larger());
  }

  // Weights are positive, so they can be taken out of the ReLU and the sum over channels.
  __device__ void weigh_positions() {
    const Slab<T> map = whole();
    for (int row = 0; row < map.rows; ++row) {
      float* weights = weights_ + row * map.columns;
      const Slab<T> transposed = {map.data + row * map.row_stride,
                                  map.columns,
                                  1,
                                  channels_,
                                  map.column_stride,
                                  0,
                                  map.item_stride,
                                  nullptr,
                                  0};
      reduce<kColumns, kChannels>(
          transposed, UnweightedPositiveSum(), poison_,
          [=](int column, float total) { weights[column] *= sqrtf(weights[column] * total); });
    }
    __syncthreads();
  }

  __device__ void crow() {
    const bool weigh_channels = task_.pooling != Pooling::kCrowSpatial;
    if (weigh_channels) fold_channels(whole(), PositiveCount(), per_channel_);
    if (task_.pooling != Pooling::kCrowChannel) weigh_positions();
    fold_channels(whole(), PositiveSum(), out_);
    if (!weigh_channels) return;
    const double epsilon = 1e-6 * cells_;  // in counts, not shares
    double total = 0;
    for (int c = threadIdx.x; c < channels_; c += kThreads) total += per_channel_[c];
    total = block_reduce(total, Plus()) + epsilon * channels_;
    for (int c = threadIdx.x; c < channels_; c += kThreads) {
      out_[c] *= static_cast<float>(log(total / (epsilon + per_channel_[c])));
    }
  }

  __device__ void regional_max() {
    for (int c = threadIdx.x; c < channels_; c += kThreads) out_[c] = 0;
    for (int64_t region = 0; region < task_.region_count; ++region) {
      fold_channels(window(task_.regions[region]), Max(), per_channel_);
      const double scale = inverse_norm(per_channel_);
      for (int c = threadIdx.x; c < channels_; c += kThreads) {
        out_[c] += static_cast<float>(per_channel_[c] * scale);
      }
      __syncthreads();
    }
  }

  __device__ void gem() {
    if (task_.exponent == 3) {
      fold_channels(whole(), CubeSum(), out_);
      if (const float largest = largest_result(); largest > 1e-20f && largest < INFINITY) {
        for (int c = threadIdx.x; c < channels_; c += kThreads) out_[c] = cbrtf(out_[c]);
        return;
      }
    }
    // Dividing by each channel's peak keeps the powers inside float32, whatever the exponent.
    float* peaks = per_channel_;
    reduce<kChannels, kColumns>(whole(), Max(), poison_,
                                [=](int c, float peak) { peaks[c] = fmaxf(peak, 1e-37f); });
    __syncthreads();
    fold_channels(whole(), PowerSum{{}, peaks, task_.exponent}, out_);
    const float largest = largest_result();
    if (largest == 0) return;
    for (int c = threadIdx.x; c < channels_; c += kThreads) {
      out_[c] = peaks[c] * powf(out_[c] / largest, 1 / task_.exponent);
    }
  }

  const PoolTask& task_;
  const int channels_, cells_;
  float* const weights_;
  float* const per_channel_;
  float* const out_;
  float poison_ = 0;
};

template <class T, int kChannels, int kColumns>
__global__ void __launch_bounds__(kThreads, 4) pool_maps(PoolTask task) {
  Pooler<T, kChannels, kColumns>(task).pool();
}

template <class T>
void pool_as(const PoolTask& task, Stream stream) {
  const WideAxes wide = wide_axes<T>(task.first_map, task.maps, task.map_stride);
  // R-MAC's regions start at any column, so their loads would not be aligned.
  const bool wide_columns = wide.columns && task.pooling != Pooling::kRegionalMax;
  const auto kernel = wide.channels  ? pool_maps<T, kWide<T>, 1>
                      : wide_columns ? pool_maps<T, 1, kWide<T>>
                                     : pool_maps<T, 1, 1>;
  launch_blocks(kernel, task.maps, stream, task);
}

}  // namespace

int64_t pool_scratch(int64_t channels, int64_t cells) { return padded(cells) + padded(channels); }

void pool(PoolTask task, Stream stream) {
  if (task.pooling != Pooling::kRegionalMax) flatten(task.first_map);
  if (task.first_map.dtype == Dtype::kFloat16) {
    pool_as<Half>(task, stream);
  } else {
    pool_as<float>(task, stream);
  }
}

}  // namespace tgir::cuda
