#include "cpu/diffuse.h"

#include <algorithm>
#include <cfloat>
#include <optional>
#include <tuple>

#include "bindings/bindings.h"
#include "cpu/diffuse_near.h"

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

using CsrArrays = std::tuple<Dense<int64_t>, Dense<int32_t>, Dense<float>>;

py::tuple diffuse_near(const std::vector<CsrArrays>& graphs,
                       const std::optional<Dense<double>>& degrees, const Dense<int64_t>& seeds,
                       const Dense<float>& weights, double alpha, int iterations,
                       double tolerance) {
  std::vector<cpu::UncheckedCsr> unchecked;
  int64_t nodes = 0;
  for (const auto& [row_starts, columns, values] : graphs) {
    unchecked.push_back({{row_starts.size() - 1, row_starts.data(), columns.data(), values.data()},
                         std::min(columns.size(), values.size())});
    nodes = std::max(nodes, unchecked.back().matrix.nodes);
  }
  require(!degrees || degrees->size() >= nodes, "degrees must have a value for each node.");
  if (degrees) nodes = degrees->size();
  require(nodes < INT32_MAX, "affinity must have fewer than 2^31 rows.");
  const int64_t count = seeds.size();
  require(weights.size() == count && all_within<int64_t>(seeds.data(), count, 0, nodes - 1),
          "each seed must be a node, and have a weight.");
  require(all_within(weights.data(), count, -FLT_MAX, FLT_MAX), "restart must be finite.");
  require(tolerance >= 0 && tolerance < 1, "tolerance must lie in [0, 1).");
  require_walk_settings(alpha, iterations);

  const cpu::NearWalk walk = {unchecked, nodes,      degrees ? degrees->data() : nullptr,
                              alpha,     iterations, tolerance};
  cpu::SparseScores found = {{seeds.data(), seeds.data() + count},
                             {weights.data(), weights.data() + count}};
  {
    py::gil_scoped_release released;
    found = cpu::diffuse_near(walk, found);
  }
  const auto reached = static_cast<py::ssize_t>(found.nodes.size());
  return py::make_tuple(Dense<int64_t>(reached, found.nodes.data()),
                        Dense<float>(reached, found.scores.data()));
}

}  // namespace

void bind_diffuse(py::module_& module) {
  using namespace py::literals;
  module.def("check_graph",
             [](const Dense<int64_t>& row_starts, const Dense<int32_t>& columns,
                const Dense<float>& values) { checked_graph(row_starts, columns, values); });
  module.def("diffuse", diffuse, "row_starts"_a, "columns"_a, "values"_a, "restart"_a, "alpha"_a,
             "iterations"_a, "simd"_a, "threads"_a);
  module.def("diffuse_near", diffuse_near, "graphs"_a, "degrees"_a, "seeds"_a, "weights"_a,
             "alpha"_a, "iterations"_a, "tolerance"_a);
}

}  // namespace tgir::bindings
