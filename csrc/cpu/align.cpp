#include "cpu/align.h"

#include <algorithm>
#include <cmath>
#include <numeric>

#include "cpu/parallel.h"
#include "cpu/plane.h"

namespace tgir::cpu {
namespace {

constexpr int kFewestPixels = 7;
constexpr double kLeastCorrelation = 0.4, kMostOverhang = 0.25;

// Alignment goes from coarse detail to fine. `blur` is in pixels of the coarser thumbnail. The
// first round, in which nearly all wrong guesses end, saves time by working at half the resolution.
struct Round {
  double blur;
  bool is_halved;
};
constexpr Round kRounds[] = {{2.5, true}, {1.5, false}, {0.5, false}};
constexpr int kFewestBlurs = 10;        // an overlap narrower than so many blurs is all edge
constexpr int kPasses = 3, kSteps = 4;  // the most in a round, and in a pass
constexpr double kSettledPass = 0.4, kSettledStep = 0.15;  // in blurs
constexpr double kLeastOverlap = 0.6, kLeastSide = 0.15;
constexpr double kHopeless = 0.7;  // a correlation from which no finer round recovers

// Spelt out as vectors, as compilers make slow code of the plain loop.
double dot(const std::vector<float>& a, const std::vector<float>& b) {
  using Four = float __attribute__((vector_size(16), aligned(4), may_alias));
  Four sums[4] = {};
  size_t at = 0;
  for (; at + 16 <= a.size(); at += 16) {
    const auto *ours = reinterpret_cast<const Four*>(&a[at]),
               *theirs = reinterpret_cast<const Four*>(&b[at]);
    for (int part = 0; part < 4; ++part) sums[part] += ours[part] * theirs[part];
  }
  const Four all = (sums[0] + sums[1]) + (sums[2] + sums[3]);
  double total = double{all[0]} + all[1] + all[2] + all[3];
  for (; at < a.size(); ++at) total += a[at] * b[at];
  return total;
}

// Pearson's.
double correlation(std::vector<float> a, std::vector<float> b) {
  for (auto* values : {&a, &b}) {
    const float mean = dot(*values, std::vector<float>(a.size(), 1)) / a.size();
    for (float& value : *values) value -= mean;
  }
  return std::clamp(dot(a, b) / (std::sqrt(dot(a, a) * dot(b, b)) + 1e-6), -1.0, 1.0);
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
Plane salience(const SimdPath& path, const Plane& image) {
  Plane energy = band(path, image, 0.5);
  const float mean = dot(energy.values, energy.values) / energy.values.size() + 1e-6;
  for (float& value : energy.values) value *= value / mean;
  energy = blurred(path, energy, 1.5);
  for (float& value : energy.values) value = std::sqrt(std::min(value, 1.f));
  return energy;
}

constexpr Affine kIdentity = {1, 0, 0, 0, 1, 0};

double determinant(const Affine& m) { return m[0] * m[4] - m[1] * m[3]; }

// The map that applies `inner` and then `outer`.
Affine composed(const Affine& outer, const Affine& inner) {
  Affine both;
  for (const int row : {0, 3}) {
    for (int at = 0; at < 3; ++at) {
      both[row + at] = outer[row] * inner[at] + outer[row + 1] * inner[3 + at];
    }
    both[row + 2] += outer[row + 2];
  }
  return both;
}

Affine inverse(const Affine& m) {
  const double d = determinant(m);
  return composed({m[4] / d, -m[1] / d, 0, -m[3] / d, m[0] / d, 0}, {1, 0, -m[2], 0, 1, -m[5]});
}

// The same map between the pixel numbers of two squares. A pixel's centre is half a pixel further.
Affine in_pixels(const Affine& m, double from, double to) {
  return composed({to, 0, -0.5, 0, to, -0.5},
                  composed(m, {1 / from, 0, 0.5 / from, 0, 1 / from, 0.5 / from}));
}

std::pair<float, float> mapped(const Affine& m, float x, float y) {
  return {m[0] * x + m[1] * y + m[2], m[3] * x + m[4] * y + m[5]};
}

// How far a map moves the corner of the unit square that it moves the most.
double largest_shift(const Affine& m) {
  double largest = 0;
  for (const int x : {0, 1}) {
    for (const int y : {0, 1}) {
      const auto [u, v] = mapped(m, x, y);
      largest = std::max<double>(largest, std::hypot(u - x, v - y));
    }
  }
  return largest;
}

// Whether the part is neither too small to tell, nor so large that little of it can overlap.
bool is_comparable(const Affine& m) {
  const double area = std::abs(determinant(m));
  const double longer = std::max(std::hypot(m[0], m[3]), std::hypot(m[1], m[4]));
  return area > kLeastSide * longer && area < 1 / kLeastOverlap && std::abs(m[2]) < 9 &&
         std::abs(m[5]) < 9;
}

// Interpolates between four pixels. The point must lie before the last row and column.
float bilinear(const Plane& image, float x, float y) {
  const int left = x, top = y;
  const float *upper = &image.at(top, left), *lower = upper + image.width;
  const float a = upper[0] + (x - left) * (upper[1] - upper[0]);
  return a + (y - top) * (lower[0] + (x - left) * (lower[1] - lower[0]) - a);
}

// Cubic B-spline interpolation, which unlike the bilinear kind keeps fine detail between pixels.
class Spline {
 public:
  Spline(const SimdPath& path, const Plane& image)
      : knots_(filtered(path, image, prefilter(), Beyond::kNearest)) {}

  int side() const { return knots_.width; }

  float at(float x, float y) const {
    const int left = x, top = y, last = knots_.width - 1;
    const auto across = weights(x - left), down = weights(y - top);
    const int x0 = std::max(left - 1, 0), x2 = std::min(left + 1, last);
    const int x3 = std::min(left + 2, last);
    float sum = 0;
    for (int j = 0; j < 4; ++j) {
      const float* row = &knots_.at(std::clamp(top + j - 1, 0, last), 0);
      sum += down[j] * (across[0] * row[x0] + across[1] * row[left] + across[2] * row[x2] +
                        across[3] * row[x3]);
    }
    return sum;
  }

 private:
  static std::vector<float> prefilter() {
    std::vector<float> taps;
    for (int x = -8; x <= 8; ++x) {
      taps.push_back(std::sqrt(3.0) * std::pow(std::sqrt(3.0) - 2, std::abs(x)));
    }
    return taps;
  }

  static std::array<float, 4> weights(float t) {
    const float s = 1 - t;
    return {s * s * s / 6, 2.f / 3 - t * t * (1 - t / 2), 2.f / 3 - s * s * (1 - s / 2),
            t * t * t / 6};
  }

  Plane knots_;
};

Plane resized(const Resizer& picture, int width, int height) {
  std::vector<uint8_t> pixels(width * height);
  picture.resize(width, height, Filter::kBicubic, 1, pixels.data());
  return Plane({pixels.data(), height, width, 1, width});
}

// How many of the whole's pixels the part is wide, if both were squares.
double extent(const Affine& map, int side) { return side * std::sqrt(std::abs(determinant(map))); }

// Two pictures on one grid: the part at the whole's resolution, and the whole as the part would
// show it. Beyond their overlap both repeat its edge. Filters then treat them alike, and neither a
// crop's surroundings nor the scanner's lid around a skewed print can leak into the comparison.
struct Overlap {
  Overlap(const Resizer& part, const Spline& whole, const Affine& map)
      : size(std::clamp<int>(std::rint(extent(map, whole.side())), 4, whole.side())),
        ours(size, size),
        theirs(size, size) {
    const int side = whole.side();
    const Plane own = resized(part, size, size);
    const Affine forth = in_pixels(map, size, side), back = inverse(forth);
    // The outermost pixels of a print are mixed with what lies around it in the other scan. A
    // small crop has too few pixels to spare them.
    const float own_rim = 2 * size > side, rim = std::max(own_rim, 0.5f), last = size - 1.001f;
    for (int y = 0; y < size; ++y) {
      for (int x = 0; x < size; ++x) {
        const auto [u, v] = mapped(forth, std::clamp<float>(x, own_rim, size - 1 - own_rim),
                                   std::clamp<float>(y, own_rim, size - 1 - own_rim));
        const float near_u = std::clamp(u, rim, side - 1 - rim);
        const float near_v = std::clamp(v, rim, side - 1 - rim);
        const auto [near_x, near_y] = mapped(back, near_u, near_v);
        theirs.at(y, x) = whole.at(near_u, near_v);
        ours.at(y, x) = bilinear(own, std::clamp(near_x, 0.f, last), std::clamp(near_y, 0.f, last));
        if (std::abs(near_x - x) + std::abs(near_y - y) < 0.01f) pixels.push_back(y * size + x);
      }
    }
  }

  bool is_enough() const { return pixels.size() >= kLeastOverlap * (size - 2) * (size - 2); }

  int size;
  Plane ours, theirs;
  std::vector<int> pixels;  // the numbers of those that both pictures show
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

// One pass of Lucas-Kanade steps on detail of one scale. It returns the map that is left between
// the two pictures of the overlap, or nothing if they clearly do not match.
std::optional<Affine> refined(const SimdPath& path, const Overlap& overlap, double blur) {
  const int side = overlap.size;
  const Plane ours = band(path, overlap.ours, blur);
  const Plane theirs = band(path, overlap.theirs, blur);
  const Plane down = gradient(theirs, 1, 0), across = gradient(theirs, 0, 1);
  Affine map = kIdentity;
  Terms terms;
  for (int step = 0; step < kSteps; ++step) {
    for (auto& term : terms) term.resize(overlap.pixels.size());
    const Affine between = in_pixels(map, side, side);
    size_t count = 0;
    for (const int pixel : overlap.pixels) {
      const int row = pixel / side, column = pixel - row * side;
      const auto [u, v] = mapped(between, column, row);
      if (!(u >= 0 && u < side - 1 && v >= 0 && v < side - 1)) continue;
      const float x = (column + 0.5f) / side - 0.5f, y = (row + 0.5f) / side - 0.5f;
      const float dx = bilinear(across, u, v), dy = bilinear(down, u, v);
      const float values[] = {
          dx * x, dx * y, dx, dy * x, dy * y, dy, bilinear(theirs, u, v), 1, ours.values[pixel]};
      for (int term = 0; term <= kTerms; ++term) terms[term][count] = values[term];
      ++count;
    }
    if (count < kLeastOverlap * overlap.pixels.size()) return {};
    for (auto& term : terms) term.resize(count);
    const auto solution = fitted(terms);
    const double gain = solution[6];
    if (!(std::abs(gain) >= 1e-3)) return {};
    double largest = 0;
    for (int at = 0; at < 6; ++at) {
      map[at] += solution[at] / gain;
      // The steps are about the centre, and the map is about the corner.
      if (at % 3 < 2) map[at / 3 * 3 + 2] -= solution[at] / gain / 2;
      largest = std::max(largest, std::abs(solution[at] / gain));
    }
    if (largest * side < kSettledStep * blur) break;
  }
  if (std::abs(correlation(terms[kTerms], terms[6])) < kHopeless) return {};
  return map;
}

}  // namespace

std::optional<Placement> slide(const SimdPath& path, const Pixels& query, const Pixels& picture,
                               double stretch, int threads) {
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
  // Each scale, an eighth of an octave from the last, finds its own best place.
  constexpr int kScales = 21, kLargestStep = 1;
  std::array<std::pair<double, std::optional<Placement>>, kScales> by_scale = {};
  const auto search = [&](int64_t scale) {
    auto& [heaviest, best] = by_scale[scale];
    const int step = kLargestStep + 1 - kScales + scale;
    const double length = side * std::exp2(step / 8.0), root = std::sqrt(stretch);
    const double across = std::rint(length * root), down = std::rint(length / root);
    if (std::min(across, down) < kFewestPixels || std::max(across, down) > 1.2 * side) return;
    const int width = across, height = down;
    Plane ours = detail(path, resized(resizer, width, height), 1);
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
            const double left = x + (mirrored ? across : 0), run = mirrored ? -across : across;
            best = {{run / side, 0, left / side, 0, down / side, 1.0 * y / side}, match};
          }
        }
      }
    }
  };
  parallel_for(kScales, int64_t{side} * side * side, threads, [&] { return search; });
  return std::ranges::max_element(by_scale, {}, [](const auto& each) { return each.first; })
      ->second;
}

