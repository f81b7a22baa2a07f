#include "opgrad/framework/planner/redzones.h"

#if __has_include(<sanitizer/asan_interface.h>)
#include <sanitizer/asan_interface.h>  // It gives GCC __has_feature.
#if __has_feature(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
#define OPGRAD_REDZONES
#endif
#endif

#include <algorithm>
#include <unordered_map>

namespace opgrad {

#ifdef OPGRAD_REDZONES
namespace {

constexpr int64_t kRedzone = 256;

// A whole variable or scratch block in the arena.
struct Block {
  char* Arena() const { return static_cast<char*>(*address) - address_at; }

  void** address;
  int64_t address_at;
  int64_t begin, end;
};

class Redzones {
 public:
  Redzones(const std::vector<Block>& blocks, int64_t arena_bytes)
      : blocks_(blocks), size_(arena_bytes) {
    MarkAround(__asan_poison_memory_region);
    for (const Block& block : blocks_) {
      __asan_unpoison_memory_region(block.Arena() + block.begin, block.end - block.begin);
    }
  }
  ~Redzones() { MarkAround(__asan_unpoison_memory_region); }

 private:
  void MarkAround(void (*mark)(const volatile void*, size_t)) const {
    for (const Block& block : blocks_) {
      const int64_t begin = std::max<int64_t>(block.begin - kRedzone, 0);
      mark(block.Arena() + begin, block.begin - begin);
      mark(block.Arena() + block.end, std::min(kRedzone, size_ - block.end));
    }
  }

  const std::vector<Block>& blocks_;
  int64_t size_;
};

}  // namespace

void AddRedzones(Plan& plan) {
  std::unordered_map<void**, int64_t> in_arena;
  for (const Plan::Binding& binding : plan.in_arena) in_arena[binding.address] = binding.at;
  for (Step& step : plan.steps) {
    std::vector<Block> blocks;
    for (const Step::Use& use : step.uses) {
      const auto at = in_arena.find(use.address);
      if (at == in_arena.end()) continue;
      const int64_t begin = at->second - use.offset;
      const bool scratch = use.role == Step::Use::kScratch;
      const int64_t bytes = scratch ? use.bytes : plan.graph->vars[use.var].type.bytes();
      // The other threads' shares follow, at the end of the arena.
      const int64_t end = use.thread_stride != nullptr ? plan.arena_bytes : begin + bytes;
      blocks.push_back({use.address, at->second, begin, end});
    }
    step.call = [call = std::move(step.call), blocks, arena_bytes = plan.arena_bytes] {
      const Redzones redzones(blocks, arena_bytes);
      call();
    };
  }
}
#else
void AddRedzones(Plan&) {}
#endif

}  // namespace opgrad
