#include "opgrad/operators/train/optimizers.h"

#include "opgrad/framework/core/error.h"
#include "opgrad/operators/optimizer/sparse_rows.h"

namespace opgrad {
namespace {

void SetAll(const ParameterUpdate& update, const Vars& moments, const Vars& outputs) {
  update.Set(update.parameter(), outputs[0]);
  for (size_t i = 0; i < moments.size(); ++i) update.Set(moments[i], outputs[i + 1]);
}

// Replaces the parameter and its moments by the outputs of an operator of operators/optimizer.
void UpdateBy(std::string_view type, const ParameterUpdate& update, const LearningRate& rate,
              const Vars& moments, const Attrs& attrs, const Var& step = {}) {
  std::vector<Operands> inputs = {update.parameter(), update.gradient(), update.Rate(rate)};
  for (const Var& moment : moments) inputs.emplace_back(moment);
  if (step) inputs.emplace_back(step);
  SetAll(update, moments, ApplyAll(type, inputs, attrs));
}

// The same with the sparse form of the operator, unless the gradient is dense or weight decay makes
// it so.
void UpdateRowsBy(std::string_view type, const ParameterUpdate& update, const LearningRate& rate,
                  const Vars& moments, Attrs attrs, double weight_decay) {
  const auto sparse = weight_decay == 0 ? FindSparseRows(update.gradient()) : std::nullopt;
  if (!sparse)
    return UpdateBy(type, update, rate, moments, attrs.Set("weight_decay", weight_decay));
  std::vector<Operands> inputs = {update.parameter(), sparse->index, sparse->rows,
                                  update.Rate(rate)};
  for (const Var& moment : moments) inputs.emplace_back(moment);
  SetAll(update, moments, ApplyAll(StrCat("sparse_", type), inputs, attrs));
}

template <typename Settings>
void UpdateByAdam(std::string_view type, const ParameterUpdate& update, const Settings& adam) {
  UpdateBy(type, update, adam.learning_rate, {update.Moment("mean"), update.Moment("squares")},
           {{"beta1", adam.beta1},
            {"beta2", adam.beta2},
            {"epsilon", adam.epsilon},
            {"weight_decay", adam.weight_decay}},
           update.Step());
}

}  // namespace

void Sgd::operator()(const ParameterUpdate& update) const {
  UpdateRowsBy("sgd", update, learning_rate, {}, {}, weight_decay);
}

void Momentum::operator()(const ParameterUpdate& update) const {
  UpdateBy("momentum", update, learning_rate, {update.Moment("velocity")},
           {{"momentum", momentum}, {"nesterov", nesterov}, {"weight_decay", weight_decay}});
}

void Adagrad::operator()(const ParameterUpdate& update) const {
  OPGRAD_REQUIRE(initial_squares >= 0, "initial_squares is ", initial_squares,
                 "; it must not be negative.");
  UpdateRowsBy("adagrad", update, learning_rate, {update.Moment("squares", initial_squares)},
               {{"epsilon", epsilon}}, weight_decay);
}

void RMSProp::operator()(const ParameterUpdate& update) const {
  UpdateBy("rmsprop", update, learning_rate, {update.Moment("squares")},
           {{"alpha", alpha}, {"epsilon", epsilon}, {"weight_decay", weight_decay}});
}

void Adam::operator()(const ParameterUpdate& update) const { UpdateByAdam("adam", update, *this); }

void AdamW::operator()(const ParameterUpdate& update) const {
  UpdateByAdam("adamw", update, *this);
}

}  // namespace opgrad
