#include "opgrad/framework/runtime/non_finite_trail.h"

#include <fmt/format.h>

#include <algorithm>
#include <cmath>
#include <limits>
#include <optional>
#include <ranges>

#include "opgrad/framework/core/non_finite.h"
#include "opgrad/framework/graph/body.h"

namespace opgrad {
namespace {

double ElementOf(const Tensor& packed, int64_t element) {
  double value = 0;
  VisitDType(packed.dtype(),
             [&]<typename T>() { value = static_cast<double>(packed.data<T>()[element]); });
  return value;
}

// The element of `from` that broadcasting puts at `element` of `to`.
int64_t SourceOf(int64_t element, const Shape& from, const Shape& to) {
  int64_t source = 0, stride = 1;
  for (int back = 1; back <= from.rank(); ++back) {
    source += from[-back] == 1 ? 0 : element % to[-back] * stride;
    element /= to[-back];
    stride *= from[-back];
  }
  return source;
}

bool StartsInfinite(const Init& init) {
  return init.kind == Init::kValues ? HasInfinity(init.values) : std::isinf(init.a);
}

// Whether `infinity` stands in the op's attributes or in its body.
bool Mentions(const Graph& graph, const OpNode& op, double infinity) {
  for (const NamedAttribute& attr : op.attrs) {
    const Attribute::Values& values = attr.value.values();
    if (std::ranges::count(values.floats, infinity) > 0) return true;
    if (values.tensor && AnyFloat(*values.tensor, [=](auto value) { return value == infinity; })) {
      return true;
    }
  }
  if (!op.def->body) return false;
  const ExpandedBody body = ExpandBody(graph.Info(op));
  const DefinitionScope nesting(*body.graph);
  return std::ranges::any_of(
      body.graph->ops, [&](const OpNode& inner) { return Mentions(*body.graph, inner, infinity); });
}

std::string Number(double value) {
  return std::isnan(value) ? "NaN" : fmt::format("{:.7g}", value);
}

// "NaN at [0, 2]"
std::string Spot(const Tensor& tensor, int64_t element) {
  const std::string number = Number(ElementOf(tensor, element));
  std::vector<int64_t> index(tensor.rank());
  for (int axis = tensor.rank(); axis-- > 0; element /= tensor.shape()[axis]) {
    index[axis] = element % tensor.shape()[axis];
  }
  return index.empty() ? number : StrCat(number, " at ", index);
}

// "float32 [2, 3], from -1 to 3, 2 NaN; NaN at [0, 2]". By default it points at the first element
// that is not finite.
std::string Summary(const Tensor& tensor, std::optional<int64_t> element) {
  if (tensor.count() == 1) return StrCat(tensor.type(), " = ", Number(ElementOf(tensor, 0)));
  double low = std::numeric_limits<double>::infinity(), high = -low;
  int64_t nans = 0, infinities = 0;
  for (int64_t i = 0; i < tensor.count(); ++i) {
    const double value = ElementOf(tensor, i);
    if (std::isfinite(value)) {
      low = std::min(low, value);
      high = std::max(high, value);
    } else {
      ++(std::isnan(value) ? nans : infinities);
      if (!element) element = i;
    }
  }
  return StrCat(tensor.type(),
                low <= high ? StrCat(", from ", Number(low), " to ", Number(high)) : "",
                nans > 0 ? StrCat(", ", nans, " NaN") : "",
                infinities > 0 ? StrCat(", ", infinities, " infinite") : "",
                element ? "; " + Spot(tensor, *element) : "");
}

// An op's place, and for a backward op that of the forward one, which is the one to change.
std::string PlaceOfWriter(const Graph& graph, VarId var) {
  const int index = graph.vars[var].producer;
  const VarId forward = graph.ops[index].gradient_of;
  std::string place = ToString(graph.OriginOf(index));
  if (forward < 0) return place;
  const VarNode& source = graph.vars[forward];
  return StrCat(
      place, ", in the gradient of ",
      source.producer < 0 ? Quoted(source.name) : ToString(graph.OriginOf(source.producer)), ",");
}

}  // namespace

NonFiniteTrail::NonFiniteTrail(const Graph& graph, std::vector<Tensor> values,
                               std::vector<bool> fed)
    : graph_(graph), values_(std::move(values)), fed_(std::move(fed)), by_element_(values_.size()) {
  const auto given = [&](VarId id) { return fed_[id] || graph.vars[id].producer < 0; };
  const auto spoilt = [&](VarId id) { return values_[id].defined() && HasNonFinite(values_[id]); };
  for (VarId id = 0; id < values_.size(); ++id) {
    if (given(id) && spoilt(id)) TraceGiven(id);
  }
  for (const OpNode& op : graph.ops) {
    for (VarId id : op.outputs | std::views::join) {
      if (!given(id) && spoilt(id)) TraceOutput(op, id);
    }
  }
}

NonFiniteTrail::CauseId NonFiniteTrail::CauseOf(VarId var, int64_t element) const {
  return element < by_element_[var].size() ? by_element_[var][element] : kNone;
}

NonFiniteTrail::CauseId NonFiniteTrail::Worse(CauseId a, CauseId b) const {
  if (a == kNone || b == kNone) return std::max(a, b);
  return std::pair(causes_[a].kind, a) < std::pair(causes_[b].kind, b) ? a : b;
}

NonFiniteTrail::CauseId NonFiniteTrail::Add(const Cause& cause) {
  OPGRAD_REQUIRE(causes_.size() < std::numeric_limits<CauseId>::max(),
                 "too many elements are NaN or infinite to follow them. Use a smaller batch.");
  causes_.push_back(cause);
  return static_cast<CauseId>(causes_.size() - 1);
}

void NonFiniteTrail::TraceGiven(VarId var) {
  const VarNode& node = graph_.vars[var];
  const bool deliberate = !fed_[var] && !node.trainable && StartsInfinite(*node.init);
  const Cause::Kind of_infinity = deliberate ? Cause::kDeliberate : Cause::kGivenInfinity;
  for (int64_t i = 0; i < values_[var].count(); ++i) {
    const double value = ElementOf(values_[var], i);
    by_element_[var].push_back(
        std::isfinite(value) ? kNone
                             : Add({std::isnan(value) ? Cause::kFault : of_infinity, var, i}));
  }
}

void NonFiniteTrail::Meet(VarId var, int64_t element, Met& met) const {
  const CauseId cause = by_element_[var][element];
  if (cause == kNone) return;
  CauseId& worst = std::isnan(ElementOf(values_[var], element)) ? met.nan : met.infinity;
  worst = Worse(worst, cause);
}

void NonFiniteTrail::TraceOutput(const OpNode& op, VarId var) {
  const Tensor& output = values_[var];
  std::vector<VarId> aligned;
  Met anywhere;
  bool reduces_to_number = false;
  ForEachInput(op, [&](const SlotDef& slot, VarId id) {
    if (slot.Is(kShapeOnly) || by_element_[id].empty()) return;
    reduces_to_number |= output.rank() == 0 && values_[id].rank() > 0;
    if (op.def->elementwise) return aligned.push_back(id);
    for (int64_t i = 0; i < values_[id].count(); ++i) Meet(id, i, anywhere);
  });

  std::optional<bool> mentioned[2];  // By sign.
  by_element_[var].resize(output.count(), kNone);
  for (int64_t i = 0; i < output.count(); ++i) {
    const double value = ElementOf(output, i);
    if (std::isfinite(value)) continue;
    Met met = anywhere;
    for (VarId id : aligned) Meet(id, SourceOf(i, values_[id].shape(), output.shape()), met);
    CauseId& cause = by_element_[var][i];
    if (std::isnan(value)) {
      cause = met.nan != kNone ? met.nan : Add({Cause::kFault, var, i, met.infinity});
    } else if (met.infinity != kNone) {
      // A mask explains infinite scores, but not an infinite loss.
      const bool excused = !reduces_to_number || !IsDeliberate(met.infinity);
      cause = excused ? met.infinity : Add({Cause::kFault, var, i, met.infinity});
    } else {
      std::optional<bool>& deliberate = mentioned[value > 0 ? 1 : 0];
      if (!deliberate) deliberate = Mentions(graph_, op, value);
      cause = Add({*deliberate ? Cause::kDeliberate : Cause::kFault, var, i});
    }
  }
}

std::string NonFiniteTrail::Describe(const Cause& cause) const {
  const VarNode& var = graph_.vars[cause.var];
  const Tensor& value = values_[cause.var];
  const std::string spot = Spot(value, cause.element);
  const auto line = [&](const std::string& slot, VarId id, std::optional<int64_t> element) {
    return StrCat("\n  ", slot, Quoted(graph_.vars[id].name), ": ", Summary(values_[id], element));
  };
  if (fed_[cause.var] || var.producer < 0) {
    return StrCat(fed_[cause.var] ? "the feed " : "the state ", Quoted(var.name), " holds ", spot,
                  " before any op runs.", line("", cause.var, cause.element));
  }
  const OpNode& op = graph_.ops[var.producer];
  std::string text = StrCat(PlaceOfWriter(graph_, cause.var), " gives ", spot, ".");
  ForEachInput(op, [&](const SlotDef& slot, VarId id) {
    if (slot.Is(kShapeOnly) || !values_[id].defined()) return;
    const Shape& shape = values_[id].shape();
    const bool aligned = op.def->elementwise || (shape == value.shape() && by_element_[id].empty());
    text +=
        line(StrCat("reads ", slot.name, " "), id,
             aligned ? std::optional(SourceOf(cause.element, shape, value.shape())) : std::nullopt);
  });
  return text + line("writes ", cause.var, cause.element);
}

std::string NonFiniteTrail::Explain(CauseId id) const {
  const Cause& cause = causes_[id];
  if (cause.from == kNone) return Describe(cause);
  if (!IsDeliberate(cause.from))
    return StrCat(Explain(cause.from), "\nFrom that, ", Describe(cause));
  const VarId source = causes_[cause.from].var;
  const VarNode& var = graph_.vars[source];
  return StrCat(
      Describe(cause), "\nThe infinity that it reads comes from ",
      var.producer < 0 ? "the state " + Quoted(var.name) : ToString(graph_.OriginOf(var.producer)),
      ".");
}

}  // namespace opgrad
