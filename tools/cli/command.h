#pragma once

#include <gflags/gflags.h>

#include <string>
#include <string_view>
#include <vector>

#include "opgrad/framework/runtime/executor.h"

namespace opgrad::cli {

struct Invocation {
  std::vector<std::string> arguments;    // What follows the subcommand, without flags.
  std::vector<const OpDef*> plugin_ops;  // What --plugin loaded.
};

struct Command {
  std::string_view name;
  std::string_view arguments;  // As its usage line shows them.
  std::string_view summary;
  std::string_view example;
  std::vector<std::string_view> flags;  // That it takes besides --plugin and --v.
  int (*run)(const Invocation&);        // Returns the exit status. An Error is printed and gives 1.
};

// Defined at namespace scope, it adds a subcommand.
struct CommandRegistration {
  explicit CommandRegistration(Command command);
};

// In order of name.
const std::vector<Command>& Commands();

// The only argument. `what` names it if it is missing or there are more.
const std::string& OnlyArgument(const Invocation& invocation, std::string_view what);

// The entries of a flag such as --no_grad=a,b.
std::vector<std::string> SplitList(std::string_view list);

// The variables that such a list names.
Vars VarsNamed(const Program& program, std::string_view list);

bool FlagIsGiven(const char* name);

// From --backend, --threads and --check_finite.
ExecutorOptions ExecutorFlags();

}  // namespace opgrad::cli
