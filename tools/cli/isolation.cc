#include "opgrad/tools/cli/isolation.h"

#include <fcntl.h>
#include <poll.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include <chrono>
#include <csignal>
#include <cstring>
#include <iomanip>
#include <list>
#include <optional>
#include <sstream>

#include "opgrad/framework/core/error.h"

namespace opgrad::cli {
namespace {

using Clock = std::chrono::steady_clock;
using testing::Check;
using testing::OpReport;

double SecondsSince(Clock::time_point start) {
  return std::chrono::duration<double>(Clock::now() - start).count();
}

// A child sends records: a word, a number, and two quoted texts.
void Send(int pipe, std::string_view word, int number, const std::string& first = "",
          const std::string& second = "") {
  std::ostringstream record;
  record << word << ' ' << number << ' ' << std::quoted(first) << ' ' << std::quoted(second)
         << '\n';
  const std::string text = record.str();
  for (std::string_view rest = text; !rest.empty();) {
    const ssize_t sent = write(pipe, rest.data(), rest.size());
    if (sent < 0 && errno != EINTR) _exit(1);
    if (sent > 0) rest.remove_prefix(sent);
  }
}

[[noreturn]] void RunInChild(const Job& job, int pipe) {
  prctl(PR_SET_PDEATHSIG, SIGKILL);    // A hung child must not outlive the command.
  dup2(STDERR_FILENO, STDOUT_FILENO);  // What an operator prints stays out of the table.
  if (!job.instruction_set.empty()) setenv("OPGRAD_MAX_ISA", job.instruction_set.c_str(), 1);
  try {
    const OpReport report = job.run([&](Check check, const std::string& sample) {
      Send(pipe, "step", static_cast<int>(check), sample);
    });
    for (int i = 0; i < testing::kCheckCount; ++i) {
      if (report.runs[i] > 0) Send(pipe, "ran", i);
    }
    for (const testing::OpFailure& failure : report.failures) {
      Send(pipe, "failure", static_cast<int>(failure.check), failure.slot, failure.message);
    }
    for (const std::string& note : report.notes) Send(pipe, "note", 0, note);
    Send(pipe, "end", report.skipped ? 1 : 0);
  } catch (const std::exception& error) {
    Send(pipe, "threw", 0, error.what());
  }
  std::fflush(nullptr);
  _exit(0);
}

class Child {
 public:
  Child(const Job& job, size_t index) : index_(index) {
    int ends[2];
    OPGRAD_REQUIRE(pipe2(ends, O_CLOEXEC) == 0, "cannot open a pipe: ", std::strerror(errno), ".");
    std::fflush(nullptr);
    pid_ = fork();
    if (pid_ == 0) RunInChild(job, ends[1]);
    OPGRAD_REQUIRE(pid_ > 0, "cannot start a process: ", std::strerror(errno), ".");
    close(ends[1]);
    pipe_ = ends[0];
  }
  Child(const Child&) = delete;
  ~Child() {
    if (pid_ > 0) Stop();
    close(pipe_);
  }

  size_t index() const { return index_; }
  int pipe() const { return pipe_; }
  double silent_seconds() const { return SecondsSince(heard_); }

  // Takes what the child has sent. Returns false once it has ended.
  bool Read() {
    char buffer[1 << 16];
    const ssize_t count = read(pipe_, buffer, sizeof(buffer));
    if (count > 0) received_.append(buffer, count);
    heard_ = Clock::now();
    return count > 0 || (count < 0 && errno == EINTR);
  }

  JobResult Finish(const std::optional<double>& timeout) {
    const int status = Stop();
    JobResult result{.seconds = SecondsSince(start_)};
    OpReport& report = result.report;
    std::string how = WIFSIGNALED(status)
                          ? StrCat("it crashed (", strsignal(WTERMSIG(status)), ").")
                          : StrCat("it exited with ", WEXITSTATUS(status), ".");
    if (timeout) how = StrCat("it did not finish in ", *timeout, " s.");
    testing::OpFailure last_step{Check::kRecord};
    std::istringstream records(received_);
    std::string word, first, second;
    int number = 0;
    while (records >> word >> number >> std::quoted(first) >> std::quoted(second)) {
      const auto check = static_cast<Check>(number);
      if (word == "step") last_step = {check, "", first};
      if (word == "ran") report.runs.at(number) = 1;
      if (word == "failure") report.Add({check, first, second});
      if (word == "note") report.Note(first);
      if (word == "threw") how = first;
      if (word != "end") continue;
      report.skipped = number != 0;
      return result;
    }
    last_step.message += StrCat(last_step.message.empty() ? "" : ": ", how);
    report.Add(last_step);
    return result;
  }

 private:
  // A child that is already ending keeps its own status.
  int Stop() {
    kill(pid_, SIGKILL);
    int status = 0;
    while (waitpid(pid_, &status, 0) < 0 && errno == EINTR) {
    }
    pid_ = -1;
    return status;
  }

  size_t index_;
  pid_t pid_ = -1;
  int pipe_ = -1;
  Clock::time_point start_ = Clock::now();
  Clock::time_point heard_ = start_;
  std::string received_;
};

}  // namespace

void RunIsolated(const std::vector<Job>& jobs, const IsolationOptions& options,
                 const std::function<void(size_t, const JobResult&)>& done) {
  std::vector<std::optional<JobResult>> results(jobs.size());
  std::list<Child> children;
  for (size_t started = 0, delivered = 0; delivered < jobs.size();) {
    for (; started < jobs.size() && children.size() < options.processes; ++started) {
      children.emplace_back(jobs[started], started);
    }
    std::vector<pollfd> pipes;
    for (const Child& child : children) pipes.push_back({.fd = child.pipe(), .events = POLLIN});
    constexpr int kTickMilliseconds = 100;
    poll(pipes.data(), pipes.size(), kTickMilliseconds);
    auto pipe = pipes.begin();
    children.remove_if([&](Child& child) {
      const bool ended = pipe++->revents != 0 && !child.Read();
      if (!ended && child.silent_seconds() < options.timeout_seconds) return false;
      results[child.index()] =
          child.Finish(ended ? std::nullopt : std::optional(options.timeout_seconds));
      return true;
    });
    for (; delivered < jobs.size() && results[delivered]; ++delivered) {
      done(delivered, *results[delivered]);
    }
  }
}

}  // namespace opgrad::cli
