#pragma once

#include <cstdlib>
#include <filesystem>
#include <string>

#include "opgrad/framework/core/error.h"

namespace opgrad {

// A new, empty folder, removed with its contents on destruction.
class TemporaryFolder {
 public:
  TemporaryFolder() : path_(std::filesystem::temp_directory_path() / "opgrad-XXXXXX") {
    OPGRAD_REQUIRE(mkdtemp(path_.data()) != nullptr, "cannot make ", path_, ".");
  }
  ~TemporaryFolder() {
    std::error_code ignored;
    std::filesystem::remove_all(path_, ignored);
  }
  TemporaryFolder(const TemporaryFolder&) = delete;
  TemporaryFolder& operator=(const TemporaryFolder&) = delete;

  const std::string& path() const { return path_; }
  std::string operator/(const std::string& name) const { return path_ + "/" + name; }

 private:
  std::string path_;
};

}  // namespace opgrad
