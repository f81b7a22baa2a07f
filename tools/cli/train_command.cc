#include <algorithm>
#include <cmath>
#include <cstdlib>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/io/checkpoint.h"
#include "opgrad/framework/io/program_file.h"
#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/train/batches.h"
#include "opgrad/tools/cli/call_argument.h"
#include "opgrad/tools/cli/objective_argument.h"
#include "opgrad/tools/cli/optimizer_argument.h"

DECLARE_string(loss);
DECLARE_uint64(seed);
DEFINE_string(data, "", "The training data: NAME=FILE entries, or a file of named arrays.");
DEFINE_string(validation, "", "As --data, or the share of the training data to hold out.");
DEFINE_string(metrics, "", "Variables or operators, such as accuracy, to report beside the loss.");
DEFINE_string(optimizer, "adam", "sgd, momentum, adagrad, rmsprop, adam or 'adamw(beta1=0.8)'.");
DEFINE_string(learning_rate, "", "By default, the optimizer's own.");
DEFINE_string(schedule, "constant", "Of the learning rate: constant, or cosine down to 0.");
DEFINE_int64(warm_up, 0, "Steps over which the learning rate rises at first.");
DEFINE_double(max_gradient_norm, 0, "Clips the gradients to this norm; 0 does not.");
DEFINE_int64(epochs, 1, "Passes over the data, counted from the very start.");
DEFINE_int64(steps, 0, "Ends after this many steps. Given alone, it replaces --epochs.");
DEFINE_int64(batch_size, 128, "Rows a step. run takes all rows at once unless this is given.");
DEFINE_bool(shuffle, true, "--shuffle=false keeps the rows in order.");
DEFINE_string(checkpoint, "",
              "The file of the trained state. If it exists, train resumes from it.");
DEFINE_double(checkpoint_seconds, 60, "Seconds between checkpoints; 0 for no such limit.");
DEFINE_int64(checkpoint_steps, 0, "Steps between checkpoints; 0 for no such limit.");
DEFINE_string(init, "", "A file of initial values for some or all of the program's state.");
DEFINE_int64(report_steps, 0, "Steps between reports; 0 for one an epoch.");
DEFINE_string(log, "", "A file that gets a line of JSON for each report.");
DEFINE_string(curve, "", "An SVG file for the loss curve.");
DEFINE_bool(progress, true, "--progress=false prints nothing.");

