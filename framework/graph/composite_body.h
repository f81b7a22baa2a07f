#pragma once

#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/registry/op_def.h"
#include "opgrad/proto/framework.pb.h"

namespace opgrad {

// The body of an OpProto, with its types looked up and its arguments parsed.
class CompositeBody {
 public:
  // "x", "parts[1]" or "0.5".
  struct Argument {
    std::string name;
    std::optional<int64_t> index;
    Tensor number;  // A bool, int64 or float64 scalar, in place of a name.
  };
  using Arguments = std::vector<Argument>;

  struct Step {
    const OpDef* def;
    Location at;
    std::vector<Arguments> inputs;                  // By slot.
    std::vector<std::vector<std::string>> outputs;  // By slot.
    Attrs attrs;
    std::vector<std::pair<const AttrDef*, Arguments>> attr_arguments;
    bool needs_key = false;
  };

  // `defs` has the operator of each op of the body, and `lines` may have its place.
  CompositeBody(OpProto proto, std::vector<const OpDef*> defs, const std::vector<Location>& lines);

  // Requires every name to be written once and before it is read, `composite`'s outputs included.
  void Check(const OpDef& composite) const;

  const OpProto& proto() const { return proto_; }
  const std::vector<const OpDef*>& defs() const { return defs_; }
  const std::vector<Step>& steps() const { return steps_; }

  // Whether a random op in it is given no key.
  bool needs_key() const;

  // The ops that one use comes to, with those of the composites in it.
  int64_t size() const { return size_; }

 private:
  OpProto proto_;
  std::vector<const OpDef*> defs_;
  std::vector<Step> steps_;
  int64_t size_ = 0;
  int depth_ = 1;
};

// A record's Body that appends the steps.
Body AsBody(std::shared_ptr<const CompositeBody> body);

// What AsBody was given for this operator, or null.
const CompositeBody* CompositeBodyOf(const OpDef& def);

}  // namespace opgrad
