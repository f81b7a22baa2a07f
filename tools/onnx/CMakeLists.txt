# The library opgrad::onnx, which is left out where ONNX's messages are not installed. A new file
# needs no entry here.

option(OPGRAD_ONNX "Build opgrad::onnx if ONNX is installed" ON)
if(OPGRAD_ONNX)
  find_package(ONNX CONFIG QUIET)
endif()
if(NOT TARGET onnx_proto)
  message(STATUS "No ONNX import or export: they need libonnx-dev")
  return()
endif()

file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS *.cc)
add_library(opgrad_onnx SHARED ${onnx_sources})
add_library(opgrad::onnx ALIAS opgrad_onnx)
set_target_properties(opgrad_onnx PROPERTIES EXPORT_NAME onnx INSTALL_RPATH $ORIGIN
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR}
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(opgrad_onnx PRIVATE -O1)
target_link_libraries(opgrad_onnx PUBLIC opgrad::opgrad PRIVATE onnx_proto)
target_link_options(opgrad_onnx PRIVATE LINKER:--no-undefined)
