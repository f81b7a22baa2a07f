#include <fmt/format.h>

#include <algorithm>

#include "opgrad/framework/core/printable.h"
#include "opgrad/framework/show/outline.h"
#include "opgrad/framework/show/show.h"
#include "opgrad/tools/cli/call_argument.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/tools/cli/feed_argument.h"

DECLARE_string(fetch);
DECLARE_bool(inference);
DEFINE_bool(dot, false, "Prints a picture in Graphviz's language.");
DEFINE_bool(plan, false,
            "Prints the planned steps, with fused ops joined by +, and the arena's size.");
DEFINE_string(sizes, "1", "For --plan: a number for every size of -1, or shapes: 32,ids=32x128.");

namespace opgrad::cli {
namespace {

Shape KnownShape(std::string_view text) {
  const std::optional<Shape> shape = ParseShape(text);
  OPGRAD_REQUIRE(shape && shape->rank() > 0 && shape->known(), "--sizes: ", Quoted(text),
                 " is not a size such as 32 or a shape such as 32x784.");
  return *shape;
}

// The given values, the shapes of --sizes, and every other input at its declared shape.
std::vector<PlannedFeed> FeedsToPlan(const Program& program, const std::vector<Feed>& given) {
  std::vector<PlannedFeed> feeds;
  for (const Feed& feed : given) feeds.emplace_back(feed.var, feed.value);
  int64_t free_size = 1;
  for (const std::string& entry : SplitList(FLAGS_sizes)) {
    if (const size_t equals = entry.rfind('='); equals != std::string::npos) {
      feeds.emplace_back(program.var(entry.substr(0, equals)),
                         KnownShape(entry.substr(equals + 1)));
      continue;
    }
    const Shape shape = KnownShape(entry);
    OPGRAD_REQUIRE(shape.rank() == 1, "--sizes: say whose shape it is, as in NAME=", entry, ".");
    free_size = shape[0];
  }
  for (const Var& input : program.inputs()) {
    const auto is_it = [&](const PlannedFeed& feed) { return feed.var.var.id() == input.id(); };
    if (std::ranges::any_of(feeds, is_it)) continue;
    std::vector<int64_t> sizes = input.shape().vector();
    std::ranges::replace(sizes, kUnknown, free_size);
    feeds.emplace_back(input, Shape(sizes));
  }
  return feeds;
}

// Where the forward pass ends and, unless updates take them or it is for inference, the gradients.
Vars Ends(const Program& program) {
  Graph& graph = program.graph();
  const Outline outline(graph);
  const bool with_gradients = graph.updates.empty() && !FLAGS_inference;
  std::vector<bool> read(graph.vars.size());
  Vars ends;
  for (int index = static_cast<int>(graph.ops.size()); index-- > 0;) {
    const OpNode& op = graph.ops[index];
    const OpRole role = outline.RoleOf(index);
    if (role == OpRole::kUpdate || (role == OpRole::kBackward && !with_gradients)) continue;
    if (role == OpRole::kForward) {
      for (VarId id : AllVars(op.inputs)) read[id] = true;
    }
    if (AnyOutput(op, read)) continue;
    for (size_t slot = op.outputs.size(); slot-- > 0;) {
      for (VarId id : op.outputs[slot]) {
        const bool used = (role == OpRole::kBackward && outline.FirstReader(id) >= 0) ||
                          !outline.Replaces(id).empty();
        if (used || op.def->outputs[slot].Is(kIntermediate) || graph.vars[id].name.empty())
          continue;
        ends.push_back(graph.Handle(id));
      }
    }
  }
  std::ranges::reverse(ends);
  return ends;
}

std::string PlanOf(const Program& program, const std::vector<Feed>& given) {
  const std::vector<PlannedFeed> feeds = FeedsToPlan(program, given);
  const Vars fetches = FLAGS_fetch.empty() ? Ends(program) : VarsNamed(program, FLAGS_fetch);
  const Program planned = FLAGS_inference ? program.ForInference() : program;
  std::vector<std::string> fed, fetched;
  for (const PlannedFeed& feed : feeds) fed.push_back(StrCat(feed.var.var.name(), " ", feed.shape));
  for (const Var& var : fetches) fetched.push_back(var.name());
  const auto line = [](std::string_view heading, const std::vector<std::string>& items) {
    return items.empty() ? "" : fmt::format("{:9}{}\n", heading, Printable(Join(items)));
  };
  Executor executor(planned, {}, ExecutorFlags());
  return StrCat(
      line("feeds", fed), line("fetches", fetched), line("updates", planned.update_names()), "\n",
      executor.DescribePlan(feeds, std::vector<Fetch>(fetches.begin(), fetches.end())), "\n");
}

int RunShow(const Invocation& invocation) {
  OPGRAD_REQUIRE(!FLAGS_dot || !FLAGS_plan, "choose either --dot or --plan.");
  for (const char* flag : {"sizes", "fetch", "inference", "backend", "threads"}) {
    OPGRAD_REQUIRE(FLAGS_plan || !FlagIsGiven(flag), "--", flag, " is only for --plan.");
  }
  OPGRAD_REQUIRE(FLAGS_plan || invocation.arguments.size() <= 1, "only --plan takes feeds such as ",
                 Quoted(invocation.arguments[1]), ".");
  const auto [program, feeds] = LoadProgramAndFeeds(invocation);
  fmt::print("{}", FLAGS_plan  ? PlanOf(program, feeds)
                   : FLAGS_dot ? ToDot(program)
                               : Listing(program));
  return 0;
}

const CommandRegistration kShow({
    .name = "show",
    .arguments = "PROGRAM [--dot | --plan [NAME=VALUE]...]",
    .summary = "Lists a program with its shapes and parameters, draws it, or prints its plan.",
    .example = "opgrad show model.pbtxt --dot | dot -Tsvg > model.svg",
    .flags = {"dot", "plan", "sizes", "fetch", "inference", "backend", "threads"},
    .run = RunShow,
});

}  // namespace
}  // namespace opgrad::cli
