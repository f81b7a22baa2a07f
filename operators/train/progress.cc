#include "opgrad/operators/train/progress.h"

#include <fmt/format.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include <cmath>
#include <cstdio>
#include <cstdlib>
#include <utility>

#include "opgrad/framework/core/printable.h"

namespace opgrad {
namespace {

constexpr double kSecondsBetweenFrames = 0.1, kSecondsBetweenLines = 10;

bool OnTerminal() {
  const char* kind = std::getenv("TERM");
  return isatty(STDERR_FILENO) != 0 && (kind == nullptr || std::string_view(kind) != "dumb");
}

// A line that wraps could not be drawn over.
size_t Columns() {
  winsize size = {};
  return ioctl(STDERR_FILENO, TIOCGWINSZ, &size) == 0 && size.ws_col > 1 ? size.ws_col - 1 : 79;
}

// Training goes on if nobody can read it.
void Write(const std::string& text) {
  std::fputs(text.c_str(), stderr);
  std::fflush(stderr);
}

std::string Duration(double seconds) {
  if (!(seconds >= 60)) return fmt::format("{:.1f} s", seconds);
  const double minutes = std::floor(seconds / 60), hours = std::floor(minutes / 60);
  return hours == 0
             ? fmt::format("{:.0f} min {:.0f} s", minutes, std::floor(seconds - 60 * minutes))
             : fmt::format("{:.0f} h {:.0f} min", hours, minutes - 60 * hours);
}

std::string Rate(double rows_per_second) {
  return fmt::format("{:.{}f} rows/s", rows_per_second, rows_per_second < 100 ? 1 : 0);
}

std::string Listed(const Measures& measures) {
  std::vector<std::string> parts;
  for (const auto& [name, value] : measures) {
    parts.insert(name == kLossName ? parts.begin() : parts.end(),
                 fmt::format("{} {:#.4g}", Printable(name), value));
  }
  return Join(parts);
}

}  // namespace

Progress::Progress(bool shown, int64_t first_step, int64_t last_step)
    : shown_(shown),
      on_terminal_(OnTerminal()),
      first_step_(first_step),
      last_step_(last_step),
      next_frame_(!shown         ? INFINITY
                  : on_terminal_ ? kSecondsBetweenFrames
                                 : kSecondsBetweenLines) {}

Progress::~Progress() { EraseBar(); }

void Progress::EraseBar() {
  if (std::exchange(bar_stands_, false)) Write("\r\033[K");
}

void Progress::Draw(const History& history, int64_t rows, double now) {
  constexpr size_t kLongestBar = 30;
  next_frame_ = now + (on_terminal_ ? kSecondsBetweenFrames : kSecondsBetweenLines);
  const int64_t step = history.position.step;
  const std::string head = fmt::format("step {}/{}", step, last_step_);
  const std::string tail =
      fmt::format("loss {:#.4g}, {}, {} left", history.unreported.at(kLossName).mean(),
                  Rate(rows / now), Duration(now * (last_step_ - step) / (step - first_step_)));
  if (!on_terminal_) return Write(head + ": " + tail + "\n");
  const size_t columns = Columns(), text = head.size() + tail.size() + 4;
  std::string bar(std::min(columns - std::min(text, columns), kLongestBar), ' ');
  std::fill_n(bar.begin(), static_cast<size_t>(1.0 * step / last_step_ * bar.size()), '#');
  Write("\r" + (head + " [" + bar + "] " + tail).substr(0, columns) + "\033[K");
  bar_stands_ = true;
}

void Progress::Print(const TrainReport& report, double now) {
  if (!shown_) return;
  if (!on_terminal_) next_frame_ = now + kSecondsBetweenLines;
  Print(fmt::format("epoch {:g}, step {}: {}{}; {}, {}", std::floor(report.epoch * 100) / 100,
                    report.step, Listed(report.training),
                    report.validation.empty() ? "" : "; validation " + Listed(report.validation),
                    Rate(report.rows_per_second), Duration(report.seconds)));
}

void Progress::Print(const std::string& line) {
  EraseBar();
  if (shown_) Write(line + "\n");
}

}  // namespace opgrad
