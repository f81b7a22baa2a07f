# Each *_test.cc becomes a program of that name, and each of its tests a CTest case.

find_package(GTest REQUIRED)
include(GoogleTest)

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc)
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  # Tests spend their time in the library, and compile three times as fast unoptimised.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE opgrad::testing GTest::gmock_main)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST)
endforeach()

# The exhaustive form of vector_math_test, which takes too long to be a test.
add_executable(ulp_sweep EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tools/bench/ulp_sweep.cc)
target_link_libraries(ulp_sweep PRIVATE opgrad::opgrad fmt::fmt gflags)

# The vector loops again, on the instruction sets that a better one would hide.
set(lesser_instruction_sets baseline)
if(CMAKE_SYSTEM_PROCESSOR MATCHES "x86_64|AMD64")
  list(APPEND lesser_instruction_sets avx2)
endif()
foreach(name ${lesser_instruction_sets})
  foreach(test vector_math_test matrix_product_test)
    add_test(NAME ${test}.${name} COMMAND ${test})
    set_tests_properties(${test}.${name} PROPERTIES ENVIRONMENT OPGRAD_MAX_ISA=${name})
  endforeach()
endforeach()

add_test(NAME command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/command_test.sh
                              $<TARGET_FILE:opgrad_cli> ${PROJECT_SOURCE_DIR})
