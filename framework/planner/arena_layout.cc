#include "opgrad/framework/planner/arena_layout.h"

#include <algorithm>
#include <map>
#include <set>
#include <utility>

#include "opgrad/framework/core/tensor.h"

namespace opgrad {
namespace {

// Hands out ranges of an arena that grows as needed: the smallest free range that fits.
class BestFit {
 public:
  int64_t size() const { return size_; }

  int64_t Take(int64_t bytes) {
    const auto fit = by_size_.lower_bound({bytes, 0});
    if (fit != by_size_.end()) {
      const auto [size, offset] = *fit;
      Erase(offset, size);
      if (size > bytes) Insert(offset + bytes, size - bytes);
      return offset;
    }
    int64_t offset = size_;
    if (!by_offset_.empty()) {
      const auto [last, size] = *by_offset_.rbegin();
      if (last + size == size_) Erase(offset = last, size);
    }
    size_ = AddSizes(offset, bytes);
    return offset;
  }

  void Give(int64_t offset, int64_t bytes) {
    if (const auto next = by_offset_.find(offset + bytes); next != by_offset_.end()) {
      const int64_t size = next->second;
      Erase(offset + bytes, size);
      bytes += size;
    }
    if (const auto after = by_offset_.lower_bound(offset); after != by_offset_.begin()) {
      const auto [previous, size] = *std::prev(after);
      if (previous + size == offset) {
        Erase(offset = previous, size);
        bytes += size;
      }
    }
    Insert(offset, bytes);
  }

 private:
  void Insert(int64_t offset, int64_t size) {
    by_offset_.emplace(offset, size);
    by_size_.emplace(size, offset);
  }

  void Erase(int64_t offset, int64_t size) {
    by_offset_.erase(offset);
    by_size_.erase({size, offset});
  }

  int64_t size_ = 0;
  std::map<int64_t, int64_t> by_offset_;
  std::set<std::pair<int64_t, int64_t>> by_size_;
};

// Reuses a range only for a block of the same size, the last freed first. Threads share out equal
// blocks alike, so each then writes to lines that are already in its own core's cache. Taking them
// from another core would cost several times what a simple loop does.
class SameSize {
 public:
  int64_t size() const { return size_; }

  int64_t Take(int64_t bytes) {
    std::vector<int64_t>& free = free_[bytes];
    if (free.empty()) return std::exchange(size_, AddSizes(size_, bytes));
    const int64_t offset = free.back();
    free.pop_back();
    return offset;
  }

  void Give(int64_t offset, int64_t bytes) { free_[bytes].push_back(offset); }

 private:
  int64_t size_ = 0;
  std::map<int64_t, std::vector<int64_t>> free_;
};

}  // namespace

ArenaLayout::Block ArenaLayout::Take(int64_t bytes) {
  const auto block = static_cast<Block>(sizes_.size());
  sizes_.push_back(AddSizes(std::max<int64_t>(bytes, 1), kAlignment - 1) / kAlignment * kAlignment);
  events_.push_back({block, true});
  return block;
}

template <typename Allocator>
ArenaLayout::Placement ArenaLayout::PlaceWith() const {
  Allocator allocator;
  std::vector<int64_t> offsets(sizes_.size());
  for (const auto& [block, takes] : events_) {
    if (takes) {
      offsets[block] = allocator.Take(sizes_[block]);
    } else {
      allocator.Give(offsets[block], sizes_[block]);
    }
  }
  return {std::move(offsets), allocator.size()};
}

// An arena far larger than the caches has nothing to keep in them, and is packed tightly.
ArenaLayout::Placement ArenaLayout::Place(int threads) const {
  constexpr int64_t kSpareBytes = 32 << 20;
  Placement tight = PlaceWith<BestFit>();
  if (threads == 1) return tight;
  Placement steady = PlaceWith<SameSize>();
  return steady.bytes - tight.bytes <= kSpareBytes ? std::move(steady) : std::move(tight);
}

}  // namespace opgrad
