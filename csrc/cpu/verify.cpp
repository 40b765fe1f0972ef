#include "cpu/verify.h"

#include <algorithm>
#include <array>
#include <cmath>
#include <numeric>
#include <optional>
#include <random>
#include <span>
#include <vector>

#include "cpu/parallel.h"

namespace tgir::cpu {
namespace {

constexpr int kTrials = 500, kPolished = 4, kRounds = 3;
constexpr float kMostShear = 0.5, kMostSquash = 2, kMostZoom = 7;
// Of a map's score. Most pictures are upright, and many a building is its own mirror image.
constexpr float kMirroredShare = 0.7, kTurnedShare = 0.8;

// In cells. u = m[0] * x + m[1] * y + m[2], and v likewise.
using Map = std::array<float, 6>;

float determinant(const Map& m) { return m[0] * m[4] - m[1] * m[3]; }

// Close to exp(-d^2 / 2), where d is in cells of the coarser grid.
float fit(const Map& m, float unit, float x, float y, float u, float v) {
  const float du = m[0] * x + m[1] * y + m[2] - u, dv = m[3] * x + m[4] * y + m[5] - v;
  const float raw = 1 - (du * du + dv * dv) * unit, left = (raw + std::abs(raw)) / 2;
  return left * left * left;
}

bool is_turned(const Map& m) { return std::abs(m[1]) > std::abs(m[0]); }

float unit_of(const Map& m) { return 1 / (6 * std::max(1.f, std::abs(determinant(m)))); }

class Matches {
 public:
  Matches(const int32_t* nearest, const float* weights, int side, const float* aspects)
      : ours_(aspects[0]), theirs_(aspects[1]) {
    for (int cell = 0; cell < side * side; ++cell) {
      if (!(weights[cell] > 0)) continue;
      x_.push_back(cell % side), y_.push_back(cell / side), w_.push_back(weights[cell]);
      u_.push_back(nearest[cell] % side), v_.push_back(nearest[cell] / side);
    }
    all_.resize(w_.size());
    std::iota(all_.begin(), all_.end(), 0);
    for (auto* values : {&x_, &y_, &u_, &v_, &w_}) values->resize((all_.size() + 7) / 8 * 8);
  }

  std::optional<Map> best() const {
    if (all_.size() < 3) return {};
    std::vector<float> odds(all_.size());
    std::partial_sum(w_.begin(), w_.begin() + all_.size(), odds.begin());
    std::minstd_rand random;
    const auto draw = [&] {
      const float at = odds.back() * (random() % 65536) / 65536;
      return std::min<int>(std::ranges::upper_bound(odds, at) - odds.begin(), all_.size() - 1);
    };
    std::vector<std::pair<float, Map>> tried;
    for (int trial = 0; trial < kTrials; ++trial) {
      const int three[] = {draw(), draw(), draw()};
      if (const auto map = solved(three, [](int) { return 1.f; }))
        tried.push_back({score(*map), *map});
    }
    const auto kept = tried.begin() + std::min<int>(kPolished, tried.size());
    std::partial_sort(tried.begin(), kept, tried.end(), std::greater{});
    std::for_each(tried.begin(), kept, [&](auto& each) { polish(each.first, each.second); });
    return tried.empty() ? std::nullopt
                         : std::optional(std::max_element(tried.begin(), kept)->second);
  }

 private:
  // Iteratively reweighted least squares.
  void polish(float& most, Map& map) const {
    for (int round = 0; round < kRounds; ++round) {
      const float unit = unit_of(map);
      const auto next =
          solved(all_, [&](int i) { return w_[i] * fit(map, unit, x_[i], y_[i], u_[i], v_[i]); });
      if (!next || score(*next) <= most) return;
      most = score(map = *next);
    }
  }

  float score(const Map& map) const {
    const float unit = unit_of(map);
    float sums[8] = {};
    for (size_t first = 0; first < w_.size(); first += 8) {
      for (size_t lane = 0; lane < 8; ++lane) {
        const size_t i = first + lane;
        sums[lane] += w_[i] * fit(map, unit, x_[i], y_[i], u_[i], v_[i]);
      }
    }
    return std::accumulate(sums, sums + 8, 0.f) * (determinant(map) < 0 ? kMirroredShare : 1) *
           (is_turned(map) ? kTurnedShare : 1);
  }

