// Plants a fault in each kernel of a SIMD path in turn, and prints the kernel that the check
// blames.

#include <cmath>
#include <cstdio>

#include "cpu/simd_check.h"

namespace tgir::cpu {
extern const SimdPath portable;
}
using namespace tgir;
using namespace tgir::cpu;

template <class Kernel, class Wrong>
void plant(Kernel SimdPath::* kernel, Wrong wrong) {
  SimdPath path = portable;
  path.*kernel = wrong;
  const char* blamed = disagreeing_kernel(path, portable);
  std::puts(blamed ? blamed : "none");
}

int main() {
  plant(&SimdPath::reduce, portable.reduce);
  plant(&SimdPath::reduce, [](const ReduceTask& task, float* out) {
    const bool is_finite = portable.reduce(task, out);
    if (task.map.dtype == Dtype::kFloat16) out[task.map.channels - 1] = NAN;
    return is_finite;
  });
  plant(&SimdPath::sum_positive_channels, [](const FeatureMap&, float*) {});
  plant(&SimdPath::walk, [](const WalkTask& task) {
    WalkTask shorter = task;
    --shorter.iterations;
    portable.walk(shorter);
  });
  plant(&SimdPath::match_patches,
        [](const PatchTask& task, int64_t picture, float* squares, int32_t* nearest) {
          portable.match_patches(task, picture, squares, nearest);
          ++nearest[0];
        });
  plant(&SimdPath::city_block,
        [](const uint8_t* query, const uint8_t* codes, int64_t count, int64_t bytes, int32_t* out) {
          portable.city_block(query, codes, count - 1, bytes, out);
        });
  plant(&SimdPath::match_cells,
        [](const CellTask& task, int64_t pictures, int32_t* distances, int32_t* nearest) {
          portable.match_cells(task, pictures, distances, nearest);
          distances[task.query_cells - 1] += task.bytes == 48;
        });
  plant(&SimdPath::match_mutually, [](const MutualTask& task) {
    portable.match_mutually(task);
    ++task.backward[task.cells - 1];
  });
  plant(&SimdPath::sum_fits, [](const CoherenceTask& task) {
    portable.sum_fits(task);
    task.sums[task.length - 1] += 0.01f;
  });
  plant(&SimdPath::score_maps,
        [](const MatchList& matches, const float* maps, int stride, int count, float* scores) {
          portable.score_maps(matches, maps, stride, count, scores);
          scores[count - 1] += 0.01f;
        });
  plant(&SimdPath::inlier_moments, [](const MatchList& matches, const float* map, float* moments) {
    portable.inlier_moments(matches, map, moments);
    std::swap(moments[1], moments[2]);
  });
  plant(&SimdPath::products, [](const ProductTask& task) {
    portable.products(task);
    task.out[0] += 0.01f;
  });
  plant(&SimdPath::add_planes, [](const PlaneTask& task) {
    portable.add_planes(task);
    task.totals[kPlaneBytes - 1] ^= 1;
  });
  plant(&SimdPath::normalise, [](float* row, int64_t width, const Norm& norm) {
    portable.normalise(row, width, {norm.shifts, norm.gains, norm.epsilon});
  });
  plant(&SimdPath::quantise, [](const float* row, int64_t width, const Norm* norm, uint8_t* bytes) {
    return 1.01f * portable.quantise(row, width, norm, bytes);
  });
  // One integer sum, in the last row, is off by one.
  plant(&SimdPath::linear, [](const LinearTask& task) {
    portable.linear(task);
    task.out[(task.rows - 1) * task.out_stride] += task.panel.scales[0];
  });
  plant(&SimdPath::linear, [](const LinearTask& task) {
    LinearTask plain = task;
    if (task.epilogue == Epilogue::kGeluTanh) plain.epilogue = Epilogue::kStore;
    portable.linear(plain);
  });
  plant(&SimdPath::attend, [](const AttentionTask& task) {
    AttentionTask swapped = task;
    swapped.queries = task.keys;
    portable.attend(swapped);
  });
  plant(&SimdPath::mix_rows, [](const uint8_t* rows, int64_t bytes, const int32_t* weights,
                                int64_t count, uint8_t* out) {
    portable.mix_rows(rows, bytes, weights, count, out);
    out[bytes - 1] ^= 1;
  });
  plant(&SimdPath::correlate, [](const CorrelationTask& task) {
    portable.correlate(task);
    task.out[task.rows * task.columns - 1] = 0;
  });
}
