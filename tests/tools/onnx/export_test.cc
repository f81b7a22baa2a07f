#include <gmock/gmock.h>

#include <filesystem>
#include <set>

#include "opgrad/framework/graph/op.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/expected.h"
#include "opgrad/framework/testing/instance.h"
#include "opgrad/framework/testing/realize.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/errors.h"
#include "opgrad/tests/framework/io/temporary_folder.h"
#include "opgrad/tests/values.h"
#include "opgrad/tools/onnx/onnx.h"
#include "opgrad/tools/onnx/read_model.h"
#include "opgrad/tools/onnx/write_model.h"

namespace opgrad {
namespace {

using ::testing::AllOf;
using ::testing::ElementsAre;
using ::testing::HasSubstr;
using ::testing::Not;
using Tensors = std::map<std::string, Tensor>;

OPGRAD_REGISTER_OP(foreign_primitive).Input("X").Output("Out").Elementwise([](auto x) {
  return x;
});

OPGRAD_REGISTER_OP(foreign_composite).Input("X").Output("Out").Body([](Var x) {
  return 2 * Apply("foreign_primitive", {x});
});

std::vector<Tensor> RunModel(const ImportedModel& model, const Tensors& values) {
  std::vector<Feed> feeds;
  for (const Var& input : model.inputs) feeds.push_back({input, values.at(input.name())});
  return Executor(model.program, model.scope, testing::kReference).Run(feeds, model.outputs);
}

// ---- Every operator, on the examples and samples of its record

// What the manual says cannot be exported.
bool IsKnownLimit(const std::string& error, bool sizes_known) {
  const auto says = [&](const char* text) { return error.find(text) != std::string::npos; };
  const bool unrolls =
      says("size of its axis") || says("recurrent_derivative needs") || says("size of its state");
  return says("draws random numbers") || says("is random while training") ||
         says("needs the other ranks") || says("of int64 has no counterpart") ||
         (!sizes_known && unrolls);
}

void ExpectRoundTrip(const testing::OpUse& use, const testing::UseProgram& program,
                     const Vars& outputs, const Tensors& values, bool sizes_known) {
  if (outputs.empty()) return;
  Vars copies;  // An op may give one variable twice.
  for (const Var& output : outputs) copies.push_back(Identity(output));
  std::string bytes;
  try {
    bytes = ExportOnnxBytes(program.program(), {}, copies);
  } catch (const Error& error) {
    EXPECT_TRUE(IsKnownLimit(error.what(), sizes_known)) << error.what();
    return;
  }
  testing::Expected expected(use, program, outputs);
  const std::vector<Tensor> actual = RunModel(ImportOnnxBytes(bytes), values);
  for (size_t i = 0; i < outputs.size(); ++i) {
    EXPECT_EQ(expected.Mismatch(i, actual[i]), "") << outputs[i].name();
  }
}

void ExpectRoundTripWithGradients(const testing::OpUse& use, bool sizes_known) {
  const testing::OpCheckOptions options;
  std::optional<std::vector<Shape>> shapes;
  if (!sizes_known) shapes = testing::DeclaredShapes(use, [](size_t, int) { return true; });
  std::optional<testing::UseProgram> program;
  std::vector<Tensor> results;
  try {
    program.emplace(use, options, shapes);
    results = program->Run(program->outputs(), testing::kReference);
  } catch (const Error&) {
    return;  // The op needs some size, or this dtype does not suit the values.
  }
  Tensors values;
  for (const auto& input : use.inputs) values[input.name] = input.value;
  ExpectRoundTrip(use, *program, program->outputs(), values, sizes_known);
  if (use.Differentiable().empty() || program->differentiable_outputs().empty()) return;

  const std::vector<Tensor> seeds = testing::UnevenGradients(results, RandomKey());
  const Vars gradients = program->AddGradients(seeds, use.Differentiable());
  const Vars inputs = program->program().inputs();
  auto seed = inputs.begin() + std::ssize(use.inputs);
  for (int output : program->differentiable_outputs()) values[seed++->name()] = seeds[output];
  ExpectRoundTrip(use, *program, gradients, values, sizes_known);
}

void ExpectRoundTrips(const OpDef& def, const OpCase& written, const std::string& label) {
  for (DType dtype : testing::DTypesFor(def, written)) {
    const std::optional<testing::OpUse> use = testing::Realize(def, written, dtype, RandomKey());
    if (!use) continue;
    for (bool sizes_known : {true, false}) {
      SCOPED_TRACE(
          StrCat(def.type, ", ", label, ", ", dtype, sizes_known ? "" : ", unknown sizes"));
      EXPECT_NO_THROW(ExpectRoundTripWithGradients(*use, sizes_known));
    }
  }
}

TEST(Export, EveryOperatorAndItsGradientComeBackTheSame) {
  for (const OpDef* def : RegisteredOps()) {
    // A collective needs other processes.
    if (def->forward != nullptr || (def->impure && !def->random)) continue;
    int count = 0;
    for (const OpCase& each : def->examples)
      ExpectRoundTrips(*def, each, StrCat("example ", ++count));
    count = 0;
    for (const OpCase& each : def->samples)
      ExpectRoundTrips(*def, each, StrCat("sample ", ++count));
  }
}

// ---- Programs

class ExportTest : public ::testing::Test {
 protected:
  ExportTest() {
    Minimize(loss_, Adam{.learning_rate = 0.1});
    Executor(program_, scope_).Run({{x_, values_.at("x")}, {label_, values_.at("label")}});
  }

