# Functions for operators and their tests, in this tree and after find_package(opgrad).
# docs/custom-operators.md shows them in use.

include_guard(GLOBAL)

# opgrad_add_plugin(NAME SOURCE...)
#
# Builds libNAME.so, for --plugin and LoadPlugin. It can also be linked in.
function(opgrad_add_plugin name)
  add_library(${name} SHARED ${ARGN})
  target_link_libraries(${name} PUBLIC opgrad::opgrad)
  target_link_options(${name} PRIVATE LINKER:--no-undefined)
endfunction()

# opgrad_link_operators(TARGET LIBRARY...)
#
# Links static or shared libraries of operators into TARGET. Nothing refers to a registration by
# name, so with target_link_libraries alone the linker would drop them.
function(opgrad_link_operators target)
  # Exactly one link step must take the whole library, or its operators would be registered twice.
  get_target_property(type ${target} TYPE)
  set(link_scope INTERFACE)
  if(type MATCHES "EXECUTABLE|SHARED|MODULE")
    set(link_scope PRIVATE)
  endif()
  set(scope PRIVATE)
  if(type STREQUAL INTERFACE_LIBRARY)
    set(scope INTERFACE)
  endif()

  foreach(library IN LISTS ARGN)
    get_target_property(library_type ${library} TYPE)
    if(NOT library_type MATCHES "STATIC|SHARED")
      message(FATAL_ERROR "opgrad_link_operators: ${library} must be a STATIC or SHARED library.")
    endif()
    set(file "$<TARGET_LINKER_FILE:${library}>")
    target_link_options(${target} ${link_scope}
      "LINKER:--push-state,--whole-archive,--no-as-needed,${file},--pop-state")
    target_link_libraries(${target} ${scope} ${library})
  endforeach()
endfunction()

# opgrad_check_operators(LIBRARY [CASES FILE...])
#
# Gives each operator of a plug-in or a static library the CTest case LIBRARY.TYPE, which runs
# `opgrad check` on it. Each file of text cases becomes one more.
function(opgrad_check_operators library)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" "" CASES)
  if(arg_UNPARSED_ARGUMENTS)
    message(FATAL_ERROR "opgrad_check_operators takes one library, but was also given "
                        "${arg_UNPARSED_ARGUMENTS}.")
  endif()
  set(plugin ${library})
  get_target_property(type ${library} TYPE)
  if(type STREQUAL STATIC_LIBRARY)
    set(plugin ${library}_plugin)
    set_property(TARGET ${library} PROPERTY POSITION_INDEPENDENT_CODE ON)
    file(CONFIGURE OUTPUT ${plugin}.cc CONTENT "// The operators come from ${library}.\n")
    opgrad_add_plugin(${plugin} ${CMAKE_CURRENT_BINARY_DIR}/${plugin}.cc)
    opgrad_link_operators(${plugin} ${library})
  endif()
  _opgrad_discover(discover_operators ${library}
                   "$<TARGET_FILE:opgrad::cli>" "$<TARGET_FILE:${plugin}>")

  foreach(file IN LISTS arg_CASES)
    cmake_path(ABSOLUTE_PATH file)
    cmake_path(GET file FILENAME file_name)
    add_test(NAME ${library}.${file_name}
             COMMAND opgrad::cli check --plugin=$<TARGET_FILE:${plugin}> --cases=${file})
  endforeach()
endfunction()

# opgrad_add_test(NAME SOURCE... [OPERATORS LIBRARY...] [EACH_ISA PATTERN])
#
# Builds a GoogleTest program, and makes each of its tests a CTest case. Those that match PATTERN,
# by default the ones on the cpu back end, run again as NAME.ISA on each lesser instruction set that
# the machine has.
function(opgrad_add_test name)
  cmake_parse_arguments(PARSE_ARGV 1 arg "" EACH_ISA OPERATORS)
  if(NOT TARGET opgrad::testing_main)
    message(FATAL_ERROR "opgrad_add_test needs GoogleTest. Install it, or define GTest::gtest "
                        "before find_package(opgrad).")
  endif()
  if(NOT arg_EACH_ISA)
    set(arg_EACH_ISA "*/cpu*")
  endif()
  add_executable(${name} ${arg_UNPARSED_ARGUMENTS})
  target_link_libraries(${name} PRIVATE opgrad::testing_main)
  opgrad_link_operators(${name} ${arg_OPERATORS})
  include(GoogleTest)
  gtest_discover_tests(${name} DISCOVERY_MODE PRE_TEST DISCOVERY_TIMEOUT 60)
  _opgrad_discover(discover_instruction_sets ${name} "$<TARGET_FILE:${name}>" "${arg_EACH_ISA}")
endfunction()

# ---- Not for users

# It is compiled in the user's project, because GoogleTest's versions do not mix in one program.
function(_opgrad_add_testing_main root)
  if(NOT TARGET GTest::gtest)
    find_package(GTest QUIET)
  endif()
  if(TARGET GTest::gtest AND NOT TARGET opgrad_testing_main)
    add_library(opgrad_testing_main STATIC EXCLUDE_FROM_ALL "${root}/framework/testing/gtest/main.cc")
    add_library(opgrad::testing_main ALIAS opgrad_testing_main)
    target_link_libraries(opgrad_testing_main PUBLIC opgrad::testing GTest::gtest)
  endif()
endfunction()

# Has CTest call a function of discover.cmake as it starts, when the programs exist and it is known
# which machine they run on.
function(_opgrad_discover function name first second)
  set(stem "${CMAKE_CURRENT_BINARY_DIR}/${name}_${function}")
  file(GENERATE OUTPUT "${stem}$<CONFIG>.cmake" CONTENT
"include([==[${CMAKE_CURRENT_FUNCTION_LIST_DIR}/discover.cmake]==])
opgrad_${function}(${name} [==[${first}]==] [==[${second}]==])\n")
  get_property(multi_config GLOBAL PROPERTY GENERATOR_IS_MULTI_CONFIG)
  set(config "${CMAKE_BUILD_TYPE}")
  if(multi_config)
    set(config "\${CTEST_CONFIGURATION_TYPE}")
  endif()
  set_property(DIRECTORY APPEND PROPERTY TEST_INCLUDE_FILES "${stem}${config}.cmake")
endfunction()
