# The library: the framework and every operator. A new file needs no entry here.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS framework/*.cc operators/*.cc)
list(FILTER sources EXCLUDE REGEX "/framework/testing/")

add_library(opgrad SHARED ${sources})
add_library(opgrad::opgrad ALIAS opgrad)
set_target_properties(opgrad PROPERTIES
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
target_compile_features(opgrad PUBLIC cxx_std_20)
target_compile_options(opgrad PRIVATE -fno-semantic-interposition -fno-math-errno)
target_include_directories(opgrad PUBLIC $<BUILD_INTERFACE:${OPGRAD_INCLUDE_DIR}>)
target_include_directories(opgrad SYSTEM PRIVATE ${RANDOM123_INCLUDE_DIR})
target_link_libraries(opgrad
  PUBLIC protobuf::libprotobuf
  PRIVATE fmt::fmt glog::glog hwy::hwy DNNL::dnnl OpenMP::OpenMP_CXX PkgConfig::sleef ZLIB::ZLIB
          ${CMAKE_DL_LIBS})
target_link_options(opgrad PRIVATE LINKER:--no-undefined LINKER:-Bsymbolic-functions)
