// The code of docs/programs.md and docs/training.md.

#include <algorithm>
#include <cmath>
#include <cstdio>

#include "opgrad/framework/autodiff/grad_op_builder.h"
#include "opgrad/opgrad.h"

namespace opgrad {
namespace {

void Expect(const char* what, double value, double expected) {
  std::printf("%s = %g\n", what, value);
  OPGRAD_REQUIRE(std::abs(value - expected) < 1e-3, what, " should be ", expected, ".");
}

void TrainByHand() {
  const Tensor images = Tensor::Full({2, 784}, 0.5);
  const Tensor labels = Tensor::Of({3, 3}, DType::kInt64);

  Program program;
  Var x = program.Input("x", {-1, 784});  // -1: known at run time
  Var label = program.Input("label", {-1}, DType::kInt64);
  Var logits = Linear(Relu(Linear(x, 256, "fc0")), 10, "fc1");
  Var loss = CrossEntropy(logits, label);
  Minimize(loss, Adam{.learning_rate = 1e-3});  // appends backward and update ops

  Scope scope;  // parameters and other state
  Executor executor(program, scope);
  for (int step = 0; step < 100; ++step) executor.Run({{x, images}, {label, labels}}, {loss});

  std::vector<float> pixels(784, 0.5F), scores(10);
  Executor predictor(program.ForInference(), scope, {.threads = 1});
  predictor.RunInto({{x, Tensor::Borrow(pixels.data(), {1, 784})}},
                    {{logits, Tensor::Borrow(scores.data(), {1, 10})}});

  Expect("predicted class", std::ranges::max_element(scores) - scores.begin(), 3);
}

void TrainInTheLoop() {
  const Tensor points = Tensor::Of({{0, 0}, {0, 1}, {1, 0}, {1, 1}}, DType::kFloat32);
  const Tensor classes = Tensor::Of({0, 1, 1, 0}, DType::kInt64);
  Program program;
  Var x = program.Input("x", {-1, 2});
  Var label = program.Input("label", {-1}, DType::kInt64);
  Var logits = Linear(Tanh(Linear(x, 16)), 2);
  Var loss = CrossEntropy(logits, label);

  const Dataset data = {{x, points}, {label, classes}};
  const TrainOptions options = {.epochs = 200,
                                .validation = data,
                                .metrics = {{"accuracy", Accuracy(logits, label)}},
                                .report_steps = 100};
  Minimize(loss, Adam{.learning_rate = CosineDecay(0.05, CountSteps(program, data, options))});
  Scope scope;
  const TrainResult result = Train(program, scope, loss, data, options);

  Expect("accuracy", result.reports.back().validation.at("accuracy"), 1);
}

void ComputeWithSizes() {
  Program program;
  Var x = program.Input("x", {-1, 6});
  Var pairs = Reshape(x, {x.size(0) * 3, 2});  // [-1, 2]
  Var mean = Sum(pairs) / x.count();

  Expect("mean", Executor(program).Run({{x, Tensor::Full({4, 6}, 7)}}, {mean})[0].item(), 7);
}

void Differentiate() {
  Program program;
  Var x = program.Input("x", {});
  Var y = Pow(x, 4);
  Var first = Grad(y, {x})[0];  // named "x@GRAD"
  Var second = Grad(first, {x})[0];
  Var change = Jvp(y, {x}, {program.Constant(0.5, DType::kFloat32)})[0];

  const std::vector<Tensor> results = Executor(program).Run({{x, Tensor::Of(2)}}, {second, change});
  Expect("second derivative", results[0].item(), 48);
  Expect("change", results[1].item(), 16);

  (x + y).Named("sum");
  const OpDesc forward = *ToDesc(program).ops().rbegin();
  const std::vector<OpDesc> backward = BuildGradOps(forward, program, /*no_grad_set=*/{});
  Expect("backward ops of an addition", backward.size(), 2);
}

void SelectUpdates() {
  Program program;
  Var online = program.Parameter("online", Tensor::Of(0));
  Var target = program.State("target", {});
  Minimize(Square(online - 1), Sgd{.learning_rate = 0.25}, {.name = "learn"});
  Assign(target, online, "sync");

  Executor executor(program);
  executor.Run({}, {}, Updates({"learn"}));
  executor.Run({}, {}, Updates({"sync"}));

  Expect("target", executor.scope().Get("target").item(), 0.5);
}

void Inspect() {
  Program program;
  Var x = program.Input("x", {-1, 784});
  Var loss = Mean(Square(Linear(x, 10, "fc")));
  Minimize(loss, Adam{});

  const std::string listing = Listing(program), dot = ToDot(program);
  const std::string plan = Executor(program).DescribePlan({{x, Shape{128, 784}}}, {loss});

  Expect("parameters are counted", listing.find("7,850 parameters") != std::string::npos, 1);
  Expect("the update is drawn and planned",
         dot.find("adam") < dot.size() && plan.find("adam") < plan.size(), 1);
}

void FindANaN() try {
  Program program;
  Var x = program.Input("x", {2, 2});
  Var loss = Sum(Log((x - 1).Named("shifted")).Named("y")).Named("loss");
  Executor executor(program, {}, {.check_finite = true});
  executor.Run({{x, Tensor::Of({{2, 3}, {-1, 5}})}}, {loss});
} catch (const Error& error) {
  std::puts(error.what());
}

void MakeAMistake() try {
  Program program;
  MatMul(program.Input("scores", {4, 16}), program.Input("values", {12, 16}));
} catch (const Error& error) {
  std::puts(error.what());
}

}  // namespace
}  // namespace opgrad

int main() try {
  opgrad::TrainByHand();
  opgrad::TrainInTheLoop();
  opgrad::ComputeWithSizes();
  opgrad::Differentiate();
  opgrad::SelectUpdates();
  opgrad::Inspect();
  opgrad::FindANaN();
  opgrad::MakeAMistake();
} catch (const opgrad::Error& error) {
  std::fprintf(stderr, "%s\n", error.what());
  return 1;
}
