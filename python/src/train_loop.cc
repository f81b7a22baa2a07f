#include <nanobind/stl/map.h>

#include "opgrad/operators/collective/communicator.h"
#include "opgrad/operators/collective/data_parallel.h"
#include "opgrad/operators/train/history.h"
#include "opgrad/operators/train/train.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/feeds.h"
#include "opgrad/python/src/named_arrays.h"
#include "opgrad/python/src/paths.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;
using Count = std::optional<int64_t>;
using OptionalPath = std::optional<PathLike>;

OPGRAD_PYTHON_TYPE(VarOrName, "Var | str");
OPGRAD_PYTHON_TYPE(Metrics, "collections.abc.Mapping[str, Var | str]");
OPGRAD_PYTHON_TYPE(OnReport, "collections.abc.Callable[[TrainReport], bool | None]");

// A copy that training has to itself, so that a callback or another thread may add to the original.
class OwnProgram {
 public:
  explicit OwnProgram(const Program& program) {
    const Reading reading(program);
    program_ = program.Clone();
  }

  const Program& get() const { return program_; }
  Var Find(nb::handle key) const { return ToVarRef(key).In(program_); }

  Dataset ToDataset(nb::handle arrays, std::string_view argument = "data") {
    OPGRAD_REQUIRE(nb::hasattr(arrays, "keys"), argument,
                   " must be a dict with the rows of each input, not ", KindOf(arrays), ".");
    Dataset data;
    for (const auto& [key, value] : ToDict(arrays)) {
      data.push_back({Find(key), ToFeed(program_, key, value, owners_).value});
    }
    return data;
  }

 private:
  Program program_;
  std::vector<nb::object> owners_;
};

std::string ToPathOrEmpty(const OptionalPath& path) { return path ? ToPath(*path) : ""; }

TrainResult TrainFromPython(const Program& program, const Scope& scope, const VarOrName& loss,
                            const Feeds& data, Count epochs, Count steps, int64_t batch_size,
                            bool shuffle, const std::optional<Feeds>& validation,
                            const std::optional<Metrics>& metrics, int64_t report_steps,
                            const std::optional<OnReport>& on_report,
                            const OptionalPath& checkpoint, double checkpoint_seconds,
                            int64_t checkpoint_steps, const OptionalPath& log,
                            const OptionalPath& curve, bool progress, bool data_parallel,
                            const std::optional<std::vector<std::string>>& updates,
                            std::string_view backend, int threads, bool check_finite) {
  OwnProgram own(program);
  TrainOptions options{
      .epochs = epochs,
      .steps = steps,
      .batch_size = batch_size,
      .shuffle = shuffle,
      .validation = validation ? own.ToDataset(*validation, "validation") : Dataset(),
      .report_steps = report_steps,
      .checkpoint = ToPathOrEmpty(checkpoint),
      .checkpoint_seconds = checkpoint_seconds,
      .checkpoint_steps = checkpoint_steps,
      .log = ToPathOrEmpty(log),
      .curve = ToPathOrEmpty(curve),
      .progress = progress,
      .data_parallel = data_parallel,
      .updates = updates,
      .executor = {ParseBackend(backend), threads, check_finite}};
  OPGRAD_REQUIRE(!metrics || nb::hasattr(*metrics, "keys"),
                 "metrics must be a dict from names to variables, not ", KindOf(*metrics), ".");
  for (const auto& [name, metric] : metrics ? ToDict(*metrics) : nb::dict()) {
    options.metrics.emplace(nb::str(name).c_str(), own.Find(metric));
  }
  if (on_report) {
    OPGRAD_REQUIRE(PyCallable_Check(on_report->ptr()), "on_report must be a function, not ",
                   KindOf(*on_report), ".");
    options.on_report = [&](const TrainReport& report) {
      const nb::gil_scoped_acquire gil;
      const nb::object answer = CallBack(*on_report, nb::cast(report, nb::rv_policy::copy));
      return answer.is_none() || static_cast<bool>(nb::bool_(answer));
    };
  }
  const Var scalar = own.Find(loss);
  const Dataset rows = own.ToDataset(data);
  TrainResult result = ReleasingGil([&] { return Train(own.get(), scope, scalar, rows, options); });
  if (PyErr_CheckSignals() != 0) throw nb::python_error();
  return result;
}

