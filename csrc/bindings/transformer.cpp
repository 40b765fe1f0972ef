#include "cpu/transformer.h"

#include <pybind11/native_enum.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "bindings/bindings.h"
#include "cpu/aligned.h"

namespace tgir::bindings {
namespace {

using cpu::SublayerKind;

// As tgir.ops.Sublayer has them.
using Given = std::tuple<SublayerKind, Dense<float>, float, Dense<int8_t>, Dense<int32_t>,
                         Dense<float>, Dense<float>>;

bool has_fitting_outputs(SublayerKind kind, int64_t outputs, int64_t width) {
  if (kind == SublayerKind::kAttention) return outputs == 4 * width;
  if (kind == SublayerKind::kProjection) return outputs == width;
  return kind == SublayerKind::kNorm ? outputs == 0 : outputs % (2 * width) == 0;
}

cpu::Sublayer checked(const Given& given, int64_t width) {
  const auto& [kind, norm, epsilon, weights, totals, scales, biases] = given;
  const int64_t outputs = scales.size();
  const bool has_norm = kind != SublayerKind::kProjection;
  require(has_fitting_outputs(kind, outputs, width) && weights.size() == outputs * width &&
              totals.size() == outputs && biases.size() == outputs &&
              norm.size() == 2 * width * has_norm,
          "a sublayer does not fit the tokens' width.");
  return {.kind = kind,
          .norm = {norm.data(), norm.data() + width * has_norm, epsilon},
          .weights = {weights.data(), totals.data(), scales.data(), biases.data()},
          .outputs = outputs};
}

Dense<float> transformer(const Dense<float>& tokens, const std::vector<Given>& given,
                         const std::string& simd, int threads) {
  require(tokens.ndim() == 3, "tokens must have shape (N, T, C).");
  const int64_t sequences = tokens.shape(0), length = tokens.shape(1), width = tokens.shape(2);
  require(width > 0 && width % cpu::kPanel == 0 && width <= cpu::kWidestToken,
          "C must be a multiple of 64, up to 4096.");
  require(length <= 1 << 15, "T may be up to 32768.");
  const cpu::SimdPath& path = simd_path_named(simd);
  std::vector<cpu::Sublayer> sublayers;
  for (const Given& each : given) sublayers.push_back(checked(each, width));
  // NumPy's own arrays do not start on a cache line, and every load would straddle two.
  auto memory = cpu::aligned<float>(tokens.size());
  float* x = memory.get();
  const py::capsule owner(memory.release(), [](void* held) { cpu::AlignedDelete{}(held); });
  {
    py::gil_scoped_release released;
    std::copy_n(tokens.data(), sequences * length * width, x);
    cpu::transformer(path, sublayers, x, sequences, length, width, threads);
  }
  return Dense<float>({sequences, length, width}, x, owner);
}

}  // namespace

void bind_transformer(py::module_& module) {
  py::native_enum<SublayerKind>(module, "SublayerKind", "enum.IntEnum")
      .value("ATTENTION", SublayerKind::kAttention)
      .value("FEED_FORWARD", SublayerKind::kFeedForward)
      .value("FEED_FORWARD_TANH", SublayerKind::kFeedForwardTanh)
      .value("PROJECTION", SublayerKind::kProjection)
      .value("NORM", SublayerKind::kNorm)
      .finalize();
  module.attr("ROTATION_SIGNS") = cpu::kRotationSigns;
  module.def("transformer", &transformer);
}

}  // namespace tgir::bindings
