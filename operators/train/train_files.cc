#include "opgrad/operators/train/train_files.h"

#include <filesystem>
#include <fstream>

#include "opgrad/framework/graph/graph.h"
#include "opgrad/framework/io/checkpoint.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/runtime/scope_state.h"

namespace opgrad {
namespace {

namespace fs = std::filesystem;

constexpr char kHistoryKey[] = "opgrad.train";

void MakeFolderFor(const std::string& path) {
  std::error_code left_to_the_write;
  fs::create_directories(fs::path(path).parent_path(), left_to_the_write);
}

// A file that cannot be looked at counts, so that it is not taken for a fresh start.
bool Exists(const std::string& path) {
  std::error_code error;
  return fs::exists(path, error) || error;
}

bool SameFile(const std::string& a, const std::string& b) {
  std::error_code ignored;
  return !a.empty() && !b.empty() && !fs::is_other(a, ignored) &&
         fs::absolute(a, ignored).lexically_normal() == fs::absolute(b, ignored).lexically_normal();
}

}  // namespace

TrainFiles::TrainFiles(const Program& program, const Scope& scope, const VarRef& loss,
                       const TrainOptions& options)
    : program_(program), scope_(scope) {
  if (World().rank() != 0) return;
  checkpoint_ = options.checkpoint;
  log_ = options.log;
  curve_ = options.curve;
  OPGRAD_REQUIRE(
      !SameFile(checkpoint_, log_) && !SameFile(checkpoint_, curve_) && !SameFile(log_, curve_),
      "the checkpoint, the log and the curve each need a file of their own.");
  if (!checkpoint_.empty()) {
    MakeFolderFor(checkpoint_);
    checkpoint_lock_.emplace(checkpoint_);
  }
  // Without the number of a default name, such as "cross_entropy@12".
  const std::string name = loss.In(program).name();
  const size_t at = name.find_last_not_of("0123456789");
  loss_name_ = at != std::string::npos && name[at] == '@' ? name.substr(0, at) : name;
}

std::optional<History> TrainFiles::Resume() const {
  std::string text;
  if (!checkpoint_.empty() && Exists(checkpoint_)) {
    const Metadata metadata = LoadCheckpoint(checkpoint_, program_, scope_);
    // One that SaveCheckpoint alone wrote has state to start from, but no position.
    if (metadata.contains(kHistoryKey)) text = metadata.at(kHistoryKey);
  }
  text = BroadcastText(World(), text);
  if (text.empty()) return std::nullopt;
  try {
    return ParseHistory(text);
  } catch (...) {
    RethrowAt("cannot resume from " + Quoted(checkpoint_));
  }
}

void TrainFiles::StartLog(int64_t step) const {
  if (log_.empty()) return;
  MakeFolderFor(log_);
  std::error_code ignored;
  const bool continues =
      step > 0 && fs::is_regular_file(log_, ignored) && !log_.starts_with("/dev/");
  WriteFile(log_, LogUpTo(continues ? ReadFile(log_) : "", step));
}

void TrainFiles::Log(const TrainReport& report) const {
  if (log_.empty()) return;
  std::ofstream file(log_, std::ios::app | std::ios::binary);
  OPGRAD_REQUIRE(file << ToLogLine(report) << std::flush, "cannot write ", Quoted(log_), ": ",
                 std::generic_category().message(errno), ".");
}

void TrainFiles::SaveCheckpoint(const History& history) const {
  if (checkpoint_.empty()) return;
  MakeFolderFor(checkpoint_);
  // The scope may hold other programs' state too, which this one could not load.
  const ScopeLock lock(scope_.state(), ScopeLock::kRead);
  const Scope own;
  own.set_step(scope_.step());
  for (const VarNode& var : program_.graph().vars) {
    if (var.kind != VarNode::kState) continue;
    own.state().values[var.name] = scope_.state().values.at(var.name);
  }
  opgrad::SaveCheckpoint(checkpoint_, own, {{kHistoryKey, ToString(history)}});
}

void TrainFiles::SaveCurve(const History& history) const {
  if (curve_.empty()) return;
  MakeFolderFor(curve_);
  WriteFile(curve_, DrawLossCurve(loss_name_, history.training_loss, history.validation_loss));
}

}  // namespace opgrad
