#include <fmt/format.h>
#include <glog/logging.h>

#include <algorithm>
#include <cctype>
#include <set>

#include "opgrad/framework/io/operator_file.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/version.h"

DEFINE_string(plugin, "",
              "Operators to load: shared libraries or .pbtxt files, separated by commas.");

namespace opgrad::cli {
namespace {

void PrintOverview(FILE* out) {
  fmt::print(out, "opgrad {}: operators with gradients of any order.\n\n", OPGRAD_VERSION);
  fmt::print(out, "Usage: opgrad COMMAND [--help]\n\n");
  for (const Command& command : Commands()) {
    fmt::print(out, "  {:8}{}\n", command.name, command.summary);
  }
}

std::vector<std::string> FlagsOf(const Command& command) {
  std::vector<std::string> flags(command.flags.begin(), command.flags.end());
  flags.insert(flags.end(), {"plugin", "v"});
  return flags;
}

void PrintHelp(const Command& command) {
  fmt::print("Usage: opgrad {} {}\n\n{}\n\nFlags:\n", command.name, command.arguments,
             command.summary);
  for (const std::string& name : FlagsOf(command)) {
    const gflags::CommandLineFlagInfo flag = gflags::GetCommandLineFlagInfoOrDie(name.c_str());
    const bool has_default = !flag.default_value.empty() && flag.type != "bool";
    fmt::print("  --{:23}{}\n", name + (has_default ? "=" + flag.default_value : ""),
               name == "v" ? "1 explains each plan on standard error." : flag.description);
  }
  fmt::print("\nExample:\n  {}\n", command.example);
}

// gflags knows the flags of every subcommand and of glog, and keeps only the last of repeated ones.
void CheckFlags(const Command& command, const std::vector<std::string_view>& words) {
  const std::vector<std::string> known = FlagsOf(command);
  std::set<std::string> seen;
  for (std::string_view word : words) {
    const size_t dashes = word.starts_with("--") ? 2 : 1;
    if (word.size() <= dashes || word[0] != '-' || std::isdigit(uint8_t(word[1])) != 0) continue;
    std::string name(word.substr(dashes, word.find('=') - dashes));
    std::ranges::replace(name, '-', '_');
    if (std::ranges::count(known, name) == 0) {
      const std::string near = Suggest(name, known);
      Fail("there is no flag --", name, ".", near.empty() ? " See --help." : near);
    }
    OPGRAD_REQUIRE(seen.insert(name).second, "--", name,
                   " is given twice. Separate its entries with commas.");
  }
}

const Command& FindCommand(std::string_view name) {
  std::vector<std::string> names;
  for (const Command& command : Commands()) {
    if (command.name == name) return command;
    names.emplace_back(command.name);
  }
  Fail("there is no command ", Quoted(name), ".", Suggest(name, names));
}

int Main(int argc, char** argv) {
  // gflags would put what follows "--" ahead of the arguments before it.
  char** const flags_end = std::find(argv + 1, argv + argc, std::string_view("--"));
  const std::vector<std::string_view> words(argv + 1, flags_end);
  const std::vector<std::string> plain(std::min(flags_end + 1, argv + argc), argv + argc);
  argc = static_cast<int>(flags_end - argv);
  const auto is_help = [](std::string_view word) { return word == "--help" || word == "-h"; };
  if (words.size() > 1 && words[0] == "help" && !is_help(words[1])) {
    PrintHelp(FindCommand(words[1]));
    return 0;
  }
  if (words.empty() || is_help(words[0]) || words[0] == "help") {
    PrintOverview(words.empty() ? stderr : stdout);
    return words.empty() ? 1 : 0;
  }
  if (words[0] == "--version") {
    fmt::print("opgrad {}\n", OPGRAD_VERSION);
    return 0;
  }
  const Command& command = FindCommand(words[0]);
  if (std::ranges::any_of(words, is_help)) {
    PrintHelp(command);
    return 0;
  }
  CheckFlags(command, words);
  gflags::ParseCommandLineNonHelpFlags(&argc, &argv, true);
  FLAGS_logtostderr = true;
  google::InitGoogleLogging(argv[0]);

  Invocation invocation{.arguments = {argv + 1, argv + argc}};
  invocation.arguments.erase(std::ranges::find(invocation.arguments, command.name));
  std::ranges::copy(plain, std::back_inserter(invocation.arguments));
  for (const std::string& path : SplitList(FLAGS_plugin)) {
    std::ranges::copy(LoadOperators(path), std::back_inserter(invocation.plugin_ops));
  }
  const int status = command.run(invocation);
  OPGRAD_REQUIRE(std::fflush(stdout) == 0, "cannot write to standard output.");
  return status;
}

}  // namespace
}  // namespace opgrad::cli

int main(int argc, char** argv) try {
  return opgrad::cli::Main(argc, argv);
} catch (const std::exception& error) {
  std::fprintf(stderr, "opgrad: %s\n", error.what());
  return 1;
}
