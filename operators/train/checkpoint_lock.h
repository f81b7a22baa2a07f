#pragma once

#include <sys/types.h>

#include <string>

#include "opgrad/framework/io/open_file.h"

namespace opgrad {

// Keeps the other runs of this machine off a checkpoint's path, while it and its process live.
//
// The file itself cannot hold the lock, since each save replaces it, and a lock file would outlive
// a killed run. So this locks one byte of the folder, at an offset that the file's name gives.
class CheckpointLock {
 public:
  // Throws an Error if another holds it. It holds nothing for a pipe or a device, or if the folder
  // cannot be read or locked, which need not keep a run from saving.
  explicit CheckpointLock(const std::string& path);
  CheckpointLock(const CheckpointLock&) = delete;
  ~CheckpointLock();

 private:
  OpenFile folder_;
  off_t offset_ = 0;
};

}  // namespace opgrad
