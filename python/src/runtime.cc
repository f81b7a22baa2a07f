#include <chrono>
#include <mutex>

#include "opgrad/framework/runtime/executor.h"
#include "opgrad/python/src/access.h"
#include "opgrad/python/src/feeds.h"
#include "opgrad/python/src/named_arrays.h"

namespace opgrad::python {
namespace {

using nb::literals::operator""_a;
using WithoutGil = nb::call_guard<nb::gil_scoped_release>;

OPGRAD_PYTHON_TYPE(Fetches, "collections.abc.Sequence[Var | str]");
OPGRAD_PYTHON_TYPE(Results, "list[opgrad._typing.Array]");

// Lets Python's threads take turns on one executor.
class SharedExecutor {
 public:
  SharedExecutor(const Program& program, const std::optional<Scope>& scope,
                 std::string_view backend, int threads, bool check_finite)
      : program_(program),
        executor_(Make(scope.value_or(Scope()), {ParseBackend(backend), threads, check_finite})) {}

  Results Run(const std::optional<Feeds>& feeds, const Fetches& fetches,
              std::optional<std::vector<std::string>> updates, std::optional<int64_t> step) {
    const Arguments given = Convert(feeds, fetches);
    const std::vector<Tensor> tensors = InTurn(
        [&] { return executor_.Run(given.feeds, given.fetches, {std::move(updates), step}); });
    nb::list results;
    for (const Tensor& tensor : tensors) results.append(ToNumpy(tensor));
    return nb::borrow<Results>(results);
  }

  std::vector<StepTime> Profile(const std::optional<Feeds>& feeds, const Fetches& fetches,
                                std::optional<std::vector<std::string>> updates) {
    const Arguments given = Convert(feeds, fetches);
    return InTurn(
        [&] { return executor_.Profile(given.feeds, given.fetches, {std::move(updates)}); });
  }

  double Time(const std::optional<Feeds>& feeds, const Fetches& fetches, int64_t runs) {
    OPGRAD_REQUIRE(runs >= 0, "`runs` is ", runs, "; it must not be negative.");
    const Arguments given = Convert(feeds, fetches);
    return InTurn([&] {
      const auto start = std::chrono::steady_clock::now();
      for (int64_t run = 0; run < runs; ++run) executor_.Run(given.feeds, given.fetches);
      return std::chrono::duration<double>(std::chrono::steady_clock::now() - start).count();
    });
  }

  Scope scope() const { return executor_.scope(); }
  Program program() const { return program_; }
  std::string DescribeLastPlan() {
    return InTurn([&] { return executor_.DescribeLastPlan(); });
  }
  std::string DescribePlan(const std::optional<Feeds>& feeds, const Fetches& fetches,
                           std::optional<std::vector<std::string>> updates) {
    Arguments given = Convert(std::nullopt, fetches);
    std::vector<PlannedFeed> planned;
    for (const auto& [key, value] : feeds ? ToDict(*feeds) : nb::dict()) {
      if (std::vector<int64_t> shape; PyTuple_Check(value.ptr())) {
        OPGRAD_REQUIRE(nb::try_cast(value, shape), "a shape is a tuple of integers, not ",
                       nb::repr(value).c_str(), ".");
        planned.emplace_back(ToVarRef(key), Shape(shape));
      } else {
        const Feed feed = ToFeed(program_, key, value, given.owners);
        planned.emplace_back(feed.var, feed.value);
      }
    }
    return InTurn(
        [&] { return executor_.DescribePlan(planned, given.fetches, {std::move(updates)}); });
  }
  int64_t plans_made() {
    return InTurn([&] { return executor_.plans_made(); });
  }

 private:
  struct Arguments {
    std::vector<nb::object> owners;  // Of the feeds' memory.
    std::vector<Feed> feeds;
    std::vector<Fetch> fetches;
  };

  Arguments Convert(const std::optional<Feeds>& feeds, const Fetches& fetches) const {
    Arguments given;
    if (feeds) {
      const nb::dict values = ToDict(*feeds);
      given.owners.reserve(values.size());
      given.feeds.reserve(values.size());
      for (const auto& [key, value] : values) {
        given.feeds.push_back(ToFeed(program_, key, value, given.owners));
      }
    }
    OPGRAD_REQUIRE(IsList(fetches), "the fetches must be a list, not ", KindOf(fetches), ".");
    given.fetches.reserve(nb::len(fetches));
    for (nb::handle fetch : fetches) given.fetches.emplace_back(ToVarRef(fetch));
    return given;
  }

  Executor Make(const Scope& scope, const ExecutorOptions& options) const {
    const Reading reading(program_);
    return ReleasingGil([&] { return Executor(program_, scope, options); });
  }

  // The mutex is taken after the GIL is given up, and given up before the GIL is taken again.
  template <typename Work>
  std::invoke_result_t<Work> InTurn(const Work& work) {
    const Reading reading(program_);
    const nb::gil_scoped_release release;
    const std::lock_guard lock(mutex_);
    return work();
  }

