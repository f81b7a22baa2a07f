# Current releases of the compiler and the dependencies, from conda-forge. See docs/install.md.
name: opgrad
channels:
  - conda-forge
  - nodefaults
dependencies:
  - clang_linux-64
  - clangxx_linux-64
  - llvm-openmp
  - _openmp_mutex=*=*_llvm  # So that oneDNN and opgrad share one pool of threads.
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
  - onednn >=3 omp_*
  - nlohmann_json
  - zlib
  - libzip
  - libonnx
  - openmpi
