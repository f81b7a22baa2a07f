#include "opgrad/operators/train/meter.h"

#include "opgrad/operators/collective/batch_weight.h"
#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/math/math.h"
#include "opgrad/operators/reduce/reduce.h"

namespace opgrad {
namespace {

double ValueOf(const Tensor& scalar) {
  return scalar.dtype() == DType::kFloat32 ? *scalar.data<float>() : *scalar.data<double>();
}

}  // namespace

Measures Means(const WeightedSums& sums) {
  Measures means;
  for (const auto& [name, sum] : sums) means[name] = sum.mean();
  return means;
}

Meter::Meter(const Program& program, const VarRef& loss,
             const std::map<std::string, VarRef>& metrics) {
  const Var scalar = loss.In(program);
  OPGRAD_REQUIRE(IsFloat(scalar.dtype()) && scalar.shape().count() == 1, "the loss ",
                 Quoted(scalar.name()), " is ", scalar.type(), "; it must be a float scalar.");
  OPGRAD_REQUIRE(!metrics.contains(kLossName), "a metric cannot be called ", Quoted(kLossName),
                 ".");
  Add(kLossName, scalar);
  for (const auto& [name, metric] : metrics) Add(name, metric.In(program));
}

void Meter::Add(const std::string& name, const Var& var) {
  Var value = IsFloat(var.dtype()) ? var : Cast(var, DType::kFloat64);
  if (value.shape().count() != 1) value = Mean(value);
  const std::optional<BatchWeight> found = FindBatchWeight(value);
  if (!found && World().size() > 1) value = OverAllRanks(value);
  const auto [summed, weight] = found.value_or(BatchWeight());
  measures_.push_back({name, summed, Place(value), weight ? Place(weight) : Tensor()});
}

Tensor Meter::Place(const Var& var) { return fetches_.emplace_back(var, Tensor(var.type())).place; }

void Meter::Read(int64_t rows, double* numbers) const {
  for (const Measure& measure : measures_) {
    const double weight =
        rows > 0 && measure.weight.defined() ? ValueOf(measure.weight) : static_cast<double>(rows);
    *numbers++ = weight == 0 ? 0 : ValueOf(measure.value) * (measure.summed ? 1 : weight);
    *numbers++ = weight;
  }
}

void Meter::AddTo(WeightedSums& sums, const double* numbers) const {
  for (const Measure& measure : measures_) {
    WeightedSum& sum = sums[measure.name];
    sum.total += *numbers++;
    sum.weight += *numbers++;
  }
}

}  // namespace opgrad
