#pragma once

#include <string>
#include <vector>

#include "opgrad/tools/cli/feed_argument.h"

namespace opgrad::cli {

// Where the ops that flags add count as made.
inline Location CommandLine() { return {"the command line", 1}; }

// Reads --loss and the entries of --metrics. Each is a variable of the program, or an operator to
// append. Data that the operator names and the program lacks becomes a new input.
class Objectives {
 public:
  Objectives(const Program& program, const std::vector<NamedArray>& data);

  // An operator without inputs takes those of the one before; the first, the program's one result
  // and the one array that is not an input.
  Var Read(const std::string& text);

 private:
  std::vector<std::string> DefaultInputs(const std::string& type) const;
  Var InputFor(const std::string& name, const SlotDef& slot, const Var& first) const;

  const Program program_;
  const std::vector<NamedArray>& data_;
  std::vector<std::string> last_inputs_;
};

}  // namespace opgrad::cli
