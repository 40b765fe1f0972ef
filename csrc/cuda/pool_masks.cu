// Weighted means under many masks: for each map, the product (masks, cells) x (cells, channels).
//
// One block pools one map, as in pool.cu. It copies a tile of cells by channels to shared memory,
// with the masks' shares of those cells, and each thread then sums a few masks by a few channels in
// registers. So one read of the map serves kTileMasks masks. Sums run over the cells in their
// order.
#include "cuda/layout.cuh"
#include "cuda/reduce.cuh"

namespace tgir::cuda {
namespace {

constexpr int kTileMasks = 32, kTileCells = 32, kTileChannels = 256;
constexpr int kOwnMasks = 8, kOwnChannels = 4;  // of one thread's sums
constexpr int kThreadsAcross = kTileChannels / kOwnChannels;
static_assert(kThreadsAcross * (kTileMasks / kOwnMasks) == kThreads);
static_assert(kThreadsAcross % kLanes == 0, "A warp must share its masks, to skip zeros together.");
constexpr int kMaskReaders = kThreads / kTileMasks;  // neighbouring lanes that read the same mask

using Four = Pack<float, 4>;

// Each row has one spare pack, so that the rows of a column start in different banks.
struct Tile {
  Four features[kTileCells][kTileChannels / 4 + 1];
  Four shares[kTileCells][kTileMasks / 4 + 1];  // each weight, divided by its mask's total
};

// Each thread's view of its block's map. One load holds kChannels adjacent channels.
template <class T, int kChannels>
class MaskPooler {
 public:
  __device__ MaskPooler(const PoolMasksTask& task, Tile& tile)
      : task_(task),
        tile_(tile),
        channels_(static_cast<int>(task.first_map.channels)),
        cells_(static_cast<int>(task.first_map.height * task.first_map.width)),
        out_(task.out + blockIdx.x * task.mask_count * channels_) {}

  __device__ void pool() {
    for (int64_t first_mask = 0; first_mask < task_.mask_count; first_mask += kTileMasks) {
      take_mask(first_mask + threadIdx.x / kMaskReaders);
      for (int first_channel = 0; first_channel < channels_; first_channel += kTileChannels) {
        Four sums[kOwnMasks] = {};
        for (int first_cell = 0; first_cell < cells_; first_cell += kTileCells) {
          load_features(first_cell, first_channel);
          load_shares(first_cell);
          __syncthreads();
          add_tile(sums);
          __syncthreads();
        }
        store(sums, first_mask, first_channel);
      }
    }
    if (poison_ != poison_) report(task_.faults, kNotFinite);
    if (block_reduce(poison_, Plus()) == 0) return;
    for (int64_t at = threadIdx.x; at < task_.mask_count * channels_; at += kThreads) {
      out_[at] = NAN;
    }
  }

 private:
  // Makes this thread a reader of the mask, and finds its total. A mask past the last is empty.
  __device__ void take_mask(int64_t mask) {
    total_ = 0;
    if (mask < task_.mask_count) {
      weights_ = task_.masks + (blockIdx.x * task_.mask_count + mask) * cells_;
      for (int cell = threadIdx.x % kMaskReaders; cell < cells_; cell += kMaskReaders) {
        total_ += weights_[cell] >= 0 ? weights_[cell] : NAN;
      }
    }
    for (int lane = 1; lane < kMaskReaders; lane *= 2) total_ += from_lane_xor(total_, lane);
    if (!(total_ < INFINITY)) {
      poison_ = NAN;
      report(task_.faults, kInvalidMask);
    }
  }

  __device__ void load_shares(int first_cell) {
    const int mask = threadIdx.x / kMaskReaders;
    for (int cell = threadIdx.x % kMaskReaders; cell < kTileCells; cell += kMaskReaders) {
      const bool has_weight = total_ > 0 && first_cell + cell < cells_;
      tile_.shares[cell][mask / 4].values[mask % 4] =
          has_weight ? weights_[first_cell + cell] / total_ : 0;
    }
  }

