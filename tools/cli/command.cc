#include "opgrad/tools/cli/command.h"

#include <algorithm>

DEFINE_string(backend, "cpu", "cpu, or reference for plain kernels without optimisation.");
DEFINE_int32(threads, 0, "How many threads to use; 0 for one a core.");
DEFINE_bool(check_finite, false, "Stops at NaN or infinity, and names the op where it began.");

namespace opgrad::cli {
namespace {

std::vector<Command>& Table() {
  static std::vector<Command> commands;
  return commands;
}

}  // namespace

CommandRegistration::CommandRegistration(Command command) {
  const auto at = std::ranges::lower_bound(Table(), command.name, {}, &Command::name);
  Table().insert(at, std::move(command));
}

const std::vector<Command>& Commands() { return Table(); }

const std::string& OnlyArgument(const Invocation& invocation, std::string_view what) {
  OPGRAD_REQUIRE(!invocation.arguments.empty(), what, " is missing. See --help.");
  OPGRAD_REQUIRE(invocation.arguments.size() == 1, "it takes one ", what, ", but was also given ",
                 Quoted(invocation.arguments[1]), ". Separate a flag's entries with commas.");
  return invocation.arguments[0];
}

std::vector<std::string> SplitList(std::string_view list) {
  std::vector<std::string> entries;
  for (size_t begin = 0, end = 0; begin < list.size(); begin = end + 1) {
    end = std::min(list.find(',', begin), list.size());
    begin = std::min(list.find_first_not_of(' ', begin), end);
    if (begin < end) entries.emplace_back(list.substr(begin, end - begin));
  }
  return entries;
}

Vars VarsNamed(const Program& program, std::string_view list) {
  Vars vars;
  for (const std::string& name : SplitList(list)) vars.push_back(program.var(name));
  return vars;
}

bool FlagIsGiven(const char* name) { return !gflags::GetCommandLineFlagInfoOrDie(name).is_default; }

ExecutorOptions ExecutorFlags() {
  return {ParseBackend(FLAGS_backend), FLAGS_threads, FLAGS_check_finite};
}

}  // namespace opgrad::cli
