# The `opgrad` command. A file here defines one subcommand, and needs no entry.

file(GLOB cli_sources CONFIGURE_DEPENDS *.cc)
if(NOT TARGET opgrad_onnx)
  list(FILTER cli_sources EXCLUDE REGEX "/(import|export)_command[.]cc$")
endif()
add_executable(opgrad_cli ${cli_sources})
add_executable(opgrad::cli ALIAS opgrad_cli)
set_target_properties(opgrad_cli PROPERTIES
  OUTPUT_NAME opgrad EXPORT_NAME cli RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
target_compile_options(opgrad_cli PRIVATE -O1)
target_link_libraries(opgrad_cli PRIVATE opgrad::testing gflags glog::glog fmt::fmt
  nlohmann_json::nlohmann_json $<TARGET_NAME_IF_EXISTS:opgrad_onnx>)
