#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/graph/program.h"
#include "opgrad/framework/io/tensor_file.h"

namespace opgrad::onnx {

// The feeds of one run, for an import that serves only runs like it.
struct Sample {
  TensorsByName feeds;
  std::set<std::string> read;  // Those whose values the import depends on.
};

// What is known at import about the values of a program. Exporters compute shapes as small tensors;
// following them element by element keeps the sizes that are fixed apart from those that are not.
class KnownValues {
 public:
  // `sample` may be null.
  KnownValues(const Program& program, Sample* sample) : program_(program), sample_(sample) {}

  // The value, if it follows from constants and fixed sizes.
  std::optional<Tensor> Find(const Var& var);

  // The same, or else from the sample. Otherwise an Error about `what`, such as "its axes".
  bool CanRequire(const Var& var) { return sample_ != nullptr || Find(var); }
  Tensor Require(const Var& var, std::string_view what);
  int64_t Require(const Size& size, std::string_view what);

  // The elements of an integer scalar or vector.
  Sizes SizesIn(const Var& var);

  // x.size(axis), as the same variable each time.
  Size SizeOf(const Var& x, int64_t axis);

 private:
  // Beside each element of `values` stands a tag: kKnown, kOpaque, or an index into tagged_sizes_.
  struct Partial {
    Tensor values;
    Tensor tags;
  };
  static constexpr int64_t kKnown = -1;
  static constexpr int64_t kOpaque = -2;

  const Partial& Follow(VarId id);
  void FollowOp(const OpNode& op);
  Partial SizesOfInput(const OpNode& op);
  std::vector<Tensor> Evaluate(const OpNode& op, bool moves_tags);
  bool HasOnly(VarId id, int64_t tag) const;
  std::set<std::string> InputsBehind(const Var& var, std::string_view what) const;

  Program program_;
  Sample* sample_;
  std::map<VarId, Partial> partials_;
  std::vector<std::pair<VarId, int>> tagged_sizes_;
  std::map<std::pair<VarId, int>, Size> sizes_;
};

}  // namespace opgrad::onnx
