#include "cpu/match.h"

#include <algorithm>
#include <cmath>
#include <optional>
#include <vector>

#include "bindings/bindings.h"
#include "cpu/bit_planes.h"
#include "cpu/mutual.h"
#include "cpu/verify.h"

namespace tgir::bindings {
namespace {

py::tuple match_patches(const Dense<float>& query, const py::array& gallery,
                        const std::string& simd, int threads) {
  const bool is_half = gallery.dtype().equal(py::dtype("float16"));
  require((is_half || gallery.dtype().equal(py::dtype::of<float>())) &&
              (gallery.flags() & py::array::c_style),
          "gallery must be dense float32 or float16.");
  require(query.ndim() == 2 && gallery.ndim() == 3 && query.shape(1) == gallery.shape(2),
          "query must have shape (Q, D), and gallery (N, P, D).");
  require(query.size() > 0 && gallery.shape(1) > 0 && gallery.shape(1) <= INT32_MAX,
          "Q, P and D must be at least 1.");
  const cpu::SimdPath& path = simd_path_named(simd);
  const cpu::PatchTask task = {.query = query.data(),
                               .query_lengths = nullptr,
                               .gallery = gallery.data(),
                               .dtype = is_half ? Dtype::kFloat16 : Dtype::kFloat32,
                               .query_patches = query.shape(0),
                               .patches = gallery.shape(1),
                               .width = query.shape(1)};
  const int64_t pictures = gallery.shape(0);
  Dense<float> distances(pictures);
  Dense<int32_t> nearest({pictures, task.query_patches});
  float* distances_out = distances.mutable_data();
  int32_t* nearest_out = nearest.mutable_data();
  {
    py::gil_scoped_release released;
    require(cpu::match_patches(path, task, pictures, threads, distances_out, nearest_out),
            "The patches hold NaN or infinity, or overflow float32. Check where they came from.");
  }
  return py::make_tuple(distances, nearest);
}

Dense<int32_t> city_block(const Dense<uint8_t>& query, const Dense<uint8_t>& codes,
                          const std::string& simd, int threads) {
  require(query.ndim() == 1 && codes.ndim() == 2 && query.shape(0) == codes.shape(1),
          "query must have shape (B), and codes (N, B).");
  require(query.size() <= 1 << 22, "a code may have up to 2^22 bytes.");
  const cpu::SimdPath& path = simd_path_named(simd);
  const int64_t count = codes.shape(0), bytes = codes.shape(1);
  const uint8_t *ours = query.data(), *theirs = codes.data();
  Dense<int32_t> distances(count);
  int32_t* out = distances.mutable_data();
  {
    py::gil_scoped_release released;
    cpu::city_block(path, ours, theirs, count, bytes, threads, out);
  }
  return distances;
}

cpu::CellTask cell_task(const Dense<uint8_t>& query, const Dense<uint8_t>& gallery) {
  require(query.ndim() == 2 && gallery.ndim() == 3 && query.shape(1) == gallery.shape(2),
          "query must have shape (Q, B), and gallery (N, P, B).");
  require(query.size() > 0 && gallery.shape(1) > 0 && gallery.shape(1) <= INT32_MAX,
          "Q, P and B must be at least 1.");
  require(query.shape(1) % 8 == 0 && query.shape(1) <= 1 << 22,
          "B must be a multiple of 8, up to 2^22.");
  return {.query = query.data(),
          .gallery = gallery.data(),
          .query_cells = query.shape(0),
          .cells = gallery.shape(1),
          .bytes = query.shape(1)};
}

py::tuple match_cells(const Dense<uint8_t>& query, const Dense<uint8_t>& gallery,
                      const std::string& simd, int threads) {
  const cpu::CellTask task = cell_task(query, gallery);
  const cpu::SimdPath& path = simd_path_named(simd);
  const int64_t pictures = gallery.shape(0);
  Dense<int32_t> distances({pictures, task.query_cells}), nearest({pictures, task.query_cells});
  int32_t *distances_out = distances.mutable_data(), *nearest_out = nearest.mutable_data();
  {
    py::gil_scoped_release released;
    cpu::match_cells(path, task, pictures, threads, distances_out, nearest_out);
  }
  return py::make_tuple(distances, nearest);
}

py::tuple match_mutually(const Dense<uint8_t>& query, const Dense<uint8_t>& gallery,
                         const Dense<uint8_t>& penalties, const std::string& simd, int threads) {
  const cpu::CellTask task = cell_task(query, gallery);
  require(task.query_cells <= 0xffff && task.cells <= 0xffff && task.bytes <= 2048,
          "Q and P must be at most 65,535, and B at most 2,048.");
  require(penalties.ndim() == 2 && penalties.shape(0) == task.cells &&
              penalties.shape(1) == task.query_cells,
          "penalties must have shape (P, Q).");
  const cpu::SimdPath& path = simd_path_named(simd);
  const int64_t pictures = gallery.shape(0);
  Dense<int32_t> distances({pictures, task.query_cells}), nearest({pictures, task.query_cells});
  Dense<bool> is_mutual({pictures, task.query_cells});
  Dense<int32_t> reverse_distances({pictures, task.cells});
  const cpu::MutualMatches out = {distances.mutable_data(), nearest.mutable_data(),
                                  is_mutual.mutable_data(), reverse_distances.mutable_data()};
  const uint8_t* added = penalties.data();
  {
    py::gil_scoped_release released;
    cpu::match_mutually(path, task, added, pictures, threads, out);
  }
  return py::make_tuple(distances, nearest, is_mutual, reverse_distances);
}

Dense<float> coherence(const Dense<int32_t>& nearest, const Dense<bool>& is_mutual,
                       const Dense<float>& linear, const std::string& simd, int threads) {
  require(nearest.ndim() == 3 && nearest.shape(1) == nearest.shape(2) && nearest.shape(1) > 0 &&
              nearest.shape(1) <= 255,
          "nearest must have shape (N, S, S), with S from 1 to 255.");
  const int64_t pictures = nearest.shape(0), side = nearest.shape(1);
  require(
      is_mutual.ndim() == 3 && std::equal(nearest.shape(), nearest.shape() + 3, is_mutual.shape()),
      "is_mutual must have the shape of nearest.");
  require(linear.ndim() == 3 && linear.shape(0) == pictures && linear.shape(1) == 2 &&
              linear.shape(2) == 2,
          "linear must have shape (N, 2, 2).");
  const int32_t* matches = nearest.data();
  const bool* mutual = is_mutual.data();
  const float* steps = linear.data();
  require(std::all_of(matches, matches + nearest.size(),
                      [&](int32_t cell) { return cell >= 0 && cell < side * side; }),
          "nearest must lie in [0, S * S).");
  require(std::all_of(steps, steps + linear.size(), [](float x) { return std::abs(x) <= 1000; }),
          "linear must lie in [-1000, 1000].");
  const cpu::SimdPath& path = simd_path_named(simd);
  Dense<float> out({pictures, side, side});
  float* shares = out.mutable_data();
  {
    py::gil_scoped_release released;
    cpu::coherence(path, matches, mutual, steps, pictures, side, threads, shares);
  }
  return out;
}

py::tuple match_regions(const Dense<float>& queries, const Dense<uint8_t>& codes,
                        const py::array& scales, const std::string& simd, int threads) {
  require(scales.dtype().equal(py::dtype("float16")) && (scales.flags() & py::array::c_style),
          "scales must be dense float16.");
  require(queries.ndim() == 2 && codes.ndim() == 3 && scales.ndim() == 2 &&
              queries.shape(1) == cpu::kCodesPerByte * codes.shape(2) &&
              scales.shape(0) == codes.shape(0) && scales.shape(1) == codes.shape(1),
          "queries must have shape (Q, D), codes (N, R, D / 4), and scales (N, R).");
  const cpu::MatchRegionsTask task = {.queries = queries.data(),
                                      .codes = codes.data(),
                                      .scales = static_cast<const uint16_t*>(scales.data()),
                                      .query_count = queries.shape(0),
                                      .pictures = codes.shape(0),
                                      .regions = codes.shape(1),
                                      .bytes = codes.shape(2)};
  require(task.regions > 0 && task.regions <= cpu::kMostRegions && task.bytes > 0 &&
              task.bytes <= cpu::kMostRegionBytes,
          "R must be from 1 to 2^20, and D from 4 to 2^20.");
  require(std::all_of(queries.data(), queries.data() + queries.size(),
                      [](float value) { return std::isfinite(value); }),
          "queries must be finite.");
  const cpu::SimdPath& path = simd_path_named(simd);
  Dense<float> best({task.query_count, task.pictures});
  Dense<int32_t> best_region({task.query_count, task.pictures});
  float* best_out = best.mutable_data();
  int32_t* best_region_out = best_region.mutable_data();
  {
    py::gil_scoped_release released;
    require(cpu::match_regions(path, task, threads, best_out, best_region_out),
            "The scales hold NaN or infinity, or a score overflows float32. Check where they came "
            "from.");
  }
  return py::make_tuple(best, best_region);
}

Dense<float> products(const Dense<float>& queries, const py::array& table,
                      const std::optional<Dense<int64_t>>& rows, const std::string& simd,
                      int threads) {
  require(table.dtype().equal(py::dtype("float16")) && (table.flags() & py::array::c_style),
          "table must be dense float16.");
  require(queries.ndim() == 2 && table.ndim() == 2 && queries.shape(1) == table.shape(1),
          "queries must have shape (Q, D), and table (N, D).");
  const bool own_rows = rows && rows->ndim() == 2 && rows->shape(0) == queries.shape(0);
  require(!rows || rows->ndim() == 1 || own_rows, "rows must have shape (R) or (Q, R).");
  const int64_t length = table.shape(0), count = rows ? rows->shape(rows->ndim() - 1) : length;
  const int64_t* chosen = rows ? rows->data() : nullptr;
  require(!rows || std::all_of(chosen, chosen + rows->size(),
                               [&](int64_t row) { return row >= 0 && row < length; }),
          "rows must lie in [0, N).");
  const cpu::SimdPath& path = simd_path_named(simd);
  Dense<float> out({queries.shape(0), count});
  const cpu::ProductTask task = {.queries = queries.data(),
                                 .table = static_cast<const uint16_t*>(table.data()),
                                 .rows = chosen,
                                 .query_count = queries.shape(0),
                                 .count = count,
                                 .width = queries.shape(1),
                                 .out = out.mutable_data(),
                                 .out_stride = count};
  {
    py::gil_scoped_release released;
    cpu::products(path, task, own_rows, threads);
  }
  return out;
}

Dense<int64_t> best_by_planes(const Dense<float>& weights, const Dense<uint8_t>& planes,
                              const Dense<int32_t>& rows, int64_t k, int most,
                              const std::optional<Dense<bool>>& allowed,
                              const std::optional<Dense<int64_t>>& spans, const std::string& simd,
                              int threads) {
  require(weights.ndim() == 2 && rows.ndim() == 1 && planes.ndim() == 3 &&
              planes.shape(0) == (rows.size() + cpu::kPlanePictures - 1) / cpu::kPlanePictures &&
              planes.shape(1) == weights.shape(1) && planes.shape(2) == cpu::kPlaneBytes,
          "weights must have shape (Q, P), rows (N), and planes (N / 512 rounded up, P, 64).");
  const int64_t queries = weights.shape(0), pictures = rows.size();
  require(weights.shape(1) > 0 && weights.shape(1) <= cpu::kMostPlanes && queries <= INT32_MAX &&
              pictures <= INT32_MAX,
          "P must be from 1 to 65,535, and Q and N under 2^31.");
  require(k > 0 && k <= INT32_MAX && most > 0, "k and most must be at least 1, and under 2^31.");
  require(!allowed || (allowed->ndim() == 1 && allowed->size() == pictures),
          "allowed must have shape (N).");
  require(!spans || (spans->ndim() == 3 && spans->shape(0) == queries && spans->shape(2) == 2),
          "spans must have shape (Q, S, 2).");
  require(!spans || std::all_of(spans->data(), spans->data() + spans->size(),
                                [&](int64_t at) { return at >= 0 && at <= pictures; }),
          "spans must lie in [0, N].");
  require(std::count_if(weights.data(), weights.data() + weights.size(),
                        [](float value) { return std::isfinite(value); }) == weights.size(),
          "weights must be finite.");
  const cpu::SimdPath& path = simd_path_named(simd);
  const int plane_count = static_cast<int>(weights.shape(1));
  const cpu::BestByPlanesTask task = {.weights = weights.data(),
                                      .blocks = planes.data(),
                                      .queries = queries,
                                      .pictures = pictures,
                                      .planes = plane_count,
                                      .most_planes = std::min(most, plane_count),
                                      .k = k,
                                      .rows = rows.data(),
                                      .allowed = allowed ? allowed->data() : nullptr,
                                      .spans = spans ? spans->data() : nullptr,
                                      .span_count = spans ? spans->shape(1) : 0};
  Dense<int64_t> out({queries, k});
  int64_t* found = out.mutable_data();
  {
    py::gil_scoped_release released;
    cpu::best_by_planes(path, task, threads, found);
  }
  return out;
}

}  // namespace

void bind_match(py::module_& module) {
  using namespace py::literals;
  module.def("match_patches", match_patches, "query"_a, "gallery"_a, "simd"_a, "threads"_a);
  module.def("match_cells", match_cells, "query"_a, "gallery"_a, "simd"_a, "threads"_a);
  module.def("match_mutually", match_mutually, "query"_a, "gallery"_a, "penalties"_a, "simd"_a,
             "threads"_a);
  module.def("coherence", coherence, "nearest"_a, "is_mutual"_a, "linear"_a, "simd"_a, "threads"_a);
  module.def("match_regions", match_regions, "queries"_a, "codes"_a, "scales"_a, "simd"_a,
             "threads"_a);
  module.def("products", products, "queries"_a, "table"_a, "rows"_a, "simd"_a, "threads"_a);
  module.def("best_by_planes", best_by_planes, "weights"_a, "planes"_a, "rows"_a, "k"_a, "most"_a,
             "allowed"_a, "spans"_a, "simd"_a, "threads"_a);
  module.def("city_block", city_block, "query"_a, "codes"_a, "simd"_a, "threads"_a);
}

}  // namespace tgir::bindings
