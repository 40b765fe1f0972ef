# tgir._cuda: a module of its own with the CUDA runtime linked in, so that tgir needs no driver.

# Toolkits install nvcc here without putting it on the PATH.
find_program(TGIR_NVCC nvcc
  HINTS ENV CUDA_HOME ENV CUDA_PATH PATHS /usr/local/cuda PATH_SUFFIXES bin)
if(TGIR_NVCC AND NOT DEFINED ENV{CUDACXX} AND NOT CMAKE_CUDA_COMPILER)
  set(ENV{CUDACXX} "${TGIR_NVCC}")
endif()
if(NOT DEFINED CMAKE_CUDA_ARCHITECTURES)
  set(TGIR_CUDA_DEFAULT_TARGETS ON)
endif()
include(CheckLanguage)
check_language(CUDA)
if(CMAKE_CUDA_COMPILER)
  enable_language(CUDA)
endif()
if(TGIR_CUDA STREQUAL REQUIRED AND NOT CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12)
  message(FATAL_ERROR "The CUDA kernels need a working nvcc, of CUDA 12 or later. "
    "Name it in CUDACXX, or leave them out with TGIR_CUDA=OFF.")
elseif(NOT CMAKE_CUDA_COMPILER)
  message(STATUS "No working nvcc: building tgir without its CUDA kernels.")
  return()
elseif(CMAKE_CUDA_COMPILER_VERSION VERSION_LESS 12)
  message(WARNING "nvcc is older than CUDA 12: building tgir without its CUDA kernels.")
  return()
endif()

if(TGIR_CUDA_DEFAULT_TARGETS AND NOT DEFINED ENV{CUDAARCHS})
  # Turing, Ampere and Ada, Hopper, then Blackwell. Any other new GPU compiles Hopper's PTX.
  set(targets 75-real 80-real 90)
  if(CMAKE_CUDA_COMPILER_VERSION VERSION_GREATER_EQUAL 12.8)
    list(APPEND targets 100-real 120-real)
  endif()
  set(CMAKE_CUDA_ARCHITECTURES "${targets}" CACHE STRING "CUDA architectures" FORCE)
endif()

add_library(tgir_cuda STATIC
  csrc/cuda/diffuse.cu csrc/cuda/keep_best.cu csrc/cuda/pool.cu csrc/cuda/pool_masks.cu
  csrc/cuda/resample.cu)
set_target_properties(tgir_cuda PROPERTIES
  CUDA_STANDARD 17 CUDA_VISIBILITY_PRESET hidden CUDA_RUNTIME_LIBRARY Static)
target_compile_options(tgir_cuda PRIVATE --threads=0)

pybind11_add_module(_cuda NO_EXTRAS csrc/bindings/cuda_module.cpp)
string(REPLACE "-real" "" targets "${CMAKE_CUDA_ARCHITECTURES}")
string(REPLACE ";" " " targets "${targets}")
target_compile_definitions(_cuda PRIVATE "TGIR_CUDA_TARGETS=\"${targets}\"")
target_link_libraries(_cuda PRIVATE tgir_cuda)
install(TARGETS _cuda DESTINATION tgir)
