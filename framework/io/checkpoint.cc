#include "opgrad/framework/io/checkpoint.h"

#include <charconv>
#include <optional>

#include "opgrad/framework/core/error.h"
#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/io/safetensors.h"
#include "opgrad/framework/runtime/scope_state.h"

namespace opgrad {
namespace {

constexpr int64_t kVersion = 1;
constexpr char kVersionKey[] = "opgrad.version";
constexpr char kStepKey[] = "opgrad.step";

// Removes the entry, if there is one. The bound leaves a count room to grow.
std::optional<int64_t> TakeCount(Metadata& metadata, const std::string& key) {
  const auto entry = metadata.extract(key);
  if (entry.empty()) return {};
  const std::string& text = entry.mapped();
  int64_t count = 0;
  const auto [end, error] = std::from_chars(text.data(), text.data() + text.size(), count);
  OPGRAD_REQUIRE(error == std::errc() && end == text.data() + text.size() && count >= 0 &&
                     count <= int64_t{1} << 62,
                 "its ", key, " is ", Quoted(text), ", which is not a count.");
  return count;
}

bool Fits(const StoredArray& stored, const TensorType& state) {
  if (stored.shape != state.shape || !CanWiden(stored)) return false;
  const DType dtype = WidenedDType(stored);
  return dtype == state.dtype || (IsFloat(dtype) && state.dtype == DType::kFloat64);
}

// The names to read. Every mismatch that `options` does not allow goes into one Error.
std::vector<std::string> Match(const Graph& graph, const TensorSet& file,
                               const LoadOptions& options) {
  std::vector<std::string> found, missing, extra, faults;
  for (const auto& [name, entry] : file.entries) {
    const VarId id = graph.Find(name);
    if (id < 0 || graph.vars[id].kind != VarNode::kState) {
      extra.push_back(Quoted(name));
    } else if (Fits(entry.array, graph.vars[id].type)) {
      found.push_back(name);
    } else {
      faults.push_back(StrCat(Quoted(name), " is ", TypeNameOf(entry.array), " ", entry.array.shape,
                              " in the file, but ", graph.vars[id].type, " in the program."));
    }
  }
  for (const VarNode& var : graph.vars) {
    if (var.kind == VarNode::kState && !file.entries.contains(var.name)) {
      missing.push_back(Quoted(var.name));
    }
  }
  // Names that all differ, as by a prefix, must not pass for a partial load.
  const bool unrelated = found.empty() && !missing.empty();
  if (!missing.empty() && (!options.allow_missing || unrelated)) {
    faults.push_back(StrCat("Missing from the file: ", Join(missing), "."));
  }
  if (!extra.empty() && (!options.allow_extra || unrelated)) {
    faults.push_back(StrCat("Extra in the file: ", Join(extra), "."));
  }
  OPGRAD_REQUIRE(faults.empty(), "it does not match the program's state.\n  ",
                 Join(faults, "\n  "));
  return found;
}

}  // namespace

void SaveCheckpoint(const std::string& path, const Scope& scope, const Metadata& metadata) {
  OPGRAD_REQUIRE(!path.ends_with(".npz") && !path.ends_with(".npy"), "cannot write ", Quoted(path),
                 ": a checkpoint is a safetensors file. Use .safetensors.");
  for (const char* key : {kVersionKey, kStepKey}) {
    OPGRAD_REQUIRE(!metadata.contains(key), "cannot write ", Quoted(path), ": the metadata key ",
                   Quoted(key), " is the checkpoint's own.");
  }
  const ScopeLock lock(scope.state(), ScopeLock::kRead);
  Metadata all = metadata;
  all[kVersionKey] = StrCat(kVersion);
  all[kStepKey] = StrCat(scope.step());
  SaveSafetensors(path, scope.state().values, all);
}

Metadata LoadCheckpoint(const std::string& path, const Program& program, const Scope& scope,
                        const LoadOptions& options) try {
  const InputFile input(path);
  TensorSet file = OpenTensorSet(input);
  const int64_t version = TakeCount(file.metadata, kVersionKey).value_or(kVersion);
  OPGRAD_REQUIRE(version <= kVersion, "it is a checkpoint of version ", version,
                 ", and this opgrad reads up to version ", kVersion, ". Use a newer opgrad.");
  const std::optional<int64_t> step = TakeCount(file.metadata, kStepKey);
  TensorsByName values = file.Read(Match(program.graph(), file, options));
  for (auto& [name, value] : values) value = value.As(program.var(name).dtype());
  Adopt(scope.state(), values, step);
  return std::move(file.metadata);
} catch (...) {
  RethrowAt(StrCat("cannot load ", Quoted(path)));
}

}  // namespace opgrad