  const Program program_;
  Executor executor_;
  std::mutex mutex_;
};

void SetAll(const Scope& scope, nb::handle given) {
  std::vector<nb::object> owners;
  Scope::Values values;
  for (const auto& [key, value] : ToDict(given)) {
    const std::string name = nb::str(key).c_str();
    const auto dtype = IsArray(value) ? std::nullopt : ReleasingGil([&] {
      return scope.Has(name) ? scope.Get(name).dtype() : std::optional<DType>();
    });
    const BorrowedArray array = BorrowArray(value, dtype);
    owners.push_back(array.owner);
    values[name] = array.tensor;
  }
  ReleasingGil([&] { scope.SetAll(values); });
}

void BindScope(nb::module_& module) {
  nb::class_<Scope>(module, "Scope",
                    "The values of state, by name. Reading and setting one both copy it.")
      .def(nb::init<>())
      .def("__contains__", &Scope::Has, "name"_a, WithoutGil())
      .def(
          "__iter__", [](nb::handle self) { return nb::iter(self.attr("names")()); },
          nb::sig("def __iter__(self) -> collections.abc.Iterator[str]"))
      .def("names", &Scope::Names, "prefix"_a = "", WithoutGil())
      .def(
          "__getitem__",
          [](const Scope& self, std::string_view name) {
            return ToNumpy(ReleasingGil([&] { return self.Get(name); }));
          },
          "name"_a)
      .def(
          "__setitem__",
          [](const Scope& self, const nb::str& name, const ArrayLike& value) {
            nb::dict one;
            one[name] = value;
            SetAll(self, one);
          },
          "name"_a, "value"_a)
      .def(
          "get_all",
          [](const Scope& self, std::string_view prefix) {
            return ToNumpy(ReleasingGil([&] { return self.GetAll(prefix); }));
          },
          "prefix"_a = "")
      .def(
          "set_all", [](const Scope& self, const ValuesByName& values) { SetAll(self, values); },
          "values"_a, "Sets all of them or none. State that exists keeps its dtype and shape.")
      .def("copy", &Scope::Copy, "source"_a, "target"_a, WithoutGil(),
           "Sets `<target>x` to `<source>x` for each state that starts with `source`.")
      .def_prop_rw("step", &Scope::step, &Scope::set_step,
                   "Counts the runs that have succeeded. Random ops draw from it.");
}

}  // namespace

void BindRuntime(nb::module_& module) {
  BindScope(module);
  nb::class_<StepTime>(module, "StepTime", "What one step of a plan did, and how long it took.")
      .def_ro("label", &StepTime::label, "The ops that it does, and what it writes.")
      .def_ro("place", &StepTime::place, "Where its op was made. Empty for fused ops and copies.")
      .def_ro("seconds", &StepTime::seconds)
      .def_ro("flops", &StepTime::flops, "0 unless its kernel counts them.")
      .def_ro("bytes", &StepTime::bytes, "Of its inputs and outputs.");
  nb::class_<SharedExecutor>(module, "Executor",
                             "Runs a program on a scope. Threads that share one take turns.")
      .def(nb::init<const Program&, const std::optional<Scope>&, std::string_view, int, bool>(),
           "program"_a, "scope"_a = nb::none(), nb::kw_only(), "backend"_a = "cpu", "threads"_a = 0,
           "check_finite"_a = false,
           "Initialises the state that the scope lacks. `backend` is \"cpu\" or \"reference\", and "
           "0 threads takes OpenMP's setting. With `check_finite`, a run that NaN or infinity "
           "would spoil raises an Error that names the op where it began.")
      .def("run", &SharedExecutor::Run, "feeds"_a = nb::none(), "fetches"_a = nb::tuple(),
           nb::kw_only(), "updates"_a = nb::none(), "step"_a = nb::none(),
           "Computes the fetches and applies the named updates, by default all, without the GIL. "
           "`step` draws random numbers as at that step. If it raises, no state has changed.")
      .def("profile", &SharedExecutor::Profile, "feeds"_a = nb::none(), "fetches"_a = nb::tuple(),
           nb::kw_only(), "updates"_a = nb::none(),
           "Runs once, and returns the time of each step in place of the fetches.")
      .def("time", &SharedExecutor::Time, "feeds"_a = nb::none(), "fetches"_a = nb::tuple(),
           "runs"_a = 1, "The seconds that this many runs take, with no Python between them.")
      .def_prop_ro("program", &SharedExecutor::program)
      .def_prop_ro("scope", &SharedExecutor::scope)
      .def_prop_ro("plans_made", &SharedExecutor::plans_made)
      .def("describe_plan", &SharedExecutor::DescribePlan, "feeds"_a = nb::none(),
           "fetches"_a = nb::tuple(), nb::kw_only(), "updates"_a = nb::none(),
           "The steps that such a run would take. A tuple in place of a feed's value is its shape.")
      .def("describe_last_plan", &SharedExecutor::DescribeLastPlan);
}

}  // namespace opgrad::python
