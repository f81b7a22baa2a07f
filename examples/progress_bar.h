#pragma once

#include <fmt/core.h>
#include <unistd.h>

#include <chrono>
#include <cstdio>
#include <string>

// One line that fills up as work gets done. Off a terminal, only the finished line is printed.
class ProgressBar {
 public:
  ProgressBar(std::string label, int64_t total) : label_(std::move(label)), total_(total) {}

  double seconds() const { return std::chrono::duration<double>(Clock::now() - start_).count(); }

  void Show(int64_t done, double loss) {
    constexpr double kSecondsBetweenFrames = 0.05;
    constexpr int64_t kWidth = 30;
    if (!on_terminal_ || seconds() < next_frame_) return;
    next_frame_ = seconds() + kSecondsBetweenFrames;
    fmt::print("\r{} [{:{}}] loss {:.3f}, {:.1f} s left\033[K", label_,
               std::string(done * kWidth / total_, '#'), kWidth, loss,
               seconds() * static_cast<double>(total_ - done) / static_cast<double>(done));
    std::fflush(stdout);
  }

  void Finish(const std::string& summary) const {
    fmt::print("{}{}: {}\n", on_terminal_ ? "\r\033[K" : "", label_, summary);
    std::fflush(stdout);
  }

 private:
  using Clock = std::chrono::steady_clock;

  std::string label_;
  int64_t total_;
  bool on_terminal_ = isatty(STDOUT_FILENO) != 0;
  Clock::time_point start_ = Clock::now();
  double next_frame_ = 0;
};
