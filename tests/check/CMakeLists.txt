# `opgrad check`: a CTest case for each built-in operator, and the command's own test.

_opgrad_discover(discover_operators check "$<TARGET_FILE:opgrad::cli>" "")

opgrad_add_plugin(unruly_ops unruly_ops.cc)
add_test(NAME check_command COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check_command_test.sh
                                    $<TARGET_FILE:opgrad::cli> $<TARGET_FILE:unruly_ops>)
