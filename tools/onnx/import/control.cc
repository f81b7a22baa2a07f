// Branches and loops. A program has neither, so they are decided or unrolled at import.

#include "opgrad/tools/onnx/import/sizes.h"

namespace opgrad::onnx {
namespace {

const Var& TensorIn(const Value& value) {
  OPGRAD_REQUIRE(value.var, "its body gives a sequence where a tensor is needed.");
  return value.var;
}

// `yes` or `no`. Where their sizes can differ, the result's depend on the condition.
Var Either(const Call& n, const Var& condition, const Var& yes, const Var& no) {
  OPGRAD_REQUIRE(yes.rank() == no.rank(), "its branches give ", yes.shape(), " and ", no.shape(),
                 ", so its condition must be known at import. Give the shapes or values of the "
                 "inputs that it depends on.");
  if (yes.shape().known() && yes.shape() == no.shape()) return Where(condition, yes, no);
  const auto pick = [&](const Size& a, const Size& b) {
    return AreSame(a, b) ? a : Size(Where(condition, n.Constant(a, DType::kInt64), b));
  };
  Sizes shape;
  for (int axis = 0; axis < yes.rank(); ++axis)
    shape.push_back(pick(yes.size(axis), no.size(axis)));
  const Size start = pick(0, yes.count());
  return Reshape(Narrow(Concat({Flatten(yes), Flatten(no)}), 0, start, start + Product(shape)),
                 shape);
}

// Both branches run, which fails if one suits only its own case.
Values Select(const Call& n, const Var& condition) {
  const Values yes = n.Run("then_branch", {}, condition);
  const Values no = n.Run("else_branch", {}, LogicalNot(condition));
  OPGRAD_REQUIRE(yes.size() == no.size(), "its branches differ in their number of outputs.");
  Values results;
  for (size_t i = 0; i < yes.size(); ++i) {
    results.emplace_back(Either(n, condition, TensorIn(yes[i]), TensorIn(no[i])), yes[i].element);
  }
  return results;
}

Values If(Call& n) {
  if (!n.CanRequire(n[0])) return Select(n, Reshape(n[0], {}));
  return n.Run(n.Require(n[0], "its condition").item<bool>() ? "then_branch" : "else_branch", {});
}

// What a loop's body gives beside its state, step by step.
class ScanOutputs {
 public:
  // The body's outputs from `first` on are of this kind.
  ScanOutputs(const Call& n, size_t first) : n_(n), first_(first) {
    const std::vector<ValueInfo>& outputs = n.Attr("body", NodeAttr::kGraph).graphs[0].outputs;
    OPGRAD_REQUIRE(outputs.size() >= first, "its body has too few outputs.");
    declared_.assign(outputs.begin() + first, outputs.end());
    steps_.resize(declared_.size());
  }

  size_t size() const { return steps_.size(); }

  // Keeps them, and returns the others.
  Values Take(Values results) {
    for (size_t i = 0; i < size(); ++i) {
      steps_[i].push_back(TensorIn(results[first_ + i]));
      declared_[i].element = results[first_ + i].element;
    }
    results.resize(first_);
    return results;
  }

  Value Stacked(size_t i, int64_t axis, bool reversed) const {
    const Element element = declared_[i].element;
    if (!steps_[i].empty()) {
      return {Stack(reversed ? Vars(steps_[i].rbegin(), steps_[i].rend()) : steps_[i], axis),
              element};
    }
    OPGRAD_REQUIRE(declared_[i].shape, "it makes no step, and its body declares no shape.");
    Sizes shape = {0};
    for (const Dimension& size : *declared_[i].shape)
      shape.emplace_back(std::max<int64_t>(size.size, 0));
    return {MoveAxis(FillConstant(n_.program(), shape, 0, Carrier(element)), 0, axis), element};
  }

 private:
  const Call& n_;
  size_t first_;
  std::vector<ValueInfo> declared_;
  std::vector<Vars> steps_;
};

Values Loop(Call& n) {
  const int64_t most = n.Has(0) ? n.Require(n[0], "its trip count").item<int64_t>() : INT64_MAX;
  Values state = {{n.Has(1) ? n[1] : n.Constant(true, DType::kBool), Element::kBool}};
  for (size_t i = 2; i < n.inputs().size(); ++i) state.push_back(n.inputs()[i]);
  ScanOutputs scans(n, state.size());
  for (int64_t step = 0; step < most; ++step) {
    if (n.Has(1) && !n.Require(TensorIn(state[0]), "its condition").item<bool>()) break;
    state.insert(state.begin(), {n.Constant(step, DType::kInt64), Element::kInt64});
    state = scans.Take(n.Run("body", state));
  }
  state.erase(state.begin());
  for (size_t i = 0; i < scans.size(); ++i) state.push_back(scans.Stacked(i, 0, false));
  return state;
}

Integers PerScan(const Call& n, std::string_view name, size_t count) {
  Integers values = n.Ints(name, Integers(count));
  OPGRAD_REQUIRE(values.size() == count, "its ", name, " need ", count, " entries.");
  return values;
}

Values Scan(Call& n) {
  OPGRAD_REQUIRE(n.opset() >= 9, "its definition before opset 9 is not supported.");
  const int64_t scanned = n.Int("num_scan_inputs"), given = std::ssize(n.inputs());
  OPGRAD_REQUIRE(scanned >= 1 && scanned <= given, "it cannot scan ", scanned, " of ", given,
                 " inputs.");
  const size_t first = given - scanned;
  const Integers axes = PerScan(n, "scan_input_axes", scanned);
  const Integers backward = PerScan(n, "scan_input_directions", scanned);
  const int64_t length = n.Require(n[first].size(axes[0]), "its length");
  Values state(n.inputs().begin(), n.inputs().begin() + first);
  ScanOutputs scans(n, first);
  for (int64_t step = 0; step < length; ++step) {
    for (int64_t i = 0; i < scanned; ++i) {
      const int64_t place = backward[i] != 0 ? length - 1 - step : step;
      state.emplace_back(Gather(n[first + i], place, axes[i]), n.ElementAt(first + i));
    }
    state = scans.Take(n.Run("body", state));
  }
  const Integers stacked = PerScan(n, "scan_output_axes", scans.size());
  const Integers reversed = PerScan(n, "scan_output_directions", scans.size());
  for (size_t i = 0; i < scans.size(); ++i)
    state.push_back(scans.Stacked(i, stacked[i], reversed[i] != 0));
  return state;
}

const Converters kControlFlow = {
    {"If", 1, "else_branch then_branch", If},
    {"Loop", kAnyNumber, "body", Loop},
    {"Scan", kAnyNumber,
     "body num_scan_inputs scan_input_axes scan_input_directions scan_output_axes "
     "scan_output_directions",
     Scan},
};

}  // namespace
}  // namespace opgrad::onnx