  Tensor Predict(const Var& var) const {
    return Executor(program_.ForInference(), scope_).Run({{x_, values_.at("x")}}, {var})[0];
  }

  Program program_;
  Scope scope_;
  Var x_ = program_.Input("x", {-1, 3});
  Var label_ = program_.Input("label", {-1}, DType::kInt64);
  Var hidden_ = Relu(BatchNorm(Linear(x_, 4, "fc0"))).Named("hidden");
  Var logits_ = Linear(Dropout(hidden_), 2, "fc1").Named("logits");
  Var loss_ = CrossEntropy(logits_, label_);
  Tensors values_ = {{"x", Tensor::Of({{1, 2, 3}, {-1, 0, 2}, {4, -2, 0}})},
                     {"label", Tensor::Of({0, 1, 1}, DType::kInt64)}};
};

TEST_F(ExportTest, KeepsNamesTrainedStateAndUnknownSizes) {
  const ImportedModel model =
      ImportOnnxBytes(ExportOnnxBytes(program_.ForInference(), scope_, {logits_}));
  ASSERT_EQ(model.inputs.size(), 1);
  EXPECT_EQ(model.inputs[0].type(), x_.type());
  EXPECT_EQ(model.outputs[0].name(), "logits");
  EXPECT_TRUE(model.program.Has("hidden"));
  EXPECT_EQ(model.program.parameters().size(), program_.parameters().size());
  EXPECT_EQ(model.scope.Names().size(), program_.parameters().size() + 2);
  EXPECT_THAT(RunModel(model, values_)[0], Holds(Predict(logits_)));
}

TEST_F(ExportTest, TakesInitialValuesWhereTheScopeHasNone) {
  scope_ = Scope();
  const std::string bytes = ExportOnnxBytes(program_.ForInference(), scope_, {logits_});
  EXPECT_THAT(scope_.Names(), ElementsAre());
  EXPECT_THAT(RunModel(ImportOnnxBytes(bytes), values_)[0], Holds(Predict(logits_)));
}

TEST_F(ExportTest, AnOutputMayBeAnInputAWeightOrAnotherOutputsTwin) {
  const Var weight = program_.parameters()[0], twin = Identity(hidden_).Named("twin");
  const std::string bytes =
      ExportOnnxBytes(program_.ForInference(), scope_, {x_, weight, twin, hidden_});
  EXPECT_THAT(RunModel(ImportOnnxBytes(bytes), values_),
              ElementsAre(Holds(values_.at("x")), Holds(Predict(weight)), Holds(Predict(hidden_)),
                          Holds(Predict(hidden_))));
}

TEST_F(ExportTest, LargeStateGoesIntoASecondFile) {
  const TemporaryFolder folder;
  const std::string bytes = ExportOnnxBytes(program_.ForInference(), scope_, {logits_});
  onnx::WriteModel(onnx::ParseModel(bytes), folder / "model.onnx", /*most_inline=*/8);
  EXPECT_TRUE(std::filesystem::exists(folder / "model.onnx.data"));
  EXPECT_THAT(RunModel(ImportOnnx(folder / "model.onnx"), values_)[0], Holds(Predict(logits_)));
}

TEST_F(ExportTest, OneErrorListsWhatTheOutputsNeedAndOnnxLacks) {
  Apply("normal", {x_.sizes()});
  const Var y = Apply("foreign_composite", {Apply("foreign_primitive", {logits_})});
  const TemporaryFolder folder;
  EXPECT_THAT([&] { ExportOnnx(folder / "model.onnx", program_, scope_, {y}); },
              ::testing::ThrowsMessage<Error>(
                  AllOf(HasSubstr("and 1 more: foreign_primitive has no counterpart"),
                        HasSubstr("(dropout, made at"), HasSubstr("ForInference()"),
                        Not(HasSubstr("random numbers")))));
  EXPECT_TRUE(std::filesystem::is_empty(folder.path()));
}

TEST_F(ExportTest, RefusesBadOutputsAndState) {
  EXPECT_ERROR(ExportOnnxBytes(program_, scope_, {}), "no output");
  EXPECT_ERROR(ExportOnnxBytes(program_, scope_, {hidden_, hidden_}), "given twice");
  EXPECT_ERROR(ExportOnnxBytes(program_, scope_, {Program().Input("x", {})}), "another program");
  const Scope other;
  other.Set(program_.parameters()[0].name(), Tensor::Of({1, 2}));
  EXPECT_ERROR(ExportOnnxBytes(program_, other, {hidden_}), "but the scope holds float32 [2]");
}

}  // namespace
}  // namespace opgrad
