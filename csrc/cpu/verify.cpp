#include "cpu/verify.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <memory>
#include <numeric>
#include <optional>
#include <random>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {
namespace {

constexpr int kTrials = 500, kPolished = 4, kRounds = 3;
constexpr float kMostShear = 0.5, kMostSquash = 2, kMostZoom = 7;
// Of a map's score. Most pictures are upright, and many a building is its own mirror image.
constexpr float kMirroredShare = 0.7, kTurnedShare = 0.8;

constexpr int kPaddedTrials = (kTrials + kMostLanes - 1) / kMostLanes * kMostLanes;
// Points whose covariance matrix has no greater determinant lie too nearly on one line.
constexpr float kLeastSpread = 0.5;

// In cells. u = m[0] * x + m[1] * y + m[2], and v likewise.
using Map = std::array<float, 6>;
using Moments = std::array<float, kMoments>;

// Unlike std::max, this gives the compiler no branch to keep it from vectorising a loop.
float positive_part(float value) { return (value + std::abs(value)) / 2; }

float determinant(const Map& m) { return m[0] * m[4] - m[1] * m[3]; }

bool is_turned(const Map& m) { return std::abs(m[1]) > std::abs(m[0]); }

// With this factor for squared distances, a fit is close to exp(-d^2 / 2), where d is in cells of
// the coarser grid.
float unit_of(const Map& m) { return 1 / (6 * std::max(1.f, std::abs(determinant(m)))); }

float share_of(const Map& m) {
  return (determinant(m) < 0 ? kMirroredShare : 1) * (is_turned(m) ? kTurnedShare : 1);
}

// Every pair is sampled with the same random numbers, three for each trial. With their ranks known
// beforehand, one pass along a pair's cumulative weights finds the match that each of them draws.
struct Draws {
  static constexpr int kCount = 3 * kTrials, kLevels = 1 << 16;

  Draws() {
    std::minstd_rand random;
    for (uint16_t& level : ranks) ++below[(level = random() % kLevels) + 1];
    std::partial_sum(below, below + kLevels + 1, below);
    for (uint16_t& level : ranks) level = below[level];
  }

  uint16_t ranks[kCount];
  uint16_t below[kLevels + 1] = {};  // how many of them lie under each level
};

// RANSAC for one pair after another. Each thread has its own, for the scratch memory.
class Ransac {
 public:
  Ransac(const SimdPath& path, int side) : path_(path), side_(side), odds_(side * side) {
    for (int cell = 0; cell < side * side; ++cell) {
      columns_.push_back(cell % side), rows_.push_back(cell / side);
    }
    for (auto* values : {&x_, &y_, &u_, &v_, &w_}) values->resize(side * side + kMostLanes);
  }

  std::optional<Map> best(const int32_t* nearest, const float* weights, const float* aspects) {
    list_matches(nearest, weights);
    if (count_ < 3) return {};
    upright_squash_ = aspects[1] / aspects[0], turned_squash_ = aspects[1] * aspects[0];
    draw_triangles();
    solve_triangles();
    score_plausible_maps();
    if (tried_.empty()) return {};
    const auto kept = tried_.begin() + std::min<int>(kPolished, tried_.size());
    std::partial_sort(tried_.begin(), kept, tried_.end(), std::greater{});
    std::for_each(tried_.begin(), kept, [&](auto& each) { polish(each.first, each.second); });
    return std::max_element(tried_.begin(), kept)->second;
  }

  void write_fits(const Map m, const int32_t* nearest, float* fits) const {
    const float unit = unit_of(m);
    for (int cell = 0; cell < side_ * side_; ++cell) {
      const float x = columns_[cell], y = rows_[cell];
      const float du = m[0] * x + m[1] * y + m[2] - columns_[nearest[cell]];
      const float dv = m[3] * x + m[4] * y + m[5] - rows_[nearest[cell]];
      const float left = positive_part(1 - (du * du + dv * dv) * unit);
      fits[cell] = left * left * left;
    }
  }

 private:
  MatchList matches() const {
    return {x_.data(), y_.data(), u_.data(), v_.data(), w_.data(), count_};
  }

  void list_matches(const int32_t* nearest, const float* weights) {
    int count = 0;
    for (int cell = 0; cell < side_ * side_; ++cell) {
      x_[count] = columns_[cell], y_[count] = rows_[cell], w_[count] = weights[cell];
      u_[count] = columns_[nearest[cell]], v_[count] = rows_[nearest[cell]];
      count += weights[cell] > 0;
    }
    std::fill_n(&w_[count_ = count], kMostLanes, 0);
  }

