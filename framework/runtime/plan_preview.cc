#include "opgrad/framework/runtime/plan_preview.h"

#include <algorithm>

namespace opgrad {
namespace {

// Ones, in the memory of a single element.
Tensor StandIn(const VarNode& var, const Shape& shape) {
  OPGRAD_REQUIRE(std::ranges::all_of(shape, [](int64_t size) { return size >= 0; }), "the shape ",
                 shape, " given for ", Quoted(var.name), " has a negative size.");
  const auto one = std::make_shared<Tensor>(Tensor::Full({}, 1, var.type.dtype));
  const Strides still(std::vector<int64_t>(shape.rank(), 0));
  return Tensor::Wrap({var.type.dtype, shape}, one->raw_data(), still, /*writable=*/false, one);
}

}  // namespace

std::string PreviewPlan(const Graph& graph, Request request, std::span<const PlannedFeed> feeds,
                        const Target& target) {
  std::vector<std::string> possible_sizes;
  for (size_t i = 0; i < feeds.size(); ++i) {
    const VarNode& var = graph.vars[request.feeds[i]];
    const auto& [ref, shape, value] = feeds[i];
    request.values.push_back(value.defined() ? value.Packed() : StandIn(var, shape));
    if (!value.defined() && kIndices.contains(var.type.dtype) && var.type.shape.known() &&
        shape.rank() <= 1) {
      possible_sizes.push_back(Quoted(var.name));
    }
  }
  Plan plan;
  try {
    plan = MakePlan(graph, request, target);
  } catch (const Error& error) {
    if (possible_sizes.empty()) throw;
    Fail(error.what(), " If ", Join(possible_sizes, " or "), " gives a size, give its value.");
  }
  for (const Plan::StaticFeed& fixed : plan.static_feeds) {
    OPGRAD_REQUIRE(feeds[fixed.feed].value.defined(),
                   Quoted(graph.vars[request.feeds[fixed.feed]].name),
                   " gives a size, so the plan needs its value.");
  }
  return ToString(plan);
}

}  // namespace opgrad
