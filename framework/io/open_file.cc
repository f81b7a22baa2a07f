#include "opgrad/framework/io/open_file.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <system_error>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/limits.h"

namespace opgrad {

void FailOnSystemError(int code) { Fail(std::generic_category().message(code), "."); }

OpenFile::~OpenFile() {
  if (descriptor_ >= 0) close(descriptor_);
}

OpenFile OpenFile::Open(const std::string& path, int flags) {
  OPGRAD_REQUIRE(path.find('\0') == std::string::npos, "its name holds a null character.");
  OpenFile file = TryOpen(path, flags);
  if (!file) FailOnSystemError(errno);
  return file;
}

OpenFile OpenFile::TryOpen(const std::string& path, int flags) {
  OpenFile file;
  do {
    file.descriptor_ = open(path.c_str(), flags | O_CLOEXEC, 0666);
  } while (!file && errno == EINTR);
  return file;
}

void OpenFile::Write(std::string_view bytes) const {
  while (!bytes.empty()) {
    bytes.remove_prefix(
        CheckedCall([&] { return write(descriptor_, bytes.data(), bytes.size()); }));
  }
}

InputFile::InputFile(const std::string& path, int64_t most) {
  OpenFile file = OpenFile::Open(path, O_RDONLY);
  struct stat status = {};
  CheckedCall([&] { return fstat(file.descriptor(), &status); });
  OPGRAD_REQUIRE(!S_ISCHR(status.st_mode), "it is a device, not a file.");  // It may never end.
  // The files of /proc claim to be empty.
  if (S_ISREG(status.st_mode) && status.st_size > 0) {
    size_ = status.st_size;
    OPGRAD_REQUIRE(size_ <= most, "it has ", size_, " bytes, and the limit is ", most, ".");
    file_ = std::move(file);
    return;
  }
  most = std::min(most, MemoryLimit() / 2);  // A string that grows is there twice for a moment.
  std::array<char, 1 << 14> buffer;
  const auto read_more = [&] { return read(file.descriptor(), buffer.data(), buffer.size()); };
  while (const int64_t count = CheckedCall(read_more)) {
    size_ += count;
    OPGRAD_REQUIRE(size_ <= most, "it has more than the limit of ", most, " bytes.");
    piped_.append(buffer.data(), count);
  }
}

void InputFile::ReadInto(int64_t offset, int64_t count, void* into) const {
  OPGRAD_REQUIRE(offset <= size_ && count <= size_ - offset, "it is truncated.");
  char* place = static_cast<char*>(into);
  if (!file_) {
    piped_.copy(place, count, offset);
    return;
  }
  for (int64_t done = 0; done < count;) {
    const int64_t more = CheckedCall(
        [&] { return pread(file_.descriptor(), place + done, count - done, offset + done); });
    OPGRAD_REQUIRE(more > 0, "it was cut short while it was being read.");
    done += more;
  }
}

std::string InputFile::Read(int64_t offset, int64_t count) const {
  count = std::min(count, size_ - offset);
  RequireMemory(count, "reading it");
  std::string bytes(count, '\0');
  ReadInto(offset, count, bytes.data());
  return bytes;
}

}  // namespace opgrad
