#include "cpu/simd_path.h"

#include <vector>

#ifdef __x86_64__
#include <cpuid.h>
#endif
#ifdef __linux__
#include <sys/auxv.h>
#include <sys/syscall.h>
#include <unistd.h>
#endif

namespace tgir::cpu {

extern const SimdPath portable, avx2, avxvnni, avx512, avx512vnni, amx, dotprod;

namespace {

// Older compilers have no names for these in __builtin_cpu_supports.
#ifdef __x86_64__
struct Leaf {
  Leaf(unsigned leaf, unsigned part) { __get_cpuid_count(leaf, part, &eax, &ebx, &ecx, &edx); }
  unsigned eax = 0, ebx = 0, ecx = 0, edx = 0;
};
#endif

#ifdef TGIR_HAS_amx
// Linux keeps the tiles from a process until it asks for them.
bool may_use_amx() {
  constexpr unsigned kTileAndInt8 = 3u << 24;
  constexpr long kRequestPermission = 0x1023, kTileData = 18;
  return (Leaf(7, 0).edx & kTileAndInt8) == kTileAndInt8 &&
         syscall(SYS_arch_prctl, kRequestPermission, kTileData) == 0;
}
#endif

std::vector<const SimdPath*> detect() {
  std::vector<const SimdPath*> paths;
#ifdef __x86_64__
  const bool has_f16c = Leaf(1, 0).ecx & bit_F16C;
  if (has_f16c && __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma")) {
    if (__builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
        __builtin_cpu_supports("avx512vl")) {
      if (__builtin_cpu_supports("avx512vnni")) {
#ifdef TGIR_HAS_amx
        if (may_use_amx()) paths.push_back(&amx);
#endif
        paths.push_back(&avx512vnni);
      }
      paths.push_back(&avx512);
    }
#ifdef TGIR_HAS_avxvnni
    if (constexpr unsigned kAvxVnni = 1u << 4; Leaf(7, 1).eax & kAvxVnni) {
      paths.push_back(&avxvnni);
    }
#endif
    paths.push_back(&avx2);
  }
#endif
#ifdef TGIR_HAS_dotprod
  if (getauxval(AT_HWCAP) & HWCAP_ASIMDDP) paths.push_back(&dotprod);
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
