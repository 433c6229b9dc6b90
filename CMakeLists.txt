cmake_minimum_required(VERSION 3.21)
project(neurotrade LANGUAGES CXX)

option(NEUROTRADE_WERROR "Treat compiler warnings as errors" OFF)
option(NEUROTRADE_SANITIZE "Build with the address and undefined-behaviour sanitizers" OFF)
option(NEUROTRADE_NATIVE_TESTS "Build tests/native; without pip, in place of the extension" OFF)
option(NEUROTRADE_EMULATE_AVX512 "Run the 16-lane code on any CPU, slowly, to test it" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
# Link-time optimization could move wide instructions into code that every CPU runs.
set(CMAKE_INTERPROCEDURAL_OPTIMIZATION OFF)

find_package(Threads REQUIRED)
if(SKBUILD OR NOT NEUROTRADE_NATIVE_TESTS)
  find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module)
  find_package(pybind11 CONFIG REQUIRED)
endif()
execute_process(
  COMMAND "${Python_EXECUTABLE}" -c
          "import importlib.util as u; print(u.find_spec('pythran').submodule_search_locations[0])"
  OUTPUT_VARIABLE XSIMD_INCLUDE_DIR OUTPUT_STRIP_TRAILING_WHITESPACE COMMAND_ERROR_IS_FATAL ANY)

include_directories(cpp)
include_directories(SYSTEM "${XSIMD_INCLUDE_DIR}")
if(MSVC)
  add_compile_options(/W3 /bigobj /utf-8 $<$<BOOL:${NEUROTRADE_WERROR}>:/WX>)
else()
  # Multiply-adds are fused only where the source says so, so that a value's rounding does not
  # depend on which loop the compiler happened to compute it in.
  add_compile_options(-Wall -Wextra -ffp-contract=off -fno-math-errno
                      $<$<BOOL:${NEUROTRADE_WERROR}>:-Werror>)
endif()
if(MINGW)
  # GCC does not align the stack for wide vectors on Windows.
  add_compile_options(-Wa,-muse-unaligned-vector-move)
endif()
if(NEUROTRADE_SANITIZE)
  add_compile_options(-fsanitize=address,undefined -fno-sanitize-recover=all -O1 -g1)
  add_link_options(-fsanitize=address,undefined)
endif()

file(GLOB_RECURSE sources CONFIGURE_DEPENDS cpp/*.cpp)
set(simd_sources ${sources})
list(FILTER simd_sources INCLUDE REGEX "\\.simd\\.cpp$")
list(FILTER sources EXCLUDE REGEX "\\.simd\\.cpp$")
set(binding_sources ${sources})
list(FILTER binding_sources INCLUDE REGEX "/cpp/bindings/")
list(FILTER sources EXCLUDE REGEX "/cpp/bindings/")

# pip makes a unity build (see pyproject.toml): many files are compiled as one, so that the large
# headers are read only once. Two files stay out of it. Their loops inline all code that they can
# see (NT_FLATTEN), and they must not see the broker's rare steps.
set(CMAKE_UNITY_BUILD_BATCH_SIZE 0)
set_source_files_properties(cpp/broker/book.cpp cpp/mlp/broker_score.cpp
                            PROPERTIES SKIP_UNITY_BUILD_INCLUSION ON)

# The extension and the native tests link the same objects, so these are compiled once.
add_library(core OBJECT ${sources})
target_link_libraries(core PUBLIC Threads::Threads)
if(pybind11_FOUND)
  pybind11_add_module(_core MODULE ${binding_sources})
  target_link_libraries(_core PRIVATE core)
  # The bindings take longest. Two units are more work than one, but end sooner on many cores.
  cmake_host_system_information(RESULT cores QUERY NUMBER_OF_LOGICAL_CORES)
  if(cores GREATER 4)
    list(LENGTH binding_sources count)
    math(EXPR half "(${count} + 1) / 2")
    set_target_properties(_core PROPERTIES UNITY_BUILD_BATCH_SIZE ${half})
  endif()
  install(TARGETS _core LIBRARY DESTINATION neurotrade)
  install(DIRECTORY kernels DESTINATION neurotrade)
endif()
if(NEUROTRADE_NATIVE_TESTS)
  add_executable(core_tests tests/native/core.cpp)
  target_link_libraries(core_tests PRIVATE core)
endif()

# Each *.simd.cpp is compiled once per instruction set (see cpp/runtime/cpu.hpp). They are linked
# narrowest first, because the linker keeps the first copy of an inline function that they share.
function(compile_simd sources isa)
  set(target ${sources}_${isa})
  add_library(${target} OBJECT ${${sources}})
  target_compile_definitions(${target} PRIVATE NT_ISA=${isa})
  target_compile_options(${target} PRIVATE ${ARGN})
  target_link_libraries(core INTERFACE $<TARGET_OBJECTS:${target}>)
  add_dependencies(core ${target})
endfunction()

include(CheckCXXSourceCompiles)
check_cxx_source_compiles("
  #if !defined(__x86_64__) && !defined(_M_X64)
  #error
  #endif
  int main() {}" TARGET_IS_X86_64)
compile_simd(simd_sources baseline)
if(TARGET_IS_X86_64 AND MSVC)
  compile_simd(simd_sources avx2 /arch:AVX2 /D__FMA__)
  compile_simd(simd_sources avx512 /arch:AVX512 /D__FMA__)
elseif(TARGET_IS_X86_64 AND NEUROTRADE_EMULATE_AVX512)
  compile_simd(simd_sources avx2 -march=x86-64-v3)
  compile_simd(simd_sources avx512 -march=x86-64-v3 -O1 -DXSIMD_WITH_EMULATED=1
               "-DXSIMD_DEFAULT_ARCH=xsimd::emulated<512>")
  set_source_files_properties(cpp/runtime/cpu.cpp PROPERTIES COMPILE_DEFINITIONS NT_EMULATE_AVX512)
elseif(TARGET_IS_X86_64)
  compile_simd(simd_sources avx2 -march=x86-64-v3)
  # GCC 12 takes its own AVX-512 intrinsics for reads of uninitialized values.
  set(avx512 -march=x86-64-v4
      "$<$<CXX_COMPILER_ID:GNU>:-Wno-uninitialized;-Wno-maybe-uninitialized>")
  # Only these files may use the two extensions that the first CPUs with AVX-512 lack.
  file(GLOB integer_sources cpp/mlp/net_profit.simd.cpp cpp/mlp/screen.simd.cpp)
  list(REMOVE_ITEM simd_sources ${integer_sources})
  compile_simd(simd_sources avx512 ${avx512})
  compile_simd(integer_sources avx512 ${avx512} -mavx512vnni -mavx512vpopcntdq)
endif()
