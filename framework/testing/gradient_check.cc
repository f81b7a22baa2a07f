#include "opgrad/framework/testing/gradient_check.h"

#include <cmath>
#include <ostream>

#include "opgrad/framework/autodiff/backward.h"
#include "opgrad/framework/graph/builtin_ops.h"
#include "opgrad/framework/testing/slope_check.h"

namespace opgrad::testing {
namespace {

std::vector<int> FloatIndices(const Vars& vars) {
  std::vector<int> indices;
  for (int i = 0; i < vars.size(); ++i) {
    if (IsFloat(vars[i].dtype())) indices.push_back(i);
  }
  OPGRAD_REQUIRE(!indices.empty(), "the function has no float output to differentiate.");
  return indices;
}

// `weights`, with those that the caller gave in their place.
std::vector<Tensor> WithGiven(std::vector<Tensor> weights, const std::vector<Tensor>& given) {
  OPGRAD_REQUIRE(given.empty() || given.size() == weights.size(), "the function has ",
                 weights.size(), " outputs, but there are ", given.size(), " output_gradients.");
  for (size_t i = 0; i < given.size(); ++i) {
    if (!given[i].defined() || !weights[i].defined()) continue;
    OPGRAD_REQUIRE(given[i].shape() == weights[i].shape(), "output ", i, " is ", weights[i].shape(),
                   ", but its gradient is ", given[i].shape(), ".");
    weights[i] = given[i].As(weights[i].dtype());
  }
  return weights;
}

std::vector<Tensor> OutputGradients(Instance& instance, const GradientCheckOptions& options,
                                    std::string_view salt) {
  return WithGiven(UnevenGradients(instance.Run(), KeyOf(options.seed).Fold(salt)),
                   options.output_gradients);
}

Tensor Scaled(const Tensor& tensor, double factor) {
  if (factor == 1) return tensor;
  std::vector<double> values = tensor.ToVector();
  for (double& value : values) value *= factor;
  return Tensor::FromVector(values, tensor.shape()).As(tensor.dtype());
}

// Adds up the products of two sequences.
struct Products {
  void Add(const double* a, std::span<const double> b) {
    for (double factor : b) {
      const long double term = static_cast<long double>(*a++) * factor;
      sum += term;
      squares += term * term;
    }
  }
  Claim claim() const {
    return {static_cast<double>(sum), static_cast<double>(std::sqrt(squares))};
  }

  long double sum = 0, squares = 0;
};

// What both modes start from.
struct Subject {
  Subject(const Function& function, const NamedTensors& inputs, const GradientCheckOptions& options,
          std::string_view what)
      : native(function, inputs, options),
        floats(FloatIndices(native.outputs())),
        weights(OutputGradients(native, options, what)),
        differencer(function, inputs, options, native),
        check{std::string(what), native, differencer, weights, 1e-7, options.seed} {
    if (native.HasFloat32()) check.relative_tolerance = differencer.coarse() ? 1e-4 : 1e-5;
    if (options.tolerance) check.relative_tolerance = *options.tolerance;
  }

  // `fetches` are linear in `fed`. With `jitter`, the result is the same but for its rounding.
  std::vector<Tensor> Run(const Vars& fetches, const Vars& fed, const std::vector<Tensor>& values,
                          const std::optional<RandomKey>& jitter) {
    // Two large terms that nearly cancel stay as many last places apart when both move by a few. A
    // factor, divided out again, rounds them anew.
    const double factor =
        jitter ? RandomTensor({DType::kFloat64, {}}, *jitter, Interval{1, 2}).item() : 1;
    std::vector<Feed> feeds;
    for (size_t i = 0; i < fed.size(); ++i) feeds.push_back({fed[i], Scaled(values[i], factor)});
    std::vector<Tensor> leaves = native.values();
    if (jitter) {
      const std::vector<Tensor> moved = Jittered(leaves, *jitter);
      for (int leaf : native.checked()) leaves[leaf] = moved[leaf];
    }
    std::vector<Tensor> results = native.Run(fetches, leaves, feeds);
    for (Tensor& result : results) result = Scaled(result, 1 / factor);
    return results;
  }

