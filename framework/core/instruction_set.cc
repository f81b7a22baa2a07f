#include "opgrad/framework/core/instruction_set.h"

#include <glog/logging.h>
#include <hwy/targets.h>
#include <oneapi/dnnl/dnnl.h>

#include <algorithm>
#include <cstdlib>
#include <mutex>

#include "opgrad/framework/core/error.h"

namespace opgrad {
namespace {

struct Level {
  const char* name;
  int64_t highway_target;
  int vector_bytes;
  dnnl_cpu_isa_t onednn_limit;
};

// Zero has a different name in oneDNN 2 and 3.
constexpr dnnl_cpu_isa_t kNoOneDnnLimit{};

// Best first.
constexpr Level kLevels[] = {
    {"avx512", HWY_AVX3, 64, dnnl_cpu_isa_avx512_core},
    {"avx2", HWY_AVX2, 32, dnnl_cpu_isa_avx2},
    {"neon", HWY_NEON, 16, kNoOneDnnLimit},
    {"baseline", HWY_STATIC_TARGET, 16, HWY_ARCH_X86 ? dnnl_cpu_isa_sse41 : kNoOneDnnLimit},
};

bool IsCompiled(const Level& level) { return (level.highway_target & HWY_TARGETS) != 0; }

bool IsAvailable(const Level& level) {
  return (level.highway_target & HWY_TARGETS & (hwy::SupportedTargets() | HWY_STATIC_TARGET)) != 0;
}

std::vector<std::string> NamesWhere(bool (*keep)(const Level&)) {
  std::vector<std::string> names;
  for (const Level& level : kLevels) {
    if (keep(level)) names.emplace_back(level.name);
  }
  return names;
}

// The level that OPGRAD_MAX_ISA names, or null if it is unset or empty.
const Level* Limit() {
  static const Level* const limit = []() -> const Level* {
    const char* const name = std::getenv("OPGRAD_MAX_ISA");
    if (name == nullptr || *name == '\0') return nullptr;
    for (const Level& level : kLevels) {
      if (IsCompiled(level) && std::string_view(name) == level.name) return &level;
    }
    Fail("OPGRAD_MAX_ISA is ", Quoted(name), "; unset it or choose one of ",
         Join(NamesWhere(IsCompiled)), ".");
  }();
  return limit;
}

const Level& LevelInUse() {
  // The search ends at the baseline at the latest.
  static const Level& level =
      *std::find_if(Limit() != nullptr ? Limit() : kLevels, std::end(kLevels), IsAvailable);
  return level;
}

}  // namespace

std::vector<std::string> AvailableInstructionSets() { return NamesWhere(IsAvailable); }

std::string InstructionSet() { return LevelInUse().name; }

int64_t HighwayTarget() { return LevelInUse().highway_target; }

int VectorBytes() { return LevelInUse().vector_bytes; }

void LimitOneDnnInstructionSet() {
  const Level* const limit = Limit();
  if (limit == nullptr || limit->onednn_limit == kNoOneDnnLimit) return;
  static std::once_flag once;
  std::call_once(once, [limit] {
    LOG_IF(WARNING, dnnl_set_max_cpu_isa(limit->onednn_limit) != dnnl_success)
        << "OPGRAD_MAX_ISA does not limit oneDNN, which this process had already used.";
  });
}

}  // namespace opgrad
