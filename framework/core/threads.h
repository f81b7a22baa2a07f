#pragma once

#include <algorithm>
#include <cstddef>
#include <cstdint>

namespace opgrad {

// Elements of copying or simple arithmetic that are worth a thread: a fork and join costs about as
// much as a few thousand of them, and moves their cache lines to another core.
inline constexpr int64_t kCheapGrain = 16384;

// The threads that parallel work started from this thread may use: the executor's count while it
// binds or runs a kernel, and 1 inside parallel work.
int ThreadCount();

// Sets ThreadCount(), for oneDNN too, and restores the host's OpenMP setting on destruction.
// A count of 0 keeps that setting.
class ThreadLimit {
 public:
  explicit ThreadLimit(int count);
  ~ThreadLimit();
  ThreadLimit(const ThreadLimit&) = delete;
  ThreadLimit& operator=(const ThreadLimit&) = delete;

 private:
  int previous_count_ = 0;  // 0 if the setting is kept.
  bool was_dynamic_ = false;
};

// Memory in which each part of some parallel work has a share of its own.
struct ThreadMemory {
  std::byte* operator[](int part) const { return static_cast<std::byte*>(first) + part * stride; }

  void* first = nullptr;
  int64_t stride = 0;  // In bytes.
};

void RunParts(int parts, void (*run)(const void* work, int part), const void* work);

// Calls work(part) for each part in [0, parts), at most ThreadCount() at a time. An exception
// thrown by a part is rethrown here once all have ended.
template <typename Work>
void ParallelParts(int parts, const Work& work) {
  if (parts == 1) return work(0);
  RunParts(parts, [](const void* w, int part) { (*static_cast<const Work*>(w))(part); }, &work);
}

// How many parts to cut `count` items into, so that each has a thread and at least `grain` items.
inline int PartCount(int64_t count, int64_t grain) {
  const int64_t most = count / std::max<int64_t>(grain, 1);
  return most < 2 ? 1 : static_cast<int>(std::min<int64_t>(most, ThreadCount()));
}

// The first item of `part`; part `parts` starts at `count`.
inline int64_t PartBegin(int64_t count, int parts, int part) {
  return count / parts * part + std::min<int64_t>(part, count % parts);
}

// Calls work(begin, end) on ranges that cover [0, count). The ranges depend only on the arguments
// and ThreadCount(), so results repeat bit for bit.
template <typename Work>
void ParallelFor(int64_t count, int64_t grain, const Work& work) {
  if (count <= 0) return;
  const int parts = PartCount(count, grain);
  ParallelParts(parts, [&](int part) {
    work(PartBegin(count, parts, part), PartBegin(count, parts, part + 1));
  });
}

}  // namespace opgrad
