#include "opgrad/operators/train/checkpoint_lock.h"

#include <fcntl.h>

#include <filesystem>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/io/file.h"

namespace opgrad {
namespace {

namespace fs = std::filesystem;

// Returns the type of lock that the command leaves in its request, or F_UNLCK if it fails.
int ControlLock(const OpenFile& file, int command, int16_t type, off_t offset) {
  struct flock request = {};
  request.l_type = type;
  request.l_whence = SEEK_SET;
  request.l_start = offset;
  request.l_len = 1;
  return fcntl(file.descriptor(), command, &request) == 0 ? request.l_type : F_UNLCK;
}

}  // namespace

CheckpointLock::CheckpointLock(const std::string& path) {
  const std::optional<fs::path> file = ReplaceableName(path);
  if (!file) return;
  folder_ = OpenFile::TryOpen(file->parent_path() / ".", O_RDONLY | O_DIRECTORY);
  if (!folder_) return;
  offset_ = static_cast<off_t>(std::hash<std::string>()(file->filename()) >> 2);
  // A folder takes only read locks, which do not exclude each other. So each run takes its own, and
  // then asks whether there is another.
  ControlLock(folder_, F_OFD_SETLK, F_RDLCK, offset_);
  OPGRAD_REQUIRE(ControlLock(folder_, F_OFD_GETLK, F_WRLCK, offset_) == F_UNLCK,
                 "another run is training with the checkpoint ", Quoted(path),
                 ". Wait for it to end, or name another file.");
}

// Closing would not do if the host has forked, since the child shares the descriptor.
CheckpointLock::~CheckpointLock() {
  if (folder_) ControlLock(folder_, F_OFD_SETLK, F_UNLCK, offset_);
}

}  // namespace opgrad
