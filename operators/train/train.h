// The training loop. docs/training.md is its manual.

#pragma once

#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "opgrad/framework/runtime/executor.h"

namespace opgrad {

// All rows of each input, as if for one large run. An input whose first size is -1 is cut into
// batches; any other is fed whole to each step. Values are converted to their input's dtype.
using Dataset = std::vector<Feed>;

// The mean of "loss" and of each metric. One that sums over the batch is given per row.
using Measures = std::map<std::string, double>;

struct TrainReport {
  int64_t step = 0;    // How many steps have been made,
  double epoch = 0;    // and how many passes over the data.
  double seconds = 0;  // Since training began, over all its runs.
  double rows_per_second = 0;
  Measures training;    // Over the steps since the last report.
  Measures validation;  // Empty without validation data.
};

struct TrainOptions {
  // Training ends at the first of these, counted from its very start. With neither, after one
  // epoch.
  std::optional<int64_t> epochs;
  std::optional<int64_t> steps;

  // Of all ranks together. An epoch's last batch has the rows that are left.
  int64_t batch_size = 128;

  // Gives each epoch an order of its own, which follows from the program's seed.
  bool shuffle = true;

  // Evaluated in test mode for each report.
  Dataset validation;

  // Variables to report beside the loss. Of one that is not a scalar, the mean.
  std::map<std::string, VarRef> metrics;

  // Steps between reports. 0 reports after each epoch. The last step always has one.
  int64_t report_steps = 0;

  // Called on every rank with each report. It may use the scope. Returning false ends training.
  std::function<bool(const TrainReport&)> on_report;

  // A safetensors file. If it exists, training resumes from it, with its seed. It is written at the
  // start, at the end, on Ctrl-C, and whenever one of the two intervals has passed; 0 turns an
  // interval off. It is an Error if another run of this machine is using it.
  std::string checkpoint;
  double checkpoint_seconds = 60;
  int64_t checkpoint_steps = 0;

  std::string log;    // A file that gets a line of JSON for each report.
  std::string curve;  // An SVG file of the loss over the steps.

  // Prints reports on standard error, with a progress bar if that is a terminal.
  bool progress = true;

  // Whether the ranks of an MPI job train one model together. If not, each trains its own.
  bool data_parallel = true;

  // The names of the updates that each step applies. By default, all.
  std::optional<std::vector<std::string>> updates;

  ExecutorOptions executor;

  // Called with each executor before its first run, to Bind the host's objects.
  std::function<void(Executor&)> prepare;
};

struct TrainResult {
  int64_t step = 0;

  // All of this run's, after the last thousand of the runs that it resumed.
  std::vector<TrainReport> reports;

  bool interrupted = false;
};

// Runs the program's updates, such as those of Minimize, on batches of `data`. The program is left
// unchanged, and the data must not change meanwhile. With the same thread and rank counts, a
// resumed run ends with the same bits as an unbroken one.
//
// SIGINT and SIGTERM are held back until the step has ended and the checkpoint is saved. They then
// reach the host's own handler, or by default end the process.
//
// If the loss or the state is not finite, it throws an Error that names the step and the op at
// fault. The scope then holds the state from before that step, and the checkpoint a finite one.
TrainResult Train(const Program& program, const Scope& scope, const VarRef& loss,
                  const Dataset& data, const TrainOptions& options = {});

// How many steps Train makes in all, for a schedule of the learning rate.
int64_t CountSteps(const Program& program, const Dataset& data, const TrainOptions& options);

}  // namespace opgrad
