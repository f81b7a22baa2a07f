# The library opgrad::onnx, which is left out where ONNX's messages are not installed. A new file
# needs no entry here.

if(NOT OPGRAD_ONNX OR NOT TARGET ONNX::onnx_proto)
  message(STATUS "No ONNX import or export: they need libonnx-dev")
  return()
endif()

file(GLOB_RECURSE onnx_sources CONFIGURE_DEPENDS *.cc)
_opgrad_add_library(opgrad_onnx onnx ${onnx_sources})
target_compile_options(opgrad_onnx PRIVATE -O1)
target_link_libraries(opgrad_onnx PUBLIC opgrad::opgrad PRIVATE ONNX::onnx_proto)
