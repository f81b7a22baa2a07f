#include <csignal>
#include <filesystem>
#include <numeric>

#include "opgrad/framework/io/checkpoint.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/opgrad.h"
#include "opgrad/tests/framework/io/temporary_folder.h"
#include "opgrad/tests/values.h"

namespace opgrad {
namespace {

using ::testing::ElementsAre;
using ::testing::UnorderedElementsAreArray;

Tensor Counting(int64_t count) {
  std::vector<double> values(count);
  std::iota(values.begin(), values.end(), 0);
  return Tensor::FromVector(values, {count});
}

// The batches that a run is fed, one a step.
std::vector<std::vector<double>> BatchesSeen(int64_t rows, TrainOptions options,
                                             uint64_t seed = 0) {
  const Program program;
  program.set_seed(seed);
  const Var x = program.Input("x", {-1});
  const Var room = Pad(x, {0}, {options.batch_size - x.size(0)}, "constant", -1);
  Assign(program.State("seen", {options.batch_size}), room);
  const Scope scope;
  std::vector<std::vector<double>> seen;
  options.progress = false;
  options.report_steps = 1;
  options.on_report = [&](const TrainReport&) {
    std::erase(seen.emplace_back(scope.Get("seen").ToVector()), -1);
    return true;
  };
  const Dataset data = {{x, Counting(rows)}};
  EXPECT_EQ(Train(program, scope, Mean(x), data, options).step, CountSteps(program, data, options));
  return seen;
}

TEST(TrainBatches, EndAnEpochWithTheRowsThatAreLeft) {
  EXPECT_THAT(BatchesSeen(5, {.steps = 4, .batch_size = 2, .shuffle = false}),
              ElementsAre(ElementsAre(0, 1), ElementsAre(2, 3), ElementsAre(4), ElementsAre(0, 1)));
}

TEST(TrainBatches, HoldEachRowOnceInAnOrderOfTheEpochAndTheSeed) {
  const auto seen = BatchesSeen(20, {.epochs = 2, .batch_size = 20});
  ASSERT_EQ(seen.size(), 2);
  EXPECT_THAT(seen[0], UnorderedElementsAreArray(Counting(20).ToVector()));
  EXPECT_THAT(seen[1], UnorderedElementsAreArray(seen[0]));
  EXPECT_NE(seen[0], seen[1]);
  EXPECT_EQ(seen, BatchesSeen(20, {.epochs = 2, .batch_size = 20}));
  EXPECT_NE(seen, BatchesSeen(20, {.epochs = 2, .batch_size = 20}, 1));
}

TEST(TrainBatches, StopAtTheFirstOfEpochsAndSteps) {
  EXPECT_EQ(BatchesSeen(5, {.batch_size = 2}).size(), 3);
  EXPECT_EQ(BatchesSeen(5, {.epochs = 2, .steps = 100, .batch_size = 2}).size(), 6);
  EXPECT_EQ(BatchesSeen(5, {.epochs = INT64_MAX, .steps = 4, .batch_size = 2}).size(), 4);
  EXPECT_EQ(BatchesSeen(5, {.epochs = 0, .batch_size = 2}).size(), 0);
}

class TrainTest : public ::testing::Test {
 protected:
  TrainTest() {
    const Var x = program_.Input("x", {-1, 2});
    label_ = program_.Input("label", {-1}, DType::kInt64);
    logits_ = Linear(Dropout(Tanh(BatchNorm(Linear(x, 8))), 0.2), 2);
    loss_ = CrossEntropy(logits_, label_);
    Minimize(loss_, Adam{.learning_rate = 0.05});

    std::vector<float> points(2 * kRows);
    DrawNormal(RandomKey{}, 0, 2 * kRows, points.data());
    std::vector<int64_t> labels;
    for (int64_t row = 0; row < kRows; ++row) {
      labels.push_back(row % 7 == 0 ? -100 : points[2 * row] > points[2 * row + 1]);
    }
    data_ = {{"x", Tensor::FromVector(points, {kRows, 2})},
             {"label", Tensor::FromVector(labels, {kRows})}};
  }

  TrainResult Run(const Scope& scope, TrainOptions options) const {
    options.progress = false;
    options.batch_size = 16;
    return Train(program_, scope, loss_, data_, options);
  }

  static void ExpectSameBits(const Scope& a, const Scope& b) {
    EXPECT_EQ(a.step(), b.step());
    for (const auto& [name, value] : a.GetAll()) EXPECT_TRUE(Identical(value, b.Get(name))) << name;
  }

