#pragma once

#include <pybind11/numpy.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>

#include <stdexcept>
#include <string>

#include "bindings/require.h"
#include "cpu/simd_path.h"

namespace tgir::bindings {

namespace py = pybind11;

template <class T>
using Dense = py::array_t<T, py::array::c_style>;

const cpu::SimdPath& simd_path_named(const std::string& name);

void bind_pool(py::module_& module);
void bind_diffuse(py::module_& module);
void bind_gather(py::module_& module);
void bind_match(py::module_& module);
void bind_pictures(py::module_& module);
void bind_transformer(py::module_& module);

}  // namespace tgir::bindings
