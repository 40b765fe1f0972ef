#include "cpu/simd_path.h"

#include <vector>

#ifdef __x86_64__
#include <cpuid.h>
#endif

namespace tgir::cpu {

extern const SimdPath portable, avx2, avx512;

namespace {

std::vector<const SimdPath*> detect() {
  std::vector<const SimdPath*> paths;
#ifdef __x86_64__
  // Older Clang has no name for F16C in __builtin_cpu_supports.
  unsigned eax, ebx, ecx, edx;
  const bool f16c = __get_cpuid(1, &eax, &ebx, &ecx, &edx) && (ecx & bit_F16C);
  if (f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      paths.push_back(&avx512);
    }
    paths.push_back(&avx2);
  }
#endif
  paths.push_back(&portable);
  paths.push_back(nullptr);
  return paths;
}

}  // namespace

const SimdPath* const* runnable_paths() {
  static const std::vector<const SimdPath*> paths = detect();
  return paths.data();
}

}  // namespace tgir::cpu
