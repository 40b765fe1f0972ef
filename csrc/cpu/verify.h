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
void verify(const VerifyTask& task, int threads, float* maps, float* fits);

}  // namespace tgir::cpu
