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
  csrc/cpu/align.cpp csrc/cpu/diffuse.cpp csrc/cpu/diffuse_near.cpp csrc/cpu/frame.cpp
  csrc/cpu/match.cpp csrc/cpu/mutual.cpp csrc/cpu/parallel.cpp csrc/cpu/plane.cpp csrc/cpu/pool.cpp
  csrc/cpu/resize.cpp csrc/cpu/simd_check.cpp csrc/cpu/simd_path.cpp csrc/cpu/transformer.cpp
  csrc/cpu/verify.cpp csrc/cpu/bit_planes.cpp csrc/cpu/gather.cpp
  csrc/cpu/prints/card.cpp csrc/cpu/prints/masks.cpp csrc/cpu/prints/outlines.cpp
  csrc/cpu/prints/prints.cpp csrc/cpu/prints/seams.cpp csrc/cpu/prints/stereo.cpp)
target_compile_options(tgir_cpu PRIVATE -fno-math-errno -fno-trapping-math)
target_link_libraries(tgir_cpu PUBLIC Threads::Threads)

# One source, compiled once for each instruction set. simd_path.cpp chooses at run time.
function(add_simd_path name)
  add_library(tgir_${name} OBJECT csrc/cpu/simd/path.cpp)
  target_compile_definitions(tgir_${name} PRIVATE TGIR_PATH=${name})
  target_compile_options(tgir_${name} PRIVATE -ffp-contract=fast -fno-math-errno ${ARGN})
  target_compile_definitions(tgir_cpu PRIVATE TGIR_HAS_${name})
  target_sources(tgir_cpu PRIVATE $<TARGET_OBJECTS:tgir_${name}>)
endfunction()

add_simd_path(portable)
include(CheckCXXCompilerFlag)
include(CheckCXXSymbolExists)
check_cxx_symbol_exists(__x86_64__ "" TGIR_X86_64)
check_cxx_symbol_exists(__aarch64__ "" TGIR_AARCH64)
if(TGIR_X86_64)
  set(avx2 -mavx2 -mfma -mf16c)
  set(avx512 ${avx2} -mavx512f -mavx512bw -mavx512vl)
  add_simd_path(avx2 ${avx2})
  add_simd_path(avx512 ${avx512})
  add_simd_path(avx512vnni ${avx512} -mavx512vnni)
  check_cxx_compiler_flag(-mavxvnni TGIR_KNOWS_AVXVNNI)
  if(TGIR_KNOWS_AVXVNNI)
    add_simd_path(avxvnni ${avx2} -mavxvnni)
  endif()
  check_cxx_compiler_flag(-mamx-int8 TGIR_KNOWS_AMX)
  if(TGIR_KNOWS_AMX AND CMAKE_SYSTEM_NAME STREQUAL Linux)
    add_simd_path(amx ${avx512} -mavx512vnni -mamx-tile -mamx-int8)
  endif()
elseif(TGIR_AARCH64 AND CMAKE_SYSTEM_NAME STREQUAL Linux) # on macOS, the portable path has it
  add_simd_path(dotprod -march=armv8.2-a+dotprod)
endif()

find_package(Python REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
pybind11_add_module(_native NO_EXTRAS
  csrc/bindings/diffuse.cpp csrc/bindings/gather.cpp csrc/bindings/match.cpp csrc/bindings/module.cpp csrc/bindings/pool.cpp
  csrc/bindings/pictures.cpp csrc/bindings/transformer.cpp)
target_link_libraries(_native PRIVATE tgir_cpu)
install(TARGETS _native DESTINATION tgir)

set(TGIR_CUDA ON CACHE STRING "Build the CUDA kernels: ON (if nvcc is found), REQUIRED or OFF")
if(TGIR_CUDA)
  include(csrc/cuda/kernels.cmake)
endif()