  // Weighted least squares. Nothing, if the points lie on a line or the map is implausible.
  template <class Weight>
  std::optional<Map> solved(std::span<const int> chosen, Weight weight) const {
    double n = 0, x = 0, y = 0, u = 0, v = 0, xx = 0, xy = 0, yy = 0, xu = 0, yu = 0, xv = 0,
           yv = 0;
    for (const int i : chosen) {
      const double w = weight(i), wx = w * x_[i], wy = w * y_[i];
      n += w, x += wx, y += wy, u += w * u_[i], v += w * v_[i];
      xx += wx * x_[i], xy += wx * y_[i], yy += wy * y_[i];
      xu += wx * u_[i], yu += wy * u_[i], xv += wx * v_[i], yv += wy * v_[i];
    }
    if (!(n > 0)) return {};
    x /= n, y /= n, u /= n, v /= n;
    xx = xx / n - x * x, xy = xy / n - x * y, yy = yy / n - y * y;
    xu = xu / n - x * u, yu = yu / n - y * u, xv = xv / n - x * v, yv = yv / n - y * v;
    const double spread = xx * yy - xy * xy;
    if (!(spread > 0.5)) return {};
    const float a = (xu * yy - yu * xy) / spread, b = (yu * xx - xu * xy) / spread;
    const float c = (xv * yy - yv * xy) / spread, d = (yv * xx - xv * xy) / spread;
    const Map map = {a, b, float(u - a * x - b * y), c, d, float(v - c * x - d * y)};
    const bool turned = is_turned(map);
    const float across = std::abs(turned ? b : a), down = turned ? std::abs(c) : d;
    const float zoom = std::sqrt(across * down);
    const float squash = across / down * (turned ? theirs_ * ours_ : theirs_ / ours_);
    const float shear = std::max(std::abs(turned ? a : b), std::abs(turned ? d : c));
    const bool is_plausible = zoom > 1 / kMostZoom && zoom < kMostZoom && squash < kMostSquash &&
                              squash > 1 / kMostSquash && shear < kMostShear * zoom;
    return is_plausible ? std::optional(map) : std::nullopt;
  }

  const float ours_, theirs_;
  std::vector<float> x_, y_, u_, v_, w_;
  std::vector<int> all_;
};

}  // namespace

void verify(const VerifyTask& task, int threads, float* maps, float* fits) {
  const int side = task.side, cells = side * side;
  std::fill_n(maps, task.pictures * 6, 0);
  std::fill_n(fits, task.pictures * cells, 0);
  parallel_for(task.pictures, int64_t{kTrials} * cells, threads, [&] {
    return [&](int64_t picture) {
      const int32_t* nearest = task.nearest + picture * cells;
      const Matches matches(nearest, task.weights + picture * cells, side,
                            task.aspects + 2 * picture);
      const auto found = matches.best();
      if (!found) return;
      Map map = *found;
      for (int cell = 0; cell < cells; ++cell) {
        fits[picture * cells + cell] = fit(map, unit_of(map), cell % side, cell / side,
                                           nearest[cell] % side, nearest[cell] / side);
      }
      for (const int row : {0, 3}) {  // a cell's number is half a cell short of its centre
        map[row + 2] = (map[row + 2] + 0.5f - (map[row] + map[row + 1]) / 2) / side;
      }
      std::ranges::copy(map, maps + picture * 6);
    };
  });
}

void coherence(const int32_t* nearest, const bool* is_mutual, const float* linear, int64_t pictures,
               int side, int threads, float* out) {
  constexpr int kReach = 2, kNeighbours = (2 * kReach + 1) * (2 * kReach + 1) - 1;
  constexpr float kTolerance = 2;  // in cells of the coarser grid
  const int cells = side * side;
  parallel_for(pictures, int64_t{kNeighbours} * cells, threads, [&] {
    return
        [&, u = std::vector<float>(cells), v = std::vector<float>(cells)](int64_t picture) mutable {
          const int64_t first = picture * cells;
          const float* m = linear + 4 * picture;
          const float zoom = std::max(1.f, std::abs(m[0] * m[3] - m[1] * m[2]));
          const float unit = 1 / (kTolerance * kTolerance * zoom);
          for (int cell = 0; cell < cells; ++cell) {
            u[cell] = nearest[first + cell] % side, v[cell] = nearest[first + cell] / side;
          }
          for (int cell = 0; cell < cells; ++cell) {
            out[first + cell] = 0;
            if (!is_mutual[first + cell]) continue;
            const int x = cell % side, y = cell / side;
            float sum = 0;
            for (int dy = std::max(-kReach, -y); dy <= std::min(kReach, side - 1 - y); ++dy) {
              for (int dx = std::max(-kReach, -x); dx <= std::min(kReach, side - 1 - x); ++dx) {
                const int other = cell + dy * side + dx;
                const float du = u[other] - u[cell], dv = v[other] - v[cell];
                const float off_u = du - m[0] * dx - m[1] * dy, off_v = dv - m[2] * dx - m[3] * dy;
                const float fit = std::max(0.f, 1 - (off_u * off_u + off_v * off_v) * unit);
                // A plain surface sends many cells to one match, which says nothing of their order.
                sum += du == 0 && dv == 0 ? 0 : fit;
              }
            }
            out[first + cell] = sum / kNeighbours;
          }
        };
  });
}

}  // namespace tgir::cpu