  static constexpr int64_t kRows = 70;
  const Program program_;
  Var label_, logits_, loss_;
  Dataset data_;
  const TemporaryFolder folder_;
  const std::string checkpoint_ = folder_ / "run/model.safetensors";
};

TEST_F(TrainTest, ValidationGivesTheValuesOfOneRunInTestMode) {
  const Var accuracy = Accuracy(logits_, label_);
  const Var right = Equal(ArgMax(logits_, 1), label_);
  const Scope scope;
  const Measures found =
      Run(scope, {.epochs = 10,
                  .validation = data_,
                  .metrics = {{"accuracy", accuracy}, {"each", right}, {"count", Sum(right)}}})
          .reports.at(9)
          .validation;
  const auto whole =
      Executor(program_.ForInference(), scope).Run(data_, {loss_, accuracy}, {.step = 0});
  EXPECT_NEAR(found.at("loss"), whole[0].item(), 1e-6);
  EXPECT_NEAR(found.at("accuracy"), whole[1].item(), 1e-6);
  EXPECT_GT(found.at("accuracy"), 0.9);
  EXPECT_NEAR(found.at("each"), whole[1].item() * 60 / kRows, 1e-6);
  EXPECT_NEAR(found.at("count"), found.at("each"), 1e-6);

  const Scope unvalidated;
  Run(unvalidated, {.epochs = 10});
  ExpectSameBits(scope, unvalidated);
}

TEST_F(TrainTest, ResumesWithinAnEpochToTheSameBits) {
  const Scope whole, resumed;
  Run(whole, {.epochs = 3});
  Run({}, {.steps = 7, .checkpoint = checkpoint_});
  program_.set_seed(5);  // The checkpoint's counts.
  resumed.Set("of another program", Tensor::Of(1));
  EXPECT_EQ(Run(resumed, {.epochs = 3, .checkpoint = checkpoint_}).step, 15);
  ExpectSameBits(whole, resumed);

  const Scope finished;
  EXPECT_EQ(Run(finished, {.epochs = 3, .checkpoint = checkpoint_}).reports.back().step, 15);
  ExpectSameBits(whole, finished);
}

TEST_F(TrainTest, LeavesACheckpointAloneThatDoesNotFit) {
  const Scope scope;
  Run(scope, {.steps = 2, .checkpoint = checkpoint_});
  const std::string saved = ReadFile(checkpoint_);
  for (Feed& feed : data_) feed.value = feed.value.Rows(0, 50);
  EXPECT_ERROR(Run({}, {.checkpoint = checkpoint_}), "epoch of 70 rows, but the data has 50");
  EXPECT_ERROR(Run({}, {.checkpoint = checkpoint_, .log = checkpoint_}), "a file of their own");
  program_.Parameter("new", {}, {});
  EXPECT_ERROR(Run({}, {.checkpoint = checkpoint_}), "Missing from the file: \"new\"");
  EXPECT_EQ(ReadFile(checkpoint_), saved);

  const Executor initialises(program_, scope);
  SaveCheckpoint(checkpoint_, scope, {{"opgrad.train", "{\"step\": -1}"}});
  EXPECT_ERROR(Run({}, {.checkpoint = checkpoint_}), "is damaged");
}

TEST_F(TrainTest, ACheckpointServesOneRunAtATime) {
  const std::string link = folder_ / "link", neighbour = folder_ / "run/other.safetensors";
  std::filesystem::create_symlink("run/model.safetensors", link);
  const auto start_others = [&](const TrainReport&) {
    EXPECT_ERROR(Run({}, {.checkpoint = checkpoint_}), "another run is training");
    EXPECT_ERROR(Run({}, {.checkpoint = link}), "another run is training");
    EXPECT_EQ(Run({}, {.steps = 1, .checkpoint = neighbour}).step, 1);
    return false;
  };
  EXPECT_EQ(Run({}, {.epochs = 2, .on_report = start_others, .checkpoint = checkpoint_}).step, 5);
  EXPECT_EQ(Run({}, {.epochs = 2, .checkpoint = link}).step, 10);
}

TEST_F(TrainTest, AReportCanEndTraining) {
  const auto before_six = [](const TrainReport& report) { return report.step < 6; };
  EXPECT_EQ(Run({}, {.epochs = 9, .report_steps = 2, .on_report = before_six}).step, 6);
}

TEST_F(TrainTest, NamesWhatIsWrongWithTheData) {
  const Dataset sound = data_;
  data_[1].value = sound[1].value.Rows(0, 9);
  EXPECT_ERROR(Run({}, {}), "70 rows for \"x\", but 9 for \"label\"");
  data_[0].value = Counting(9);
  EXPECT_ERROR(Run({}, {}), "\"x\" is float32 [-1, 2], but its data is float64 [9]");
  data_ = {sound[0], {"label", Tensor::Full({kRows}, 0.5)}};
  EXPECT_ERROR(Run({}, {}), "the data for \"label\"");
  data_ = {};
  EXPECT_ERROR(Run({}, {}), "no rows");
  data_ = sound;
  EXPECT_ERROR(Run({}, {.validation = {sound[0]}, .checkpoint = checkpoint_}), "validation");
  data_ = {sound[0]};
  EXPECT_ERROR(Run({}, {.checkpoint = checkpoint_}), "\"label\"");
  data_ = sound;
  EXPECT_FALSE(std::filesystem::exists(checkpoint_)) << "it trained before it found the fault";
  EXPECT_ERROR(Run({}, {.epochs = -1}), "epochs is -1");
  EXPECT_ERROR(Train(program_, {}, logits_, data_), "must be a float scalar");
  EXPECT_ERROR(Train(program_.ForInference(), {}, loss_, data_), "Call Minimize");
}

volatile std::sig_atomic_t signals_seen = 0;
void CountSignal(int) { signals_seen = signals_seen + 1; }

TEST_F(TrainTest, ASignalReachesTheHostOnceTheCheckpointIsSaved) {
  const auto interrupt = [](const TrainReport&) { return raise(SIGINT) == 0 && signals_seen == 0; };
  const auto before = std::signal(SIGINT, CountSignal);
  const TrainResult result =
      Run({}, {.epochs = 3, .on_report = interrupt, .checkpoint = checkpoint_});
  EXPECT_EQ(std::signal(SIGINT, SIG_IGN), CountSignal);
  EXPECT_EQ(signals_seen, 1);
  EXPECT_TRUE(result.interrupted);
  EXPECT_EQ(result.step, 6);

  signals_seen = 0;
  const Scope whole, resumed;
  LoadCheckpoint(checkpoint_, program_, resumed);
  EXPECT_EQ(resumed.step(), 6);
  EXPECT_FALSE(
      Run(resumed, {.epochs = 3, .on_report = interrupt, .checkpoint = checkpoint_}).interrupted);
  EXPECT_EQ(std::signal(SIGINT, before), SIG_IGN);
  Run(whole, {.epochs = 3});
  ExpectSameBits(whole, resumed);
}

// Row i is i. The loss is `fault` of a number that is 0 in the 14th step and 1 in the others.
void ExpectFault(Var (*fault)(const Operand&), const std::string& message, int64_t steps,
                 int64_t checkpoint_steps) {
  const Program program;
  const Var x = program.Input("x", {-1}), w = program.Parameter("w", Tensor::Of(1));
  const Var loss = Mean(fault(w * Cast(NotEqual(x, 13), DType::kFloat32)));
  Minimize(loss, Sgd{.learning_rate = 0.01});
  const Dataset data = {{x, Counting(40)}};
  const TemporaryFolder folder;
  const Scope scope, sound, saved;
  TrainOptions options{.steps = 13, .batch_size = 1, .shuffle = false, .progress = false};
  Train(program, sound, loss, data, options);

  options.steps = steps;
  options.checkpoint = folder / "model.safetensors";
  options.checkpoint_steps = checkpoint_steps;
  EXPECT_ERROR(Train(program, scope, loss, data, options), message);
  EXPECT_TRUE(Identical(scope.Get("w"), sound.Get("w")));
  LoadCheckpoint(options.checkpoint, program, saved);
  EXPECT_EQ(saved.step(), 13 / checkpoint_steps * checkpoint_steps);
  EXPECT_TRUE(std::isfinite(saved.Get("w").item()));
}

TEST(TrainFaults, AnInfiniteLossNamesItsStepAndOp) {
  ExpectFault(Log, "step 14: the loss is infinite.\nop 4 (log, made at train_test.cc", 40, 5);
}

TEST(TrainFaults, ABadGradientUnderAFiniteLossIsFoundAndNeverSaved) {
  for (const auto& [steps, checkpoint_steps] : {std::pair(40, 100), {40, 7}, {14, 5}}) {
    ExpectFault(Sqrt, "step 14: \"w\" is not finite.\nop ", steps, checkpoint_steps);
  }
}

}  // namespace
}  // namespace opgrad
