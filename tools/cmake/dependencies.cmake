# tools/packages.txt names the Debian packages that provide these.

include(${CMAKE_CURRENT_LIST_DIR}/find_protobuf.cmake)
find_package(fmt REQUIRED)
find_package(gflags REQUIRED)
find_package(glog REQUIRED)
find_package(hwy REQUIRED)
find_package(dnnl REQUIRED)
find_package(nlohmann_json REQUIRED)
find_package(OpenMP REQUIRED COMPONENTS CXX)
find_package(ZLIB REQUIRED)
find_package(PkgConfig REQUIRED)
pkg_check_modules(sleef REQUIRED IMPORTED_TARGET sleef)
pkg_check_modules(libzip REQUIRED IMPORTED_TARGET libzip>=1.6)

if(OPGRAD_ONNX)
  find_package(ONNX CONFIG QUIET)
  # Older releases have no namespace.
  if(TARGET onnx_proto AND NOT TARGET ONNX::onnx_proto)
    add_library(ONNX::onnx_proto ALIAS onnx_proto)
    add_library(ONNX::onnx ALIAS onnx)
  endif()
endif()
