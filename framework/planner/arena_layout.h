#pragma once

#include <cstdint>
#include <vector>

namespace opgrad {

// Takes note of when blocks of memory are needed, and then places them so that those whose lives
// overlap do not.
class ArenaLayout {
 public:
  using Block = int;

  struct Placement {
    std::vector<int64_t> offsets;  // By block. Multiples of kAlignment.
    int64_t bytes = 0;
  };

  Block Take(int64_t bytes);
  void Give(Block block) { events_.push_back({block, false}); }

  Placement Place(int threads) const;

 private:
  struct Event {
    Block block;
    bool takes;
  };

  template <typename Allocator>
  Placement PlaceWith() const;

  std::vector<int64_t> sizes_;
  std::vector<Event> events_;
};

}  // namespace opgrad
