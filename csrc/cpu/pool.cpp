#include "cpu/pool.h"

#include <algorithm>
#include <atomic>
#include <bit>
#include <cmath>
#include <numeric>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {
namespace {

// In double, so that squares of float32 values neither overflow nor vanish.
double inverse_norm(std::span<const float> values) {
  const double squares = std::transform_reduce(values.begin(), values.end(), 0.0, std::plus<>(),
                                               [](double value) { return value * value; });
  return squares == 0 ? 0 : std::isfinite(squares) ? 1 / std::sqrt(squares) : NAN;
}

// For x >= 0. Unlike std::cbrt, a loop of these is vectorised.
float cube_root(float x) {
  constexpr float kBias = 709921077;  // the first guess divides the exponent by three
  const auto bits = static_cast<float>(std::bit_cast<int32_t>(x));
  float root = std::bit_cast<float>(static_cast<int32_t>(bits / 3 + kBias));
  for (int step = 0; step < 3; ++step) root = (2 * root + x / (root * root)) * (1.f / 3);
  return std::min(root, x * 1e30f);  // 0 stays 0
}

FeatureMap map_at(FeatureMap first_map, int64_t map_stride, int64_t index) {
  const int64_t element_size = first_map.dtype == Dtype::kFloat16 ? 2 : 4;
  first_map.data = static_cast<const char*>(first_map.data) + index * map_stride * element_size;
  return first_map;
}

// Shares the maps among threads. Each calls make_worker() once, and its worker with maps' numbers.
template <class MakeWorker>
void for_each_map(int64_t maps, const FeatureMap& map, int threads, MakeWorker make_worker) {
  // A thread takes a run of maps, as it has already fetched the start of the next.
  const int64_t run = 1 + maps / (16 * std::max(threads, 1));
  const int64_t operations = run * map.channels * map.height * map.width;
  parallel_for((maps + run - 1) / run, operations, threads, [&] {
    return [&, worker = make_worker()](int64_t at) mutable {
      for (int64_t index = at * run; index < std::min(maps, (at + 1) * run); ++index) worker(index);
    };
  });
}

// One thread's state. Its scratch holds a number for each position and each channel, never a map.
class Pooler {
 public:
  Pooler(const SimdPath& path, const PoolTask& task)
      : path_(path),
        task_(task),
        map_(task.first_map),
        weights_(map_.height * map_.width),
        per_position_(weights_.size()),
        per_channel_(map_.channels) {}

  bool pool(int64_t index, std::span<float> out) {
    map_ = map_at(task_.first_map, task_.map_stride, index);
    finite_ = true;
    set_weights(index);
    switch (task_.pooling) {
      case Pooling::kSum:
        reduce(Reduction::kSum, out);
        break;
      case Pooling::kMax:
        reduce(Reduction::kMax, out);
        break;
      case Pooling::kCrow:
      case Pooling::kCrowSpatial:
      case Pooling::kCrowChannel:
        crow(out);
        break;
      case Pooling::kRegionalMax:
        regional_max(out);
        break;
      case Pooling::kGem:
        gem(out);
        break;
    }
    const double scale = inverse_norm(out);
    for (float& value : out) value = static_cast<float>(value * scale);
    return finite_ && !std::isnan(scale);
  }

 private:
  void set_weights(int64_t index) {
    const size_t cells = weights_.size();
    for (size_t cell = 0; cell < cells; ++cell) {
      const float heat = task_.heatmaps ? task_.heatmaps[index * cells + cell] : 0;
      weights_[cell] = (1 + task_.beta * heat) * (task_.prior ? task_.prior[cell] : 1);
    }
  }

  void reduce(Reduction reduction, Region region, std::span<float> out) {
    finite_ &= path_.reduce(
        {map_, region, weights_.data(), reduction, task_.exponent, per_channel_.data()},
        out.data());
  }

  void reduce(Reduction reduction, std::span<float> out) {
    reduce(reduction, {0, 0, map_.height, map_.width}, out);
  }

  void crow(std::span<float> out) {
    const bool weigh_channels = task_.pooling != Pooling::kCrowSpatial;
    if (weigh_channels) reduce(Reduction::kPositiveCount, per_channel_);
    if (task_.pooling != Pooling::kCrowChannel) {
      // Weights are positive, so they can be taken out of the ReLU and the sum over channels.
      path_.sum_positive_channels(map_, per_position_.data());
      for (size_t cell = 0; cell < weights_.size(); ++cell) {
        weights_[cell] *= std::sqrt(weights_[cell] * per_position_[cell]);
      }
    }
    reduce(Reduction::kPositiveSum, out);
    if (!weigh_channels) return;
    const double epsilon = 1e-6 * static_cast<double>(weights_.size());  // in counts, not shares
    const double total = std::accumulate(per_channel_.begin(), per_channel_.end(), 0.0) +
                         epsilon * static_cast<double>(out.size());
    for (size_t channel = 0; channel < out.size(); ++channel) {
      out[channel] *= static_cast<float>(std::log(total / (epsilon + per_channel_[channel])));
    }
  }

  void regional_max(std::span<float> out) {
    std::ranges::fill(out, 0.f);
    for (const Region& region : task_.regions) {
      reduce(Reduction::kMax, region, per_channel_);
      const double scale = inverse_norm(per_channel_);
      for (size_t channel = 0; channel < out.size(); ++channel) {
        out[channel] += static_cast<float>(per_channel_[channel] * scale);
      }
    }
  }

  void gem(std::span<float> out) {
    if (task_.exponent == 3) {
      reduce(Reduction::kCubeSum, out);
      if (const float largest = std::ranges::max(out); largest > 1e-20f && std::isfinite(largest)) {
        for (float& value : out) value = cube_root(value);
        return;
      }
    }
    // Dividing by each channel's peak keeps the powers inside float32, whatever the exponent.
    reduce(Reduction::kMax, per_channel_);
    for (float& peak : per_channel_) peak = std::max(peak, 1e-37f);
    reduce(Reduction::kPowerSum, out);
    const float largest = std::ranges::max(out);
    if (largest == 0) return;
    for (size_t channel = 0; channel < out.size(); ++channel) {
      out[channel] = per_channel_[channel] * std::pow(out[channel] / largest, 1 / task_.exponent);
    }
  }

  const SimdPath& path_;
  const PoolTask& task_;
  FeatureMap map_;
  std::vector<float> weights_, per_position_, per_channel_;
  bool finite_ = true;
};

}  // namespace

bool pool(const SimdPath& path, const PoolTask& task, int threads, float* out) {
  const FeatureMap& map = task.first_map;
  std::atomic<bool> finite = true;
  for_each_map(task.maps, map, threads, [&] {
    return [&, pooler = Pooler(path, task)](int64_t index) mutable {
      const std::span<float> descriptor(out + index * map.channels, map.channels);
      if (!pooler.pool(index, descriptor)) finite = false;
    };
  });
  return finite;
}

int32_t pool_masks(const SimdPath& path, const PoolMasksTask& task, int threads, float* out) {
  std::atomic<int32_t> faults = 0;
  for_each_map(task.maps, task.first_map, threads, [&] {
    return [&](int64_t index) {
      const FeatureMap map = map_at(task.first_map, task.map_stride, index);
      for (int64_t first = 0; first < task.mask_count; first += kMasksAtOnce) {
        const int count = std::min<int64_t>(kMasksAtOnce, task.mask_count - first);
        const int64_t row = index * task.mask_count + first;
        faults |= path.mask_means(map, task.masks + row * map.height * map.width, count,
                                  out + row * map.channels);
      }
    };
  });
  return faults;
}

}  // namespace tgir::cpu
