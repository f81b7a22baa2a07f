#include "opgrad/tests/fuzz/fuzz.h"

#include <sys/mman.h>
#include <unistd.h>

#include <iostream>

#include "opgrad/tests/framework/io/temporary_folder.h"

namespace opgrad::fuzz {

std::string ScratchPath(const std::string& name) {
  static const TemporaryFolder folder;
  return folder / name;
}

std::string AsFile(std::string_view bytes, const std::string& suffix) {
  static const int file = memfd_create("input", 0);
  if (ftruncate(file, 0) != 0 || pwrite(file, bytes.data(), bytes.size(), 0) != std::ssize(bytes)) {
    Finding("cannot write the input");
  }
  std::string path = ScratchPath("input" + suffix);
  if (!std::filesystem::is_symlink(path)) {
    std::filesystem::create_symlink(StrCat("/proc/self/fd/", file), path);
  }
  return path;
}

void Finding(std::string_view what) {
  std::cerr << "Finding: " << what << '\n';
  std::abort();
}

}  // namespace opgrad::fuzz