  CheckResult Fault(int leaf, const std::string& text) const {
    const std::string& name = native.leaves()[leaf].name();
    return {CheckResult::kFailed, name, StrCat(check.what, " of ", Quoted(name), " ", text)};
  }

  Instance native;
  std::vector<int> floats;  // Among the outputs.
  std::vector<Tensor> weights;
  Differencer differencer;
  SlopeCheck check;
};

CheckResult CheckReverseMode(const Function& function, const NamedTensors& inputs,
                             const GradientCheckOptions& options, std::string_view what) {
  Subject subject(function, inputs, options, what);
  const Instance& native = subject.native;
  const Vars outputs = Pick(native.outputs(), subject.floats);
  GradOptions backward{.no_grad_set = Pick(native.leaves(), native.excluded()),
                       .zeros_if_unused = false};
  for (const Var& output : outputs) backward.grad_outputs.push_back(native.InputLike(output));
  Vars targets = Pick(native.leaves(), native.checked());
  targets.insert(targets.end(), backward.no_grad_set.begin(), backward.no_grad_set.end());
  const Vars all = Grad(outputs, targets, backward);

  Vars gradients;
  std::vector<int> position(native.leaves().size(), -1);  // Among those that the leaves have.
  auto next = all.begin();
  for (int leaf : native.checked()) {
    if (*next) position[leaf] = static_cast<int>(gradients.size());
    if (*next) gradients.push_back(*next);
    ++next;
  }
  for (int leaf : native.excluded()) {
    if (*next++) return subject.Fault(leaf, "exists, although that is excluded.");
  }

  const auto run = [&](const std::optional<RandomKey>& jitter) {
    return subject.Run(gradients, backward.grad_outputs, Pick(subject.weights, subject.floats),
                       jitter);
  };
  std::vector<Tensor> values = run({});
  for (int leaf : native.checked()) {
    if (position[leaf] < 0) continue;
    Tensor& value = values[position[leaf]];
    if (value.type() != native.values()[leaf].type()) {
      return subject.Fault(leaf, Mismatch(value, native.values()[leaf]));
    }
    value = value.As(DType::kFloat64);
  }
  subject.check.claim = [&](const Direction& direction, const std::optional<RandomKey>& jitter) {
    const int at = position[direction.leaf];
    if (at < 0) return Claim();
    const Tensor gradient = jitter ? run(jitter)[at].As(DType::kFloat64) : values[at];
    Products products;
    products.Add(gradient.data<double>() + direction.first, direction.values);
    return products.claim();
  };
  return subject.check.Run();
}

// Maps the inputs, and then a gradient for each float output, to the gradients.
Function GradientOf(const Function& function, size_t input_count,
                    const std::vector<std::string>& excluded) {
  return [=](const Program& program, const Vars& all) {
    Vars leaves(all.begin(), all.begin() + static_cast<int64_t>(input_count));
    Vars outputs = function(program, leaves);
    outputs = Pick(outputs, FloatIndices(outputs));
    GradOptions backward;
    for (const Var& output : outputs) {
      const Var& seed = all[input_count + backward.grad_outputs.size()];
      backward.grad_outputs.push_back(
          seed.dtype() == output.dtype()
              ? seed
              : Apply(builtin::kCast, {seed}, {{"dtype", output.dtype()}}));
    }
    std::ranges::copy(program.parameters(), std::back_inserter(leaves));
    Vars targets;
    for (const Var& leaf : leaves) {
      if (!IsFloat(leaf.dtype())) continue;
      (IsExcluded(leaf, excluded) ? backward.no_grad_set : targets).push_back(leaf);
    }
    return Grad(outputs, targets, backward);
  };
}

}  // namespace

std::string ToString(const CheckResult& result) { return result ? "passed" : result.message; }

std::ostream& operator<<(std::ostream& out, const CheckResult& result) {
  return out << ToString(result);
}

CheckResult CheckBackward(const Function& function, const NamedTensors& inputs,
                          const GradientCheckOptions& options) {
  return CheckReverseMode(function, inputs, options, "the gradient");
}

CheckResult CheckDoubleBackward(const Function& function, const NamedTensors& inputs,
                                const GradientCheckOptions& options) {
  Instance first(function, inputs, options);
  const std::vector<Tensor> weights = OutputGradients(first, options, "the gradient");
  NamedTensors extended = inputs;
  for (int i : FloatIndices(first.outputs())) {
    extended.push_back({StrCat("output", i, kGradSuffix), weights[i]});
  }
  if (first.checked().empty()) return {};
  GradientCheckOptions second = options;
  second.output_gradients.clear();
  return CheckReverseMode(GradientOf(function, inputs.size(), options.excluded), extended, second,
                          "the second-order gradient");
}

CheckResult CheckForwardMode(const Function& function, const NamedTensors& inputs,
                             const GradientCheckOptions& options) {
  Subject subject(function, inputs, options, "the forward-mode derivative");
  const Instance& native = subject.native;
  const Vars moved = Pick(native.leaves(), native.checked());
  Vars tangents;
  for (const Var& leaf : moved) tangents.push_back(native.InputLike(leaf));
  const Vars changes = Jvp(Pick(native.outputs(), subject.floats), moved, tangents);

  subject.check.claim = [&](const Direction& direction, const std::optional<RandomKey>& jitter) {
    std::vector<Tensor> values;
    for (int leaf : native.checked()) {
      const TensorType& type = native.values()[leaf].type();
      const Tensor tangent = Tensor::Full(type.shape, 0, DType::kFloat64);
      if (leaf == direction.leaf) {
        std::ranges::copy(direction.values, tangent.mutable_data<double>() + direction.first);
      }
      values.push_back(tangent.As(type.dtype));
    }
    const std::vector<Tensor> results = subject.Run(changes, tangents, values, jitter);
    Products products;
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& weight = subject.weights[subject.floats[i]];
      OPGRAD_REQUIRE(results[i].type() == weight.type(), "the change of output ", subject.floats[i],
                     " ", Mismatch(results[i], weight));
      products.Add(results[i].ToVector().data(), weight.ToVector());
    }
    return products.claim();
  };
  return subject.check.Run();
}

