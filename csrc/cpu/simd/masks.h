// Weighted means of one map under many masks: the product (masks, cells) x (cells, channels).
//
// The map is read once, a block of cells at a time, in one of two ways:
// - Where each cell lies under few masks, it is added straight to their means, by `reduce_cells`.
// - Otherwise the block is copied, a panel of channels at a time, to a buffer in the first cache.
//   Groups of masks sum from there in registers, and each visits only the cells that it weighs.
// Either way a sum runs over the cells in their order, and a zero weight adds exactly nothing. So a
// mean depends neither on the map's layout nor on the other masks.
#pragma once

#include "cpu/simd/reduce.h"

namespace tgir::cpu {
namespace {

constexpr int kBlockCells = 64, kGroupMasks = 4;
constexpr int kFewMasksPerCell = 3;  // on average; about where the two ways cost the same
// A group holds kGroupMasks * kPanelVectors sums, which is as many as the registers allow.
#if defined(__AVX512F__) || defined(__aarch64__)
constexpr int kPanelVectors = 4;
#elif defined(__AVX2__)
constexpr int kPanelVectors = 3;
#else
constexpr int kPanelVectors = 2;
#endif
constexpr int kPanelChannels = kPanelVectors * kLanes;

using CellPanel = Vec[kBlockCells][kPanelVectors];

// What up to kGroupMasks masks take from one block of cells.
struct MaskGroup {
  float shares[kGroupMasks][kBlockCells];  // each weight, divided by its mask's total
  uint8_t cells[kBlockCells];              // those in which any of the masks has a share
  int cell_count, mask_count;
};

inline int at_most(int limit, int64_t value) {
  return value < limit ? static_cast<int>(value) : limit;
}

// The sum of a mask's weights. It is NaN or infinite if the mask cannot be used.
inline float total_weight(const float* mask, int64_t cells) {
  Vec total = {}, least = {};
  for_each_vector(cells, [&](int64_t cell, int count) TGIR_INLINE {
    const Vec weights = load(mask + cell, count);
    total += weights;
    least = min(least, weights);
  });
  return fold<min>(least) < 0 ? __builtin_nanf("") : fold<add>(total);
}

// Fills in the shares and cells of a group. `weights` is its first mask, at the block's first cell.
inline void share_out(const float* weights, int64_t mask_stride, const float* totals, int cells,
                      MaskGroup& group) {
  int cell_count = 0;
  for_each_vector(cells, [&](int64_t first, int count) TGIR_INLINE {
    Vec largest = {};
    for (int m = 0; m < kGroupMasks; ++m) {
      Vec shares = {};
      if (m < group.mask_count && totals[m] > 0) {
        shares = load(weights + m * mask_stride + first, count) / totals[m];
        // A softmax leaves subnormal weights, which some processors multiply very slowly.
        shares = shares < __FLT_MIN__ ? Vec{} : shares;
      }
      store(group.shares[m] + first, shares, kLanes);
      largest = max(largest, shares);
    }
    for (int lane = 0; lane < count; ++lane) {
      group.cells[cell_count] = static_cast<uint8_t>(first + lane);
      cell_count += largest[lane] > 0;
    }
  });
  group.cell_count = cell_count;
}

// Copies `cells` by `channels` values from `corner` on, as float32. Further channels become zero.
template <class T>
void fill_panel(const FeatureMap& map, const T* corner, int cells, int channels, CellPanel& panel) {
  if (map.channel_stride == 1 && channels == kPanelChannels) {
    const int64_t stride = map.column_stride;
    for (int cell = 0; cell < cells; ++cell) {
      for (int v = 0; v < kPanelVectors; ++v) {
        panel[cell][v] = load(corner + cell * stride + v * kLanes);
      }
    }
    return;
  }
  for (int v = 0; v < kPanelVectors; ++v) {
    const int first = v * kLanes, lanes = at_most(kLanes, channels - first);
    if (lanes <= 0) {
      for (int cell = 0; cell < cells; ++cell) panel[cell][v] = Vec{};
    } else if (positions_are_contiguous(map)) {
      for_each_vector(cells, [&](int64_t cell, int count) TGIR_INLINE {
        Vec planes[kLanes];
        for (int c = 0; c < kLanes; ++c) {
          planes[c] =
              c < lanes ? load(corner + (first + c) * map.channel_stride + cell, count) : Vec{};
        }
        transpose_square(planes, kLanes, &panel[cell][v], kPanelChannels);
      });
    } else {
      for (int cell = 0; cell < cells; ++cell) {
        panel[cell][v] = load_channels<false>(corner + cell * map.column_stride, first,
                                              map.channel_stride, lanes);
      }
    }
  }
}

// Adds a group's shares of a panel to its means, whose rows lie `out_stride` apart.
template <bool kWhole>
TGIR_INLINE inline void add_shares(const MaskGroup& group, const CellPanel& panel, int channels,
                                   float* out, int64_t out_stride) {
  const auto lanes_of = [&](int m, int v) {
    return kWhole ? kLanes : m < group.mask_count ? at_most(kLanes, channels - v * kLanes) : 0;
  };
  Vec sums[kGroupMasks][kPanelVectors];
#pragma GCC unroll 4
  for (int m = 0; m < kGroupMasks; ++m) {
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) {
      const int lanes = lanes_of(m, v);
      sums[m][v] = lanes > 0 ? load(out + m * out_stride + v * kLanes, lanes) : Vec{};
    }
  }
  for (int i = 0; i < group.cell_count; ++i) {
    const int64_t cell = group.cells[i];
#pragma GCC unroll 4
    for (int m = 0; m < kGroupMasks; ++m) {
      const Vec share = splat(group.shares[m][cell]);
#pragma GCC unroll 4
      for (int v = 0; v < kPanelVectors; ++v) sums[m][v] += share * panel[cell][v];
    }
  }
#pragma GCC unroll 4
  for (int m = 0; m < kGroupMasks; ++m) {
#pragma GCC unroll 4
    for (int v = 0; v < kPanelVectors; ++v) {
      const int lanes = lanes_of(m, v);
      if (lanes > 0) store(out + m * out_stride + v * kLanes, sums[m][v], lanes);
    }
  }
}

// Adds a block of cells to all the means. Returns false if a feature in it is not finite.
template <class T>
bool add_by_panels(const FeatureMap& map, const T* block, int cells, const MaskGroup* groups,
                   int group_count, float* out) {
  // A panel is a strided read, which the processor does not foresee. So the next block is fetched
  // in the order of its addresses, a few lines before each group's sums.
  constexpr int64_t kLine = 64;
  const int64_t bytes = cells * map.channels * sizeof(T);
  const int64_t turns = (map.channels + kPanelChannels - 1) / kPanelChannels * group_count;
  const int64_t lines_a_turn = (bytes / kLine + turns - 1) / turns;
  int64_t ahead = bytes;

  bool finite = true;
  CellPanel panel;
  for (int64_t first = 0; first < map.channels; first += kPanelChannels) {
    const int channels = at_most(kPanelChannels, map.channels - first);
    fill_panel(map, block + first * map.channel_stride, cells, channels, panel);
    finite &= are_finite(reinterpret_cast<const float*>(panel), cells * kPanelChannels);
    for (int g = 0; g < group_count; ++g) {
      for (int64_t line = 0; line < lines_a_turn; ++line, ahead += kLine) prefetch<2>(block, ahead);
      const MaskGroup& group = groups[g];
      if (group.cell_count == 0) continue;
      float* means = out + g * kGroupMasks * map.channels + first;
      if (channels == kPanelChannels && group.mask_count == kGroupMasks) {
        add_shares<true>(group, panel, channels, means, map.channels);
      } else {
        add_shares<false>(group, panel, channels, means, map.channels);
      }
    }
  }
  return finite;
}

// Whether the block is added faster cell by cell. If so, it sets a bit in `owners`, which start as
// zeros, for each mask that has a share in each cell.
inline bool find_few_owners(const MaskGroup* groups, int group_count, int cells, uint64_t* owners) {
  static_assert(kMasksAtOnce <= 64);
  int spare = kFewMasksPerCell * cells;
  for (int g = 0; g < group_count && spare >= 0; ++g) {
    for (int i = 0; i < groups[g].cell_count; ++i) {
      const int cell = groups[g].cells[i];
      for (int m = 0; m < kGroupMasks; ++m) {
        const bool has_share = groups[g].shares[m][cell] > 0;
        owners[cell] |= uint64_t{has_share} << (g * kGroupMasks + m);
        spare -= has_share;
      }
    }
  }
  return spare >= 0;
}

// Adds each cell of a block, whose channels are adjacent, to its owners' means. A feature that is
// not finite shows in a mean.
template <class T>
void add_by_cells(const FeatureMap& map, const T* block, int cells, const MaskGroup* groups,
                  const uint64_t* owners, float* out) {
  ReduceTask task = {};
  task.map = map;
  FiniteCheck unused;
  for (int cell = 0; cell < cells; ++cell) {
    // A cell under no mask goes to the first with its share of zero, so that it is checked too.
    for (uint64_t left = owners[cell] ? owners[cell] : 1; left; left &= left - 1) {
      const int mask = __builtin_ctzll(left);
      const float* share = &groups[mask / kGroupMasks].shares[mask % kGroupMasks][cell];
      reduce_cells<Reducer<Reduction::kSum>, 1, true>(task, block + cell * map.column_stride, share,
                                                      out + mask * map.channels, unused);
    }
  }
}

template <class T>
int32_t mask_means_typed(const FeatureMap& map, const float* masks, int count, float* out) {
  const int64_t mask_stride = map.height * map.width;
  float totals[kMasksAtOnce];
  for (int m = 0; m < count; ++m) {
    totals[m] = total_weight(masks + m * mask_stride, mask_stride);
    if (!__builtin_isfinite(totals[m])) return kInvalidMask;
  }
  MaskGroup groups[kMasksAtOnce / kGroupMasks];
  const int group_count = (count + kGroupMasks - 1) / kGroupMasks;
  __builtin_memset(out, 0, count * map.channels * sizeof(float));
  bool finite = true;
  for (int64_t y = 0; y < map.height; ++y) {
    for (int64_t x = 0; x < map.width; x += kBlockCells) {
      const int cells = at_most(kBlockCells, map.width - x);
      for (int g = 0; g < group_count; ++g) {
        const int first = g * kGroupMasks;
        groups[g].mask_count = at_most(kGroupMasks, count - first);
        share_out(masks + first * mask_stride + y * map.width + x, mask_stride, totals + first,
                  cells, groups[g]);
      }
      const T* block = static_cast<const T*>(map.data) + y * map.row_stride + x * map.column_stride;
      uint64_t owners[kBlockCells] = {};
      if (map.channel_stride == 1 && find_few_owners(groups, group_count, cells, owners)) {
        add_by_cells(map, block, cells, groups, owners, out);
      } else {
        finite &= add_by_panels(map, block, cells, groups, group_count, out);
      }
    }
  }
  return finite && are_finite(out, count * map.channels) ? 0 : kNotFinite;
}

int32_t mask_means(const FeatureMap& map, const float* masks, int count, float* out) {
  const FeatureMap joined = with_rows_joined(map);
  return map.dtype == Dtype::kFloat16 ? mask_means_typed<Half>(joined, masks, count, out)
                                      : mask_means_typed<float>(joined, masks, count, out);
}

}  // namespace
}  // namespace tgir::cpu
