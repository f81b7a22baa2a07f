# Compiler settings for everything in this project.

if(PROJECT_IS_TOP_LEVEL)
  if(NOT CMAKE_BUILD_TYPE)
    set(CMAKE_BUILD_TYPE Release CACHE STRING "Build type" FORCE)
  endif()
  find_program(OPGRAD_CCACHE ccache)
  if(OPGRAD_CCACHE)
    # Paths relative to the checkout let every clone share one cache.
    set(CMAKE_CXX_COMPILER_LAUNCHER env CCACHE_BASEDIR=${PROJECT_SOURCE_DIR} ${OPGRAD_CCACHE})
  endif()
  set(CMAKE_EXPORT_COMPILE_COMMANDS ON)
endif()

set(CMAKE_CXX_STANDARD 20)
set(CMAKE_CXX_EXTENSIONS OFF)
set(CMAKE_CXX_FLAGS_RELEASE "-O2 -DNDEBUG")
# A project that fetches opgrad and names no build type would get kernels that are not optimised.
if(NOT CMAKE_BUILD_TYPE AND NOT CMAKE_CONFIGURATION_TYPES)
  string(APPEND CMAKE_CXX_FLAGS " ${CMAKE_CXX_FLAGS_RELEASE}")
endif()
set(CMAKE_LINK_DEPENDS_NO_SHARED ON)
set(CMAKE_VISIBILITY_INLINES_HIDDEN ON)
add_compile_options(-Wall -Wextra -Wno-sign-compare -Wno-missing-field-initializers)

# Includes read "opgrad/framework/..." in the tree, as they do once installed.
set(OPGRAD_INCLUDE_DIR ${PROJECT_BINARY_DIR}/include)
file(MAKE_DIRECTORY ${OPGRAD_INCLUDE_DIR}/opgrad/proto)
foreach(entry opgrad.h framework operators tools tests)
  file(CREATE_LINK ${PROJECT_SOURCE_DIR}/${entry} ${OPGRAD_INCLUDE_DIR}/opgrad/${entry} SYMBOLIC)
endforeach()
configure_file(tools/cmake/version.h.in ${OPGRAD_INCLUDE_DIR}/opgrad/version.h)
