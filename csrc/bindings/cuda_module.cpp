// tgir._cuda. The caller allocates every array, and makes its device current.
#include "bindings/device_array.h"
#include "cuda/kernels.h"

namespace tgir::bindings {
namespace {

using cuda::Stream;

constexpr int64_t kLongestAxis = 1 << 30;  // kernels count along an axis in 32 bits
constexpr char kWrongBuffer[] = "A working buffer has the wrong shape, type or alignment.";

float* scratch_of(py::handle given, const std::vector<int64_t>& shape) {
  float* scratch = dense<float>(given, shape, kWrongBuffer);
  require(reinterpret_cast<uintptr_t>(scratch) % 16 == 0, kWrongBuffer);
  return scratch;
}

FeatureMap first_map_of(const DeviceArray& features) {
  require(features.type == "f4" || features.type == "f2", "features must be float32 or float16.");
  require(features.shape.size() == 4, "features must have shape (N, C, H, W).");
  const int64_t channels = features.shape[1], cells = features.shape[2] * features.shape[3];
  require(channels > 0 && cells > 0 && channels < kLongestAxis && cells < kLongestAxis,
          "features must have from 1 to 2^30 channels, and cells.");
  return {.data = reinterpret_cast<const void*>(features.address),
          .dtype = features.type == "f2" ? Dtype::kFloat16 : Dtype::kFloat32,
          .channels = channels,
          .height = features.shape[2],
          .width = features.shape[3],
          .channel_stride = features.strides[1],
          .row_stride = features.strides[2],
          .column_stride = features.strides[3]};
}

void pool(py::handle given, int pooling, py::handle heatmap, float beta, py::handle prior,
          float exponent, py::handle regions, py::handle scratch, py::handle out, py::handle faults,
          Stream stream) {
  const DeviceArray features(given);
  const FeatureMap map = first_map_of(features);
  const int64_t maps = features.shape[0], channels = map.channels;
  const int64_t height = map.height, width = map.width, cells = height * width;
  require(pooling >= 0 && pooling <= static_cast<int>(Pooling::kGem), "There is no such pooling.");
  require_pool_settings(beta, exponent);
  const int64_t region_count = regions.is_none() ? 0 : DeviceArray(regions).length(0);

  const cuda::PoolTask task = {
      .first_map = map,
      .maps = maps,
      .map_stride = features.strides[0],
      .pooling = static_cast<Pooling>(pooling),
      .heatmaps = dense<float>(heatmap, {maps, height, width}, kHeatmapShape, true),
      .beta = beta,
      .prior = dense<float>(prior, {height, width}, kPriorShape, true),
      .exponent = exponent,
      .regions = reinterpret_cast<const Region*>(
          dense<int64_t>(regions, {region_count, 4}, kWrongBuffer, true)),
      .region_count = region_count,
      .scratch = scratch_of(scratch, {maps, cuda::pool_scratch(channels, cells)}),
      .out = dense<float>(out, {maps, channels}, kWrongBuffer),
      .faults = dense<int32_t>(faults, {1}, kWrongBuffer, true)};
  py::gil_scoped_release released;
  cuda::pool(task, stream);
}

void pool_masks(py::handle given, py::handle masks, py::handle out, py::handle faults,
                Stream stream) {
  const DeviceArray features(given);
  const FeatureMap map = first_map_of(features);
  const int64_t maps = features.shape[0], mask_count = DeviceArray(masks).length(1);
  require(mask_count > 0, kMasksShape);
  const cuda::PoolMasksTask task = {
      .first_map = map,
      .maps = maps,
      .map_stride = features.strides[0],
      .masks = dense<float>(masks, {maps, mask_count, map.height, map.width}, kMasksShape),
      .mask_count = mask_count,
      .out = dense<float>(out, {maps, mask_count, map.channels}, kWrongBuffer),
      .faults = dense<int32_t>(faults, {1}, kWrongBuffer, true)};
  py::gil_scoped_release released;
  cuda::pool_masks(task, stream);
}

// The graph's entries are trusted: ops.DeviceGraph checks them before they are uploaded.
void diffuse(py::handle row_starts, py::handle sources, py::handle shares, py::handle restart,
             double alpha, int iterations, py::handle scratch, py::handle marks, py::handle out,
             py::handle faults, Stream stream) {
  const int64_t nodes = DeviceArray(row_starts).length(0) - 1;
  const int64_t edges = DeviceArray(sources).length(0), queries = DeviceArray(restart).length(0);
  require_walk_settings(alpha, iterations);
  const cuda::DiffuseTask task = {
      .nodes = nodes,
      .row_starts = dense<int64_t>(row_starts, {nodes + 1}, kWrongBuffer),
      .sources = dense<int32_t>(sources, {edges}, kWrongBuffer),
      .shares = dense<float>(shares, {edges}, kWrongBuffer),
      .restart = dense<float>(restart, {queries, nodes}, kRestartShape),
      .queries = queries,
      .alpha = static_cast<float>(alpha),
      .keep = static_cast<float>(1 - alpha),
      .iterations = iterations,
      .scratch = scratch_of(scratch, {3, nodes, cuda::diffuse_width(queries)}),
      .marks = dense<uint8_t>(marks, {3, nodes}, kWrongBuffer),
      .out = dense<float>(out, {queries, nodes}, kWrongBuffer),
      .faults = dense<int32_t>(faults, {1}, kWrongBuffer, true)};
  py::gil_scoped_release released;
  cuda::diffuse(task, stream);
}

void resample(py::handle maps, py::handle down, py::handle across, py::handle scratch,
              py::handle out, Stream stream) {
  const auto side = [](py::handle array, size_t axis) {
    const int64_t length = DeviceArray(array).length(axis);
    require(length > 0 && length < 1 << 15, "A heatmap must have from 1 to 32,767 cells a side.");
    return static_cast<int>(length);
  };
  const int64_t count = DeviceArray(maps).length(0);
  const int height = side(maps, 1), width = side(maps, 2);
  const int new_height = side(down, 0), new_width = side(across, 0);
  const cuda::ResampleTask task = {
      .maps = dense<float>(maps, {count, height, width}, kWrongBuffer),
      .count = count,
      .height = height,
      .width = width,
      .new_height = new_height,
      .new_width = new_width,
      .down = dense<float>(down, {new_height, height}, kWrongBuffer),
      .across = dense<float>(across, {new_width, width}, kWrongBuffer),
      .scratch = dense<float>(scratch, {count, height, new_width}, kWrongBuffer),
      .out = dense<float>(out, {count, new_height, new_width}, kWrongBuffer)};
  py::gil_scoped_release released;
  cuda::resample(task, stream);
}

void keep_best(py::handle scores, int64_t first_position, py::handle best_scores,
               py::handle best_positions, Stream stream) {
  const DeviceArray table(scores);
  const int64_t candidates = table.length(0), queries = table.length(1);
  const int64_t k = DeviceArray(best_scores).length(1);
  require(k > 0 && k < kLongestAxis, "k must be from 1 to 2^30.");
  const cuda::KeepBestTask task = {
      .scores = dense<float>(scores, {candidates, queries}, kWrongBuffer),
      .candidates = candidates,
      .queries = queries,
      .first_position = first_position,
      .k = static_cast<int>(k),
      .best_scores = dense<float>(best_scores, {queries, k}, kWrongBuffer),
      .best_positions = dense<int64_t>(best_positions, {queries, k}, kWrongBuffer)};
  py::gil_scoped_release released;
  cuda::keep_best(task, stream);
}

}  // namespace

PYBIND11_MODULE(_cuda, module) {
  module.attr("BUILT_FOR") = TGIR_CUDA_TARGETS;
  module.def("require_valid_values", require_valid_values);
  module.def("pool_scratch", cuda::pool_scratch);
  module.def("diffuse_width", cuda::diffuse_width);
  module.def("pool", pool);
  module.def("pool_masks", pool_masks);
  module.def("diffuse", diffuse);
  module.def("resample", resample);
  module.def("keep_best", keep_best);
}

}  // namespace tgir::bindings
