#include "opgrad/framework/core/limits.h"

#include <sys/sysinfo.h>

#include <algorithm>
#include <atomic>
#include <charconv>
#include <cstdlib>
#include <fstream>
#include <limits>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/core/shape.h"

namespace opgrad {
namespace {

constexpr int64_t kUnlimited = std::numeric_limits<int64_t>::max();

// Operators' records make small tensors before main, where nothing may fail or read the
// environment.
constexpr int64_t kAlwaysAllowed = 4 << 20;

std::atomic<int64_t> chosen_limit = 0;
std::atomic<int64_t> held = 0;

int64_t ParseBytes(std::string_view text) {
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  const std::string_view unit = text.substr(end - text.data());
  const size_t power = std::string_view("KMGT").find(unit) + 1;
  OPGRAD_REQUIRE(error == std::errc() && count > 0 && unit.size() <= 1 && power > 0,
                 "OPGRAD_MAX_MEMORY is ", Quoted(text),
                 ". Give a number of bytes, such as 4096, 512M or 8G.");
  return unit.empty() ? count : MultiplySizes(count, int64_t{1} << (10 * power));
}

// The least limit on `group` and the groups above it.
int64_t GroupLimit(const std::string& root, std::string group, const std::string& file) {
  int64_t least = kUnlimited;
  for (group += '/'; !group.empty();) {
    group.erase(std::min(group.rfind('/'), group.size() - 1));
    int64_t limit = 0;
    if (std::ifstream(StrCat(root, group, "/", file)) >> limit) least = std::min(least, limit);
  }
  return least;
}

int64_t FindLimit() {
  const char* chosen = std::getenv("OPGRAD_MAX_MEMORY");
  if (chosen != nullptr && *chosen != '\0') return ParseBytes(chosen);
  struct sysinfo machine = {};
  if (sysinfo(&machine) != 0) return kUnlimited;
  auto memory = static_cast<int64_t>(machine.totalram * machine.mem_unit);
  std::ifstream groups("/proc/self/cgroup");
  for (std::string line; std::getline(groups, line);) {
    const std::string group = line.substr(std::min(line.find('/'), line.size()));
    if (line.starts_with("0::")) {
      memory = std::min(memory, GroupLimit("/sys/fs/cgroup", group, "memory.max"));
    } else if (line.find(":memory:") != std::string::npos) {
      memory =
          std::min(memory, GroupLimit("/sys/fs/cgroup/memory", group, "memory.limit_in_bytes"));
    }
  }
  return memory + static_cast<int64_t>(machine.totalswap * machine.mem_unit);
}

}  // namespace

int64_t MemoryLimit() {
  if (const int64_t chosen = chosen_limit; chosen > 0) return chosen;
  static const int64_t limit = FindLimit();
  return limit;
}

void SetMemoryLimit(int64_t bytes) {
  OPGRAD_REQUIRE(bytes >= 0, "the memory limit cannot be ", bytes, " bytes.");
  chosen_limit = bytes;
}

void RequireMemory(int64_t bytes, std::string_view what) {
  const int64_t used = held;
  OPGRAD_REQUIRE(bytes <= kAlwaysAllowed - used || bytes <= MemoryLimit() - used,
                 "out of memory: ", what, " needs ", bytes, " bytes, and ", used,
                 " of the limit of ", MemoryLimit(),
                 " are in use. OPGRAD_MAX_MEMORY sets the limit.");
}

void CountMemory(int64_t bytes) { held.fetch_add(bytes, std::memory_order_relaxed); }

}  // namespace opgrad
