# `cpack`, run in the build folder, puts what `cmake --install` installs into one .deb.

set(CPACK_GENERATOR DEB)
set(CPACK_PACKAGE_CONTACT opgrad CACHE STRING "The maintainer that the .deb names")
set(CPACK_PACKAGE_DESCRIPTION
    "A C++20 operator framework: the libraries, their headers and CMake package,\nand the opgrad command.")
set(CPACK_STRIP_FILES ON)
set(CPACK_DEBIAN_FILE_NAME DEB-DEFAULT)
set(CPACK_DEBIAN_COMPRESSION_TYPE zstd)
set(CPACK_DEBIAN_PACKAGE_SECTION libdevel)
set(CPACK_DEBIAN_PACKAGE_SHLIBDEPS ON)
set(CPACK_DEBIAN_PACKAGE_DEPENDS libprotobuf-dev)
set(CPACK_DEBIAN_PACKAGE_RECOMMENDS "cmake, g++, libgtest-dev, make")
include(CPack)
