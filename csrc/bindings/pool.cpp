#include "cpu/pool.h"

#include <algorithm>
#include <array>
#include <optional>
#include <vector>

#include "bindings/bindings.h"

namespace tgir::bindings {
namespace {

FeatureMap first_map_of(const py::array& features) {
  const bool half = features.dtype().equal(py::dtype("float16"));
  require(half || features.dtype().equal(py::dtype::of<float>()),
          "features must be float32 or float16.");
  require(features.ndim() == 4 && features.shape(1) && features.shape(2) && features.shape(3),
          "features must have shape (N, C, H, W), with C, H and W at least 1.");
  require(features.attr("flags").attr("aligned").cast<bool>(), "features must be aligned.");
  const auto stride = [&](int axis) { return features.strides(axis) / features.itemsize(); };
  return {.data = features.data(),
          .dtype = half ? Dtype::kFloat16 : Dtype::kFloat32,
          .channels = features.shape(1),
          .height = features.shape(2),
          .width = features.shape(3),
          .channel_stride = stride(1),
          .row_stride = stride(2),
          .column_stride = stride(3)};
}

bool has_shape(const py::array& array, std::initializer_list<int64_t> shape) {
  return std::equal(shape.begin(), shape.end(), array.shape(), array.shape() + array.ndim());
}

std::vector<Region> regions_inside(const FeatureMap& map,
                                   const std::vector<std::array<int32_t, 4>>& given) {
  std::vector<Region> regions;
  for (const auto [top, left, height, width] : given) {
    require(top >= 0 && left >= 0 && height > 0 && width > 0 && top <= map.height - height &&
                left <= map.width - width,
            "Each region must lie inside the map.");
    regions.push_back({top, left, height, width});
  }
  return regions;
}

Dense<float> pool(const py::array& features, Pooling pooling,
                  const std::optional<Dense<float>>& heatmap, float beta,
                  const std::optional<Dense<float>>& prior, float exponent,
                  const std::vector<std::array<int32_t, 4>>& given_regions, const std::string& simd,
                  int threads) {
  const FeatureMap map = first_map_of(features);
  const int64_t maps = features.shape(0);
  require_pool_settings(beta, exponent);
  if (heatmap) {
    require(has_shape(*heatmap, {maps, map.height, map.width}), kHeatmapShape);
    const bool in_range = std::all_of(heatmap->data(), heatmap->data() + heatmap->size(),
                                      [](float heat) { return heat >= 0 && heat <= 1; });
    require_valid_values(in_range ? 0 : kHeatOutOfRange);
  }
  require(!prior || has_shape(*prior, {map.height, map.width}), kPriorShape);
  const std::vector<Region> regions = regions_inside(map, given_regions);
  const cpu::SimdPath& path = simd_path_named(simd);

  const cpu::PoolTask task = {.first_map = map,
                              .maps = maps,
                              .map_stride = features.strides(0) / features.itemsize(),
                              .pooling = pooling,
                              .heatmaps = heatmap ? heatmap->data() : nullptr,
                              .beta = beta,
                              .prior = prior ? prior->data() : nullptr,
                              .exponent = exponent,
                              .regions = regions};
  Dense<float> descriptors({maps, map.channels});
  float* out = descriptors.mutable_data();
  {
    py::gil_scoped_release released;
    require_valid_values(cpu::pool(path, task, threads, out) ? 0 : kNotFinite);
  }
  return descriptors;
}

Dense<float> pool_masks(const py::array& features, const Dense<float>& masks,
                        const std::string& simd, int threads) {
  const FeatureMap map = first_map_of(features);
  const int64_t maps = features.shape(0), mask_count = masks.ndim() == 4 ? masks.shape(1) : 0;
  require(mask_count > 0 && has_shape(masks, {maps, mask_count, map.height, map.width}),
          kMasksShape);
  const cpu::SimdPath& path = simd_path_named(simd);

  const cpu::PoolMasksTask task = {.first_map = map,
                                   .maps = maps,
                                   .map_stride = features.strides(0) / features.itemsize(),
                                   .masks = masks.data(),
                                   .mask_count = mask_count};
  Dense<float> means({maps, mask_count, map.channels});
  float* out = means.mutable_data();
  {
    py::gil_scoped_release released;
    require_valid_values(cpu::pool_masks(path, task, threads, out));
  }
  return means;
}

}  // namespace

void bind_pool(py::module_& module) {
  using namespace py::literals;
  using enum Pooling;
  py::enum_<Pooling>(module, "Pooling")
      .value("SUM", kSum)
      .value("MAX", kMax)
      .value("CROW", kCrow)
      .value("CROW_SPATIAL", kCrowSpatial)
      .value("CROW_CHANNEL", kCrowChannel)
      .value("REGIONAL_MAX", kRegionalMax)
      .value("GEM", kGem);
  module.def("pool", pool, "features"_a, "pooling"_a, "heatmap"_a, "beta"_a, "prior"_a,
             "exponent"_a, "regions"_a, "simd"_a, "threads"_a);
  module.def("pool_masks", pool_masks, "features"_a, "masks"_a, "simd"_a, "threads"_a);
}

}  // namespace tgir::bindings
