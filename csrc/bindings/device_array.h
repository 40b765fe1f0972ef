// An array in device memory, as its __cuda_array_interface__ describes it.
#pragma once

#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <cstdint>
#include <string>
#include <type_traits>
#include <vector>

#include "bindings/require.h"

namespace tgir::bindings {

namespace py = pybind11;

struct DeviceArray {
  uintptr_t address;
  std::string type;                     // such as "f4"
  std::vector<int64_t> shape, strides;  // strides count elements
  bool is_dense = true;

  explicit DeviceArray(py::handle array) {
    const py::dict described = array.attr("__cuda_array_interface__");
    address = described["data"].cast<py::tuple>()[0].cast<uintptr_t>();
    type = described["typestr"].cast<std::string>().substr(1);
    shape = described["shape"].cast<std::vector<int64_t>>();
    const int64_t item = std::stoi(type.substr(1));
    bool aligned = address % item == 0;
    const py::object given = described.attr("get")("strides");
    strides = given.is_none() ? shape : given.cast<std::vector<int64_t>>();
    int64_t dense = 1;
    for (size_t axis = shape.size(); axis-- > 0; dense *= shape[axis]) {
      aligned &= given.is_none() || strides.at(axis) % item == 0;
      strides[axis] = given.is_none() ? dense : strides[axis] / item;
      is_dense &= shape[axis] <= 1 || strides[axis] == dense;
    }
    require(aligned, "A device array is not aligned to its elements. Copy it first.");
  }

  int64_t length(size_t axis) const { return axis < shape.size() ? shape[axis] : -1; }
};

// The array's memory, once it is known to be dense T of this shape. None gives null if `optional`.
template <class T>
T* dense(py::handle given, const std::vector<int64_t>& shape, const char* message,
         bool optional = false) {
  if (optional && given.is_none()) return nullptr;
  const DeviceArray array(given);
  const char* kind = std::is_floating_point_v<T> ? "f" : std::is_signed_v<T> ? "i" : "u";
  require(array.type == kind + std::to_string(sizeof(T)) && array.shape == shape && array.is_dense,
          message);
  return reinterpret_cast<T*>(array.address);
}

}  // namespace tgir::bindings
