#include "opgrad/tests/fuzz/exercise.h"

#include <cmath>

#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/planner/plan.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/fuzz/fuzz.h"
#include "opgrad/tests/fuzz/program_seeds.h"

namespace opgrad::fuzz {
namespace {

// Larger programs are still planned. Running them would take long without being wrong.
constexpr int64_t kMostElementsToRun = 1 << 16;

// The program's own seed chooses what is done with it, so mutations reach that too.
struct Choices {
  explicit Choices(uint64_t seed)
      : odd_values((seed & 3) == 3),
        backend((seed >> 2 & 3) == 3 ? Backend::kReference : Backend::kCpu),
        differentiates((seed >> 4 & 3) == 3),
        writes_text((seed >> 6 & 7) == 7),
        unknown_size(static_cast<int64_t>((seed >> 9) + 2) % 5) {}

  bool odd_values;
  Backend backend;
  bool differentiates;
  bool writes_text;
  int64_t unknown_size;
};

Tensor FeedFor(const Var& input, const Choices& choices) {
  static constexpr double kPlain[] = {1, 0, 2, 1, 3, 0, 2};
  static constexpr double kOdd[] = {NAN, -1, INFINITY, 0.5, -3e38, 1e10, -INFINITY};
  std::vector<int64_t> sizes = input.shape().vector();
  std::ranges::replace(sizes, kUnknown, choices.unknown_size);
  const Shape shape(sizes);
  if (shape.count() > kMostElementsToRun) return {input.dtype(), shape};
  std::vector<double> values(shape.count());
  for (size_t i = 0; i < values.size(); ++i)
    values[i] = (choices.odd_values ? kOdd : kPlain)[i % 7];
  return Tensor::FromVector(values, shape).As(input.dtype());
}

bool IsSmall(const Graph& graph) {
  return std::ranges::all_of(
      graph.vars, [](const VarNode& var) { return var.type.shape.count() <= kMostElementsToRun; });
}

void RequireRoundTrip(const Program& program) try {
  const std::string text = ToString(program);
  if (ToString(ParseProgram(text)) != text) Finding("this changed in a round trip:\n" + text);
} catch (const Error& error) {
  // The second copy of a program's constants may not fit under the harness's limit.
  if (std::string_view(error.what()).find("out of memory") != std::string_view::npos) throw;
  Finding(StrCat("a program that was written cannot be read: ", error.what()));
}

}  // namespace

void Exercise(const Program& program) {
  const Choices choices(program.seed());
  if (choices.differentiates) AddGradients(program);
  if (choices.writes_text) RequireRoundTrip(program);

  const Vars ends = Ends(program);
  std::vector<Feed> feeds;
  Request request{.updates = program.graph().updates};
  for (const Var& input : program.inputs()) {
    request.feeds.push_back(input.id());
    request.values.push_back(feeds.emplace_back(Feed{input, FeedFor(input, choices)}).value);
  }
  for (const Var& end : ends) request.fetches.push_back(end.id());
  const ThreadLimit one_thread(1);
  const Plan plan = MakePlan(program.graph(), request, {choices.backend});
  if (IsSmall(program.graph()) && IsSmall(*plan.graph)) {
    Executor(program, {}, {choices.backend}).Run(feeds, ends);
  }
}

}  // namespace opgrad::fuzz
