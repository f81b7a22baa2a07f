# Each *_test.py is a CTest case, run by pytest on the package in this build tree.

if(NOT TARGET opgrad_python)
  return()
endif()

get_directory_property(python DIRECTORY ${PROJECT_SOURCE_DIR}/python DEFINITION Python_EXECUTABLE)
set(environment PYTHONPATH=${PROJECT_BINARY_DIR}/python)
if(OPGRAD_SANITIZE)
  # Python itself is not built with ASan, and does not free everything at exit.
  list(APPEND environment LD_PRELOAD=${OPGRAD_ASAN_RUNTIME} LSAN_OPTIONS=detect_leaks=0)
endif()
file(GLOB python_tests CONFIGURE_DEPENDS *_test.py)
if(NOT TARGET opgrad_mpi)
  list(FILTER python_tests EXCLUDE REGEX ranks_test)
endif()
if(NOT TARGET opgrad_onnx)
  list(FILTER python_tests EXCLUDE REGEX /onnx_test)
endif()
foreach(source ${python_tests})
  get_filename_component(name ${source} NAME_WE)
  add_test(NAME python.${name} COMMAND ${python} -m pytest -q ${source})
  set_tests_properties(python.${name} PROPERTIES
    ENVIRONMENT "${environment}" TIMEOUT 300)
endforeach()
