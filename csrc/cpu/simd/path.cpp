// Compiled once for each instruction set, with TGIR_PATH as its name.
//
// All code under simd/ has internal linkage and uses no standard library template. Otherwise the
// linker could keep an AVX-512 copy of a shared inline function, and run it on any processor.

#include "cpu/simd/attention.h"
#include "cpu/simd/bit_planes.h"
#include "cpu/simd/filter.h"
#include "cpu/simd/masks.h"
#include "cpu/simd/match.h"
#include "cpu/simd/mutual.h"
#include "cpu/simd/products.h"
#include "cpu/simd/ransac.h"
#include "cpu/simd/reduce.h"
#include "cpu/simd/regions.h"
#include "cpu/simd/walk.h"

#define TGIR_QUOTE(name) #name
#define TGIR_NAME(name) TGIR_QUOTE(name)

namespace tgir::cpu {

extern const SimdPath TGIR_PATH = {TGIR_NAME(TGIR_PATH),
                                   kLanes,
                                   kByteZero,
                                   reduce,
                                   sum_positive_channels,
                                   mask_means,
                                   walk,
                                   match_patches,
                                   city_block,
                                   match_cells,
                                   match_mutually,
                                   sum_fits,
                                   score_maps,
                                   inlier_moments,
                                   match_regions,
                                   products,
                                   add_planes,
                                   normalise,
                                   quantise,
                                   linear,
                                   attend,
                                   mix_rows,
                                   correlate};

}  // namespace tgir::cpu
