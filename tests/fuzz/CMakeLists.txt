# Each NAME_fuzz.cc becomes a program of that name; see fuzz.h. With OPGRAD_SANITIZE it is a libFuzzer
# target. In any build the test fuzz.NAME runs it on its seeds, so that they stay valid.

add_library(fuzz_support STATIC exercise.cc fuzz.cc message_mutator.cc program_seeds.cc)
target_link_libraries(fuzz_support PUBLIC opgrad::testing)
target_compile_options(fuzz_support PUBLIC -O0)

set(libraries opgrad)
file(GLOB fuzz_sources CONFIGURE_DEPENDS *_fuzz.cc)
if(TARGET opgrad_onnx)
  list(APPEND libraries opgrad_onnx)
else()
  list(FILTER fuzz_sources EXCLUDE REGEX "/onnx[^/]*$")
endif()

foreach(source ${fuzz_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source} main.cc)
  target_link_libraries(${name} PRIVATE fuzz_support)
  string(REGEX REPLACE "_fuzz$" "" stem ${name})
  add_test(NAME fuzz.${stem} COMMAND ${name} --check_seeds)
  if(OPGRAD_SANITIZE)
    target_compile_definitions(${name} PRIVATE OPGRAD_LIBFUZZER)
    # -fsanitize=fuzzer would link libstdc++ before ASan's runtime, which must be loaded first.
    string(REGEX REPLACE "asan(-[^/]*)so$" "fuzzer\\1a" fuzzer ${OPGRAD_ASAN_RUNTIME})
    target_link_libraries(${name} PRIVATE ${fuzzer})
  endif()
endforeach()
target_sources(program_fuzz PRIVATE program_mutator.cc)
if(TARGET opgrad_onnx)
  target_link_libraries(onnx_fuzz PRIVATE opgrad_onnx ONNX::onnx_proto)
endif()
target_link_libraries(array_fuzz PRIVATE ZLIB::ZLIB)
target_link_libraries(npz_fuzz PRIVATE ZLIB::ZLIB)

if(OPGRAD_SANITIZE)
  foreach(library ${libraries})
    target_compile_options(${library} PRIVATE -fsanitize-coverage=inline-8bit-counters,pc-table)
  endforeach()
  # Tracing comparisons finds a reader's magic numbers, but would slow kernels many times over.
  file(GLOB readers CONFIGURE_DEPENDS ${PROJECT_SOURCE_DIR}/framework/io/*.cc)
  set_source_files_properties(${readers} TARGET_DIRECTORY opgrad
                              PROPERTIES COMPILE_OPTIONS -fsanitize-coverage=trace-cmp)
endif()