  // Draws three matches for each trial, with chances that follow their weights.
  void draw_triangles() {
    static const Draws draws;
    std::partial_sum(w_.begin(), w_.begin() + count_, odds_.begin());
    const double levels_per_weight = Draws::kLevels / double{odds_[count_ - 1]};
    // Each match is noted at the first rank that draws it, and then holds until the next one.
    int by_rank[Draws::kCount + 1] = {};
    for (int at = 1; at < count_; ++at) {
      const int under = odds_[at - 1] * levels_per_weight + (1 - 1e-9);
      by_rank[draws.below[std::min(under, Draws::kLevels)]] = at;
    }
    for (int latest = 0; int& at : by_rank) at = latest = std::max(latest, at);
    for (int trial = 0; trial < kTrials; ++trial) {
      for (int corner = 0; corner < 3; ++corner) {
        const int at = by_rank[draws.ranks[3 * trial + corner]];
        Corners& to = corners_[corner];
        to.x[trial] = x_[at], to.y[trial] = y_[at], to.u[trial] = u_[at], to.v[trial] = v_[at];
      }
    }
  }

  // Finds the map through each trial's three matches. The loop has no branch, so it is vectorised.
  void solve_triangles() {
    const auto& [p, q, r] = corners_;
    for (int t = 0; t < kTrials; ++t) {
      const float x1 = q.x[t] - p.x[t], y1 = q.y[t] - p.y[t], u1 = q.u[t] - p.u[t];
      const float x2 = r.x[t] - p.x[t], y2 = r.y[t] - p.y[t], u2 = r.u[t] - p.u[t];
      const float v1 = q.v[t] - p.v[t], v2 = r.v[t] - p.v[t], area = x1 * y2 - x2 * y1;
      const float a = (u1 * y2 - u2 * y1) / area, b = (u2 * x1 - u1 * x2) / area;
      const float c = (v1 * y2 - v2 * y1) / area, d = (v2 * x1 - v1 * x2) / area;
      solved_[0][t] = a, solved_[1][t] = b, solved_[2][t] = p.u[t] - a * p.x[t] - b * p.y[t];
      solved_[3][t] = c, solved_[4][t] = d, solved_[5][t] = p.v[t] - c * p.x[t] - d * p.y[t];
      // A triangle's spread is the square of twice its area, over 27.
      is_plausible_[t] = (area * area > 27 * kLeastSpread) & is_plausible(a, b, c, d);
    }
  }

  void score_plausible_maps() {
    int count = 0;
    for (int t = 0; t < kTrials; ++t) chosen_[count] = t, count += is_plausible_[t];
    tried_.resize(count);
    for (int at = 0; at < count; ++at) {
      Map& map = tried_[at].second;
      for (int term = 0; term < 6; ++term)
        map[term] = scored_[term][at] = solved_[term][chosen_[at]];
      scored_[6][at] = std::sqrt(unit_of(map));
    }
    path_.score_maps(matches(), scored_[0], kPaddedTrials, count, scores_);
    for (int at = 0; at < count; ++at) tried_[at].first = scores_[at] * share_of(tried_[at].second);
  }

  // Improves a map by iteratively reweighted least squares, for as long as its score rises.
  void polish(float& most, Map& map) const {
    Moments moments = moments_under(map);
    for (int round = 0; round < kRounds; ++round) {
      const auto next = least_squares(moments);
      if (!next) return;
      moments = moments_under(*next);
      const float score = moments[0] * share_of(*next);
      if (score <= most) return;
      most = score, map = *next;
    }
  }

  Moments moments_under(const Map& m) const {
    const float terms[] = {m[0], m[1], m[2], m[3], m[4], m[5], std::sqrt(unit_of(m))};
    Moments moments;
    path_.inlier_moments(matches(), terms, moments.data());
    return moments;
  }

  // Returns nothing if the points lie on a line, or the map is implausible.
  std::optional<Map> least_squares(const Moments& sums) const {
    if (!(sums[0] > 0)) return {};
    const auto mean = [&](int term) { return double{sums[term]} / sums[0]; };
    const double x = mean(1), y = mean(2), u = mean(3), v = mean(4);
    const double xx = mean(5) - x * x, xy = mean(6) - x * y, yy = mean(7) - y * y;
    const double xu = mean(8) - x * u, yu = mean(9) - y * u;
    const double xv = mean(10) - x * v, yv = mean(11) - y * v, spread = xx * yy - xy * xy;
    if (!(spread > kLeastSpread)) return {};
    const float a = (xu * yy - yu * xy) / spread, b = (yu * xx - xu * xy) / spread;
    const float c = (xv * yy - yv * xy) / spread, d = (yv * xx - xv * xy) / spread;
    if (!is_plausible(a, b, c, d)) return {};
    return Map{a, b, float(u - a * x - b * y), c, d, float(v - c * x - d * y)};
  }

