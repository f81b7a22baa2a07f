# `cmake --install`, and the package that find_package(opgrad) reads. An installed tree can be moved.

include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

file(RELATIVE_PATH libraries_from_command
     ${CMAKE_INSTALL_FULL_BINDIR} ${CMAKE_INSTALL_FULL_LIBDIR})
set_target_properties(opgrad opgrad_testing PROPERTIES INSTALL_RPATH $ORIGIN)
set_target_properties(opgrad_cli PROPERTIES INSTALL_RPATH $ORIGIN/${libraries_from_command})
install(TARGETS opgrad opgrad_testing opgrad_cli EXPORT opgrad
        INCLUDES DESTINATION ${CMAKE_INSTALL_INCLUDEDIR})

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/opgrad)
install(FILES opgrad.h ${OPGRAD_INCLUDE_DIR}/opgrad/version.h DESTINATION ${headers})
install(DIRECTORY framework operators proto ${OPGRAD_INCLUDE_DIR}/opgrad/proto
        DESTINATION ${headers} FILES_MATCHING PATTERN *.h PATTERN *.proto)
install(FILES framework/testing/gtest/main.cc DESTINATION ${headers}/framework/testing/gtest)
if(TARGET opgrad_onnx)
  install(TARGETS opgrad_onnx EXPORT opgrad)
  install(FILES tools/onnx/onnx.h DESTINATION ${headers}/tools/onnx)
endif()

# The package lies beside the library in the build tree too, where `opgrad new-op` looks for it.
set(package ${PROJECT_BINARY_DIR}/cmake/opgrad)
write_basic_package_version_file(${package}/opgradConfigVersion.cmake
                                 COMPATIBILITY SameMinorVersion)
set(package_files ${package}/opgradConfigVersion.cmake)
foreach(name opgradConfig operators discover)
  configure_file(tools/cmake/${name}.cmake ${package}/${name}.cmake COPYONLY)
  list(APPEND package_files ${package}/${name}.cmake)
endforeach()
export(EXPORT opgrad NAMESPACE opgrad:: FILE ${package}/opgradTargets.cmake)

install(FILES ${package_files} DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/opgrad)
install(EXPORT opgrad NAMESPACE opgrad:: FILE opgradTargets.cmake
        DESTINATION ${CMAKE_INSTALL_LIBDIR}/cmake/opgrad)
