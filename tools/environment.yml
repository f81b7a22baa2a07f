# Current releases of the compiler and the dependencies, from conda-forge. See docs/install.md.
name: opgrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang_linux-64
  - clangxx_linux-64
  - llvm-openmp
  - cmake
  - ninja
  - pkg-config
  - libprotobuf
  - fmt
  - gflags
  - glog >=0.7
  - gtest
  - gmock
  - libhwy
  - sleef
  - onednn >=3 omp*
  - nlohmann_json
  - zlib
  - libzip
  - libonnx
  - openmpi
