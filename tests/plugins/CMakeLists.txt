# Operators outside the tree: the plug-ins that plugin_test loads.

add_compile_options(-O0)
foreach(name sound duplicate misspelt_sample)
  opgrad_add_plugin(${name} ${name}.cc)
endforeach()

# sound.cc, compiled with the headers of version 0.0.
function(write_other_version_header)
  set(PROJECT_VERSION 0.0.1)
  set(PROJECT_VERSION_MAJOR 0)
  set(PROJECT_VERSION_MINOR 0)
  configure_file(${PROJECT_SOURCE_DIR}/tools/cmake/version.h.in other/opgrad/version.h)
endfunction()
write_other_version_header()
add_library(other_headers SHARED sound.cc)
add_library(other_library SHARED sound.cc)
foreach(name other_headers other_library)
  target_include_directories(${name} BEFORE PRIVATE ${CMAKE_CURRENT_BINARY_DIR}/other
                                                    ${OPGRAD_INCLUDE_DIR})
endforeach()

# other_library also finds that version's libopgrad.so, as it does if that is still installed.
add_library(other_opgrad SHARED other_opgrad.cc)
set_target_properties(other_opgrad PROPERTIES OUTPUT_NAME opgrad SOVERSION 0.0
                                              LIBRARY_OUTPUT_DIRECTORY other)
opgrad_link_operators(other_library other_opgrad)

add_dependencies(plugin_test sound duplicate misspelt_sample other_headers other_library opgrad_cli)
target_compile_definitions(plugin_test PRIVATE
  PLUGIN_FOLDER="$<TARGET_FILE_DIR:sound>" OPGRAD_COMMAND="$<TARGET_FILE:opgrad_cli>")
