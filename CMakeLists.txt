cmake_minimum_required(VERSION 3.22)
project(opgrad VERSION 0.1.0 LANGUAGES C CXX
        DESCRIPTION "Operators with gradients of any order, fused for the CPU")

option(OPGRAD_BUILD_TESTS "Build the tests, examples and benchmarks" ${PROJECT_IS_TOP_LEVEL})

include(tools/cmake/settings.cmake)
include(tools/cmake/sanitize.cmake)
include(tools/cmake/dependencies.cmake)
include(tools/cmake/library.cmake)
include(tools/cmake/testing.cmake)
add_subdirectory(tools/onnx)
add_subdirectory(tools/cli)
add_subdirectory(python)
include(tools/cmake/operators.cmake)
include(tools/cmake/install.cmake)

if(OPGRAD_BUILD_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  _opgrad_add_testing_main(${PROJECT_SOURCE_DIR})
  add_subdirectory(examples)
  add_subdirectory(tests)
endif()