namespace opgrad::cli {
namespace {

std::optional<double> AsNumber(const std::string& text) {
  char* end = nullptr;
  const double number = std::strtod(text.c_str(), &end);
  return text.empty() || *end != '\0' ? std::nullopt : std::optional(number);
}

// Rows are drawn, since files are often sorted, and always the same ones.
Dataset HoldOut(const Program& program, Dataset& data, double share) {
  Batches all(program, data);
  const double count = std::round(share * all.rows());
  OPGRAD_REQUIRE(count >= 1 && count < all.rows(), "--validation=", FLAGS_validation,
                 " must be a share that leaves some of the ", all.rows(), " rows on each side.");
  all.Shuffle({});
  Dataset held = all.Take(0, static_cast<int64_t>(count));
  for (Feed& feed : held) feed.value = feed.value.Clone();
  data = all.Take(static_cast<int64_t>(count), all.rows());
  return held;
}

LearningRate Scheduled(LearningRate rate, int64_t steps) {
  if (FlagIsGiven("learning_rate")) {
    const std::optional<double> number = AsNumber(FLAGS_learning_rate);
    OPGRAD_REQUIRE(number, "--learning_rate is ", Quoted(FLAGS_learning_rate), ", not a number.");
    rate = *number;
  }
  OPGRAD_REQUIRE(FLAGS_warm_up >= 0, "--warm_up must not be negative.");
  if (FLAGS_schedule == "cosine") {
    rate = CosineDecay(rate, std::max<int64_t>(steps - FLAGS_warm_up, 1));
  } else {
    OPGRAD_REQUIRE(FLAGS_schedule == "constant", "--schedule is ", Quoted(FLAGS_schedule),
                   "; it must be constant or cosine.");
  }
  return FLAGS_warm_up > 0 ? WarmUp(FLAGS_warm_up, rate) : rate;
}

void AddOptimizer(const Var& loss, int64_t steps) {
  const Graph& graph = loss.graph();
  const auto trains = [&](const Update& update) { return graph.vars[update.state].trainable; };
  if (std::ranges::any_of(graph.updates, trains)) {
    for (const char* flag :
         {"optimizer", "learning_rate", "schedule", "warm_up", "max_gradient_norm"}) {
      OPGRAD_REQUIRE(!FlagIsGiven(flag), "the program has its own optimizer, so --", flag,
                     " would have no effect.");
    }
    return;
  }
  OptimizerOptions options;
  if (FLAGS_max_gradient_norm != 0) options.max_gradient_norm = FLAGS_max_gradient_norm;
  const auto schedule = [&](const LearningRate& rate) { return Scheduled(rate, steps); };
  Minimize(Operand(loss, CommandLine()), ParseOptimizer(FLAGS_optimizer, schedule), options);
}

TrainOptions OptionsFromFlags() {
  TrainOptions options{.batch_size = FLAGS_batch_size,
                       .shuffle = FLAGS_shuffle,
                       .report_steps = FLAGS_report_steps,
                       .checkpoint = FLAGS_checkpoint,
                       .checkpoint_seconds = FLAGS_checkpoint_seconds,
                       .checkpoint_steps = FLAGS_checkpoint_steps,
                       .log = FLAGS_log,
                       .curve = FLAGS_curve,
                       .progress = FLAGS_progress,
                       .executor = ExecutorFlags()};
  if (FlagIsGiven("epochs")) options.epochs = FLAGS_epochs;
  if (FlagIsGiven("steps")) options.steps = FLAGS_steps;
  return options;
}

Var ReadObjective(Objectives& objectives, std::string_view flag, const std::string& text) try {
  return objectives.Read(text);
} catch (...) {
  RethrowAt(StrCat("--", flag));
}

int RunTrain(const Invocation& invocation) {
  OPGRAD_REQUIRE(!invocation.arguments.empty(), "PROGRAM is missing. See --help.");
  const Program program = LoadProgram(invocation.arguments[0]);
  if (FlagIsGiven("seed")) program.set_seed(FLAGS_seed);
  OPGRAD_REQUIRE(!FLAGS_loss.empty() || program.Has("loss"),
                 "say what to minimise, with --loss=VARIABLE or as in --loss=cross_entropy.");
  OPGRAD_REQUIRE(FlagIsGiven("checkpoint"),
                 "say where the trained state goes, with --checkpoint=FILE. --checkpoint= keeps "
                 "nothing.");
  std::vector<std::string> entries = SplitOutsideBrackets(FLAGS_data);
  entries.insert(entries.end(), invocation.arguments.begin() + 1, invocation.arguments.end());
  OPGRAD_REQUIRE(!entries.empty(), "the data is missing. Give NAME=FILE for each array.");
  const std::vector<NamedArray> arrays = ReadArrays(entries);

  TrainOptions options = OptionsFromFlags();
  Objectives objectives(program, arrays);
  const Var loss = ReadObjective(objectives, "loss", FLAGS_loss.empty() ? "loss" : FLAGS_loss);
  for (const std::string& text : SplitOutsideBrackets(FLAGS_metrics)) {
    const std::string name = program.Has(text) ? text : ParseCall(text).name;
    options.metrics.emplace(options.metrics.contains(name) ? text : name,
                            ReadObjective(objectives, "metrics", text));
  }
  Dataset data = ToFeeds(program, arrays);
  const std::optional<double> share = AsNumber(FLAGS_validation);
  options.validation = share ? HoldOut(program, data, *share)
                             : ToFeeds(program, ReadArrays(SplitOutsideBrackets(FLAGS_validation)));
  OPGRAD_REQUIRE(FLAGS_validation.empty() || !options.validation.empty(),
                 "--validation holds no array.");

  // Before the optimizer is added, so that its moments start afresh.
  const Scope scope;
  if (!FLAGS_init.empty() && World().rank() == 0) {
    LoadCheckpoint(FLAGS_init, program, scope, {.allow_missing = true, .allow_extra = true});
  }
  AddOptimizer(loss, CountSteps(program, data, options));
  constexpr int kInterrupted = 130;
  return Train(program, scope, loss, data, options).interrupted ? kInterrupted : 0;
}

const CommandRegistration kTrain({
    .name = "train",
    .arguments = "PROGRAM [NAME=FILE | FILE.npz]... --loss=LOSS --checkpoint=FILE",
    .summary = "Trains a program on arrays from files, or resumes, also under mpirun.",
    .example =
        "opgrad train model.pbtxt x=x.npy label=y.npy --loss=cross_entropy "
        "--metrics=accuracy \\\n    --validation=0.1 --epochs=5 --checkpoint=model.safetensors",
    .flags = {"data",
              "validation",
              "loss",
              "metrics",
              "optimizer",
              "learning_rate",
              "schedule",
              "warm_up",
              "max_gradient_norm",
              "epochs",
              "steps",
              "batch_size",
              "shuffle",
              "seed",
              "checkpoint",
              "checkpoint_seconds",
              "checkpoint_steps",
              "init",
              "report_steps",
              "log",
              "curve",
              "progress",
              "check_finite",
              "backend",
              "threads"},
    .run = RunTrain,
});

}  // namespace
}  // namespace opgrad::cli
