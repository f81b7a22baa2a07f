# The library: the framework and every operator. A new file needs no entry here.

file(GLOB_RECURSE sources CONFIGURE_DEPENDS framework/*.cc operators/*.cc)
list(FILTER sources EXCLUDE REGEX "/framework/testing/")

add_custom_target(opgrad_generated)

# Sets `source` to the C++ file that proto/`name`.proto is compiled to.
function(opgrad_compile_proto name source)
  set(stem ${OPGRAD_INCLUDE_DIR}/opgrad/proto/${name})
  add_custom_command(
    OUTPUT ${stem}.pb.cc ${stem}.pb.h
    COMMAND protobuf::protoc --proto_path=opgrad/proto=${PROJECT_SOURCE_DIR}/proto
            --cpp_out=${OPGRAD_INCLUDE_DIR} opgrad/proto/${name}.proto
    DEPENDS proto/${name}.proto proto/framework.proto)
  add_custom_target(opgrad_${name}_proto DEPENDS ${stem}.pb.h)
  add_dependencies(opgrad_generated opgrad_${name}_proto)
  set(${source} ${stem}.pb.cc PARENT_SCOPE)
endfunction()

set(OPGRAD_ABI_VERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})
set(OPGRAD_EXPORTS ${PROJECT_BINARY_DIR}/api/exports.map)
set(OPGRAD_PUBLIC_HEADERS ${PROJECT_BINARY_DIR}/api/public_headers.txt)
# It takes a tenth of a second, and so runs in every build.
add_custom_target(opgrad_api
  COMMAND ${CMAKE_COMMAND} -DSOURCE=${PROJECT_SOURCE_DIR} -DOUT=${PROJECT_BINARY_DIR}/api
          -DVERSION=${OPGRAD_ABI_VERSION} -P ${CMAKE_CURRENT_LIST_DIR}/api.cmake
  BYPRODUCTS ${OPGRAD_EXPORTS} ${OPGRAD_PUBLIC_HEADERS} COMMENT "Listing the API" VERBATIM)

# Adds the shared library `name`, which users call opgrad::`alias`.
function(_opgrad_add_library name alias)
  add_library(${name} SHARED ${ARGN})
  add_library(opgrad::${alias} ALIAS ${name})
  add_dependencies(${name} opgrad_api)
  set_target_properties(${name} PROPERTIES EXPORT_NAME ${alias} INSTALL_RPATH $ORIGIN
    VERSION ${PROJECT_VERSION} SOVERSION ${OPGRAD_ABI_VERSION} LINK_DEPENDS ${OPGRAD_EXPORTS}
    LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR})
  # A caller records each symbol's version, which changes when its header becomes public.
  set_property(TARGET ${name} PROPERTY INTERFACE_LINK_DEPENDS $<BUILD_INTERFACE:${OPGRAD_EXPORTS}>)
  # It is never unloaded, since protobuf keeps pointers to its messages.
  target_link_options(${name} PRIVATE
    LINKER:--no-undefined LINKER:--version-script=${OPGRAD_EXPORTS} LINKER:-z,nodelete)
endfunction()

function(_opgrad_use_highway target)
  # Every Highway target compiles each vector loop once more. Keep AVX-512, AVX2, NEON and the
  # baseline; Highway gives better targets lower bits, so the differences name whole ranges.
  target_compile_definitions(${target} PRIVATE
    "HWY_DISABLED_TARGETS=((HWY_AVX3-1)|HWY_SSE4|HWY_SSSE3|(HWY_NEON-(2LL<<HWY_HIGHEST_TARGET_BIT_X86)))")
  # Highway's NEON functions ask for this extension, and GCC will not inline them into implicit
  # constructors that lack it. No kernel uses its instructions.
  set(OPGRAD_AARCH64_FLAG -march=armv8-a+crypto CACHE STRING "The architecture on aarch64")
  if(CMAKE_SYSTEM_PROCESSOR STREQUAL aarch64)
    target_compile_options(${target} PRIVATE ${OPGRAD_AARCH64_FLAG})
  endif()
  target_link_libraries(${target} PRIVATE hwy::hwy)
endfunction()

opgrad_compile_proto(framework framework_proto)
_opgrad_add_library(opgrad opgrad ${sources} ${framework_proto})
add_dependencies(opgrad opgrad_generated)
target_compile_features(opgrad PUBLIC cxx_std_20)
# Without contraction, each inlined copy of an expression rounds alike.
target_compile_options(opgrad PRIVATE -fno-semantic-interposition -fno-math-errno -ffp-contract=off)
# GCC's -O2 alone vectorises only loops of a known length.
target_compile_options(opgrad PRIVATE -ftree-vectorize)
_opgrad_use_highway(opgrad)
target_include_directories(opgrad PUBLIC $<BUILD_INTERFACE:${OPGRAD_INCLUDE_DIR}>)
target_link_libraries(opgrad
  PUBLIC protobuf::libprotobuf
  PRIVATE fmt::fmt glog::glog DNNL::dnnl OpenMP::OpenMP_CXX PkgConfig::sleef ZLIB::ZLIB
          PkgConfig::libzip nlohmann_json::nlohmann_json ${CMAKE_DL_LIBS})
target_link_options(opgrad PRIVATE LINKER:-Bsymbolic-functions)
