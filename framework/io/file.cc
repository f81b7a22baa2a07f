#include "opgrad/framework/io/file.h"

#include <fcntl.h>
#include <sys/file.h>
#include <sys/stat.h>
#include <unistd.h>

#include <filesystem>
#include <optional>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/open_file.h"

namespace opgrad {
namespace {

namespace fs = std::filesystem;

// Waits for the file's lock, and says whether `name` is still that file.
bool Lock(const OpenFile& file, const fs::path& name) {
  // Some file systems have no locks. They matter only if two writers share a path.
  while (flock(file.descriptor(), LOCK_EX) != 0 && errno == EINTR) continue;
  struct stat opened = {}, named = {};
  return fstat(file.descriptor(), &opened) == 0 && lstat(name.c_str(), &named) == 0 &&
         opened.st_ino == named.st_ino;
}

// The new contents of a file, until they replace it.
//
// Where the system allows, the draft has no name while it is written, so a writer that is killed
// leaves nothing. For the rename it needs one. That name is the same for every writer of the path,
// who holds it with a lock, so the next writer knows a dead one's draft and removes it.
class Draft {
 public:
  explicit Draft(const fs::path& path)
      : path_(path),
        folder_(path.has_parent_path() ? path.parent_path() : "."),
        name_(folder_ / StrCat(".opgrad-", std::hash<std::string>()(path.filename()))) {
    file_ = OpenFile::TryOpen(folder_, O_WRONLY | O_TMPFILE);
    if (file_ && access(Link().c_str(), F_OK) == 0) return;
    while (!named_) {
      file_ = OpenFile::TryOpen(name_, O_WRONLY | O_CREAT | O_EXCL);
      if (!file_) ClearName(errno);
      named_ = file_ && Lock(file_, name_);
    }
  }
  Draft(const Draft&) = delete;
  ~Draft() {
    if (named_) unlink(name_.c_str());
  }

  const OpenFile& file() const { return file_; }

  void Commit() {
    // Otherwise the rename may reach the disk before the data, or a full disk go unnoticed.
    CheckedCall([&] { return fsync(file_.descriptor()); });
    while (!named_) {
      Lock(file_, name_);
      named_ = linkat(AT_FDCWD, Link().c_str(), AT_FDCWD, name_.c_str(), AT_SYMLINK_FOLLOW) == 0;
      if (!named_) ClearName(errno);
    }
    CheckedCall([&] { return rename(name_.c_str(), path_.c_str()); });
    named_ = false;
    // The rename is durable once the folder is, which not every file system can be asked.
    if (const OpenFile folder = OpenFile::TryOpen(folder_, O_RDONLY)) fsync(folder.descriptor());
  }

 private:
  std::string Link() const { return StrCat("/proc/self/fd/", file_.descriptor()); }

  // After a failure to take the name: waits until its holder is done with it, or dead.
  void ClearName(int failure) const {
    if (failure != EEXIST) FailOnSystemError(failure);
    const OpenFile other = OpenFile::TryOpen(name_, O_WRONLY | O_NOFOLLOW | O_NONBLOCK);
    if (!other && errno == ENOENT) return;
    OPGRAD_REQUIRE(other, Quoted(name_.string()), " is in the way. Remove it.");
    if (Lock(other, name_)) CheckedCall([&] { return unlink(name_.c_str()); });
  }

  fs::path path_, folder_, name_;
  OpenFile file_;
  bool named_ = false;
};

void Replace(const fs::path& path, const std::vector<std::string_view>& pieces) {
  struct stat old = {};
  const bool exists = stat(path.c_str(), &old) == 0;
  if (exists) CheckedCall([&] { return access(path.c_str(), W_OK); });  // A rename would not ask.
  Draft draft(path);
  // Some file systems have no modes.
  if (exists) fchmod(draft.file().descriptor(), old.st_mode & 0777);
  for (std::string_view piece : pieces) draft.file().Write(piece);
  draft.Commit();
}

}  // namespace

std::optional<std::string> ReplaceableName(const std::string& path) {
  std::error_code error;
  const fs::file_type type = fs::status(path, error).type();
  if (type != fs::file_type::regular && type != fs::file_type::not_found) return {};
  fs::path name = path;
  for (; fs::is_symlink(name, error); name = name.parent_path() / fs::read_symlink(name)) {
    if (fs::equivalent(name.parent_path(), "/dev/fd", error)) return {};
  }
  return name;
}

std::string ReadFile(const std::string& path, int64_t most) try {
  const InputFile file(path, most);
  return file.Read(0, file.size());
} catch (...) {
  RethrowAt(StrCat("cannot read ", Quoted(path)));
}

void WriteFile(const std::string& path, std::string_view contents) {
  WriteFileInPieces(path, {contents});
}

void WriteFileInPieces(const std::string& path, const std::vector<std::string_view>& pieces) try {
  OPGRAD_REQUIRE(path.find('\0') == std::string::npos, "its name holds a null character.");
  if (const std::optional<fs::path> name = ReplaceableName(path)) return Replace(*name, pieces);
  const OpenFile file = OpenFile::Open(path, O_WRONLY | O_APPEND);
  for (std::string_view piece : pieces) file.Write(piece);
} catch (...) {
  RethrowAt(StrCat("cannot write ", Quoted(path)));
}

}  // namespace opgrad
