#include <vector>

#include "bindings/bindings.h"
#include "cpu/simd_check.h"

namespace tgir::bindings {

const cpu::SimdPath& simd_path_named(const std::string& name) {
  for (auto path = cpu::runnable_paths(); *path; ++path) {
    if (name == (*path)->name) return **path;
  }
  throw std::invalid_argument("This processor has no SIMD path '" + name +
                              "'. Set TGIR_SIMD to one of tgir.ops.simd_paths(), or unset it.");
}

PYBIND11_MODULE(_native, module) {
  module.def("simd_paths", [] {
    std::vector<std::string> names;
    for (auto path = cpu::runnable_paths(); *path; ++path) names.emplace_back((*path)->name);
    return names;
  });
  module.def("disagreeing_kernel", [](const std::string& name) {
    return cpu::disagreeing_kernel(simd_path_named(name), simd_path_named("portable"));
  });
  bind_pool(module);
  bind_diffuse(module);
  bind_gather(module);
  bind_match(module);
  bind_pictures(module);
  bind_transformer(module);
}

}  // namespace tgir::bindings
