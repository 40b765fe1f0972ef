#include <pybind11/native_enum.h>

#include <algorithm>
#include <tuple>
#include <vector>

#include "bindings/bindings.h"
#include "cpu/align.h"
#include "cpu/frame.h"
#include "cpu/parallel.h"
#include "cpu/plane.h"
#include "cpu/prints/prints.h"
#include "cpu/verify.h"

namespace tgir::bindings {
namespace {

constexpr int64_t kLongestSide = 1 << 24, kLargestThumbnail = 1024;

using Size = std::tuple<int64_t, int64_t, cpu::Filter>;
using Found = std::tuple<cpu::Affine, double, double, bool>;

cpu::Pixels pixels_of(const py::array_t<uint8_t>& array) {
  require(array.ndim() == 3 && array.size() > 0 && (array.shape(2) == 1 || array.shape(2) == 3),
          "pixels must have shape (H, W, 1) or (H, W, 3).");
  const int64_t channels = array.shape(2);
  require((array.shape(1) == 1 || array.strides(1) == channels) &&
              (channels == 1 || array.strides(2) == 1),
          "each row of pixels must be dense.");
  return {array.data(), array.shape(0), array.shape(1), channels, array.strides(0)};
}

cpu::Pixels thumbnail_of(const Dense<uint8_t>& array, int64_t side) {
  require(array.ndim() == 2 && array.shape(0) == side && array.shape(1) == side && side >= 8 &&
              side <= kLargestThumbnail,
          "thumbnails must be squares of one size, from 8 to 1024 pixels.");
  return {array.data(), side, side, 1, side};
}

void require_stretch(double stretch) {
  require(stretch > 0 && std::isfinite(stretch), "stretch must be finite and above 0.");
}

std::optional<Found> as_tuple(const std::optional<cpu::Placement>& found) {
  if (!found) return {};
  return Found{found->map, found->strength, found->salient, found->negative};
}

std::vector<Dense<uint8_t>> resize(const py::array_t<uint8_t>& pixels,
                                   const std::vector<Size>& sizes, const std::string& simd) {
  const cpu::Pixels picture = pixels_of(pixels);
  const cpu::SimdPath& path = simd_path_named(simd);
  std::vector<Dense<uint8_t>> made;
  std::vector<uint8_t*> outs;
  for (const auto& [width, height, filter] : sizes) {
    require(std::min(width, height) > 0 && std::max(width, height) <= kLongestSide,
            "a side has 1 to 2^24 pixels.");
    outs.push_back(made.emplace_back(std::vector<int64_t>{height, width, 3}).mutable_data());
  }
  {
    py::gil_scoped_release released;
    const cpu::Resizer resizer(path, picture);
    for (size_t at = 0; at < sizes.size(); ++at) {
      const auto& [width, height, filter] = sizes[at];
      resizer.resize(width, height, filter, 3, outs[at]);
    }
  }
  return made;
}

cpu::Box find_frame(const py::array_t<uint8_t>& pixels, int version, const std::string& simd) {
  const cpu::Pixels scan = pixels_of(pixels);
  require(version == 1 || version == 2, "version must be 1 or 2.");
  const cpu::SimdPath& path = simd_path_named(simd);
  py::gil_scoped_release released;
  return cpu::find_frame(path, scan, version);
}

std::vector<cpu::Box> find_prints(const py::array_t<uint8_t>& pixels, const std::string& simd) {
  const cpu::Pixels scan = pixels_of(pixels);
  const cpu::SimdPath& path = simd_path_named(simd);
  py::gil_scoped_release released;
  return cpu::find_prints(path, scan);
}

Dense<float> detail(const Dense<uint8_t>& thumbnail, double scale, const std::string& simd) {
  const cpu::Pixels grey = thumbnail_of(thumbnail, thumbnail.ndim() ? thumbnail.shape(0) : 0);
  require(scale >= 0.5 && scale <= grey.width, "scale must lie between 0.5 and the side.");
  const cpu::SimdPath& path = simd_path_named(simd);
  Dense<float> fine({grey.height, grey.width});
  float* out = fine.mutable_data();
  {
    py::gil_scoped_release released;
    std::ranges::copy(cpu::detail(path, cpu::Plane(grey), scale).values, out);
  }
  return fine;
}

py::tuple verify(const Dense<int32_t>& nearest, const Dense<float>& weights,
                 const Dense<float>& aspects, const std::string& simd, int threads) {
  require(nearest.ndim() == 3 && nearest.shape(1) == nearest.shape(2) && weights.ndim() == 3 &&
              std::equal(nearest.shape(), nearest.shape() + 3, weights.shape()) &&
              aspects.size() == 2 * nearest.shape(0) && nearest.shape(1) <= kLargestThumbnail,
          "nearest and weights must have shape (N, S, S), and aspects (N, 2).");
  const int64_t pictures = nearest.shape(0), side = nearest.shape(1);
  require(std::all_of(nearest.data(), nearest.data() + nearest.size(),
                      [=](int32_t cell) { return cell >= 0 && cell < side * side; }),
          "nearest must hold the numbers of cells.");
  require(std::all_of(weights.data(), weights.data() + weights.size(),
                      [](float weight) { return weight >= 0 && weight <= 1e6; }),
          "weights must lie between 0 and a million.");
  const cpu::SimdPath& path = simd_path_named(simd);
  Dense<float> maps(std::vector<int64_t>{pictures, 2, 3}), fits({pictures, side, side});
  float *maps_out = maps.mutable_data(), *fits_out = fits.mutable_data();
  {
    py::gil_scoped_release released;
    cpu::verify(path, {nearest.data(), weights.data(), aspects.data(), pictures, int(side)},
                threads, maps_out, fits_out);
  }
  return py::make_tuple(maps, fits);
}

std::optional<Found> slide(const Dense<uint8_t>& query, const Dense<uint8_t>& picture,
                           double stretch, const std::string& simd, int threads) {
  const cpu::Pixels ours = thumbnail_of(query, query.ndim() ? query.shape(0) : 0);
  const cpu::Pixels theirs = thumbnail_of(picture, ours.width);
  require_stretch(stretch);
  const cpu::SimdPath& path = simd_path_named(simd);
  py::gil_scoped_release released;
  return as_tuple(cpu::slide(path, ours, theirs, stretch, threads));
}

std::vector<std::optional<Found>> align(const Dense<uint8_t>& parts, const Dense<uint8_t>& wholes,
                                        const Dense<double>& starts, const std::string& simd,
                                        int threads) {
  require(parts.ndim() == 3 && wholes.ndim() == 3 && parts.shape(1) == parts.shape(2) &&
              std::equal(parts.shape(), parts.shape() + 3, wholes.shape()) && parts.shape(1) >= 8 &&
              parts.shape(1) <= kLargestThumbnail,
          "thumbnails must be squares of one size, from 8 to 1024 pixels.");
  const int64_t count = parts.shape(0), side = parts.shape(1);
  require(starts.ndim() == 3 && starts.shape(0) == count && starts.shape(1) == 2 &&
              starts.shape(2) == 3,
          "starts must have shape (N, 2, 3).");
  std::vector<cpu::Affine> maps(count);
  for (const double* terms = starts.data(); cpu::Affine& start : maps) {
    std::copy_n(std::exchange(terms, terms + 6), 6, start.begin());
    require(std::ranges::all_of(start, [](double value) { return std::isfinite(value); }) &&
                start[0] * start[4] != start[1] * start[3],
            "start must be finite, and cover some area.");
  }
  const cpu::SimdPath& path = simd_path_named(simd);
  const uint8_t *ours = parts.data(), *theirs = wholes.data();
  std::vector<std::optional<Found>> found(count);
  py::gil_scoped_release released;
  constexpr int64_t kOperationsPerPixel = 100;
  cpu::parallel_for(count, kOperationsPerPixel * side * side, threads, [&] {
    return [&](int64_t at) {
      const auto square = [=](const uint8_t* all) {
        return cpu::Pixels{all + at * side * side, side, side, 1, side};
      };
      found[at] = as_tuple(cpu::align(path, square(ours), square(theirs), maps[at]));
    };
  });
  return found;
}

}  // namespace

void bind_pictures(py::module_& module) {
  py::native_enum<cpu::Filter>(module, "Filter", "enum.Enum")
      .value("BOX", cpu::Filter::kBox)
      .value("HAMMING", cpu::Filter::kHamming)
      .value("BICUBIC", cpu::Filter::kBicubic)
      .finalize();
  module.def("resize", &resize);
  module.def("find_frame", &find_frame);
  module.def("find_prints", &find_prints);
  module.def("detail", &detail);
  module.def("verify", &verify);
  module.def("slide", &slide);
  module.def("align", &align);
}

}  // namespace tgir::bindings
