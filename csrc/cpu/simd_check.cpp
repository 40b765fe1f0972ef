// The sizes here are odd on purpose: each covers whole vectors or tiles, and a remainder.
#include "cpu/simd_check.h"

#include <algorithm>
#include <cmath>
#include <cstddef>
#include <numeric>
#include <random>
#include <vector>

#include "cpu/aligned.h"
#include "cpu/mutual.h"

namespace tgir::cpu {
namespace {

// All that one kernel wrote. A float holds each of the integers here exactly.
using Results = std::vector<float>;

template <class T>
void append(Results& results, const std::vector<T>& values) {
  results.insert(results.end(), values.begin(), values.end());
}

// Gives the same numbers to each path.
class Inputs {
 public:
  template <class T>
  std::vector<T> integers(int64_t count, int least, int most) {
    std::vector<T> values(count);
    for (T& value : values) value = static_cast<T>(least + int(random_() % (most - least + 1)));
    return values;
  }

  std::vector<uint8_t> bytes(int64_t count) { return integers<uint8_t>(count, 0, 255); }

  // Between -1 and 1.
  std::vector<float> floats(int64_t count) { return scaled(integers<float>(count, -256, 256)); }

  // Above 0, and up to 1.
  std::vector<float> positives(int64_t count) { return scaled(integers<float>(count, 1, 256)); }

  // The bits of float16 values of either sign, with magnitudes from 1/16 to 1.
  std::vector<uint16_t> halves(int64_t count) {
    std::vector<uint16_t> values = integers<uint16_t>(count, 0x2c00, 0x3c00);
    for (uint16_t& value : values) value |= random_() & 0x8000;
    return values;
  }

 private:
  static std::vector<float> scaled(std::vector<float> values) {
    for (float& value : values) value /= 256;
    return values;
  }

