#include "cpu/plane.h"

#include <algorithm>
#include <cmath>
#include <numeric>

namespace tgir::cpu {
namespace {

constexpr float kGrain = 1;  // in grey levels: fainter detail is taken for noise

// Which pixel stands at a place that may be outside. -1 is none.
int source_of(int at, int length, Beyond beyond) {
  if (at >= 0 && at < length) return at;
  if (beyond != Beyond::kReflection) return beyond == Beyond::kZero ? -1 : at < 0 ? 0 : length - 1;
  const int folded = (at < 0 ? -1 - at : at) % (2 * length);
  return std::min(folded, 2 * length - 1 - folded);
}

}  // namespace

Plane::Plane(const Pixels& grey) : Plane(grey.height, grey.width) {
  for (int y = 0; y < height; ++y) std::copy_n(grey.data + y * grey.stride, width, &at(y, 0));
}

Plane correlated(const SimdPath& path, const Plane& image, const Plane& kernel, int above,
                 int before, Beyond beyond) {
  const int height = image.height + 2 * above, width = image.width + 2 * before;
  const int rows = height - kernel.height + 1;
  Plane out(std::max(rows, 8), width - kernel.width + 1);
  std::vector<float> wide((out.height + kernel.height - 1) * width + 16);
  std::vector<int> columns(width);
  for (int x = 0; x < width; ++x) columns[x] = source_of(x - before, image.width, beyond);
  for (int y = 0; y < height; ++y) {
    const int source = source_of(y - above, image.height, beyond);
    if (source < 0) continue;
    const float* from = &image.at(source, 0);
    float* to = &wide[y * width];
    std::copy_n(from, image.width, to + before);
    for (int x = 0; x < before && beyond != Beyond::kZero; ++x) {
      to[x] = from[columns[x]];
      to[width - 1 - x] = from[columns[width - 1 - x]];
    }
  }
  path.correlate({wide.data(), width, kernel.values.data(), kernel.height, kernel.width,
                  out.values.data(), out.height, out.width});
  out.values.resize((out.height = rows) * out.width);
  return out;
}

Plane filtered(const SimdPath& path, const Plane& image, const std::vector<float>& kernel,
               Beyond beyond) {
  const int length = kernel.size();
  Plane across(1, length), down(length, 1);
  across.values = down.values = kernel;
  const Plane half = correlated(path, image, down, length / 2, 0, beyond);
  return correlated(path, half, across, 0, length / 2, beyond);
}

Plane blurred(const SimdPath& path, const Plane& image, double sigma, Beyond beyond) {
  const int reach = 4 * sigma + 0.5;
  std::vector<float> kernel;
  for (int x = -reach; x <= reach; ++x) kernel.push_back(std::exp(-0.5 * x * x / (sigma * sigma)));
  const float total = std::accumulate(kernel.begin(), kernel.end(), 0.0);
  for (float& weight : kernel) weight /= total;
  return filtered(path, image, kernel, beyond);
}

Plane band(const SimdPath& path, const Plane& image, double sigma) {
  Plane smooth = blurred(path, image, sigma);
  const Plane ground = blurred(path, smooth, 3 * sigma);
  std::ranges::transform(smooth.values, ground.values, smooth.values.begin(), std::minus{});
  return smooth;
}

Plane detail(const SimdPath& path, const Plane& image, double scale) {
  Plane fine = band(path, image, 0.5 * scale), energy = fine;
  for (float& value : energy.values) value *= value;
  energy = blurred(path, energy, 3 * scale);
  for (size_t at = 0; at < fine.values.size(); ++at) {
    fine.values[at] /= std::sqrt(energy.values[at] + kGrain * kGrain);
  }
  return fine;
}

}  // namespace tgir::cpu
