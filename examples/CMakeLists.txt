# Each .cc file here is a program of that name, written against the public API.

file(GLOB example_sources CONFIGURE_DEPENDS *.cc)
if(NOT TARGET opgrad_onnx)
  list(FILTER example_sources EXCLUDE REGEX "/fine_tune[.]cc$")
endif()
foreach(source ${example_sources})
  get_filename_component(name ${source} NAME_WE)
  add_executable(${name} ${source})
  target_link_libraries(${name} PRIVATE opgrad::opgrad gflags fmt::fmt)
endforeach()
if(TARGET fine_tune)
  target_link_libraries(fine_tune PRIVATE opgrad::onnx)
endif()
add_subdirectory(custom_operators)
add_subdirectory(fit)

add_test(NAME example.saving COMMAND saving)

add_test(NAME example.mlp COMMAND mlp --require=87)
set_tests_properties(example.mlp PROPERTIES PROCESSORS 2)

foreach(name click_model pinn tour transformer)
  add_test(NAME example.${name} COMMAND ${name})
  set_tests_properties(example.${name} PROPERTIES PROCESSORS 2)
endforeach()
