#include "opgrad/operators/train/stepper.h"

#include <algorithm>
#include <array>

#include "opgrad/framework/core/threads.h"
#include "opgrad/operators/collective/data_parallel.h"

namespace opgrad {
namespace {

ExecutorOptions ForRank(ExecutorOptions options, const Communicator& ranks) {
  if (options.threads == 0) options.threads = ranks.threads();
  // The loss of a rank with no rows is NaN, and does no harm. FiniteGuard checks instead.
  if (ranks.size() > 1) options.check_finite = false;
  return options;
}

}  // namespace

Stepper::Stepper(Mode mode, const Program& program, const Scope& scope, const VarRef& loss,
                 const Dataset& data, const TrainOptions& options) try
    : mode_(mode),
      options_(options),
      program_(mode == kTraining ? program.Clone() : program.ForInference()),
      meter_(program_, loss, options.metrics),
      batches_(program_, data),
      // Validation leaves the step alone, so that it has no effect on training.
      run_options_(mode == kTraining ? RunOptions{.updates = options.updates}
                                     : RunOptions{.step = 0}),
      executor_options_(ForRank(options.executor, ranks_)),
      executor_(mode == kTraining && ranks_.size() > 1 ? DataParallel(program_) : program_, scope,
                executor_options_),
      numbers_(meter_.size() + 3) {
  batches_.RequireFit(options.batch_size, ranks_.size());
  if (options.prepare) options.prepare(executor_);
  // Planning finds a missing input now, before any file is written or an epoch is spent.
  int64_t rows = 0;
  std::vector<PlannedFeed> planned;
  for (const Feed& feed : PartAt({}, rows)) planned.emplace_back(feed.var, feed.value);
  executor_.DescribePlan(planned, meter_.fetches(), run_options_);
} catch (...) {
  if (mode == kValidation) RethrowAt("validation");
}

const std::vector<Feed>& Stepper::PartAt(const Position& position, int64_t& rows) {
  if (mode_ == kTraining && options_.shuffle && shuffled_epoch_ != position.epoch) {
    shuffled_epoch_ = position.epoch;
    batches_.Shuffle(RandomKey{2, program_.seed()}.Fold(position.epoch));
  }
  const int64_t count = std::min(options_.batch_size, batches_.rows() - position.row);
  const int64_t begin = position.row + PartBegin(count, ranks_.size(), ranks_.rank());
  rows = position.row + PartBegin(count, ranks_.size(), ranks_.rank() + 1) - begin;
  const ThreadLimit limit(executor_options_.threads);
  return batches_.Take(begin, begin + rows);
}

double Stepper::Step(Position& position, WeightedSums& sums, Wishes& wishes) {
  int64_t rows = 0;
  try {
    executor_.RunInto(PartAt(position, rows), meter_.fetches(), run_options_);
  } catch (...) {
    RethrowAt(StrCat(mode_ == kTraining ? "step " : "validation batch ", position.step + 1));
  }
  meter_.Read(rows, numbers_.data());
  if (ranks_.size() > 1) {
    double* votes = numbers_.data() + meter_.size();
    std::ranges::copy(std::array{wishes.stop, wishes.save, wishes.snapshot}, votes);
    ranks_.Sum(Tensor::Borrow(numbers_.data(), {std::ssize(numbers_)}));
    wishes = {votes[0] > 0, votes[1] > 0, votes[2] > 0};
  }
  meter_.AddTo(sums, numbers_.data());

  ++position.step;
  position.row += std::min(options_.batch_size, batches_.rows() - position.row);
  if (position.row == batches_.rows()) position = {position.step, position.epoch + 1, 0};
  return Meter::Loss(numbers_.data());
}

std::string Stepper::Examine(const Position& position) try {
  int64_t rows = 0;
  const std::vector<Feed>& feeds = PartAt(position, rows);
  if (rows == 0) return "";
  // The other ranks would not follow this one through a run that fails.
  const UseCommunicator alone(Alone());
  ExecutorOptions checking = executor_options_;
  checking.check_finite = true;
  Executor executor(program_, executor_.scope(), checking);
  if (options_.prepare) options_.prepare(executor);
  executor.RunInto(feeds, {meter_.fetches()[0]}, run_options_);
  return "";
} catch (const Error& error) {
  return error.what();
}

}  // namespace opgrad
