#include "cpu/diffuse.h"

#include <algorithm>
#include <cfloat>

#include "bindings/bindings.h"

namespace tgir::bindings {
namespace {

// No early exit, so that the compiler vectorises it. A NaN is in no range.
template <class T>
bool all_within(const T* values, int64_t count, T low, T high) {
  int outside = 0;
  for (int64_t i = 0; i < count; ++i) outside |= !(values[i] >= low) | !(values[i] <= high);
  return !outside;
}

cpu::Csr checked_graph(const Dense<int64_t>& row_starts, const Dense<int32_t>& columns,
                       const Dense<float>& values) {
  const int64_t nodes = row_starts.size() - 1, stored = std::min(columns.size(), values.size());
  require(nodes >= 0 && nodes <= INT32_MAX, "affinity must have fewer than 2^31 rows.");
  const cpu::Csr graph = {nodes, row_starts.data(), columns.data(), values.data()};
  py::gil_scoped_release released;
  const int64_t edges = graph.row_starts[graph.nodes];
  require(graph.row_starts[0] == 0 && edges <= stored &&
              std::is_sorted(graph.row_starts, graph.row_starts + graph.nodes + 1),
          "affinity is not valid CSR: indptr must rise from 0 to the number of entries.");
  require(all_within<int32_t>(graph.columns, edges, 0, static_cast<int32_t>(graph.nodes - 1)),
          "affinity is not valid CSR: its column indices must lie in [0, N).");
  require(all_within(graph.values, edges, 0.f, FLT_MAX),
          "affinity must be finite and non-negative. Clip negative similarities to 0.");
  return graph;
}

Dense<float> diffuse(const Dense<int64_t>& row_starts, const Dense<int32_t>& columns,
                     const Dense<float>& values, const Dense<float>& restart, double alpha,
                     int iterations, const std::string& simd, int threads) {
  const cpu::Csr graph = checked_graph(row_starts, columns, values);
  const int64_t nodes = graph.nodes;
  require(restart.ndim() == 2 && restart.shape(1) == nodes, kRestartShape);
  require_walk_settings(alpha, iterations);
  const cpu::SimdPath& path = simd_path_named(simd);

  const int64_t queries = restart.shape(0);
  const float* seeds = restart.data();
  Dense<float> scores({queries, nodes});
  float* out = scores.mutable_data();
  {
    py::gil_scoped_release released;
    require(all_within(seeds, queries * nodes, -FLT_MAX, FLT_MAX), "restart must be finite.");
    cpu::diffuse(path, graph, seeds, queries, alpha, iterations, threads, out);
  }
  return scores;
}

}  // namespace

void bind_diffuse(py::module_& module) {
  using namespace py::literals;
  module.def("check_graph",
             [](const Dense<int64_t>& row_starts, const Dense<int32_t>& columns,
                const Dense<float>& values) { checked_graph(row_starts, columns, values); });
  module.def("diffuse", diffuse, "row_starts"_a, "columns"_a, "values"_a, "restart"_a, "alpha"_a,
             "iterations"_a, "simd"_a, "threads"_a);
}

}  // namespace tgir::bindings
