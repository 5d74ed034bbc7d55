cmake_minimum_required(VERSION 3.22)
project(pippin VERSION 0.2.0 LANGUAGES CXX)

option(PIPPIN_TESTS "Build the unit tests" ON)
option(PIPPIN_FUZZER "Build the fuzzer, which needs clang" OFF)
option(PIPPIN_WERROR "Treat warnings as errors" OFF)

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_STANDARD_REQUIRED ON)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_SCAN_FOR_MODULES OFF)
set(CMAKE_POSITION_INDEPENDENT_CODE ON)
set(CMAKE_CXX_VISIBILITY_PRESET hidden)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
set(CMAKE_RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})

find_program(CCACHE ccache)
if(CCACHE AND NOT DEFINED CMAKE_CXX_COMPILER_LAUNCHER)
  # The sloppiness is what ccache asks for with precompiled headers. With the base folder, a wheel
  # and an install from git reuse the main build's objects.
  set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR}
    CCACHE_SLOPPINESS=pch_defines,time_macros,include_file_ctime,include_file_mtime ${CCACHE})
endif()

include(cmake/dependencies.cmake)
include(cmake/folders.cmake)
add_subdirectory(python)
include(cmake/install.cmake)
if(PIPPIN_TESTS)
  enable_testing()
  add_subdirectory(tests)
  # Without a compile command of its own, clang-tidy would check the example with another file's.
  add_executable(classify EXCLUDE_FROM_ALL examples/cpp/classify.cc)
  target_link_libraries(classify PRIVATE pippin::pippin)
endif()
