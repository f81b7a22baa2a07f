#include "opgrad/operators/train/train.h"

#include <algorithm>
#include <cmath>

#include "opgrad/operators/collective/data_parallel.h"
#include "opgrad/operators/train/finite_guard.h"
#include "opgrad/operators/train/held_signals.h"
#include "opgrad/operators/train/progress.h"
#include "opgrad/operators/train/stopwatch.h"
#include "opgrad/operators/train/train_files.h"

namespace opgrad {
namespace {

// Time between snapshots, as a multiple of what one takes.
constexpr double kSnapshotSpacing = 500;

void CheckOptions(const TrainOptions& options) {
  OPGRAD_REQUIRE(options.batch_size > 0, "batch_size is ", options.batch_size,
                 "; it must be at least 1.");
  const std::pair<const char*, double> amounts[] = {
      {"epochs", options.epochs.value_or(0)},
      {"steps", options.steps.value_or(0)},
      {"report_steps", options.report_steps},
      {"checkpoint_seconds", options.checkpoint_seconds},
      {"checkpoint_steps", options.checkpoint_steps}};
  for (const auto& [name, amount] : amounts) {
    OPGRAD_REQUIRE(amount >= 0, name, " is ", amount, "; it must not be negative.");
  }
}

int64_t LastStep(const Position& now, int64_t rows, const TrainOptions& options) {
  const int64_t most = options.steps.value_or(INT64_MAX);
  if (options.steps && !options.epochs) return most;
  const auto batches = [&](int64_t count) { return (count - 1) / options.batch_size + 1; };
  const int64_t epochs = options.epochs.value_or(1) - now.epoch;
  if (epochs <= 0) return std::min(now.step, most);
  const int64_t begun = now.step + batches(rows - now.row);
  if (epochs - 1 > (most - begun) / batches(rows)) return most;
  return std::min(begun + (epochs - 1) * batches(rows), most);
}

// All that decides which collective calls a rank makes.
std::string SettingsOf(const Program& program, const VarRef& loss, const TrainOptions& options) {
  std::string text = ToString(std::vector<int64_t>{
      options.epochs.value_or(-1), options.steps.value_or(-1), options.batch_size, options.shuffle,
      options.report_steps, options.checkpoint_steps, options.validation.empty(),
      options.executor.check_finite, static_cast<int64_t>(options.executor.backend),
      loss.In(program).id()});
  for (const auto& [name, metric] : options.metrics) {
    text += StrCat(Quoted(name), metric.In(program).id());
  }
  return text + Join(options.updates.value_or(program.update_names()));
}

History StartingHistory(const std::optional<History>& resumed, int64_t rows, uint64_t seed) {
  History history = resumed.value_or(History());
  OPGRAD_REQUIRE(history.position.row == 0 || history.rows == rows,
                 "the checkpoint stopped within an epoch of ", history.rows,
                 " rows, but the data has ", rows,
                 ". To train on other data, load it as initial values and name a new checkpoint.");
  history.rows = rows;
  history.seed = seed;
  return history;
}

// Every rank runs it in step. What depends on a clock or a signal is first agreed on, as a wish.
class Trainer {
 public:
  Trainer(const Program& program, const Scope& scope, const VarRef& loss, const Dataset& data,
          const TrainOptions& options, const TrainFiles& files,
          const std::optional<History>& resumed)
      : options_(options),
        files_(files),
        training_(Stepper::kTraining, program, scope, loss, data, options),
        guard_(program, scope, training_, options.executor.check_finite),
        history_(StartingHistory(resumed, training_.batches().rows(), program.seed())),
        resumed_(resumed.has_value()),
        earlier_seconds_(history_.seconds),
        last_step_(LastStep(history_.position, history_.rows, options)),
        progress_(options.progress && ranks_.rank() == 0, step(), last_step_) {
    if (!options.validation.empty()) {
      validation_.emplace(Stepper::kValidation, program, scope, loss, options.validation, options);
    }
    if (ranks_.size() == 1) return;
    RequireAgreement(ranks_, "settings", SettingsOf(program, loss, options));
    RequireAgreement(ranks_, "data",
                     training_.batches().Fingerprint() +
                         (validation_ ? validation_->batches().Fingerprint() : ""));
  }

  TrainResult Run() {
    if (resumed_) {
      progress_.Print(StrCat(Quoted(options_.checkpoint), " is at step ", step(),
                             step() < last_step_ ? "; resuming." : ", so training is complete."));
    }
    files_.StartLog(step());
    Save();  // Now, so that a path that cannot be written costs no training.
    while (!interrupted_) {
      if (ReportIsDue() && !Report()) break;
      if (step() >= last_step_) break;
      if (wishes_.save) Save();
      if (wishes_.snapshot) Snapshot();
      Step();
    }
    Save();
    if (interrupted_) {
      progress_.Print(StrCat("Interrupted after step ", step(),
                             options_.checkpoint.empty()
                                 ? "."
                                 : ", which is saved in " + Quoted(options_.checkpoint) + "."));
    }
    AnyRank(false);  // mpirun kills rank 0 if another ends by a signal, so they wait for its files.
    return {step(), std::move(history_.reports), interrupted_};
  }

