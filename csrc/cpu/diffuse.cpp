#include "cpu/diffuse.h"

#include <algorithm>
#include <numeric>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {
namespace {

struct alignas(64) CacheLine {
  float values[16];
};

}  // namespace

void diffuse(const SimdPath& path, const Csr& graph, const float* restart, int64_t queries,
             double alpha, int iterations, int threads, float* out) {
  const int64_t nodes = graph.nodes;
  std::vector<double> step(nodes);
  for (int64_t node = 0; node < nodes; ++node) {
    const double degree =
        std::reduce(graph.values + graph.row_starts[node],
                    graph.values + graph.row_starts[node + 1], 0.0, std::plus<double>());
    step[node] = degree > 0 ? alpha / degree : 0;
  }

  const int64_t blocks = (queries + path.lanes - 1) / path.lanes;
  const int64_t operations = (graph.row_starts[nodes] + nodes) * iterations;
  parallel_for(blocks, operations, threads, [&] {
    return [&, scratch = std::vector<CacheLine>(),
            states = std::vector<uint8_t>()](int64_t block) mutable {
      const int64_t first = block * path.lanes;
      const int count = static_cast<int>(std::min<int64_t>(path.lanes, queries - first));
      scratch.assign(3 * nodes * (count == 1 ? 1 : path.lanes) / 16 + 1, CacheLine{});
      states.assign(nodes, 0);
      path.walk({graph, step.data(), static_cast<float>(1 - alpha), iterations, count,
                 restart + first * nodes, out + first * nodes,
                 reinterpret_cast<float*>(scratch.data()), states.data()});
    };
  });
}

}  // namespace tgir::cpu