  // Places past the map's edges get zeros. Every feature is checked, even one under no mask.
  __device__ void load_features(int first_cell, int first_channel) {
    constexpr int kAcross = kTileChannels / kChannels, kTurns = kTileCells * kAcross / kThreads;
    static_assert(kTurns % kLoadsInFlight == 0);
    const FeatureMap& map = task_.first_map;
    const T* data = static_cast<const T*>(map.data) + blockIdx.x * task_.map_stride;
    const int width = static_cast<int>(map.width);
    // Neighbouring lanes read neighbouring memory.
    const bool along_cells = kChannels == 1 && llabs(map.column_stride) < llabs(map.channel_stride);
    for (int start = 0; start < kTurns; start += kLoadsInFlight) {
      Pack<T, kChannels> packs[kLoadsInFlight];
      int rows[kLoadsInFlight], columns[kLoadsInFlight];
      bool inside[kLoadsInFlight];
#pragma unroll
      for (int turn = 0; turn < kLoadsInFlight; ++turn) {
        const int at = (start + turn) * kThreads + threadIdx.x;
        rows[turn] = along_cells ? at % kTileCells : at / kAcross;
        columns[turn] = (along_cells ? at / kTileCells : at % kAcross) * kChannels;
        const int cell = first_cell + rows[turn], channel = first_channel + columns[turn];
        const int y = map.height == 1 ? 0 : cell / width, x = cell - y * width;
        const int64_t offset =
            y * map.row_stride + x * map.column_stride + channel * map.channel_stride;
        inside[turn] = cell < cells_ && channel < channels_;
        // A load past an edge repeats the map's first, so that all are issued with no branch
        // between.
        packs[turn] = load<kChannels>(data + (inside[turn] ? offset : 0));
      }
#pragma unroll
      for (int turn = 0; turn < kLoadsInFlight; ++turn) {
#pragma unroll
        for (int i = 0; i < kChannels; ++i) {
          const float value = inside[turn] ? widen(packs[turn].values[i]) : 0;
          const int column = columns[turn] + i;
          poison_ += value * 0;
          tile_.features[rows[turn]][column / 4].values[column % 4] = value;
        }
      }
    }
  }

  __device__ void add_tile(Four (&sums)[kOwnMasks]) const {
    const int first_pack = threadIdx.x / kThreadsAcross * (kOwnMasks / 4);
    for (int cell = 0; cell < kTileCells; ++cell) {
#pragma unroll
      for (int pack = 0; pack < kOwnMasks / 4; ++pack) {
        const Four shares = tile_.shares[cell][first_pack + pack];
        if (shares.values[0] + shares.values[1] + shares.values[2] + shares.values[3] == 0)
          continue;
        const Four features = tile_.features[cell][threadIdx.x % kThreadsAcross];
#pragma unroll
        for (int m = 0; m < 4; ++m) {
#pragma unroll
          for (int c = 0; c < kOwnChannels; ++c) {
            sums[4 * pack + m].values[c] += shares.values[m] * features.values[c];
          }
        }
      }
    }
  }

  __device__ void store(const Four (&sums)[kOwnMasks], int64_t first_mask, int first_channel) {
    const int64_t mask = first_mask + threadIdx.x / kThreadsAcross * kOwnMasks;
    const int channel = first_channel + threadIdx.x % kThreadsAcross * kOwnChannels;
#pragma unroll
    for (int m = 0; m < kOwnMasks; ++m) {
#pragma unroll
      for (int c = 0; c < kOwnChannels; ++c) {
        if (mask + m >= task_.mask_count || channel + c >= channels_) continue;
        poison_ += sums[m].values[c] * 0;  // Rounding can carry the largest floats to infinity.
        out_[(mask + m) * channels_ + channel + c] = sums[m].values[c];
      }
    }
  }

  const PoolMasksTask& task_;
  Tile& tile_;
  const int channels_, cells_;
  float* const out_;
  const float* weights_ = nullptr;  // of the mask that this thread reads
  float total_ = 0;                 // of those weights
  float poison_ = 0;                // NaN once this thread has met a fault
};

template <class T, int kChannels>
__global__ void __launch_bounds__(kThreads, 2) pool_maps_under_masks(PoolMasksTask task) {
  __shared__ Tile tile;
  MaskPooler<T, kChannels>(task, tile).pool();
}

template <class T>
void pool_masks_as(const PoolMasksTask& task, Stream stream) {
  const bool is_wide = wide_axes<T>(task.first_map, task.maps, task.map_stride).channels;
  const auto kernel = is_wide ? pool_maps_under_masks<T, kWide<T>> : pool_maps_under_masks<T, 1>;
  launch_blocks(kernel, task.maps, stream, task);
}

}  // namespace

void pool_masks(PoolMasksTask task, Stream stream) {
  flatten(task.first_map);
  if (task.first_map.dtype == Dtype::kFloat16) {
    pool_masks_as<Half>(task, stream);
  } else {
    pool_masks_as<float>(task, stream);
  }
}

}  // namespace tgir::cuda
