# The module that World() loads under mpirun. Nothing links it, so nothing else needs MPI.

set(MPI_CXX_SKIP_MPICXX ON)
find_package(MPI QUIET COMPONENTS CXX)
if(NOT MPI_FOUND)
  message(STATUS "No training on several ranks: install libopenmpi-dev")
  return()
endif()

file(GLOB mpi_sources CONFIGURE_DEPENDS *.cc)
add_library(opgrad_mpi MODULE ${mpi_sources})
set_target_properties(opgrad_mpi PROPERTIES SUFFIX .so.${PROJECT_VERSION} INSTALL_RPATH $ORIGIN
  LIBRARY_OUTPUT_DIRECTORY $<TARGET_FILE_DIR:opgrad>)
target_link_libraries(opgrad_mpi PRIVATE opgrad::opgrad MPI::MPI_CXX)
target_link_options(opgrad_mpi PRIVATE LINKER:--no-undefined)
add_dependencies(opgrad_cli opgrad_mpi)

include(GNUInstallDirs)
install(TARGETS opgrad_mpi DESTINATION ${CMAKE_INSTALL_LIBDIR})
