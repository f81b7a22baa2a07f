# OPGRAD_SANITIZE builds everything under AddressSanitizer and UndefinedBehaviorSanitizer, and the
# targets in tests/fuzz with libFuzzer. `tools/test --sanitize` and `tools/fuzz` share one such build.

option(OPGRAD_SANITIZE "Build with ASan, UBSan and libFuzzer; needs Clang" OFF)
if(NOT OPGRAD_SANITIZE)
  return()
endif()
if(NOT CMAKE_CXX_COMPILER_ID STREQUAL Clang)
  message(FATAL_ERROR "OPGRAD_SANITIZE needs Clang.")
endif()

# With the runtime as a shared library, libraries can still be linked with --no-undefined, and
# Python can load it.
execute_process(
  COMMAND ${CMAKE_CXX_COMPILER} -print-file-name=libclang_rt.asan-${CMAKE_SYSTEM_PROCESSOR}.so
  OUTPUT_VARIABLE OPGRAD_ASAN_RUNTIME OUTPUT_STRIP_TRAILING_WHITESPACE)
cmake_path(GET OPGRAD_ASAN_RUNTIME PARENT_PATH runtime_folder)

# In CMAKE_CXX_FLAGS, so that the tests of an installed opgrad hand them on to their projects.
string(APPEND CMAKE_CXX_FLAGS " -fsanitize=address,undefined -fno-sanitize-recover=all"
       " -D_GLIBCXX_ASSERTIONS -gline-tables-only -fno-omit-frame-pointer"
       " -shared-libsan -Wl,-rpath,${runtime_folder} -Wno-unused-command-line-argument")
set(CMAKE_CXX_FLAGS_RELEASE "-O1 -DNDEBUG")
# The checks keep loops under "omp simd" from being vectorised, which Clang would warn of.
add_compile_options(-Wno-pass-failed)
