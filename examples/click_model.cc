// Predicts clicks from categorical ids and numeric features of wildly different scales. Embeddings
// take the ids and data_norm the numbers. The clicks are drawn from known probabilities, so the
// model is measured against the best that any model could do.

#include <fmt/format.h>
#include <gflags/gflags.h>

#include <algorithm>
#include <cmath>
#include <numeric>
#include <random>

#include "opgrad/opgrad.h"

DEFINE_uint32(steps, 1500, "Training steps, each on a fresh batch.");
DEFINE_uint64(seed, 1, "Of the data and the initial weights.");

namespace {

using opgrad::DType;
using opgrad::Tensor;
using opgrad::Var;

constexpr int64_t kSlots = 8, kIdsASlot = 20000, kNumbers = 6, kWidth = 8;
constexpr int64_t kBatch = 512, kHeldOut = 50000;

struct Impressions {
  Tensor ids, numbers, clicked;
  std::vector<double> true_logits;
};

// Each id has a hidden appeal. The first two slots also interact, as do two of the numbers.
class World {
 public:
  explicit World(uint64_t seed) : engine_(seed), appeal_(kSlots * kIdsASlot) {
    for (double& appeal : appeal_) appeal = 0.5 * normal_(engine_);
  }

  Impressions Draw(int64_t count) {
    Impressions drawn{Tensor(DType::kInt64, {count, kSlots}),
                      Tensor(DType::kFloat32, {count, kNumbers}),
                      Tensor(DType::kFloat32, {count, 1})};
    for (int64_t row = 0; row < count; ++row) {
      const double logit = -1.5 + DrawIds(drawn.ids.mutable_data<int64_t>() + row * kSlots) +
                           DrawNumbers(drawn.numbers.mutable_data<float>() + row * kNumbers);
      drawn.clicked.mutable_data<float>()[row] =
          uniform_(engine_) < 1 / (1 + std::exp(-logit)) ? 1 : 0;
      drawn.true_logits.push_back(logit);
    }
    return drawn;
  }

 private:
  // Both return their share of the logit. A few ids are common and most are rare, as in real logs.
  double DrawIds(int64_t* ids) {
    double logit = 0;
    for (int64_t slot = 0; slot < kSlots; ++slot) {
      ids[slot] = slot * kIdsASlot + static_cast<int64_t>(std::pow(kIdsASlot, uniform_(engine_)));
      logit += appeal_[ids[slot]];
    }
    return logit + 2 * appeal_[ids[0]] * appeal_[ids[1]];
  }

  double DrawNumbers(float* numbers) {
    double standard[kNumbers];
    for (int64_t i = 0; i < kNumbers; ++i) {
      standard[i] = normal_(engine_);
      numbers[i] = static_cast<float>(std::pow(4, i) * (standard[i] + 2));
    }
    return 0.6 * standard[5] - 0.5 * standard[3] + 0.4 * standard[0] * standard[4];
  }

  std::mt19937_64 engine_;
  std::normal_distribution<double> normal_;
  std::uniform_real_distribution<double> uniform_;
  std::vector<double> appeal_;
};

struct Score {
  double loss = 0;
  double auc = 0;  // The chance that a click is ranked above a non-click.
};

Score ScoreOf(const std::vector<double>& logits, const std::vector<double>& clicked) {
  std::vector<size_t> order(logits.size());
  std::iota(order.begin(), order.end(), 0);
  std::ranges::sort(order, {}, [&](size_t i) { return logits[i]; });
  double loss = 0, clicks = 0, others = 0, pairs_in_order = 0;
  for (size_t i : order) {
    loss += std::log1p(std::exp(logits[i])) - clicked[i] * logits[i];
    pairs_in_order += clicked[i] * others;
    clicks += clicked[i];
    others += 1 - clicked[i];
  }
  return {loss / (clicks + others), pairs_in_order / (clicks * others)};
}

int Learn() {
  const opgrad::Program program;
  program.set_seed(FLAGS_seed);
  const Var ids = program.Input("ids", {-1, kSlots}, DType::kInt64);
  const Var numbers = program.Input("numbers", {-1, kNumbers});
  const Var clicked = program.Input("clicked", {-1, 1});

  const Var rows =
      Embedding(ids, kSlots * kIdsASlot, kWidth, "ids", {.init = opgrad::Init::Normal(0, 0.01)});
  const Var features = opgrad::Concat({Flatten(rows, 1), DataNorm(numbers, "numbers")}, 1);
  const Var logit = Linear(Relu(Linear(Relu(Linear(features, 64, "fc0")), 32, "fc1")), 1, "fc2");
  const Var loss = BinaryCrossEntropyWithLogits(logit, clicked);

  // Adagrad touches only the rows that a batch reads. Adam suits the dense layers.
  Minimize(loss, opgrad::Adagrad{.learning_rate = 0.05, .initial_squares = 1e-6},
           {.parameters = program.parameters("ids")});
  Minimize(loss, opgrad::Adam{.learning_rate = opgrad::CosineDecay(3e-3, FLAGS_steps)},
           {.parameters = program.parameters("fc")});

  World world(FLAGS_seed);
  const Impressions seen = world.Draw(FLAGS_steps * kBatch);
  const opgrad::Scope scope;
  Train(program, scope, loss, {{ids, seen.ids}, {numbers, seen.numbers}, {clicked, seen.clicked}},
        {.batch_size = kBatch, .shuffle = false, .report_steps = 500});

  if (opgrad::World().rank() != 0) return 0;

  const Impressions test = world.Draw(kHeldOut);
  opgrad::Executor predictor(program.ForInference(), scope);
  const Tensor logits = predictor.Run({{ids, test.ids}, {numbers, test.numbers}}, {logit})[0];
  const std::vector<double> labels = test.clicked.ToVector();
  const Score model = ScoreOf(logits.ToVector(), labels), best = ScoreOf(test.true_logits, labels);
  const double rate = std::reduce(labels.begin(), labels.end()) / kHeldOut;
  const Score constant = {-rate * std::log(rate) - (1 - rate) * std::log(1 - rate), 0.5};

  fmt::print("{:<16}{:>8}{:>8}\n", "Held out", "loss", "AUC");
  for (const auto& [name, score] :
       {std::pair{"a constant", constant}, {"the model", model}, {"best possible", best}}) {
    fmt::print("{:<16}{:>8.4f}{:>8.4f}\n", name, score.loss, score.auc);
  }
  // Rare ids are seen too seldom for any model to close the whole gap.
  constexpr double kLeastShare = 0.75;
  const bool learned = constant.loss - model.loss >= kLeastShare * (constant.loss - best.loss) &&
                       model.auc - constant.auc >= kLeastShare * (best.auc - constant.auc);
  if (!learned) fmt::print(stderr, "The model closed less than {} of the gap.\n", kLeastShare);
  return learned ? 0 : 1;
}

}  // namespace

int main(int argc, char** argv) try {
  gflags::SetUsageMessage("Trains a click model on synthetic data.");
  gflags::ParseCommandLineFlags(&argc, &argv, true);
  return Learn();
} catch (const opgrad::Error& error) {
  fmt::print(stderr, "{}\n", error.what());
  return 1;
}
