// Composites that are data: an OpProto with a body. proto/framework.proto describes the form.

#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/graph/descs.h"

namespace opgrad {

// The operators as one program file sees them: its own definitions, and then the registry. Reading
// a file registers nothing, so files that define one type differently can be used side by side.
class LocalOps {
 public:
  LocalOps() = default;
  LocalOps(const ProgramDesc& desc, const DescLocator& locate);

  // Checks the definition. `lines` says where each op of the body stands, if that is not `at`.
  // Equal definitions give the same operator, which is never freed.
  const OpDef& Define(const OpProto& proto, Location at, const std::vector<Location>& lines = {});

  // As FindOp and GetOp.
  const OpDef* Find(std::string_view type) const;
  const OpDef& Get(std::string_view type) const;

  // Adds the definitions to the registry, and returns them as registered. One that is there already
  // is passed over. If another operator has the type of any, none is added.
  std::vector<const OpDef*> Register() const;

 private:
  std::vector<const OpDef*> defs_;  // In order of definition.
  std::map<std::string_view, const OpDef*> by_type_;
};

inline std::vector<const OpDef*> RegisterComposites(const ProgramDesc& desc,
                                                    const DescLocator& locate = {}) {
  return LocalOps(desc, locate).Register();
}

}  // namespace opgrad
