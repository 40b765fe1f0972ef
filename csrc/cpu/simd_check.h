// Checking a SIMD path against the portable one, on the processor that is about to use it.
#pragma once

#include "cpu/simd_path.h"

namespace tgir::cpu {

// Runs every kernel of both paths on the same small inputs. Returns the name of the first kernel
// whose results differ by more than rounding, or null if all agree.
const char* disagreeing_kernel(const SimdPath& path, const SimdPath& reference);

}  // namespace tgir::cpu
