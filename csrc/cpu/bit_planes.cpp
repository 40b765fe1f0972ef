#include "cpu/bit_planes.h"

#include <algorithm>
#include <bit>
#include <deque>
#include <functional>
#include <mutex>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {
namespace {

// A query in the form that `PlaneTask` takes: its heaviest planes, with powers of two as weights.
struct Plan {
  Plan() = default;

  Plan(const float* weights, int planes, int most_planes) {
    // Floats of one sign are ordered as their bits are, and each doubling adds the same to those.
    constexpr int kDoubling = 1 << 23;
    std::vector<int32_t> sizes(planes);
    int32_t heaviest = 0;
    for (int at = 0; at < planes; ++at) {
      sizes[at] = std::bit_cast<int32_t>(weights[at]) & INT32_MAX;
      heaviest = std::max(heaviest, sizes[at]);
    }
    // Bisection finds the lightest weight to keep. Unlike `nth_element`, it mispredicts few
    // branches.
    int32_t unit = std::max(1, heaviest - (kPlaneLevels - 1) * kDoubling);
    for (int32_t step = kPlaneLevels * kDoubling / 2; step; step /= 2) {
      int kept = 0;
      for (const int32_t size : sizes) kept += size >= unit + step;
      if (kept >= most_planes) unit += step;
    }

    std::vector<int32_t> chosen(planes);
    int count = 0;
    for (int at = 0; at < planes; ++at) chosen[count] = at, count += sizes[at] >= unit;
    const auto level_of = [&](int plane) { return (sizes[plane] - unit) / kDoubling; };
    for (int at = 0; at < count; ++at) ++counts[level_of(chosen[at])];
    int next[kPlaneLevels];
    unsigned highest = 0;
    for (int level = 0, start = 0; level < kPlaneLevels; start += counts[level++]) {
      next[level] = start, highest += counts[level] << level;
    }
    bits = std::bit_width(highest);
    terms.resize(count);
    for (int at = 0; at < count; ++at) {
      const int plane = chosen[at];
      terms[next[level_of(plane)]++] = {plane * kPlaneBytes, -(weights[plane] < 0)};
    }
  }

  std::vector<PlaneTerm> terms;
  int counts[kPlaneLevels] = {}, bits = 0;
};

// The best pictures so far. A key is a total, above the complement of the picture's place, so that
// the earlier place wins a tie. The keys are pruned only now and then, which is quicker than a
// heap.
struct Leaders {
  void prune(int64_t k) {
    if (std::ssize(keys) <= k) return;
    std::nth_element(keys.begin(), keys.begin() + k - 1, keys.end(), std::greater());
    keys.resize(k);
    to_beat = static_cast<int64_t>(keys.back() >> 32);
  }

  std::vector<uint64_t> keys;
  int64_t to_beat = -1;
};

constexpr int kWords = kPlaneBytes / 8;

// Offers the leaders each picture of a block whose total is high enough. Blocks must come in order.
void consider(const BestByPlanesTask& task, int64_t block, const uint64_t* totals, int bits,
              Leaders& leaders) {
  for (int word = 0; word < kWords; ++word) {
    uint64_t higher = leaders.to_beat < 0 ? ~uint64_t{0} : 0;
    for (int bit = 0; bit < bits && leaders.to_beat >= 0; ++bit) {
      const uint64_t ours = totals[bit * kWords + word];
      const uint64_t is_clear = (leaders.to_beat >> bit & 1) - 1;
      higher = (ours & higher) | (is_clear & (ours | higher));
    }
    for (; higher; higher &= higher - 1) {
      const int lane = std::countr_zero(higher);
      const int64_t place = block * kPlanePictures + 64 * word + lane;
      if (place >= task.pictures) return;
      if (task.allowed) {
        const int64_t row = task.rows[place];
        if (row < 0 || row >= task.pictures || !task.allowed[row]) continue;
      }
      uint64_t total = 0;
      for (int bit = 0; bit < bits; ++bit)
        total |= (totals[bit * kWords + word] >> lane & 1) << bit;
      leaders.keys.push_back(total << 32 | ~static_cast<uint32_t>(place));
    }
    if (std::ssize(leaders.keys) >= 2 * task.k) leaders.prune(task.k);
  }
}

// Lists, for each block, the queries whose spans touch it.
std::vector<std::vector<int32_t>> readers_by_block(const BestByPlanesTask& task, int64_t blocks) {
  std::vector<std::vector<int32_t>> readers(blocks);
  for (int64_t at = 0; at < task.queries * task.span_count; ++at) {
    const int64_t start = task.spans[2 * at], end = task.spans[2 * at + 1];
    const auto query = static_cast<int32_t>(at / task.span_count);
    for (int64_t block = start / kPlanePictures; start < end && block * kPlanePictures < end;
         ++block) {
      if (readers[block].empty() || readers[block].back() != query) readers[block].push_back(query);
    }
  }
  return readers;
}

}  // namespace

void best_by_planes(const SimdPath& path, const BestByPlanesTask& task, int threads, int64_t* out) {
  std::vector<Plan> plans(task.queries);
  parallel_for(task.queries, 16 * task.planes, threads, [&] {
    return [&](int64_t query) {
      plans[query] = Plan(task.weights + query * task.planes, task.planes, task.most_planes);
    };
  });

  // A block stays in the cache while all the queries that read it pass.
  constexpr int64_t kBlocksPerRun = 16;
  const int64_t blocks = (task.pictures + kPlanePictures - 1) / kPlanePictures;
  const int64_t block_bytes = int64_t{task.planes} * kPlaneBytes;
  const auto readers = readers_by_block(task, task.spans ? blocks : 0);
  std::deque<std::vector<Leaders>> by_thread;
  std::mutex joining;
  const int64_t operations = task.queries * kBlocksPerRun * task.most_planes * kPlaneBytes / 8;
  parallel_for((blocks + kBlocksPerRun - 1) / kBlocksPerRun, operations, threads, [&] {
    const std::lock_guard locked(joining);
    return [&, leaders = by_thread.emplace_back(task.queries).data()](int64_t run) {
      const int64_t end = std::min(blocks, (run + 1) * kBlocksPerRun);
      for (int64_t block = run * kBlocksPerRun; block < end; ++block) {
        const int64_t count = task.spans ? std::ssize(readers[block]) : task.queries;
        for (int64_t at = 0; at < count; ++at) {
          const int64_t query = task.spans ? readers[block][at] : at;
          const Plan& plan = plans[query];
          uint64_t totals[kTotalBits * kWords];
          path.add_planes({.block = task.blocks + block * block_bytes,
                           .terms = plan.terms.data(),
                           .counts = plan.counts,
                           .bits = plan.bits,
                           .ahead = task.queries == 1 ? block_bytes : 0,
                           .totals = reinterpret_cast<uint8_t*>(totals)});
          consider(task, block, totals, plan.bits, leaders[query]);
        }
      }
    };
  });

  parallel_for(task.queries, 64 * task.k, threads, [&] {
    return [&](int64_t query) {
      Leaders all;
      for (const std::vector<Leaders>& own : by_thread) {
        all.keys.insert(all.keys.end(), own[query].keys.begin(), own[query].keys.end());
      }
      all.prune(task.k);
      std::sort(all.keys.begin(), all.keys.end(), std::greater());
      int64_t* found = out + query * task.k;
      std::fill_n(found, task.k, -1);
      for (const uint64_t key : all.keys) *found++ = task.rows[~static_cast<uint32_t>(key)];
    };
  });
}

}  // namespace tgir::cpu
