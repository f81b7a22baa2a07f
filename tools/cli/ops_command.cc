#include <fmt/format.h>

#include "opgrad/framework/io/text_format.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/tools/cli/manual.h"

DEFINE_bool(markdown, false, "Prints a manual in Markdown.");
DEFINE_bool(proto, false, "Prints each operator's OpProto.");

namespace opgrad::cli {
namespace {

int RunOps(const Invocation& invocation) {
  std::vector<const OpDef*> ops;
  for (const std::string& type : invocation.arguments) ops.push_back(&GetOp(type));
  if (ops.empty()) ops = invocation.plugin_ops.empty() ? RegisteredOps() : invocation.plugin_ops;
  if (FLAGS_markdown) {
    fmt::print("{}", Manual(ops));
  } else if (invocation.arguments.empty() && !FLAGS_proto) {
    fmt::print("{}", ListOps(ops));
  } else {
    std::vector<std::string> pages;
    for (const OpDef* def : ops)
      pages.push_back(FLAGS_proto ? PrintText(ToDesc(*def)) : DescribeOp(*def));
    fmt::print("{}", Join(pages, "\n"));
  }
  return 0;
}

const CommandRegistration kOps({
    .name = "ops",
    .arguments = "[TYPE]...",
    .summary = "Lists the operators, or those of a plug-in, or describes some.",
    .example = "opgrad ops fill_constant_batch_size_like",
    .flags = {"markdown", "proto"},
    .run = RunOps,
});

}  // namespace
}  // namespace opgrad::cli
