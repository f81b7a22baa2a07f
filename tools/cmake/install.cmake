# `cmake --install`, and the package that find_package(opgrad) reads. An installed tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH libraries_from_command
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(opgrad_cli PROPERTIES INSTALL_RPATH $ORIGIN/${libraries_from_command})
install(TARGETS opgrad opgrad_testing opgrad_cli EXPORT opgrad
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/opgrad)
install(FILES ${OPGRAD_INCLUDE_DIR}/opgrad/version.h DESTINATION ${headers})
install(DIRECTORY proto ${OPGRAD_INCLUDE_DIR}/opgrad/proto
        DESTINATION ${headers} FILES_MATCHING PATTERN *.h PATTERN *.proto)
string(CONFIGURE [[
  set(headers "@headers@")
  cmake_path(ABSOLUTE_PATH CMAKE_INSTALL_PREFIX OUTPUT_VARIABLE prefix)
  cmake_path(ABSOLUTE_PATH headers BASE_DIRECTORY "${prefix}")
  file(STRINGS "@OPGRAD_PUBLIC_HEADERS@" public_headers)
  foreach(header ${public_headers})
    cmake_path(GET header PARENT_PATH folder)
    file(INSTALL "@PROJECT_SOURCE_DIR@/${header}" DESTINATION "${headers}/${folder}")
  endforeach()]] install_public_headers @ONLY)
install(CODE "${install_public_headers}")
if(TARGET opgrad_onnx)
  install(TARGETS opgrad_onnx EXPORT opgrad)
endif()

# The package lies beside the library in the build tree too, where `opgrad new-op` looks for it.
set(package ${PROJECT_BINARY_DIR}/cmake/opgrad)
write_basic_package_version_file(${package}/opgradConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
set(package_files ${package}/opgradConfigVersion.cmake)
foreach(name opgradConfig find_protobuf operators discover)
  configure_file(tools/cmake/${name}.cmake ${package}/${name}.cmake COPYONLY)
  list(APPEND package_files ${package}/${name}.cmake)
endforeach()
export(EXPORT opgrad NAMESPACE opgrad:: FILE ${package}/opgradTargets.cmake)

install(FILES ${package_files} DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/opgrad)
install(EXPORT opgrad NAMESPACE opgrad:: FILE opgradTargets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/opgrad)
