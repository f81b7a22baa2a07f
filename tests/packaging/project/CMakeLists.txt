# A user's project, which check.sh builds outside the checkout. Given a URL, it fetches opgrad.

cmake_minimum_required(VERSION 3.22)
project(my_project CXX)
enable_testing()

if(URL)
  include(FetchContent)
  FetchContent_Declare(opgrad GIT_REPOSITORY ${URL} GIT_TAG main)
  FetchContent_MakeAvailable(opgrad)
else()
  find_package(opgrad 0.1 REQUIRED)
endif()

opgrad_add_plugin(my_operators bent.cc)
opgrad_check_operators(my_operators)
opgrad_add_test(bent_cases bent_cases.cc OPERATORS my_operators)

add_executable(train train.cc)
target_link_libraries(train PRIVATE opgrad::opgrad)
opgrad_link_operators(train my_operators)
add_test(NAME train COMMAND train)
