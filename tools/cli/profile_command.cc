#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <algorithm>
#include <chrono>

#include "opgrad/framework/core/printable.h"
#include "opgrad/framework/io/file.h"
#include "opgrad/tools/cli/command.h"
#include "opgrad/tools/cli/feed_argument.h"

DECLARE_string(fetch);
DEFINE_double(seconds, 1, "How long to keep running.");
DEFINE_string(trace, "", "A file to write a Chrome trace of one typical step to.");

namespace opgrad::cli {
namespace {

// Each step with its median time over as many runs as fit into --seconds.
std::vector<StepTime> Measure(Executor& executor, const std::vector<Feed>& feeds,
                              const std::vector<Fetch>& fetches) {
  constexpr size_t kMostRuns = 10000;
  using Clock = std::chrono::steady_clock;
  std::vector<StepTime> steps = executor.Profile(feeds, fetches);
  std::vector<std::vector<double>> samples(steps.size());
  const Clock::time_point start = Clock::now();
  for (size_t runs = 0; runs < kMostRuns; ++runs) {
    const std::vector<StepTime> run = executor.Profile(feeds, fetches);
    OPGRAD_REQUIRE(run.size() == steps.size(), "the plan changes from run to run.");
    for (size_t i = 0; i < run.size(); ++i) samples[i].push_back(run[i].seconds);
    if (std::chrono::duration<double>(Clock::now() - start).count() >= FLAGS_seconds) break;
  }
  for (size_t i = 0; i < steps.size(); ++i) {
    std::ranges::sort(samples[i]);
    steps[i].seconds = samples[i][samples[i].size() / 2];
  }
  return steps;
}

void PrintTable(const std::vector<StepTime>& steps) {
  double total = 0, flops = 0;
  for (const StepTime& step : steps) {
    total += step.seconds;
    flops += step.flops;
  }
  const auto rate = [](double amount, double seconds) {
    return amount > 0 && seconds > 0 ? fmt::format("{:.1f}", amount / seconds / 1e9) : "";
  };
  const auto print = [&](const StepTime& step) {
    fmt::print("{:>10.1f} {:>5.1f}% {:>8} {:>7}  {}\n", step.seconds * 1e6,
               total > 0 ? 100 * step.seconds / total : 0, rate(step.flops, step.seconds),
               rate(static_cast<double>(step.bytes), step.seconds), Printable(step.label));
  };
  fmt::print("{:>10} {:>6} {:>8} {:>7}  step\n", "us", "share", "GFLOP/s", "GB/s");
  std::ranges::for_each(steps, print);
  print({.label = StrCat("all ", steps.size(), " steps"), .seconds = total, .flops = flops});
}

std::string ChromeTrace(const std::vector<StepTime>& steps) {
  nlohmann::json events = nlohmann::json::array();
  double now = 0;
  for (const StepTime& step : steps) {
    events.push_back(
        {{"name", step.label},
         {"ph", "X"},
         {"pid", 0},
         {"tid", 0},
         {"ts", now},
         {"dur", step.seconds * 1e6},
         {"args", {{"place", step.place}, {"flops", step.flops}, {"bytes", step.bytes}}}});
    now += step.seconds * 1e6;
  }
  return nlohmann::json{{"traceEvents", events}}.dump(1, ' ', false,
                                                      nlohmann::json::error_handler_t::replace);
}

int RunProfile(const Invocation& invocation) {
  const auto [program, feeds] = LoadProgramAndFeeds(invocation);
  const Vars fetches = VarsNamed(program, FLAGS_fetch);
  OPGRAD_REQUIRE(!fetches.empty() || !program.update_names().empty(),
                 "the program has no update. Name what to compute with --fetch=NAME.");
  Executor executor(program, {}, ExecutorFlags());
  const std::vector<StepTime> steps = Measure(executor, feeds, {fetches.begin(), fetches.end()});
  PrintTable(steps);
  if (!FLAGS_trace.empty()) WriteFile(FLAGS_trace, ChromeTrace(steps));
  return 0;
}

const CommandRegistration kProfile({
    .name = "profile",
    .arguments = "PROGRAM [NAME=FILE | NAME='[1, 2]']...",
    .summary = "Times each planned step of a program's updates and fetches.",
    .example = "opgrad profile model.pb x=x.npy label=label.npy --fetch=loss --trace=step.json",
    .flags = {"fetch", "seconds", "trace", "backend", "threads"},
    .run = RunProfile,
});

}  // namespace
}  // namespace opgrad::cli
