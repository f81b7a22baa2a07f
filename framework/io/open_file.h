#pragma once

#include <cerrno>
#include <cstdint>
#include <string>
#include <string_view>
#include <utility>

// Files as the system gives them. Errors here give the cause, and the caller adds the path.
namespace opgrad {

[[noreturn]] void FailOnSystemError(int code);

// The result of a system call, which is repeated if a signal interrupts it.
template <typename Call>
auto CheckedCall(Call call) {
  while (true) {
    const auto result = call();
    if (result >= 0) return result;
    if (errno != EINTR) FailOnSystemError(errno);
  }
}

// Owns a file descriptor.
class OpenFile {
 public:
  OpenFile() = default;
  OpenFile(OpenFile&& other) noexcept : descriptor_(std::exchange(other.descriptor_, -1)) {}
  OpenFile& operator=(OpenFile&& other) noexcept {
    std::swap(descriptor_, other.descriptor_);
    return *this;
  }
  ~OpenFile();

  // `flags` are those of open(). On failure Open throws; TryOpen gives no file, and sets errno.
  static OpenFile Open(const std::string& path, int flags);
  static OpenFile TryOpen(const std::string& path, int flags);

  explicit operator bool() const { return descriptor_ >= 0; }
  int descriptor() const { return descriptor_; }

  void Write(std::string_view bytes) const;

 private:
  int descriptor_ = -1;
};

// A file whose size is known and whose parts can be read one by one, so that a header can be judged
// before the data is touched. A pipe is read whole.
class InputFile {
 public:
  // More than `most` bytes are an Error.
  explicit InputFile(const std::string& path, int64_t most = INT64_MAX);

  int64_t size() const { return size_; }

  // An Error if the file ends first.
  void ReadInto(int64_t offset, int64_t count, void* into) const;

  // Cut short where the file ends.
  std::string Read(int64_t offset, int64_t count) const;

 private:
  OpenFile file_;  // None for a pipe.
  std::string piped_;
  int64_t size_ = 0;
};

}  // namespace opgrad