  std::minstd_rand random_;
};

constexpr int kChannels = 37, kHeight = 3, kWidth = 7, kCells = kHeight * kWidth;

// Visits a feature map in both types, with its channels first and with them last.
template <class Visit>
void for_each_map(Inputs& make, Visit visit) {
  const auto floats = make.floats(kChannels * kCells);
  const auto halves = make.halves(kChannels * kCells);
  for (const Dtype dtype : {Dtype::kFloat32, Dtype::kFloat16}) {
    const void* data = floats.data();
    if (dtype == Dtype::kFloat16) data = halves.data();
    visit(FeatureMap{data, dtype, kChannels, kHeight, kWidth, kCells, kWidth, 1});
    visit(FeatureMap{data, dtype, kChannels, kHeight, kWidth, 1, kWidth * kChannels, kChannels});
  }
}

void reduce(const SimdPath& path, Inputs& make, Results& results) {
  const auto weights = make.positives(kCells);
  const std::vector<float> peaks(kChannels, 1);
  std::vector<float> out(kChannels);
  for_each_map(make, [&](const FeatureMap& map) {
    for (const Reduction reduction :
         {Reduction::kSum, Reduction::kMax, Reduction::kPositiveSum, Reduction::kPositiveCount,
          Reduction::kCubeSum, Reduction::kPowerSum}) {
      const bool is_finite = path.reduce({.map = map,
                                          .region = {0, 0, kHeight, kWidth},
                                          .weights = weights.data(),
                                          .reduction = reduction,
                                          .exponent = 2.5f,
                                          .peaks = peaks.data()},
                                         out.data());
      results.push_back(is_finite);
      append(results, out);
    }
  });
}

void sum_positive_channels(const SimdPath& path, Inputs& make, Results& results) {
  std::vector<float> out(kCells);
  for_each_map(make, [&](const FeatureMap& map) {
    path.sum_positive_channels(map, out.data());
    append(results, out);
  });
}

void mask_means(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kMasks = 6, kWide = 2 * kChannels;
  auto masks = make.floats(kMasks * kCells);
  for (float& weight : masks) weight = std::max(weight - 0.5f, 0.f);  // so some cells are skipped
  const auto pool = [&](const FeatureMap& map) {
    std::vector<float> out(kMasks * map.channels);
    results.push_back(path.mask_means(map, masks.data(), kMasks, out.data()));
    append(results, out);
  };
  for_each_map(make, pool);
  // The widest vectors need more channels to fill a whole panel.
  const auto tokens = make.floats(kCells * kWide);
  pool({tokens.data(), Dtype::kFloat32, kWide, kHeight, kWidth, 1, kWidth * kWide, kWide});
}

void walk(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kNodes = 11, kDegree = 3;
  std::vector<int64_t> row_starts;
  for (int node = 0; node <= kNodes; ++node) row_starts.push_back(node * kDegree);
  const auto columns = make.integers<int32_t>(kNodes * kDegree, 0, kNodes - 1);
  const auto values = make.positives(kNodes * kDegree);
  const std::vector<double> step(kNodes, 0.3);
  for (const int queries : {1, 4}) {  // no path has fewer than four lanes
    const auto restart = make.floats(queries * kNodes);
    const auto scratch = aligned<float>(3 * kNodes * path.lanes);
    std::fill_n(scratch.get(), 3 * kNodes * path.lanes, 0);
    std::vector<uint8_t> states(kNodes);
    std::vector<float> out(queries * kNodes);
    path.walk({.graph = {kNodes, row_starts.data(), columns.data(), values.data()},
               .step = step.data(),
               .keep = 0.1f,
               .iterations = 3,
               .queries = queries,
               .restart = restart.data(),
               .out = out.data(),
               .scratch = scratch.get(),
               .states = states.data()});
    append(results, out);
  }
}

void match_patches(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kQueryPatches = 5, kPatches = 7;
  const auto query = make.floats(kQueryPatches * kChannels);
  const auto lengths = make.positives(kQueryPatches);
  std::vector<float> squares(kQueryPatches);
  std::vector<int32_t> nearest(kQueryPatches);
  const auto match = [&](const auto& gallery, Dtype dtype) {
    path.match_patches(
        {query.data(), lengths.data(), gallery.data(), dtype, kQueryPatches, kPatches, kChannels},
        0, squares.data(), nearest.data());
    append(results, squares);
    append(results, nearest);
  };
  match(make.floats(kPatches * kChannels), Dtype::kFloat32);
  match(make.halves(kPatches * kChannels), Dtype::kFloat16);
}

void city_block(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kCodes = 3, kBytes = 75;
  const auto query = make.bytes(kBytes), codes = make.bytes(kCodes * kBytes);
  std::vector<int32_t> out(kCodes);
  path.city_block(query.data(), codes.data(), kCodes, kBytes, out.data());
  append(results, out);
}

void match_cells(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kQueryCells = 19, kGalleryCells = 65;
  std::vector<int32_t> distances(kQueryCells), nearest(kQueryCells);
  for (const int bytes : {48, 32, 16}) {  // each has a loop of its own
    const auto query = make.bytes(kQueryCells * bytes), gallery = make.bytes(kGalleryCells * bytes);
    path.match_cells({query.data(), gallery.data(), kQueryCells, kGalleryCells, bytes}, 1,
                     distances.data(), nearest.data());
    append(results, distances);
    append(results, nearest);
  }
}

void match_mutually(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kQueryCells = 219, kCells = 35;
  const auto query = make.bytes(kQueryCells * kNibbleBytes);
  const auto picture = make.bytes(kCells * kNibbleBytes);
  const auto penalties = make.integers<uint8_t>(kCells * kQueryCells, 0, 30);
  const QueryBlock block({query.data(), picture.data(), kQueryCells, kCells, kNibbleBytes},
                         penalties.data(), 0);
  std::vector<int32_t> forward(kQueryBlock), backward(kCells);
  path.match_mutually(block.against(picture.data(), forward.data(), backward.data()));
  forward.resize(kQueryCells);
  append(results, forward);
  append(results, backward);
}

void ransac(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kCount = 19, kPadded = 2 * kMostLanes;
  auto values = make.positives(5 * kPadded);
  for (int at = 0; at < 5 * kPadded; ++at) values[at] *= at % kPadded < kCount;
  const auto row = [&](int number) { return &values[number * kPadded]; };
  const MatchList matches = {row(0), row(1), row(2), row(3), row(4), kCount};
  const auto maps = make.floats(kMapTerms * kPadded);
  std::vector<float> scores(kPadded), moments(kMoments);
  path.score_maps(matches, maps.data(), kPadded, kCount, scores.data());
  const float map[kMapTerms] = {0.9, 0.1, 0, -0.1, 0.8, 0.2, 1.1};
  path.inlier_moments(matches, map, moments.data());
  scores.resize(kCount);
  append(results, scores);
  append(results, moments);
}

void match_regions(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kPictures = 5, kRegions = 19, kStride = 2 * kMostVectorBytes;
  std::vector<float> best(kPictures);
  std::vector<int32_t> best_region(kPictures);
  // Regions of half a vector, and of up to one vector, have loops of their own on each path.
  for (const int bytes : {16, 32, 11, 75}) {
    auto query = make.integers<int8_t>(kCodesPerByte * kStride, -127, 127);
    for (int at = 0; at < kCodesPerByte * kStride; ++at) query[at] *= at % kStride < bytes;
    const auto codes = make.bytes((kPictures * kRegions + kMostLanes) * bytes + kMostVectorBytes);
    const auto scales = make.halves(kPictures * kRegions);
    results.push_back(
        path.match_regions({.query = query.data(),
                            .plane_stride = kStride,
                            .query_total = std::accumulate(query.begin(), query.end(), 0),
                            .half_step = 0.3f,
                            .codes = codes.data(),
                            .scales = scales.data(),
                            .pictures = kPictures,
                            .regions = kRegions,
                            .bytes = bytes,
                            .best = best.data(),
                            .best_region = best_region.data()}));
    append(results, best);
    append(results, best_region);
  }
}

void products(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kQueries = 5, kRows = 7;
  const auto queries = make.floats(kQueries * kChannels);
  const auto table = make.halves(kRows * kChannels);
  std::vector<float> out(kQueries * kRows);
  path.products({.queries = queries.data(),
                 .table = table.data(),
                 .rows = nullptr,
                 .query_count = kQueries,
                 .count = kRows,
                 .width = kChannels,
                 .out = out.data(),
                 .out_stride = kRows});
  append(results, out);
}

void add_planes(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kPlanes = 80, kCounts[kPlaneLevels] = {71, 0, 9}, kBits = 7;
  const auto block = make.bytes(kPlanes * kPlaneBytes);
  std::vector<PlaneTerm> terms;
  for (const int flip : make.integers<int>(kPlanes, -1, 0)) {
    terms.push_back({static_cast<int32_t>(terms.size()) * kPlaneBytes, flip});
  }
  std::vector<uint8_t> totals(kBits * kPlaneBytes);
  path.add_planes({block.data(), terms.data(), kCounts, kBits, 0, totals.data()});
  append(results, totals);
}

void sum_fits(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kOrigin = kCoherenceReach * (kWidth + 1), kSize = kCells + 2 * kOrigin + kMostLanes;
  const auto u = make.integers<float>(kSize, 0, 3), v = make.integers<float>(kSize, 0, 3);
  const auto linear = make.floats(4);
  std::vector<float> sums(kSize);
  path.sum_fits({&u[kOrigin], &v[kOrigin], kCells, kWidth, linear.data(), 0.25f, sums.data()});
  sums.resize(kCells);
  append(results, sums);
}

constexpr int kTokens = 35, kTokenWidth = 2 * kPanel;

void normalise(const SimdPath& path, Inputs& make, Results& results) {
  const auto gains = make.floats(kTokenWidth), shifts = make.floats(kTokenWidth);
  auto row = make.floats(kTokenWidth);
  path.normalise(row.data(), kTokenWidth, {gains.data(), shifts.data(), 1e-6f});
  append(results, row);
}

void quantise(const SimdPath& path, Inputs& make, Results& results) {
  const auto gains = make.floats(kTokenWidth), shifts = make.floats(kTokenWidth);
  const auto row = make.floats(kTokenWidth);
  const Norm norm = {gains.data(), shifts.data(), 1e-6f};
  std::vector<uint8_t> bytes(kTokenWidth);
  for (const Norm* given : {&norm, static_cast<const Norm*>(nullptr)}) {
    const float step = path.quantise(row.data(), kTokenWidth, given, bytes.data());
    results.push_back(1e5f * step);  // scaled, because this kernel's tolerance is a whole byte
    for (const uint8_t byte : bytes) results.push_back(static_cast<int8_t>(byte - path.byte_zero));
  }
}

// Each weight is within ±63, so that no pair of products saturates on a processor without VNNI.
void run_linear(const SimdPath& path, Inputs& make, float scale, Epilogue epilogue,
                Results& results) {
  auto bytes = make.integers<uint8_t>((kTokens + kSpareRows) * kTokenWidth, -127, 127);
  for (uint8_t& byte : bytes) byte += path.byte_zero;
  const auto weights = make.integers<int8_t>(kPanel * kTokenWidth, -63, 63);
  std::vector<int32_t> totals(kPanel);
  for (int at = 0; at < kPanel * kTokenWidth; ++at) {
    totals[at / (kStrip * kTokenWidth) * kStrip + at / 4 % kStrip] += weights[at];
  }
  const std::vector<float> steps(kTokens, 1), scales(kPanel, scale);
  const auto biases = make.floats(kPanel);
  auto out = make.floats(kTokens * kPanel);
  path.linear({.bytes = bytes.data(),
               .steps = steps.data(),
               .rows = kTokens,
               .width = kTokenWidth,
               .panel = {weights.data(), totals.data(), scales.data(), biases.data()},
               .panels_ahead = 0,
               .epilogue = epilogue,
               .out = out.data(),
               .out_stride = kPanel});
  append(results, out);
}

// With scales of 1, the outputs show the integer sums to the last bit.
void int8_products(const SimdPath& path, Inputs& make, Results& results) {
  run_linear(path, make, 1, Epilogue::kStore, results);
}

void linear_epilogues(const SimdPath& path, Inputs& make, Results& results) {
  for (const Epilogue epilogue : {Epilogue::kAdd, Epilogue::kGelu, Epilogue::kGeluTanh}) {
    run_linear(path, make, 2e-5f, epilogue, results);
  }
}

void attend(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kSize = kTokens * kPanel;
  const auto queries = make.floats(kSize), keys = make.floats(kSize), values = make.floats(kSize);
  const auto scratch = aligned<float>((kTokens + kStrip) * 2 * kPanel);
  std::vector<float> out(kSize);
  path.attend(
      {queries.data(), keys.data(), values.data(), kTokens, scratch.get(), out.data(), kPanel});
  append(results, out);
}

void mix_rows(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kRows = 3, kBytes = 128, kOne = 1 << kWeightBits;
  // The negative weight makes some sums overshoot at each end, so that clipping is checked too.
  constexpr int32_t kWeights[kRows] = {-kOne / 3, kOne, kOne / 3};
  const auto rows = make.bytes(kRows * kBytes);
  std::vector<uint8_t> out(kBytes);
  path.mix_rows(rows.data(), kBytes, kWeights, kRows, out.data());
  append(results, out);
}

void correlate(const SimdPath& path, Inputs& make, Results& results) {
  constexpr int kRows = 9, kColumns = 19, kSide = 3, kStride = kColumns + kSide - 1;
  const auto image = make.floats((kRows + kSide - 1) * kStride + 16);
  const auto kernel = make.floats(kSide * kSide);
  std::vector<float> out(kRows * kColumns);
  path.correlate({image.data(), kStride, kernel.data(), kSide, kSide, out.data(), kRows, kColumns});
  append(results, out);
}

struct Check {
  const char* kernel;
  void (*run)(const SimdPath& path, Inputs& make, Results& results);
  float tolerance;  // absolute
};

// Paths add in different orders, and only some fuse a multiplication with an addition.
constexpr float kExact = 0, kRounding = 1e-3f, kOneByte = 1;

constexpr Check kChecks[] = {
    {"reduce", reduce, kRounding},
    {"sum_positive_channels", sum_positive_channels, kRounding},
    {"mask_means", mask_means, kRounding},
    {"walk", walk, kRounding},
    {"match_patches", match_patches, kRounding},
    {"city_block", city_block, kExact},
    {"match_cells", match_cells, kExact},
    {"match_mutually", match_mutually, kExact},
    {"coherence", sum_fits, kRounding},
    {"verify", ransac, kRounding},
    {"match_regions", match_regions, kExact},
    {"products", products, kRounding},
    {"best_by_planes", add_planes, kExact},
    {"normalise", normalise, kRounding},
    {"quantise", quantise, kOneByte},
    {"linear", int8_products, kExact},
    {"linear", linear_epilogues, kRounding},
    {"attend", attend, kRounding},
    {"mix_rows", mix_rows, kExact},
    {"correlate", correlate, kRounding},
};
static_assert(sizeof(SimdPath) == offsetof(SimdPath, reduce) + 20 * sizeof(SimdPath::reduce),
              "SimdPath has a new kernel. Give it a check here, and count it.");

Results results_of(const Check& check, const SimdPath& path) {
  Inputs inputs;
  Results results;
  check.run(path, inputs, results);
  return results;
}

}  // namespace

const char* disagreeing_kernel(const SimdPath& path, const SimdPath& reference) {
  for (const Check& check : kChecks) {
    const auto agree = [&](float ours, float theirs) {
      return std::abs(ours - theirs) <= check.tolerance;  // false for NaN
    };
    const Results ours = results_of(check, path), theirs = results_of(check, reference);
    if (!std::equal(ours.begin(), ours.end(), theirs.begin(), agree)) return check.kernel;
  }
  return nullptr;
}

}  // namespace tgir::cpu
