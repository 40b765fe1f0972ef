// Small grey pictures in floats, and their filters.
#pragma once

#include <vector>

#include "cpu/resize.h"

namespace tgir::cpu {

struct Plane {
  Plane(int height, int width) : height(height), width(width), values(height * width) {}
  explicit Plane(const Pixels& grey);
  float& at(int y, int x) { return values[y * width + x]; }
  const float& at(int y, int x) const { return values[y * width + x]; }

  int height, width;
  std::vector<float> values;
};

// What lies beyond the edges.
enum class Beyond { kZero, kNearest, kReflection };

// The kernel's dot product with each window of the image, once that has these margins on all sides.
Plane correlated(const SimdPath& path, const Plane& image, const Plane& kernel, int above,
                 int before, Beyond beyond);

// By a symmetric kernel of odd length, both ways.
Plane filtered(const SimdPath& path, const Plane& image, const std::vector<float>& kernel,
               Beyond beyond);

Plane blurred(const SimdPath& path, const Plane& image, double sigma,
              Beyond beyond = Beyond::kReflection);

// A difference of Gaussians, at sigma and about three times that.
Plane band(const SimdPath& path, const Plane& image, double sigma);

// That band at even contrast, so that neither a print's tone nor one strong edge decides.
Plane detail(const SimdPath& path, const Plane& image, double scale);

}  // namespace tgir::cpu
