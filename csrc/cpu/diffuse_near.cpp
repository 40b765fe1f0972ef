#include "cpu/diffuse_near.h"

#include <algorithm>
#include <cfloat>
#include <cmath>
#include <cstdlib>
#include <memory>
#include <stdexcept>

namespace tgir::cpu {
namespace {

// The nodes met so far, numbered densely, so that later iterations stay in the cache.
class Neighbourhood {
 public:
  explicit Neighbourhood(const NearWalk& walk)
      : walk_(walk),
        numbers_(static_cast<int32_t*>(std::calloc(walk.nodes + 1, sizeof(int32_t))), std::free) {
    if (!numbers_) throw std::bad_alloc();
  }

  int32_t number(int64_t node) {
    int32_t& from_one = numbers_[node];
    if (from_one == 0) {
      nodes.push_back(node);
      from_one = static_cast<int32_t>(nodes.size());
    }
    return from_one - 1;
  }

  // Rows lie far apart, so their reads are started together.
  void expand(std::span<const int32_t> sources) {
    for (const int32_t source : sources) {
      for_each_row(nodes[source], [](const Csr& graph, int64_t first, int64_t) {
        __builtin_prefetch(graph.columns + first);
        __builtin_prefetch(graph.values + first);
      });
    }
    for (const int32_t source : sources) copy_row(source);
  }

  void push(const std::vector<float>& scores, std::vector<float>& next) const {
    size_t at = 0;
    for (const Row row : rows_) {
      const float score = scores[row.source];
      for (; at < row.end; ++at) next[edges_[at].target] += score * edges_[at].share;
    }
  }

  std::vector<int64_t> nodes;

 private:
  struct Row {
    int32_t source;
    size_t end;
  };
  struct Edge {
    int32_t target;
    float share;
  };

  template <class Visit>
  void for_each_row(int64_t node, Visit visit) const {
    for (const auto& [graph, stored] : walk_.graphs) {
      if (node >= graph.nodes) continue;
      const int64_t first = graph.row_starts[node], last = graph.row_starts[node + 1];
      if (first < 0 || first > last || last > stored) {
        throw std::invalid_argument(
            "affinity is not valid CSR: indptr must rise from 0 to the number of entries.");
      }
      visit(graph, first, last);
    }
  }

  void copy_row(int32_t source) {
    const int64_t node = nodes[source];
    const size_t start = edges_.size();
    double degree = 0;
    for_each_row(node, [&](const Csr& graph, int64_t first, int64_t last) {
      for (int64_t edge = first; edge < last; ++edge) {
        const int32_t column = graph.columns[edge];
        const float value = graph.values[edge];
        if (column < 0 || column >= graph.nodes) {
          throw std::invalid_argument(
              "affinity is not valid CSR: its column indices must lie in [0, N).");
        }
        if (!(value >= 0 && value <= FLT_MAX)) {
          throw std::invalid_argument("affinity must be finite and non-negative.");
        }
        __builtin_prefetch(&numbers_[column]);
        edges_.push_back({column, value});
        degree += value;
      }
    });
    if (walk_.degrees) degree = walk_.degrees[node];
    const double step = degree > 0 ? walk_.alpha / degree : 0;
    for (Edge& edge : std::span(edges_).subspan(start)) {
      edge = {number(edge.target), static_cast<float>(edge.share * step)};
    }
    rows_.push_back({source, edges_.size()});
  }

  const NearWalk& walk_;
  std::unique_ptr<int32_t[], void (*)(void*)> numbers_;  // zeros cost nothing until touched
  std::vector<Row> rows_;
  std::vector<Edge> edges_;
};

}  // namespace

SparseScores diffuse_near(const NearWalk& walk, const SparseScores& restart) {
  Neighbourhood near(walk);
  std::vector<float> start(restart.nodes.size());
  for (size_t seed = 0; seed < start.size(); ++seed) {
    start[near.number(restart.nodes[seed])] += restart.scores[seed];
  }
  start.resize(near.nodes.size());
  float least = 0;
  for (const float score : start) least = std::max(least, std::abs(score));
  least *= static_cast<float>(walk.tolerance);

  std::vector<float> scores = start, next;
  std::vector<uint8_t> is_expanded;
  std::vector<int32_t> risen;
  for (int iteration = 0; iteration < walk.iterations; ++iteration) {
    is_expanded.resize(scores.size());
    risen.clear();
    for (size_t at = 0; at < scores.size(); ++at) {
      if (std::abs(scores[at]) > least && !is_expanded[at]) {
        is_expanded[at] = true;
        risen.push_back(static_cast<int32_t>(at));
      }
    }
    near.expand(risen);
    next.assign(near.nodes.size(), 0);
    for (size_t at = 0; at < start.size(); ++at) {
      next[at] = start[at] * static_cast<float>(1 - walk.alpha);
    }
    near.push(scores, next);
    scores.swap(next);
  }
  return {std::move(near.nodes), std::move(scores)};
}

}  // namespace tgir::cpu
