# find_package(opgrad) gives the targets opgrad::opgrad, opgrad::testing and opgrad::cli, and the
# functions in operators.cmake. Where GoogleTest is found, it also gives opgrad::testing_main.

include("${CMAKE_CURRENT_LIST_DIR}/find_protobuf.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/opgradTargets.cmake")
include("${CMAKE_CURRENT_LIST_DIR}/operators.cmake")

get_target_property(_opgrad_include_dirs opgrad::opgrad INTERFACE_INCLUDE_DIRECTORIES)
list(GET _opgrad_include_dirs 0 _opgrad_include_dir)
_opgrad_add_testing_main("${_opgrad_include_dir}/opgrad")
unset(_opgrad_include_dirs)
unset(_opgrad_include_dir)
