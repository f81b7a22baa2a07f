# The test harness: a library of its own, which needs no test framework.

file(GLOB testing_sources CONFIGURE_DEPENDS framework/testing/*.cc)
opgrad_compile_proto(testing testing_proto)
_opgrad_add_library(opgrad_testing testing ${testing_sources} ${testing_proto})
target_compile_options(opgrad_testing PRIVATE -O1)
target_link_libraries(opgrad_testing PUBLIC opgrad::opgrad)
