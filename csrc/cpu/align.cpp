#include "cpu/align.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/plane.h"

namespace tgir::cpu {
namespace {

constexpr int kFewestPixels = 7;
constexpr double kLeastCorrelation = 0.4, kMostOverhang = 0.25;

constexpr int kSteps = 6;
constexpr double kBlurs[] = {2, 1, 0};  // of the rounds, in the coarser thumbnail's pixels
constexpr double kSettled = 0.1, kLeastOverlap = 0.6;
constexpr double kHopeless = 0.8;  // a correlation from which no finer round recovers

Box around(double x, double y, double width, double height) {
  return {x - width / 2, y - height / 2, x + width / 2, y + height / 2};
}

double dot(const std::vector<float>& a, const std::vector<float>& b) {
  float sums[16] = {};
  size_t at = 0;
  for (; at + 16 <= a.size(); at += 16) {
    for (int lane = 0; lane < 16; ++lane) sums[lane] += a[at + lane] * b[at + lane];
  }
  for (; at < a.size(); ++at) sums[0] += a[at] * b[at];
  return std::accumulate(sums, sums + 16, 0.0);
}

// Pearson's.
double correlation(std::vector<float> a, std::vector<float> b) {
  for (auto* values : {&a, &b}) {
    const float mean = dot(*values, std::vector<float>(a.size(), 1)) / a.size();
    for (float& value : *values) value -= mean;
  }
  return dot(a, b) / (std::sqrt(dot(a, a) * dot(b, b)) + 1e-6);
}

Plane gradient(const Plane& image, int down, int across) {
  const int side = image.width;
  Plane slopes(side, side);
  for (int y = 0; y < side; ++y) {
    for (int x = 0; x < side; ++x) {
      const int y0 = std::max(y - down, 0), y1 = std::min(y + down, side - 1);
      const int x0 = std::max(x - across, 0), x1 = std::min(x + across, side - 1);
      slopes.at(y, x) = side * (image.at(y1, x1) - image.at(y0, x0)) / (y1 - y0 + x1 - x0);
    }
  }
  return slopes;
}

// The local strength of fine detail, up to 1 where it is the picture's mean or more.
Plane salience(const SimdPath& path, const Plane& image, double scale) {
  Plane energy = band(path, image, 0.5 * scale);
  const float mean = dot(energy.values, energy.values) / energy.values.size() + 1e-6;
  for (float& value : energy.values) value *= value / mean;
  energy = blurred(path, energy, 1.5 * scale);
  for (float& value : energy.values) value = std::sqrt(std::min(value, 1.f));
  return energy;
}

// An affine map from the part's centred coordinates to the whole's.
struct Warp {
  // Calls visit(pixel, x, y, u, v, is_inside) for the part's pixels. u and v are the whole's.
  template <class Visit>
  void each(int side, Visit visit) const {
    const float a = m[0] * side, b = m[1] * side, c = m[2] * side - 0.5, step = 1.f / side;
    const float d = m[3] * side, e = m[4] * side, f = m[5] * side - 0.5, last = side - 1.5f;
    for (int row = 0; row < side; ++row) {
      for (int column = 0; column < side; ++column) {
        const float x = (column + 0.5f) * step - 0.5f, y = (row + 0.5f) * step - 0.5f;
        const float u = a * x + b * y + c, v = d * x + e * y + f;
        visit(row * side + column, x, y, u, v, u > 0.5f && u < last && v > 0.5f && v < last);
      }
    }
  }
  std::array<double, 6> m;
};

constexpr int kTerms = 8;  // the map's six, the gain and the offset
using Terms = std::array<std::vector<float>, kTerms + 1>;

// Least squares for the last of `terms`, by the normal equations. A ridge keeps a flat picture's
// solvable.
std::array<double, kTerms> fitted(const Terms& terms) {
  double system[kTerms][kTerms + 1];
  for (int i = 0; i < kTerms; ++i) {
    for (int j = 0; j <= kTerms; ++j) system[i][j] = j < i ? system[j][i] : dot(terms[i], terms[j]);
    system[i][i] += 1e-6 * system[i][i] + 1e-6;
  }
  for (int pivot = 0; pivot < kTerms; ++pivot) {
    for (int i = 0; i < kTerms; ++i) {
      const double factor = i == pivot ? 0 : system[i][pivot] / system[pivot][pivot];
      for (int j = 0; j <= kTerms; ++j) system[i][j] -= factor * system[pivot][j];
    }
  }
  std::array<double, kTerms> solution;
  for (int i = 0; i < kTerms; ++i) solution[i] = system[i][kTerms] / system[i][i];
  return solution;
}

// One round. Returns false if the pictures clearly do not match.
bool refine(Warp& warp, const Plane& ours, const Plane& theirs, double settled) {
  const int side = ours.width;
  const Plane down = gradient(theirs, 1, 0), across = gradient(theirs, 0, 1);
  Terms terms;
  for (int step = 0; step < kSteps; ++step) {
    for (auto& term : terms) term.resize(side * side);
    int count = 0;
    warp.each(side, [&](int pixel, float x, float y, float u, float v, bool is_inside) {
      if (!is_inside) return;
      const int left = u, top = v;
      const auto seen = [&](const Plane& image) {
        const float *upper = &image.at(top, left), *lower = upper + side;
        const float a = upper[0] + (u - left) * (upper[1] - upper[0]);
        return a + (v - top) * (lower[0] + (u - left) * (lower[1] - lower[0]) - a);
      };
      const float dx = seen(across), dy = seen(down);
      const float row[] = {
          dx * x, dx * y, dx, dy * x, dy * y, dy, seen(theirs), 1, ours.values[pixel]};
      for (int term = 0; term <= kTerms; ++term) terms[term][count] = row[term];
      ++count;
    });
    if (count < kLeastOverlap * side * side) return false;
    for (auto& term : terms) term.resize(count);
    const auto solution = fitted(terms);
    const double gain = solution[6];
    if (!(std::abs(gain) >= 1e-3)) return false;
    double largest = 0;
    for (int at = 0; at < 6; ++at) {
      warp.m[at] += solution[at] / gain;
      largest = std::max(largest, std::abs(solution[at] / gain));
    }
    if (largest * side < settled) break;
  }
  return std::abs(correlation(terms[kTerms], terms[6])) >= kHopeless;
}

// The whole as the part would show it, by cubic B-spline interpolation.
Plane warped(const SimdPath& path, const Plane& whole, const Warp& warp) {
  std::vector<float> prefilter;
  for (int x = -8; x <= 8; ++x) {
    prefilter.push_back(std::sqrt(3.0) * std::pow(std::sqrt(3.0) - 2, std::abs(x)));
  }
  const Plane knots = filtered(path, whole, prefilter, Beyond::kNearest);
  const int side = whole.width;
  const auto weights = [](float t) -> std::array<float, 4> {
    const float s = 1 - t;
    return {s * s * s / 6, 2.f / 3 - t * t * (1 - t / 2), 2.f / 3 - s * s * (1 - s / 2),
            t * t * t / 6};
  };
  Plane out(side, side);
  warp.each(side, [&](int pixel, float, float, float u, float v, bool) {
    u = std::clamp(u, 0.f, side - 1.f), v = std::clamp(v, 0.f, side - 1.f);
    const int left = u, top = v;
    const auto across = weights(u - left), down = weights(v - top);
    for (int j = 0; j < 4; ++j) {
      const float* row = &knots.at(std::clamp(top + j - 1, 0, side - 1), 0);
      float sum = 0;
      for (int i = 0; i < 4; ++i) sum += across[i] * row[std::clamp(left + i - 1, 0, side - 1)];
      out.values[pixel] += down[j] * sum;
    }
  });
  return out;
}

}  // namespace

std::optional<Placement> slide(const SimdPath& path, const Pixels& query, const Pixels& picture,
                               double stretch) {
  const int side = picture.width;
  const Plane theirs = detail(path, Plane(picture), 1);
  Plane integral(side + 1, side + 1);  // of its squares
  for (int y = 0; y < side; ++y) {
    float row = 0;
    for (int x = 0; x < side; ++x) {
      row += theirs.at(y, x) * theirs.at(y, x);
      integral.at(y + 1, x + 1) = integral.at(y, x + 1) + row;
    }
  }
  const Resizer resizer(path, query);
  std::optional<Placement> best;
  double heaviest = 0;
  for (int step = -19; step < 2; ++step) {
    const double length = side * std::exp2(step / 8.0), root = std::sqrt(stretch);
    const double across = std::rint(length * root), down = std::rint(length / root);
    if (std::min(across, down) < kFewestPixels || std::max(across, down) > 1.2 * side) continue;
    const int width = across, height = down;
    std::vector<uint8_t> small(width * height);
    resizer.resize(width, height, Filter::kBicubic, 1, small.data());
    Plane ours = detail(path, Plane({small.data(), height, width, 1, width}), 1);
    const float own = dot(ours.values, ours.values) + 1e-6;
    const int before = kMostOverhang * width, above = kMostOverhang * height;
    // A small piece correlates well by chance.
    const double weight = std::pow(width * height, 0.25);
    for (const bool mirrored : {false, true}) {
      for (int y = 0; y < height && mirrored; ++y)
        std::reverse(&ours.at(y, 0), &ours.at(y, 0) + width);
      const Plane sums = correlated(path, theirs, ours, above, before, Beyond::kZero);
      for (int y = -above; y < sums.height - above; ++y) {
        for (int x = -before; x < sums.width - before; ++x) {
          const float sum = sums.at(y + above, x + before);
          if (sum < own * kLeastCorrelation / 1.5) continue;  // whatever lies under it
          const int x0 = std::max(x, 0), x1 = std::min(x + width, side);
          const int y0 = std::max(y, 0), y1 = std::min(y + height, side);
          const float under =
              integral.at(y1, x1) - integral.at(y0, x1) - integral.at(y1, x0) + integral.at(y0, x0);
          const double match = sum / std::sqrt(own * std::max(under, own / 2));
          if (match >= kLeastCorrelation && match * weight > heaviest) {
            heaviest = match * weight;
            const Box box = {1.0 * x / side, 1.0 * y / side, (x + across) / side,
                             (y + down) / side};
            best = {box, match, mirrored};
          }
        }
      }
    }
  }
  return best;
}

std::optional<Placement> align(const SimdPath& path, const Pixels& part, const Pixels& whole,
                               const Box& start) {
  const int side = part.width;
  const Plane ours(part), theirs(whole);
  const auto [x0, y0, x1, y1] = start;
  Warp warp = {{x1 - x0, 0, (x0 + x1) / 2, 0, y1 - y0, (y0 + y1) / 2}};
  const auto zoom = [&] {
    return std::clamp(1 / std::sqrt(warp.m[0] * warp.m[4]), 1.0, 1.0 * side);
  };
  const double first_zoom = zoom();
  for (const double blur : kBlurs) {
    const Plane coarse = band(path, ours, (blur + 0.5) * first_zoom);
    if (!refine(warp, coarse, band(path, theirs, blur + 0.5), kSettled * (1 + blur))) return {};
  }
  const auto [width, skew_x, x, skew_y, height, y] = warp.m;
  const double skew = std::max(std::abs(skew_x), std::abs(skew_y));
  if (!(width > 0.15 && height > 0.15 && skew < 0.2 * width && std::isfinite(x + y))) return {};
  const Plane seen = warped(path, theirs, warp);
  const Plane fine = detail(path, ours, zoom()), counterpart = detail(path, seen, zoom());
  const Plane marks = salience(path, ours, zoom()), their_marks = salience(path, seen, zoom());
  std::vector<float> a, b, marked_a, marked_b;
  warp.each(side, [&](int pixel, float, float, float, float, bool is_inside) {
    if (!is_inside) return;
    const float weight = marks.values[pixel] * their_marks.values[pixel];
    a.push_back(fine.values[pixel]), b.push_back(counterpart.values[pixel]);
    marked_a.push_back(a.back() * weight), marked_b.push_back(b.back() * weight);
  });
  if (a.size() < kLeastOverlap * side * side) return {};
  return Placement{around(x, y, width, height), std::abs(correlation(a, b)), false,
                   std::abs(correlation(marked_a, marked_b))};
}

}  // namespace tgir::cpu
