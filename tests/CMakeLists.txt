# Each *_test.cc becomes a program of that name, and each of its tests a CTest case. Those on the
# cpu back end run again on the instruction sets that a better one would hide.

# These call the vector loops directly, so all of their tests do.
set(each_isa_vector_math_test EACH_ISA *)
set(each_isa_tile_program_test EACH_ISA *)
set(each_isa_matrix_product_test EACH_ISA *)
foreach(name reduce_test activation_test loss_test)
  set(each_isa_${name} EACH_ISA */cpu*:Fast*)
endforeach()

file(GLOB_RECURSE test_sources CONFIGURE_DEPENDS *_test.cc)
if(NOT TARGET opgrad_onnx)
  list(FILTER test_sources EXCLUDE REGEX "/tests/tools/onnx/")
endif()
foreach(source ${test_sources})
  get_filename_component(name ${source} NAME_WE)
  opgrad_add_test(${name} ${source} ${each_isa_${name}})
  # Tests spend their time in the library, and compile three times as fast unoptimised.
  target_compile_options(${name} PRIVATE -O0)
  target_link_libraries(${name} PRIVATE GTest::gmock)
  if(source MATCHES "/tests/tools/onnx/")
    target_link_libraries(${name} PRIVATE opgrad::onnx)
  endif()
endforeach()
if(TARGET opgrad_onnx)
  # For its parser of models in text.
  target_link_libraries(import_test PRIVATE ONNX::onnx ONNX::onnx_proto)
  target_link_libraries(read_model_test PRIVATE ONNX::onnx ONNX::onnx_proto)
endif()
target_link_libraries(tensor_file_test PRIVATE ZLIB::ZLIB)
target_compile_definitions(format_version_test PRIVATE
  OPGRAD_VERSION_1="${CMAKE_CURRENT_SOURCE_DIR}/framework/io/version_1")

# The exhaustive form of vector_math_test, which takes too long to be a test.
add_executable(ulp_sweep EXCLUDE_FROM_ALL ${PROJECT_SOURCE_DIR}/tools/bench/ulp_sweep.cc)
target_link_libraries(ulp_sweep PRIVATE opgrad::opgrad fmt::fmt gflags)

add_executable(peak ${PROJECT_SOURCE_DIR}/tools/bench/peak.cc)
target_link_libraries(peak PRIVATE opgrad::opgrad)
_opgrad_use_highway(peak)

add_test(NAME command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/command_test.sh
                              $<TARGET_FILE:opgrad_cli> ${PROJECT_SOURCE_DIR})

add_test(NAME docs.operators COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/tools/manual_test.sh
                                     $<TARGET_FILE:opgrad_cli> ${PROJECT_SOURCE_DIR})
add_test(NAME include_order COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/include_order.py)

add_subdirectory(check)
add_subdirectory(fuzz)
add_subdirectory(packaging)
add_subdirectory(plugins)
add_subdirectory(python)
