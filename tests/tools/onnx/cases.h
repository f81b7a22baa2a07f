#pragma once

#include <filesystem>
#include <set>

namespace opgrad::onnx {

// The cases of one suite of Debian's libonnx-testdata, such as "node".
inline std::set<std::filesystem::path> CaseFolders(const char* suite) {
  const std::filesystem::path data = "/usr/share/libonnx-testdata/data";
  return {std::filesystem::directory_iterator(data / suite), {}};
}

}  // namespace opgrad::onnx
