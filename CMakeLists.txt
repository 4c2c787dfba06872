cmake_minimum_required(VERSION 3.20...4.1)
project(ranvier VERSION ${SKBUILD_PROJECT_VERSION} LANGUAGES CXX)

option(RANVIER_OPENMP "Use threads where the compiler has OpenMP" ON)
option(RANVIER_STRICT "Treat warnings as errors" OFF)
option(RANVIER_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(RANVIER_UNITY "Compile each build's sources as a few files, which is several times quicker" ON)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_EXPORT_COMPILE_COMMANDS ON)

find_package(Python 3.10 REQUIRED COMPONENTS Interpreter Development.Module)
find_package(pybind11 CONFIG REQUIRED)
if(RANVIER_OPENMP)
  find_package(OpenMP COMPONENTS CXX)
endif()
if(NOT OpenMP_CXX_FOUND)
  message(WARNING "No OpenMP: this build of ranvier will run on one thread.")
endif()

include_directories(cpp)
# Only explicit multiply-adds are fused, so that a value's rounding never depends on which loop computed it.
add_compile_options(-ffp-contract=off -fno-math-errno -Wall -Wextra -Wshadow -Wno-psabi $<$<BOOL:${RANVIER_STRICT}>:-Werror>)
if(RANVIER_SANITIZE)
  add_compile_options(-O1 -g1 -fsanitize=address,undefined -fno-sanitize-recover=all -fno-omit-frame-pointer -D_GLIBCXX_ASSERTIONS)
  add_link_options(-fsanitize=address,undefined)
endif()

# The bindings name no instruction set, so they are compiled once and linked into every build.
file(GLOB binding_sources CONFIGURE_DEPENDS cpp/bindings/*.cpp)
add_library(bindings OBJECT ${binding_sources})
target_link_libraries(bindings PUBLIC pybind11::headers Python::Module)
target_compile_definitions(bindings PRIVATE RANVIER_VERSION="${SKBUILD_PROJECT_VERSION_FULL}")
target_compile_options(bindings PRIVATE $<$<NOT:$<BOOL:${RANVIER_SANITIZE}>>:-O2>)
set_target_properties(bindings PROPERTIES UNITY_BUILD ${RANVIER_UNITY})

# Each instruction set is a shared library of its own, so no inline function of one can be linked into another.
file(GLOB core_sources CONFIGURE_DEPENDS cpp/simd/*.cpp cpp/kernels/*.cpp cpp/ops/*.cpp cpp/train/*.cpp cpp/engine/*.cpp)
function(add_build name)
  Python_add_library(${name} MODULE WITH_SOABI ${core_sources})
  target_link_libraries(${name} PRIVATE bindings $<TARGET_NAME_IF_EXISTS:OpenMP::OpenMP_CXX>)
  target_compile_options(${name} PRIVATE ${ARGN})
  set_target_properties(${name} PROPERTIES OUTPUT_NAME core LIBRARY_OUTPUT_DIRECTORY ${name}
                                           UNITY_BUILD ${RANVIER_UNITY} UNITY_BUILD_BATCH_SIZE 16)
  install(TARGETS ${name} DESTINATION ranvier/_builds/${name})
endfunction()

add_build(baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  add_build(avx2 -mavx2 -mfma)
  add_build(avx512 -mavx2 -mfma -mavx512f -mavx512vl -mavx512dq -mavx512bw)
endif()
