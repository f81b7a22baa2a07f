# The test harness: a library of its own, which needs no test framework.

file(GLOB testing_sources CONFIGURE_DEPENDS framework/testing/*.cc)
opgrad_compile_proto(testing testing_proto)
add_library(opgrad_testing SHARED ${testing_sources} ${testing_proto})
add_library(opgrad::testing ALIAS opgrad_testing)
set_target_properties(opgrad_testing PROPERTIES EXPORT_NAME testing
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_options(opgrad_testing PRIVATE -O1)
target_link_libraries(opgrad_testing PUBLIC opgrad::opgrad)
target_link_options(opgrad_testing PRIVATE LINKER:--no-undefined)