void BindResults(nb::module_& module) {
  nb::class_<TrainReport>(module, "TrainReport", "Where training stood after some step.")
      .def_ro("step", &TrainReport::step)
      .def_ro("epoch", &TrainReport::epoch, "The passes over the data that have been made.")
      .def_ro("seconds", &TrainReport::seconds, "Since training began, over all its runs.")
      .def_ro("rows_per_second", &TrainReport::rows_per_second)
      .def_ro("training", &TrainReport::training,
              "The mean of \"loss\" and of each metric since the last report.")
      .def_ro("validation", &TrainReport::validation, "The same on the validation data.")
      .def("__repr__", [](const TrainReport& self) {
        const std::string line = ToLogLine(self);
        return StrCat("TrainReport(", line.substr(0, line.size() - 1), ")");
      });
  nb::class_<TrainResult>(module, "TrainResult", "What `train` returns.")
      .def_ro("step", &TrainResult::step)
      .def_ro("reports", &TrainResult::reports, "Also those of the runs that this one resumed.")
      .def_ro("interrupted", &TrainResult::interrupted);
}

void BindRanks(nb::module_& module) {
  module.def(
      "world_rank", [] { return World().rank(); },
      "Which of the processes that mpirun started this is; otherwise 0.");
  module.def(
      "world_size", [] { return World().size(); },
      "How many processes mpirun started; otherwise 1.");
  module.def(
      "world_threads", [] { return World().threads(); },
      "This rank's share of its machine's cores, for an Executor's `threads`.");
  module.def(
      "data_parallel",
      [](const Program& program, int64_t bucket_bytes) {
        const Reading reading(program);
        return DataParallel(program, bucket_bytes);
      },
      "program"_a, nb::kw_only(), "bucket_bytes"_a = 0,
      "A copy for ranks that are each fed a part of the batch, and make the step of the whole.");
  module.def(
      "synchronize_ranks",
      [](const Program& program, const Scope& scope) {
        const Editing editing(program);
        ReleasingGil([&] { SynchronizeRanks(program, scope); });
      },
      "program"_a, "scope"_a,
      "Checks that all ranks have the same program, and gives them rank 0's seed and state.");
}

}  // namespace

void BindTrainLoop(nb::module_& module) {
  BindResults(module);
  BindRanks(module);
  const TrainOptions usual;
  module.def("train", &TrainFromPython, "program"_a, "scope"_a, "loss"_a, "data"_a, nb::kw_only(),
             "epochs"_a = nb::none(), "steps"_a = nb::none(), "batch_size"_a = usual.batch_size,
             "shuffle"_a = usual.shuffle, "validation"_a = nb::none(), "metrics"_a = nb::none(),
             "report_steps"_a = usual.report_steps, "on_report"_a = nb::none(),
             "checkpoint"_a = nb::none(), "checkpoint_seconds"_a = usual.checkpoint_seconds,
             "checkpoint_steps"_a = usual.checkpoint_steps, "log"_a = nb::none(),
             "curve"_a = nb::none(), "progress"_a = usual.progress,
             "data_parallel"_a = usual.data_parallel, "updates"_a = nb::none(), "backend"_a = "cpu",
             "threads"_a = 0, "check_finite"_a = false,
             "Runs the program's updates on batches of `data`, which maps each input to all its "
             "rows, without the GIL. It resumes if `checkpoint` exists. Ctrl-C saves it, and then "
             "raises KeyboardInterrupt. `on_report` ends training by returning False.");
  module.def(
      "count_steps",
      [](const Program& program, const Feeds& data, int64_t epochs, int64_t batch_size) {
        OwnProgram own(program);
        return CountSteps(own.get(), own.ToDataset(data),
                          {.epochs = epochs, .batch_size = batch_size});
      },
      "program"_a, "data"_a, nb::kw_only(), "epochs"_a = 1, "batch_size"_a = usual.batch_size,
      "How many steps `train` makes, for a schedule of the learning rate.");
}

}  // namespace opgrad::python
