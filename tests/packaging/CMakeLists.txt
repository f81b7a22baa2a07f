# opgrad as others get it: installed, fetched or packaged, and inside their program.

set(ways install new_op examples)
# The sanitizers' runtime is in no package, and objects built with it are not shared with a fetch.
if(NOT OPGRAD_SANITIZE)
  list(APPEND ways fetch)
  # A .deb can depend only on Debian's packages.
  if(EXISTS /etc/debian_version AND dnnl_DIR MATCHES "^/usr/lib/")
    list(APPEND ways deb)
  endif()
endif()
foreach(way ${ways})
  add_test(NAME packaging.${way}
           COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/check.sh ${PROJECT_BINARY_DIR} ${way})
  set_tests_properties(packaging.${way} PROPERTIES PROCESSORS 2
    ENVIRONMENT "CXX=${CMAKE_CXX_COMPILER};CXXFLAGS=${CMAKE_CXX_FLAGS}")
endforeach()

add_test(NAME packaging.api
         COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/api.py ${OPGRAD_PUBLIC_HEADERS} $<TARGET_FILE:opgrad>)
add_test(NAME packaging.setup COMMAND ${CMAKE_CURRENT_SOURCE_DIR}/setup_test.sh)

# The host's file has the name of ours, which protobuf would refuse if they had one path.
add_custom_command(OUTPUT framework.pb.cc framework.pb.h DEPENDS framework.proto
  COMMAND protobuf::protoc --proto_path=${CMAKE_CURRENT_SOURCE_DIR} --cpp_out=. framework.proto)
add_library(host_messages STATIC framework.pb.cc)
target_include_directories(host_messages SYSTEM PUBLIC ${CMAKE_CURRENT_BINARY_DIR})
target_compile_options(host_messages PRIVATE -O0)
target_link_libraries(host_messages PUBLIC protobuf::libprotobuf)
target_link_libraries(host_test PRIVATE host_messages gflags glog::glog OpenMP::OpenMP_CXX)
add_test(NAME Host.UnderAThreadLimit COMMAND host_test --gtest_filter=*OpenMp*)
set_tests_properties(Host.UnderAThreadLimit PROPERTIES ENVIRONMENT OMP_THREAD_LIMIT=2 TIMEOUT 300)
