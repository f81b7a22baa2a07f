# The code of docs/custom-operators.md. Copy this folder to build it against an installed opgrad.

cmake_minimum_required(VERSION 3.22)
project(custom_operators CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(opgrad 0.1 REQUIRED)
  enable_testing()
endif()

opgrad_add_plugin(activations mish.cc lambert_w.cc)
opgrad_check_operators(activations CASES cases.pbtxt)

add_library(small_bmm STATIC small_bmm.cc)
target_link_libraries(small_bmm PUBLIC opgrad::opgrad)
opgrad_check_operators(small_bmm)

add_library(mesh_operators STATIC diffusion.cc mesh.cc)
target_link_libraries(mesh_operators PUBLIC opgrad::opgrad)

add_executable(fit_conductivity fit_conductivity.cc)
opgrad_link_operators(fit_conductivity mesh_operators)
add_test(NAME fit_conductivity COMMAND fit_conductivity)

opgrad_add_test(custom_operators_test custom_operators_test.cc
                OPERATORS activations small_bmm mesh_operators)
