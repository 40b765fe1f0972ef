#include "cpu/mutual.h"

#include <algorithm>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {

QueryBlock::QueryBlock(const CellTask& task, const uint8_t* penalties, int64_t first)
    : task_{
          .query = task.query + first * task.bytes,
          .query_cells = static_cast<int>(std::min<int64_t>(kQueryBlock, task.query_cells - first)),
          .cells = static_cast<int>(task.cells),
          .bytes = task.bytes,
          .penalties = penalties + first,
          .penalty_stride = task.query_cells} {
  if (task.bytes != kNibbleBytes) return;
  constexpr int kHalf = kQueryBlock / 2, kPlanes = kNibbleBytes * kQueryBlock;
  // An empty lane is further than any real one, and the greatest distance still fits on top of it.
  constexpr uint16_t kNeverNearest = 40'000;
  nibbles_ = aligned<uint8_t>(2 * kPlanes);
  offsets_ = aligned<uint16_t>(task.cells * kQueryBlock);
  uint8_t* const nibbles = nibbles_.get();
  const int count = task_.query_cells;

  std::fill_n(nibbles, kPlanes, 0);
  uint16_t own[kQueryBlock];
  for (int row = 0; row < count; ++row) {
    const uint8_t* bytes = task_.query + row * kNibbleBytes;
    uint8_t* lane = nibbles + row % kHalf * 2 + row / kHalf;
    for (int at = 0; at < kNibbleBytes; ++at) lane[at * kQueryBlock] = bytes[at];
    own[row] = kTags * odd_nibbles(bytes) + row / 16;
  }
  for (int at = 0; at < kPlanes; ++at) nibbles[kPlanes + at] = nibbles[at] >> 4, nibbles[at] &= 15;
  for (int64_t cell = 0; cell < task.cells; ++cell) {
    const uint8_t* added = task_.penalties + cell * task.query_cells;
    uint16_t* offsets = offsets_.get() + cell * kQueryBlock;
    for (int row = 0; row < count; ++row) offsets[row] = own[row] + kTags * added[row];
    std::fill(offsets + count, offsets + kQueryBlock, kNeverNearest);
  }
  task_.nibbles = nibbles, task_.offsets = offsets_.get();
}

MutualTask QueryBlock::against(const uint8_t* picture, int32_t* forward, int32_t* backward) const {
  MutualTask task = task_;
  task.picture = picture, task.forward = forward, task.backward = backward;
  return task;
}

void match_mutually(const SimdPath& path, const CellTask& task, const uint8_t* penalties,
                    int64_t pictures, int threads, const MutualMatches& out) {
  const int64_t rows = task.query_cells, cells = task.cells;
  std::vector<QueryBlock> blocks;
  for (int64_t first = 0; first < rows; first += kQueryBlock) {
    blocks.emplace_back(task, penalties, first);
  }
  parallel_for(pictures, rows * cells * task.bytes / 16, threads, [&] {
    return [&, forward = std::vector<int32_t>(blocks.size() * kQueryBlock),
            of_block = std::vector<int32_t>(cells)](int64_t picture) mutable {
      const uint8_t* theirs = task.gallery + picture * cells * task.bytes;
      int32_t* backward = out.reverse_distances + picture * cells;
      std::fill_n(backward, cells, INT32_MAX);
      for (int32_t first = 0; const QueryBlock& block : blocks) {
        path.match_mutually(block.against(theirs, &forward[first], of_block.data()));
        for (int64_t cell = 0; cell < cells; ++cell) {
          backward[cell] = std::min(backward[cell], of_block[cell] + first);
        }
        first += kQueryBlock;
      }
      for (int64_t row = 0, at = picture * rows; row < rows; ++row, ++at) {
        const int32_t cell = out.nearest[at] = forward[row] & 0xffff;
        out.distances[at] = (forward[row] >> 16) - penalties[cell * rows + row];
        out.is_mutual[at] = (backward[cell] & 0xffff) == row;
      }
      for (int64_t cell = 0; cell < cells; ++cell) {
        backward[cell] =
            (backward[cell] >> 16) - penalties[cell * rows + (backward[cell] & 0xffff)];
      }
    };
  });
}

}  // namespace tgir::cpu
