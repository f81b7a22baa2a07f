# The project of docs/getting-started.md. Copy this folder to start your own.

cmake_minimum_required(VERSION 3.22)
project(fit CXX)

if(PROJECT_IS_TOP_LEVEL)
  find_package(opgrad 0.1 REQUIRED)
endif()
add_executable(fit fit.cc)
target_link_libraries(fit PRIVATE opgrad::opgrad)
