// Geometric verification: the affine map that most of two pictures' matching cells agree on.
#pragma once

#include "cpu/simd_path.h"

namespace tgir::cpu {

struct VerifyTask {
  const int32_t* nearest;  // (pictures, side, side): each query cell's match, a valid cell number
  const float* weights;    // (pictures, side, side): what each match counts. 0 leaves it out
  const float* aspects;    // (pictures, 2): the width over the height, of the query and the picture
  int64_t pictures;
  int side;
};

// By RANSAC with local optimisation, from a fixed seed. Only maps that a camera or a copy could
// give are tried: about upright or sideways, and about keeping shapes.
//
// Writes `maps`, (pictures, 2, 3), from the query's normalised (x, y, 1) to the picture's; and
// `fits`, (pictures, side, side): from 1 for a match that lies where the map puts it, to 0 at two
// and a half cells. Both are zero if there is no map.
void verify(const SimdPath& path, const VerifyTask& task, int threads, float* maps, float* fits);

// Grid-based motion statistics: how far each mutual match's neighbours move with it.
//
// `nearest` is as above, and `is_mutual` and `out` have its shape. `linear`, (pictures, 2, 2),
// takes a step between the query's cells to the step that is expected between their matches. Writes
// the share of the 24 cells around each mutual match whose own matches lie about there, and 0
// elsewhere.
void coherence(const SimdPath& path, const int32_t* nearest, const bool* is_mutual,
               const float* linear, int64_t pictures, int side, int threads, float* out);

}  // namespace tgir::cpu
