cmake_minimum_required(VERSION 3.20)
project(tgir LANGUAGES CXX)

if(NOT CMAKE_CXX_COMPILER_ID MATCHES "GNU|Clang")
  message(FATAL_ERROR "tgir's kernels use vector extensions: build with GCC or Clang.")
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
add_compile_options("$<$<COMPILE_LANGUAGE:CXX>:-Wall;-Wextra>")
include_directories(csrc)

option(TGIR_SANITIZE "Check memory accesses and undefined behaviour, for the tests" OFF)
if(TGIR_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

find_package(Threads REQUIRED)
add_library(tgir_cpu STATIC
  csrc/cpu/diffuse.cpp csrc/cpu/diffuse_near.cpp csrc/cpu/match.cpp csrc/cpu/parallel.cpp
  csrc/cpu/pool.cpp csrc/cpu/simd_path.cpp)
target_compile_options(tgir_cpu PRIVATE -fno-math-errno)
target_link_libraries(tgir_cpu PUBLIC Threads::Threads)

# One source, compiled once for each instruction set. simd_path.cpp chooses at run time.
function(add_simd_path name)
  add_library(tgir_${name} OBJECT csrc/cpu/simd/path.cpp)
  target_compile_definitions(tgir_${name} PRIVATE TGIR_PATH=${name})
  target_compile_options(tgir_${name} PRIVATE -ffp-contract=fast ${ARGN})
  target_sources(tgir_cpu PRIVATE $<TARGET_OBJECTS:tgir_${name}>)
endfunction()

add_simd_path(portable)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TGIR_X86_64)
if(TGIR_X86_64)
  add_simd_path(avx2 -mavx2 -mfma -mf16c)
  add_simd_path(avx512 -mavx512f -mavx512bw -mavx512vl -mfma -mf16c)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_native NO_EXTRAS
  csrc/bindings/diffuse.cpp csrc/bindings/match.cpp csrc/bindings/module.cpp csrc/bindings/pool.cpp)
target_link_libraries(_native PRIVATE tgir_cpu)
install(TARGETS _native DESTINATION tgir)

option(TGIR_CUDA "Build the CUDA kernels if nvcc is found" ON)
if(TGIR_CUDA)
  include(csrc/cuda/kernels.cmake)
endif()
