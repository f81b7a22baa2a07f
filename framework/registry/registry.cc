#include "opgrad/framework/registry/registry.h"

#include <algorithm>
#include <functional>
#include <list>
#include <map>
#include <mutex>
#include <ranges>
#include <unordered_map>
#include <utility>

#include "opgrad/framework/registry/complete_record.h"
#include "opgrad/framework/registry/open_library.h"
#include "opgrad/version.h"

// The linker puts these at the two ends of this library. dladdr would search its symbols on each
// call.
extern "C" [[gnu::visibility("hidden")]] const char __ehdr_start[], _end[];

namespace opgrad {
namespace {

using OpTable = std::map<std::string, const OpDef*, std::less<>>;

const OpDef* Lookup(const OpTable& table, std::string_view type) {
  const auto found = table.find(type);
  return found == table.end() ? nullptr : found->second;
}

std::string UnknownType(const OpTable& table, std::string_view type) {
  const auto types = std::views::keys(table);
  return StrCat("there is no operator ", Quoted(type), ".",
                Suggest(type, {types.begin(), types.end()}));
}

// Adds the record to `table`, unless it only brings kernels. Returns its operator.
const OpDef* Admit(OpRecord& record, OpTable& table) try {
  const std::string_view type = record.def.type;
  OPGRAD_REQUIRE(record.mistake.empty(), record.mistake);
  const OpDef* existing = Lookup(table, type);
  if (record.kernels_only) {
    OPGRAD_REQUIRE(existing != nullptr, UnknownType(table, type));
    CheckAddition(*existing, record);
    return existing;
  }
  OPGRAD_REQUIRE(existing == nullptr, "the type is already registered at ", existing->location,
                 ". Choose another name, or use OPGRAD_REGISTER_KERNEL to add a kernel to it.");
  const bool is_grad = type.ends_with(kGradOpSuffix);
  CompleteRecord(record, is_grad ? Lookup(table, type.substr(0, type.size() - kGradOpSuffix.size()))
                                 : nullptr);
  return table[record.def.type] = &record.def;
} catch (...) {
  RethrowAt(StrCat("operator ", record.def.type, " (registered at ", record.def.location, ")"));
}

struct Registry {
  // Drops the batch if any record of it is refused.
  std::vector<const OpDef*> Add(std::list<OpRecord> batch) {
    // An operator comes before its `_grad` operators, and those before added kernels.
    batch.sort([](const OpRecord& a, const OpRecord& b) {
      return std::tie(a.kernels_only, a.def.type) < std::tie(b.kernels_only, b.def.type);
    });
    OpTable table = ops;
    std::vector<const OpDef*> touched;
    for (OpRecord& record : batch) touched.push_back(Admit(record, table));

    ops.swap(table);
    auto def = touched.begin();
    for (const OpRecord& record : batch) {
      for (const KernelDef& kernel : record.kernels) kernels[*def].push_back(&kernel);
      // An added kernel may decline every sample that its operator had, and so go unchecked.
      if (record.kernels_only) {
        std::ranges::copy(record.def.samples,
                          std::back_inserter(const_cast<OpDef*>(*def)->samples));
      }
      ++def;
    }
    records.splice(records.end(), batch);
    std::ranges::sort(touched, {}, &OpDef::type);
    touched.erase(std::unique(touched.begin(), touched.end()), touched.end());
    return touched;
  }

  // The library's own records go first, so that a mistake in the host's does not take them along.
  std::vector<const OpDef*> Drain() {
    if (!built_in.empty()) Add(std::exchange(built_in, {}));
    return queue.empty() ? std::vector<const OpDef*>() : Add(std::exchange(queue, {}));
  }

  // Recursive, because a plug-in queues its records while LoadPlugin holds it.
  std::recursive_mutex mutex;
  std::list<OpRecord> built_in;
  std::list<OpRecord> queue;
  std::list<OpRecord> records;
  OpTable ops;
  std::unordered_map<const OpDef*, std::vector<const KernelDef*>> kernels;

  struct Plugin {
    std::vector<const OpDef*> ops;
    std::string refusal;
  };
  std::map<void*, Plugin> plugins;
};

// Never destroyed, so that it can be used while the process exits.
Registry& TheRegistry() {
  static Registry& registry = *new Registry;
  return registry;
}

// The registry, locked, with its queue registered.
class Current {
 public:
  Current() : lock_(TheRegistry().mutex) { TheRegistry().Drain(); }
  Registry* operator->() const { return &TheRegistry(); }

 private:
  std::lock_guard<std::recursive_mutex> lock_;
};

// A record's file name is a string in the library that holds its source.
bool IsBuiltIn(const OpRecord& record) {
  const char* file = record.def.location.file;
  return std::less_equal()(+__ehdr_start, file) && std::less()(file, +_end);
}

}  // namespace

const OpDef* FindOp(std::string_view type) { return Lookup(Current()->ops, type); }

const OpDef& GetOp(std::string_view type) {
  const Current registry;
  const OpDef* def = Lookup(registry->ops, type);
  OPGRAD_REQUIRE(def != nullptr, UnknownType(registry->ops, type));
  return *def;
}

std::vector<const OpDef*> RegisteredOps() {
  const Current registry;
  const auto defs = std::views::values(registry->ops);
  return {defs.begin(), defs.end()};
}

std::vector<const KernelDef*> KernelsFor(const OpDef& def, Backend backend, DType dtype) {
  const Current registry;
  std::vector<const KernelDef*> found;
  for (const KernelDef* kernel : std::views::reverse(registry->kernels[&def])) {
    const bool serves = kernel->backend == backend || kernel->backend == Backend::kReference;
    if (serves && kernel->dtypes.contains(dtype)) found.push_back(kernel);
  }
  std::ranges::stable_partition(found, [&](const KernelDef* k) { return k->backend == backend; });
  return found;
}

bool HasKernels(const OpDef& def) { return !Current()->kernels[&def].empty(); }

void QueueRecord(const OpRecord& record) noexcept {
  const bool built_in = IsBuiltIn(record);
  Registry& registry = TheRegistry();
  const std::lock_guard lock(registry.mutex);
  (built_in ? registry.built_in : registry.queue).push_back(record);
}

std::vector<const OpDef*> RegisterQueued() {
  const std::lock_guard lock(TheRegistry().mutex);
  return TheRegistry().Drain();
}

const OpDef& Register(const OpRecord& record) { return *Current()->Add({record}).front(); }

std::vector<const OpDef*> LoadPlugin(const std::string& path) {
  const Current registry;
  try {
    // A library stays loaded even if refused, and its initialisers run once, so keep the verdict.
    const auto [entry, fresh] = registry->plugins.try_emplace(OpenLibrary(path));
    Registry::Plugin& plugin = entry->second;
    if (fresh) {
      try {
        plugin.ops = registry->Drain();
      } catch (const Error& error) {
        plugin.refusal = error.what();
      }
    }
    OPGRAD_REQUIRE(plugin.refusal.empty(), plugin.refusal);
    OPGRAD_REQUIRE(!plugin.ops.empty(), "it registers no operator with opgrad ", OPGRAD_VERSION,
                   ". Was it built for another version, or is it linked in already?");
    return plugin.ops;
  } catch (...) {
    RethrowAt(StrCat("plug-in ", path));
  }
}

}  // namespace opgrad