 private:
  int64_t step() const { return history_.position.step; }
  bool AnyRank(bool wish) { return std::ranges::max(GatherIntegers(ranks_, wish ? 1 : 0)) > 0; }
  bool IsMultiple(int64_t steps) const { return steps > 0 && step() % steps == 0; }

  void Step() {
    const double start = now_;
    wishes_ = {HeldSignals::arrived(), now_ >= next_save_, now_ >= next_snapshot_};
    const int64_t rows = std::min(options_.batch_size, history_.rows - history_.position.row);
    const double loss = training_.Step(history_.position, history_.unreported, wishes_);
    if (!std::isfinite(loss)) {
      files_.SaveCurve(history_);
      guard_.Blame(history_.position, FaultInLoss(loss));
    }
    history_.training_loss.Add(step(), loss);
    interrupted_ = wishes_.stop;
    wishes_.save |= IsMultiple(options_.checkpoint_steps);
    wishes_.snapshot |= options_.executor.check_finite && ranks_.size() > 1;

    now_ = clock_.seconds();
    rows_ += rows;
    unreported_rows_ += rows;
    unreported_seconds_ += now_ - start;
    progress_.Update(history_, rows_, now_);
  }

  bool ReportIsDue() const {
    return !history_.unreported.empty() &&
           (step() >= last_step_ || IsMultiple(options_.report_steps) ||
            (options_.report_steps == 0 && history_.position.row == 0));
  }

  Measures Validate() {
    WeightedSums sums;
    for (Position position; position.epoch == 0 && !interrupted_;) {
      Wishes wishes{.stop = HeldSignals::arrived()};
      validation_->Step(position, sums, wishes);
      interrupted_ = wishes.stop;
    }
    return Means(sums);
  }

  // Returns whether to go on. If it is interrupted, the run that resumes makes the report.
  bool Report() {
    const Position& at = history_.position;
    TrainReport report{
        .step = at.step,
        .epoch = at.epoch + static_cast<double>(at.row) / history_.rows,
        .rows_per_second = unreported_rows_ == 0 ? 0 : unreported_rows_ / unreported_seconds_,
        .training = Means(history_.unreported),
        .validation = validation_ ? Validate() : Measures()};
    if (interrupted_) return false;
    now_ = clock_.seconds();
    report.seconds = earlier_seconds_ + now_;
    if (validation_) history_.validation_loss.Add(at.step, report.validation.at(kLossName));
    history_.reports.push_back(report);
    history_.unreported.clear();
    unreported_rows_ = 0;
    unreported_seconds_ = 0;
    files_.Log(report);
    progress_.Print(report, now_);

    if (!AnyRank(static_cast<bool>(options_.on_report))) return true;
    // The call may save the state, which must be finite, or change it, and then no step before it
    // can be repeated.
    Snapshot();
    const bool goes_on = !options_.on_report || options_.on_report(report);
    Snapshot();
    return !AnyRank(!goes_on);
  }

  void Snapshot() {
    const Stopwatch cost;
    guard_.Approve(history_.position);
    now_ = clock_.seconds();
    next_snapshot_ = now_ + kSnapshotSpacing * cost.seconds();
    wishes_.snapshot = false;
  }

  void Save() {
    Snapshot();
    history_.seconds = earlier_seconds_ + now_;
    files_.SaveCheckpoint(history_);
    files_.SaveCurve(history_);
    now_ = clock_.seconds();
    const bool timed = options_.checkpoint_seconds > 0 && ranks_.rank() == 0;
    next_save_ = timed ? now_ + options_.checkpoint_seconds : INFINITY;
  }

  const TrainOptions& options_;
  const TrainFiles& files_;
  Communicator& ranks_ = World();
  Stepper training_;
  std::optional<Stepper> validation_;
  FiniteGuard guard_;
  History history_;
  const bool resumed_;
  const double earlier_seconds_;
  const int64_t last_step_;
  Progress progress_;

  Wishes wishes_;
  bool interrupted_ = false;
  const Stopwatch clock_;
  double now_ = 0, next_save_ = 0, next_snapshot_ = 0, unreported_seconds_ = 0;
  int64_t rows_ = 0, unreported_rows_ = 0;
};

}  // namespace

TrainResult Train(const Program& program, const Scope& scope, const VarRef& loss,
                  const Dataset& data, const TrainOptions& options) {
  CheckOptions(options);
  OPGRAD_REQUIRE(!options.updates.value_or(program.update_names()).empty(),
                 "there is no update to train with. Call Minimize first.");
  Communicator& ranks = options.data_parallel ? World() : Alone();
  const UseCommunicator chosen(ranks);
  try {
    const Program own = program.Clone();
    const TrainFiles files(own, scope, loss, options);
    const std::optional<History> resumed = files.Resume();
    if (resumed) own.set_seed(resumed->seed);
    SynchronizeRanks(own, scope);
    const HeldSignals signals;
    return Trainer(own, scope, loss, data, options, files, resumed).Run();
  } catch (const SharedError&) {
    throw;
  } catch (const std::exception& error) {
    ranks.Abandon(error.what());
    throw;
  }
}

int64_t CountSteps(const Program& program, const Dataset& data, const TrainOptions& options) {
  CheckOptions(options);
  return LastStep({}, Batches(program, data).rows(), options);
}

}  // namespace opgrad