  // Whether a camera or a copy could give this linear part of a map, upright or else sideways.
  bool is_plausible(float a, float b, float c, float d) const {
    const auto keeps_shapes = [](float across, float down, float shear, float aspects) {
      const float zoom = std::sqrt(across * down), squash = across / down * aspects;
      return (zoom > 1 / kMostZoom) & (zoom < kMostZoom) & (squash < kMostSquash) &
             (squash > 1 / kMostSquash) & (shear < kMostShear * zoom);
    };
    const float size_a = std::abs(a), size_b = std::abs(b), size_c = std::abs(c),
                size_d = std::abs(d);
    const bool turned = size_b > size_a, upright = !turned;
    return (turned & keeps_shapes(size_b, size_c, std::max(size_a, size_d), turned_squash_)) |
           (upright & keeps_shapes(size_a, d, std::max(size_b, size_c), upright_squash_));
  }

  struct Corners {
    float x[kTrials], y[kTrials], u[kTrials], v[kTrials];
  };

  const SimdPath& path_;
  const int side_;
  std::vector<float> columns_, rows_;  // of each cell

  int count_ = 0;
  std::vector<float> x_, y_, u_, v_, w_, odds_;
  float upright_squash_ = 1, turned_squash_ = 1;  // what the pictures' shapes do to a map's

  Corners corners_[3];
  float solved_[6][kTrials];
  int is_plausible_[kTrials], chosen_[kTrials];
  float scored_[kMapTerms][kPaddedTrials] = {}, scores_[kPaddedTrials];
  std::vector<std::pair<float, Map>> tried_;
};

}  // namespace

void verify(const SimdPath& path, const VerifyTask& task, int threads, float* maps, float* fits) {
  const int side = task.side, cells = side * side;
  std::fill_n(maps, task.pictures * 6, 0);
  std::fill_n(fits, task.pictures * cells, 0);
  parallel_for(task.pictures, int64_t{kTrials} * cells, threads, [&] {
    return [&, ransac = std::make_unique<Ransac>(path, side)](int64_t picture) {
      const int32_t* nearest = task.nearest + picture * cells;
      const auto found =
          ransac->best(nearest, task.weights + picture * cells, task.aspects + 2 * picture);
      if (!found) return;
      Map map = *found;
      ransac->write_fits(map, nearest, fits + picture * cells);
      for (const int row : {0, 3}) {  // a cell's number is half a cell short of its centre
        map[row + 2] = (map[row + 2] + 0.5f - (map[row] + map[row + 1]) / 2) / side;
      }
      std::ranges::copy(map, maps + picture * 6);
    };
  });
}

void coherence(const SimdPath& path, const int32_t* nearest, const bool* is_mutual,
               const float* linear, int64_t pictures, int side, int threads, float* out) {
  constexpr int kReach = kCoherenceReach, kNeighbours = (2 * kReach + 1) * (2 * kReach + 1) - 1;
  constexpr float kTolerance = 2;  // in cells of the coarser grid
  // The grid gets a border whose matches fit nothing, so that one flat loop serves all its cells.
  constexpr float kNowhere = 1e9;
  const int cells = side * side, width = side + kReach, origin = kReach * width + kReach;
  const int length = side * width;
  std::vector<float> columns, rows;
  for (int cell = 0; cell < cells; ++cell)
    columns.push_back(cell % side), rows.push_back(cell / side);
  parallel_for(pictures, int64_t{4 * kNeighbours} * cells, threads, [&] {
    const std::vector<float> empty(length + 2 * origin + kMostLanes, kNowhere);
    return [&, us = empty, vs = empty, totals = empty](int64_t picture) mutable {
      const int64_t first = picture * cells;
      const float* m = linear + 4 * picture;
      const float zoom = std::max(1.f, std::abs(m[0] * m[3] - m[1] * m[2]));
      const float unit = 1 / (kTolerance * kTolerance * zoom);
      float *u = &us[origin], *v = &vs[origin], *sums = totals.data();
      for (int y = 0, cell = 0; y < side; ++y) {
        for (int at = y * width; at < y * width + side; ++at, ++cell) {
          u[at] = columns[nearest[first + cell]], v[at] = rows[nearest[first + cell]];
        }
      }
      path.sum_fits({u, v, length, width, m, unit, sums});
      for (int y = 0, cell = 0; y < side; ++y) {
        for (int at = y * width; at < y * width + side; ++at, ++cell) {
          out[first + cell] = is_mutual[first + cell] * sums[at] / kNeighbours;
        }
      }
    };
  });
}

}  // namespace tgir::cpu
