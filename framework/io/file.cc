#include "opgrad/framework/io/file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>
#include <optional>
#include <random>
#include <system_error>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

namespace fs = std::filesystem;

// The result of a system call, which is repeated if a signal interrupts it.
template <typename Call>
auto Checked(Call call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) Fail(std::generic_category().message(errno), ".");
  }
}

class OpenFile {
 public:
  OpenFile(const std::string& path, int flags)
      : descriptor_(Checked([&] { return open(path.c_str(), flags | O_CLOEXEC, 0666); })) {}
  ~OpenFile() { close(descriptor_); }
  OpenFile(const OpenFile&) = delete;
  OpenFile& operator=(const OpenFile&) = delete;

  int descriptor() const { return descriptor_; }

  void Write(std::string_view bytes) const {
    while (!bytes.empty()) {
      bytes.remove_prefix(Checked([&] { return write(descriptor_, bytes.data(), bytes.size()); }));
    }
  }

 private:
  int descriptor_;
};

// The name to rename onto, with links followed, unless `path` is not a regular file or is one of
// the process's open descriptors, whose other users would be left writing to the old file.
std::optional<fs::path> ReplaceableName(fs::path path) {
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (type != fs::file_type::regular && type != fs::file_type::not_found) return {};
  for (; fs::is_symlink(path, error); path = path.parent_path() / fs::read_symlink(path)) {
    if (fs::equivalent(path.parent_path(), "/dev/fd", error)) return {};
  }
  return path;
}

void Replace(const fs::path& path, std::string_view contents) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists) Checked([&] { return access(path.c_str(), W_OK); });  // A rename would not ask.
  const fs::path temporary = path.parent_path() / StrCat(".opgrad-", std::random_device()());
  const OpenFile file(temporary, O_WRONLY | O_CREAT | O_EXCL);
  try {
    if (exists) fchmod(file.descriptor(), old.st_mode & 0777);  // Some file systems have no modes.
    file.Write(contents);
    // Otherwise the rename may reach the disk before the data, or a full disk go unnoticed.
    Checked([&] { return fsync(file.descriptor()); });
    Checked([&] { return rename(temporary.c_str(), path.c_str()); });
  } catch (...) {
    unlink(temporary.c_str());
    throw;
  }
}

}  // namespace

std::string ReadFile(const std::string& path) try {
  const OpenFile file(path, O_RDONLY);
  struct stat status = {};
  Checked([&] { return fstat(file.descriptor(), &status); });
  OPGRAD_REQUIRE(!S_ISCHR(status.st_mode), "it is a device, not a file.");  // It may never end.
  // The spare room finds the end of a file without growing, and gives a pipe somewhere to start.
  std::string contents(status.st_size + 4096, '\0');
  size_t size = 0;
  const auto read_more = [&] {
    return read(file.descriptor(), contents.data() + size, contents.size() - size);
  };
  while (const size_t count = Checked(read_more)) {
    size += count;
    if (size == contents.size()) contents.resize(2 * size);
  }
  contents.resize(size);
  return contents;
} catch (...) {
  RethrowAt(StrCat("cannot read ", Quoted(path)));
}

void WriteFile(const std::string& path, std::string_view contents) try {
  if (const std::optional<fs::path> name = ReplaceableName(path)) return Replace(*name, contents);
  OpenFile(path, O_WRONLY | O_APPEND).Write(contents);
} catch (...) {
  RethrowAt(StrCat("cannot write ", Quoted(path)));
}

}  // namespace opgrad
