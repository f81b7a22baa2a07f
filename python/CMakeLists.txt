# The Python package. In a build tree it is put together in python/opgrad, so that tests import it
# without compiling the library again. pip sets SKBUILD; see pyproject.toml.

set(OPGRAD_VENV ${PROJECT_BINARY_DIR}/venv)
if(NOT Python_EXECUTABLE AND EXISTS ${OPGRAD_VENV}/bin/python)
  set(Python_EXECUTABLE ${OPGRAD_VENV}/bin/python)
endif()
if(NOT Python_EXECUTABLE)
  message(STATUS "No Python package: run tools/test, or set Python_EXECUTABLE")
  return()
endif()

find_package(Python 3.11 REQUIRED COMPONENTS Interpreter Development.Module NumPy)
execute_process(COMMAND ${Python_EXECUTABLE} -m nanobind --cmake_dir COMMAND_ERROR_IS_FATAL ANY
                OUTPUT_VARIABLE nanobind_ROOT OUTPUT_STRIP_TRAILING_WHITESPACE)
find_package(nanobind CONFIG REQUIRED)

file(GLOB binding_sources CONFIGURE_DEPENDS src/*.cc)
if(TARGET opgrad_onnx)
  list(FILTER binding_sources EXCLUDE REGEX "/without_onnx[.]cc$")
else()
  list(FILTER binding_sources EXCLUDE REGEX "/onnx[^/]*$")
endif()
nanobind_add_module(opgrad_python NB_DOMAIN opgrad NB_SUPPRESS_WARNINGS NOMINSIZE
  ${binding_sources} ${PROJECT_SOURCE_DIR}/tools/cli/manual.cc)
target_compile_options(opgrad_python PRIVATE -O1)
target_link_libraries(opgrad_python PRIVATE opgrad::testing fmt::fmt Python::NumPy
  $<TARGET_NAME_IF_EXISTS:opgrad_onnx>)
if(TARGET opgrad_mpi)
  add_dependencies(opgrad_python opgrad_mpi)
endif()
file(CREATE_LINK ${CMAKE_CURRENT_SOURCE_DIR} ${OPGRAD_INCLUDE_DIR}/opgrad/python SYMBOLIC)

if(SKBUILD)
  # The wheel's opgrad/ is an installed opgrad, with the module on top. A wheel cannot hold links, so
  # each library is one file, named as programs ask for it.
  set_property(TARGET opgrad opgrad_testing PROPERTY VERSION)
  if(TARGET opgrad_onnx)
    set_property(TARGET opgrad_onnx PROPERTY VERSION)
  endif()
  set_target_properties(opgrad_python PROPERTIES INSTALL_RPATH $ORIGIN/${CMAKE_INSTALL_LIBDIR})
  install(TARGETS opgrad_python DESTINATION .)
endif()

set(package ${CMAKE_CURRENT_BINARY_DIR}/opgrad)
set_target_properties(opgrad_python PROPERTIES OUTPUT_NAME _core LIBRARY_OUTPUT_DIRECTORY ${package})
file(MAKE_DIRECTORY ${package}/bin)
file(CREATE_LINK ${PROJECT_BINARY_DIR}/opgrad ${package}/bin/opgrad SYMBOLIC)
file(GLOB package_files CONFIGURE_DEPENDS opgrad/*.py opgrad/*.pyi opgrad/py.typed)
foreach(path ${package_files})
  get_filename_component(name ${path} NAME)
  file(CREATE_LINK ${path} ${package}/${name} SYMBOLIC)
endforeach()
if(Python_EXECUTABLE STREQUAL ${OPGRAD_VENV}/bin/python)
  file(WRITE ${Python_SITELIB}/opgrad.pth "${CMAKE_CURRENT_BINARY_DIR}\n")
endif()