NamedTensors NumericalGrad(const Function& function, const NamedTensors& inputs,
                           const GradientCheckOptions& options) {
  Instance native(function, inputs, options);
  std::vector<Tensor> weights = native.Run();
  for (Tensor& weight : weights) {
    weight = IsFloat(weight.dtype()) ? Tensor::Full(weight.shape(), 1, DType::kFloat64) : Tensor();
  }
  weights = WithGiven(weights, options.output_gradients);
  Differencer differencer(function, inputs, options, native);
  NamedTensors gradients;
  for (int leaf : native.checked()) {
    const Tensor& value = native.values()[leaf];
    const double typical = differencer.Length(leaf) / std::sqrt(value.count());
    std::vector<double> elements = value.ToVector();
    const double one[] = {1};
    for (int64_t i = 0; i < value.count(); ++i) {
      const double size = std::isfinite(elements[i]) ? std::abs(elements[i]) : 0;
      const Difference difference =
          differencer.Along({leaf, i, one}, differencer.Step(std::max(size, typical)), weights);
      elements[i] = std::isnan(difference.roughness) ? NAN : difference.slope;
    }
    gradients.push_back(
        {native.leaves()[leaf].name(), Tensor::FromVector(elements, value.shape())});
  }
  return gradients;
}

}  // namespace opgrad::testing
