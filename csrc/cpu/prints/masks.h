// Small pictures and masks, with the morphology that the print finder needs.
#pragma once

#include <cstdint>
#include <vector>

namespace tgir::cpu {

template <typename T>
struct Grid {
  Grid(int height, int width) : height(height), width(width), values(height * width) {}
  T* operator[](int y) { return &values[y * width]; }
  const T* operator[](int y) const { return &values[y * width]; }
  bool holds(int y, int x) const { return y >= 0 && y < height && x >= 0 && x < width; }

  Grid transposed() const {
    Grid out(width, height);
    for (int y = 0; y < height; ++y) {
      for (int x = 0; x < width; ++x) out[x][y] = (*this)[y][x];
    }
    return out;
  }

  int height, width;
  std::vector<T> values;
};

using Tones = Grid<uint8_t>;
using Mask = Grid<uint8_t>;  // Each value is 0 or 1.

// An upright rectangle of whole pixels. The bottom row and the right column lie outside it.
struct Rectangle {
  int top, bottom, left, right;
  int height() const { return bottom - top; }
  int width() const { return right - left; }
  int area() const { return height() * width(); }
  Rectangle transposed() const { return {left, right, top, bottom}; }
};

// A connected part of a mask, held as its runs along the rows.
struct Blob {
  struct Run {
    int y, left, right;
  };
  std::vector<Run> runs;
  Rectangle box;
  int area;

  // Sets the blob's pixels in a mask.
  void draw(Mask& mask) const;
};

// Erodes by a square. What lies beyond the mask does not wear it away.
Mask eroded(Mask mask, int radius);
Mask dilated(Mask mask, int radius);

// Returns the 4-connected components of a mask, the largest first.
std::vector<Blob> blobs_of(const Mask& mask);

}  // namespace tgir::cpu
