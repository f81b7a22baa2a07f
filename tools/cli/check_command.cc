#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>

#include "opgrad/framework/core/instruction_set.h"
#include "opgrad/framework/core/threads.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/framework/registry/registry.h"
#include "opgrad/framework/testing/text_cases.h"
#include "opgrad/tools/cli/check_report.h"
#include "opgrad/tools/cli/command.h"

DECLARE_string(plugin);
DEFINE_string(
    cases, "",
    "Files of text cases to run, separated by commas. Then only named operators are checked too.");
DEFINE_uint64(seed, 0, "The seed of the random values. For check, OPGRAD_SEED also sets it.");
DEFINE_int32(seeds, 1, "How many seeds to try, counting up from --seed.");
DEFINE_string(junit, "", "Also writes the results to this file, as JUnit XML.");
DEFINE_int32(jobs, 0, "How many processes to run at a time; 0 for one a core.");
DEFINE_double(timeout, 60, "Seconds after which a step counts as hung.");
DEFINE_bool(list, false, "Only prints the operators that would be checked.");

namespace opgrad::cli {
namespace {

using testing::OpCheckOptions;
using testing::OpReport;

// Prime to the small counts by which a seed picks the sizes to change.
constexpr int kSeedsPerFullCheck = 25;

// A row of the table, and the jobs whose reports make it up.
struct Row {
  std::string name;
  std::vector<Job> jobs;
};

// A `_grad` operator is checked through its forward operator.
std::vector<const OpDef*> Selected(const Invocation& invocation) {
  std::vector<const OpDef*> named;
  for (const std::string& type : invocation.arguments) named.push_back(&GetOp(type));
  if (named.empty() && FlagIsGiven("cases")) return {};
  if (named.empty()) named = FLAGS_plugin.empty() ? RegisteredOps() : invocation.plugin_ops;
  std::vector<const OpDef*> ops;
  for (const OpDef* def : named) {
    if (def->forward != nullptr) def = def->forward;
    if (std::ranges::count(ops, def) == 0) ops.push_back(def);
  }
  OPGRAD_REQUIRE(!ops.empty(), "the plug-in registers no operator.");
  return ops;
}

// Best first. A limit that the user has set is the only one.
std::vector<std::string> InstructionSets(Backend backend) {
  const char* const limit = std::getenv("OPGRAD_MAX_ISA");
  if (limit != nullptr && *limit != '\0') return {InstructionSet()};
  std::vector<std::string> sets = AvailableInstructionSets();
  if (backend == Backend::kReference) sets.resize(1);
  return sets;
}

bool HasFastKernel(const OpDef& def) {
  for (const OpDef* record : testing::RecordsOf(def)) {
    for (DType dtype : kEveryDType) {
      const std::vector<const KernelDef*> kernels = KernelsFor(*record, Backend::kCpu, dtype);
      if (!kernels.empty() && kernels[0]->backend == Backend::kCpu) return true;
    }
  }
  return false;
}

// A job for each of `sets`, which tries each seed.
Row MakeRow(const std::string& name, const std::function<OpReport(const OpCheckOptions&)>& check,
            OpCheckOptions options, const std::vector<std::string>& sets) {
  Row row{name};
  for (const std::string& set : sets) {
    options.kernels_only = !row.jobs.empty();
    row.jobs.push_back({set, [check, options](const OnStep& on_step) {
                          OpCheckOptions next = options;
                          next.on_step = on_step;
                          OpReport report;
                          for (int i = 0; i < FLAGS_seeds && report; ++i, ++next.seed) {
                            next.values_only = i % kSeedsPerFullCheck != 0;
                            report.Merge(check(next));
                          }
                          return report;
                        }});
  }
  return row;
}

// Lesser instruction sets change nothing but the fast kernels, so only those are run again.
Row OperatorRow(const OpDef& def, const OpCheckOptions& options, std::vector<std::string> sets) {
  if (!HasFastKernel(def)) sets.resize(1);
  return MakeRow(def.type, std::bind_front(testing::CheckOperator, def.type), options, sets);
}

std::vector<testing::TextCase> ReadCases() {
  const ThreadLimit before_forking(1);
  std::vector<testing::TextCase> cases;
  for (const std::string& path : SplitList(FLAGS_cases)) {
    std::ranges::move(testing::ParseCases(ReadFile(path), path), std::back_inserter(cases));
  }
  OPGRAD_REQUIRE(!cases.empty() || !FlagIsGiven("cases"), "--cases names no file.");
  return cases;
}

// Prints each row as soon as it is complete.
std::vector<JobResult> RunRows(const std::vector<Row>& rows) {
  std::vector<Job> jobs;
  std::vector<size_t> row_of;
  std::vector<JobResult> results;
  size_t width = std::string_view("operator").size();
  for (const Row& row : rows) {
    jobs.insert(jobs.end(), row.jobs.begin(), row.jobs.end());
    row_of.resize(jobs.size(), results.size());
    results.push_back({.report = {.type = row.name}});
    width = std::max(width, row.name.size());
  }
  fmt::print("{}", TableHeader(width));
  const IsolationOptions isolation{FLAGS_jobs > 0 ? FLAGS_jobs : ThreadCount(), FLAGS_timeout};
  RunIsolated(jobs, isolation, [&](size_t index, JobResult part) {
    const size_t row = row_of[index];
    if (index > 0 && row_of[index - 1] == row) {
      for (testing::OpFailure& failure : part.report.failures) {
        failure.message.insert(0,
                               StrCat("with OPGRAD_MAX_ISA=", jobs[index].instruction_set, ", "));
      }
    }
    results[row].report.Merge(part.report);
    results[row].seconds += part.seconds;
    if (index + 1 == jobs.size() || row_of[index + 1] != row) {
      fmt::print("{}", TableRow(results[row].report, width));
    }
  });
  return results;
}

int RunCheck(const Invocation& invocation) {
  OPGRAD_REQUIRE(FLAGS_seeds > 0, "--seeds is ", FLAGS_seeds, "; it must be at least 1.");
  OPGRAD_REQUIRE(FLAGS_jobs >= 0, "--jobs is ", FLAGS_jobs, "; it must not be negative.");
  OPGRAD_REQUIRE(FLAGS_timeout > 0, "--timeout is ", FLAGS_timeout, "; it must be above 0.");
  if (FlagIsGiven("seed")) testing::SetDefaultSeed(FLAGS_seed);
  const OpCheckOptions options{.backend = ExecutorFlags().backend};
  const std::vector<std::string> sets = InstructionSets(options.backend);

  std::vector<Row> rows;
  for (const OpDef* def : Selected(invocation)) rows.push_back(OperatorRow(*def, options, sets));
  for (const testing::TextCase& text : ReadCases()) {
    rows.push_back(MakeRow(text.name, std::bind_front(testing::CheckCase, text), options, sets));
  }
  if (FLAGS_list) {
    for (const Row& row : rows) fmt::print("{}\n", row.name);
    return 0;
  }
  const std::vector<JobResult> results = RunRows(rows);
  fmt::print("{} ({} back end; {}; seed {}{})\n", Summary(results), ToString(options.backend),
             Join(sets), options.seed,
             FLAGS_seeds > 1 ? StrCat(" to ", options.seed + FLAGS_seeds - 1) : "");
  if (!FLAGS_junit.empty()) WriteFile(FLAGS_junit, JUnitXml(results));
  return std::ranges::all_of(results, [](const JobResult& r) { return !!r.report; }) ? 0 : 1;
}

const CommandRegistration kCheck({
    .name = "check",
    .arguments = "[TYPE]...",
    .summary = "Tests operators from their records: all, those of a plug-in, or some.",
    .example = "opgrad check --plugin=libmish.so --junit=report.xml",
    .flags = {"cases", "backend", "seed", "seeds", "junit", "jobs", "timeout", "list"},
    .run = RunCheck,
});

}  // namespace
}  // namespace opgrad::cli