std::optional<Placement> align(const SimdPath& path, const Pixels& part, const Pixels& whole,
                               const Affine& start) {
  const int side = part.width;
  const Resizer ours(path, part);
  const Spline halved(path, resized(Resizer(path, whole), side / 2, side / 2));
  std::optional<Spline> sharp;  // Few guesses get far enough to need it.
  const auto theirs = [&]() -> const Spline& {
    return sharp ? *sharp : sharp.emplace(path, Plane(whole));
  };
  Affine map = start;
  for (const auto [full_blur, is_halved] : kRounds) {
    const double blur = is_halved ? full_blur / 2 : full_blur;
    for (int pass = 0; pass < kPasses; ++pass) {
      if (!is_comparable(map)) return {};
      if (extent(map, side) < kFewestBlurs * full_blur) break;
      const Overlap overlap(ours, is_halved ? halved : theirs(), map);
      const auto rest = overlap.is_enough() ? refined(path, overlap, blur) : std::nullopt;
      if (!rest) return {};
      map = composed(map, *rest);
      if (largest_shift(*rest) * overlap.size < kSettledPass * blur) break;
    }
  }
  if (!is_comparable(map) || extent(map, side) < kFewestPixels) return {};
  const Overlap overlap(ours, theirs(), map);
  if (!overlap.is_enough()) return {};
  const Plane fine = detail(path, overlap.ours, 1), counterpart = detail(path, overlap.theirs, 1);
  const Plane marks = salience(path, overlap.ours), their_marks = salience(path, overlap.theirs);
  std::vector<float> a, b, marked_a, marked_b;
  for (const int pixel : overlap.pixels) {
    const float weight = marks.values[pixel] * their_marks.values[pixel];
    a.push_back(fine.values[pixel]), b.push_back(counterpart.values[pixel]);
    marked_a.push_back(a.back() * weight), marked_b.push_back(b.back() * weight);
  }
  const double agreement = correlation(a, b);
  return Placement{map, std::abs(agreement), std::abs(correlation(marked_a, marked_b)),
                   agreement < 0};
}

}  // namespace tgir::cpu
